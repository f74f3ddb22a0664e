[(integer_literal) (hex_literal) (real_literal)] @number
[(source_file) (statements)] @block
[(value_argument) (function_body) (switch_pattern) (pattern) (directly_assignable_expression)] @wrapper
[(equality_expression) (comparison_expression) (conjunction_expression) (disjunction_expression)] @binary
(infix_expression op: (_) @name) @binary

(call_expression . (simple_identifier) @name) @call
(call_expression . (navigation_expression target: (_) @receiver suffix: (_ suffix: (_) @name))) @call
(call_expression (call_suffix (value_arguments) @arguments)) @call
(macro_invocation (simple_identifier) @name (call_suffix (value_arguments) @arguments)) @call
(navigation_expression target: (_) @receiver suffix: (_ suffix: (_) @name)) @member

(property_declaration name: (_) @key value: (_) @value) @assignment
(assignment target: (_) @key result: (_) @value) @assignment
(value_argument name: (_) @key value: (_) @value) @keyword
(switch_entry) @arm
(switch_entry . (switch_pattern) @key (statements) @value) @arm

(if_statement condition: (_) @condition . "{" . (statements) @body) @branch
(guard_statement condition: (_) @condition (statements) @body) @branch @unless
(ternary_expression condition: (_) @condition if_true: (_) @body) @branch
[(if_statement (else) [(statements) (if_statement)] @else) (ternary_expression if_false: (_) @else)]
[(for_statement) (while_statement) (repeat_while_statement)] @loop
(catch_block (statements)? @body) @handler
(control_transfer_statement "return" result: (_)? @value) @return
(control_transfer_statement ["break" "continue"]) @jump

(lambda_literal) @closure
(class_declaration name: (_) @title) @group

; To name `function_declaration` here would add a second to the time that the query takes to compile.
(_ "func" . name: _ @title body: (function_body) @body) @function
((_ "func" . name: (simple_identifier) @_name body: (function_body)) @test (#match? @_name "^test"))
((attribute . (user_type) @_name) @test_attribute (#eq? @_name "Test"))
