[(integer_literal) (real_literal)] @number
[(compilation_unit) (block)] @block
[
  (expression_statement) (parenthesized_expression) (await_expression) (argument)
  (arrow_expression_clause) (constant_pattern)
] @wrapper
(binary_expression) @binary
(prefix_unary_expression "!") @not

(invocation_expression
  function: [
    (identifier) @name
    (generic_name . (identifier) @name)
    (member_access_expression
      expression: _ @receiver
      name: [(identifier) @name (generic_name . (identifier) @name)])]
  arguments: (_) @arguments) @call
(member_access_expression expression: _ @receiver name: (_) @name) @member

(variable_declarator name: (_) @key (_) @value .) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(switch_section . (_) @key) @arm
(switch_expression_arm . (_) @key (_) @value .) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(conditional_expression condition: (_) @condition consequence: (_) @body) @branch
[(if_statement alternative: (_) @else) (conditional_expression alternative: (_) @else)]
(preproc_if condition: (_) @condition) @region_start
((comment) @region_end @region_start (#match? @region_end "^#"))
(preproc_endif) @region_end
[(for_statement) (foreach_statement) (while_statement) (do_statement)] @loop
(catch_clause body: (_) @body) @handler
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

[(lambda_expression) (anonymous_method_expression)] @closure
(class_declaration name: (_) @title) @group
(method_declaration name: (_) @title body: (_) @body) @function
(constructor_declaration name: (_) @title body: (_) @body) @function
(local_function_statement name: (_) @title body: (_) @body) @function
((attribute name: (_) @_name) @test_attribute
  (#match? @_name "(^|[.])(Fact|Theory|Test|TestCase|TestCaseSource|(Data)?TestMethod)$"))
