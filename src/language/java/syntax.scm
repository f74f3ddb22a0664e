[(decimal_integer_literal) (hex_integer_literal) (decimal_floating_point_literal)] @number
[(program) (block) (constructor_body)] @block
[(expression_statement) (parenthesized_expression) (switch_label)] @wrapper
[(binary_expression) (instanceof_expression)] @binary
(unary_expression operator: "!") @not

(method_invocation name: (_) @name arguments: (_) @arguments) @call
(method_invocation object: (_) @receiver) @call
(field_access object: (_) @receiver field: (_) @name) @member

(variable_declarator name: (_) @key value: (_) @value) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(switch_block_statement_group . (switch_label) @key) @arm
(switch_rule (switch_label) @key . (_) @value) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(ternary_expression condition: (_) @condition consequence: (_) @body) @branch
[(if_statement alternative: (_) @else) (ternary_expression alternative: (_) @else)]
[(for_statement) (enhanced_for_statement) (while_statement) (do_statement)] @loop
(catch_clause body: (_) @body) @handler
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

(lambda_expression) @closure
(class_declaration name: (_) @title) @group
(method_declaration name: (_) @title body: (_) @body) @function
(constructor_declaration name: (_) @title body: (_) @body) @function
((method_declaration name: (_) @_name body: (_)) @test (#match? @_name "^test"))
([(marker_annotation name: (_) @_name) (annotation name: (_) @_name)] @test_attribute
  (#match? @_name "(^|[.])(Parameterized|Repeated)?Test$"))
