[(integer) (float)] @number
[(program) (compound_statement)] @block
[(expression_statement) (parenthesized_expression) (argument)] @wrapper
(binary_expression) @binary
(unary_op_expression "!") @not

(function_call_expression function: (_) @name arguments: (_) @arguments) @call
(member_call_expression object: (_) @receiver name: (_) @name arguments: (_) @arguments) @call
(scoped_call_expression scope: (_) @receiver name: (_) @name arguments: (_) @arguments) @call
(member_access_expression object: (_) @receiver name: (_) @name) @member

(assignment_expression left: (_) @key right: (_) @value) @assignment
(array_element_initializer . (_) @key "=>" (_) @value) @pair
(case_statement value: (_) @key) @arm
(match_conditional_expression conditional_expressions: (_) @key return_expression: (_) @value) @arm
(default_statement) @arm

(if_statement condition: (_) @condition body: (_) @body) @branch
(else_if_clause condition: (_) @condition body: (_) @body) @branch @else
(conditional_expression condition: (_) @condition body: (_) @body) @branch
(else_clause) @else @wrapper
[(for_statement) (foreach_statement) (while_statement) (do_statement)] @loop
(catch_clause body: (_) @body) @handler
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

[(anonymous_function) (arrow_function)] @closure
(class_declaration name: (_) @title) @group
(function_definition name: (_) @title body: (_) @body) @function
(method_declaration name: (_) @title body: (_) @body) @function
([(function_definition name: (_) @_name) (method_declaration name: (_) @_name body: (_))] @test
  (#match? @_name "^test"))
((attribute) @test_attribute (#eq? @test_attribute "Test"))
