[(integer) (float)] @number
[(module) (block)] @block
[(expression_statement) (parenthesized_expression) (await)] @wrapper
(tuple) @tuple
[(comparison_operator) (boolean_operator) (union_pattern)] @binary
(case_pattern) @wrapper
(not_operator) @not

(call
  function: [(identifier) @name (attribute object: (_) @receiver attribute: (_) @name)]
  arguments: (_) @arguments) @call
(attribute object: (_) @receiver attribute: (_) @name) @member

(assignment left: (_) @key right: (_) @value) @assignment
(augmented_assignment left: (_) @key right: (_) @value) @assignment
(keyword_argument name: (_) @key value: (_) @value) @keyword
(pair key: (_) @key value: (_) @value) @pair
(case_clause . (case_pattern) @key consequence: (_) @value) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(elif_clause condition: (_) @condition consequence: (_) @body) @branch
(conditional_expression . (_) @body "if" . (_) @condition) @branch
(conditional_expression "else" . (_) @else)
[(elif_clause) (else_clause)] @else
[(for_statement) (while_statement)] @loop
(except_clause (block) @body) @handler
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

(lambda) @closure
(decorator) @decorator
(class_definition name: (_) @title body: (_) @body) @group
(function_definition name: (_) @title body: (_) @body) @function
(assignment left: (identifier) @title right: (lambda body: (_) @body)) @function
((function_definition name: (_) @_name) @test (#match? @_name "^test"))
