(number_literal) @number
[(source_file) (block) (closure)] @block
[(expression_statement) (parenthesized_expression)] @wrapper
[(binary_expression) (membership_expression)] @binary
(unary_expression operator: "!") @not

(method_invocation function: (identifier) @name arguments: (_) @arguments) @call
(method_invocation function: (field_access object: (_) @receiver field: (_) @name) arguments: (_) @arguments) @call
(field_access object: (_) @receiver field: (_) @name) @member

; A call without parentheses has its name and its arguments side by side.
(command_chain receiver: (identifier) @name) @call @arguments
(command_chain receiver: (identifier) @ignored)

(variable_declarator name: (_) @key value: (_) @value) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(named_argument key: (_) @key value: (_) @value) @keyword
(map_entry key: (_) @key value: (_) @value) @pair
(switch_case value: (_) @key) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(ternary_expression condition: (_) @condition consequence: (_) @body) @branch
[(if_statement alternative: (_) @else) (ternary_expression alternative: (_) @else)]
[(for_statement) (for_in_statement) (while_statement)] @loop
(catch_clause body: (_) @body) @handler
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

(closure) @closure
(class_declaration name: (_) @title) @group
(method_declaration name: (_) @title body: (_) @body) @function
((method_declaration name: (_) @_name body: (_)) @test (#match? @_name "^(test|[\"'])"))
((annotation name: (_) @_name) @test_attribute (#match? @_name "(^|[.])(Parameterized|Repeated)?Test$"))
