[(decimal_integer_literal) (hex_integer_literal) (decimal_floating_point_literal)] @number
[(source_file) (block)] @block
[(expression_statement) (parenthesized_expression) (constant_pattern) (function_body) (assignable_expression)] @wrapper
[(logical_and_expression) (logical_or_expression)] @binary
[(equality_expression operator: (_) @name) (relational_expression operator: (_) @name)] @binary

(call_expression function: (identifier) @name arguments: (_) @arguments) @call
(call_expression function: (member_expression object: (_) @receiver property: (_) @name) arguments: (_) @arguments) @call
(member_expression object: (_) @receiver property: (_) @name) @member

(initialized_variable_declaration name: (_) @key value: (_) @value) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(named_argument (label (identifier) @key) . (_) @value) @keyword
(map_element key: (_) @key value: (_) @value) @pair
(switch_statement_case . (_) @key) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(conditional_expression . (_) @condition consequence: (_) @body) @branch
[(if_statement alternative: (_) @else) (conditional_expression alternative: (_) @else)]
[(for_statement) (while_statement) (do_statement)] @loop
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

; A handler's block is a sibling of its `catch`, and stands for the whole handler.
(try_statement [(catch_clause) (type)] . (block) @handler @body)

(function_expression) @closure
(class_declaration name: (_) @title) @group
(function_declaration signature: (_ name: (_) @title) body: (_) @body) @function
(method_declaration signature: (_ [(function_signature name: (_) @title) (operator_signature operator: (_) @title)]) body: (_) @body) @function
((call_expression function: (identifier) @_name arguments: (arguments . (string_literal) @title)) @test
  (#any-of? @_name "test" "testWidgets"))
((call_expression function: (identifier) @_name arguments: (arguments . (string_literal) @title)) @group
  (#eq? @_name "group"))
