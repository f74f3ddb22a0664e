[(integer_literal) (floating_point_literal)] @number
[(compilation_unit) (block) (indented_block) (template_body)] @block
(parenthesized_expression) @wrapper
(infix_expression operator: (operator_identifier) @name) @binary
(prefix_expression "!") @not

(call_expression function: [(identifier) @name (generic_function function: (_) @name)] arguments: (_) @arguments) @call
(call_expression function: (field_expression value: (_) @receiver field: (_) @name) arguments: (_) @arguments) @call
(field_expression value: (_) @receiver field: (_) @name) @member

[(val_definition pattern: (_) @key value: (_) @value) (var_definition pattern: (_) @key value: (_) @value)] @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
((infix_expression left: (_) @key operator: (_) @_arrow right: (_) @value) @pair (#eq? @_arrow "->"))
(match_expression body: (_ (case_clause pattern: (_) @key) @arm))

(if_expression condition: (_) @condition consequence: (_) @body) @branch
(if_expression alternative: (_) @else)
[(for_expression) (while_expression)] @loop
(catch_clause (_ (case_clause body: (_) @body))) @handler
(catch_clause) @handler
(return_expression (_)? @value) @return

(lambda_expression) @closure
[(class_definition name: (_) @title) (object_definition name: (_) @title) (trait_definition name: (_) @title)] @group
(function_definition name: (_) @title body: (_) @body) @function
((function_definition name: (_) @_name) @test (#match? @_name "^test"))
((annotation name: (_) @_name) @test_attribute (#match? @_name "(^|[.])Test$"))

; These are `test("a") { }`, `describe("a") { }` and `it should "a" in { }`.
((call_expression function: (call_expression function: (identifier) @_name arguments: (arguments . (_) @title))) @test
  (#any-of? @_name "test" "it" "ignore" "property"))
((call_expression function: (call_expression function: (identifier) @_name arguments: (arguments . (_) @title))) @group
  (#eq? @_name "describe"))
((infix_expression left: [(string) @title (infix_expression right: (string) @title)] operator: (_) @_verb) @test
  (#any-of? @_verb "in" "ignore"))
