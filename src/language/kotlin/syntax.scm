[(number_literal) (float_literal)] @number
[(source_file) (block) (lambda_literal)] @block
[(parenthesized_expression) (value_argument) (function_body)] @wrapper
[(binary_expression) (in_expression)] @binary
(unary_expression operator: "!") @not

(call_expression . (identifier) @name) @call
(call_expression . (navigation_expression . (_) @receiver (identifier) @name .)) @call
(call_expression (value_arguments) @arguments) @call
(navigation_expression . (_) @receiver (identifier) @name .) @member

(property_declaration (variable_declaration . (_) @key) "=" . (_) @value) @assignment
(assignment left: (_) @key right: (_) @value) @assignment
(value_argument (identifier) @key "=" (_) @value) @keyword
((infix_expression . (_) @key . (identifier) @_verb . (_) @value) @pair (#eq? @_verb "to"))
(when_entry) @arm
(when_entry condition: (_) @key "->" . (_) @value) @arm

(if_expression condition: (_) @condition . ")" . (_) @body) @branch
(if_expression "else" . (_) @else)
[(for_statement) (while_statement) (do_while_statement)] @loop
(catch_block (block) @body) @handler
(return_expression) @return
(return_expression (_) @value .) @return
((identifier) @jump (#any-of? @jump "break" "continue"))

(lambda_literal) @closure
[(class_declaration name: (_) @title) (object_declaration name: (_) @title)] @group
(function_declaration name: (_) @title (function_body) @body) @function
((function_declaration name: (_) @_name (function_body)) @test (#match? @_name "^test"))
((annotation) @test_attribute (#match? @test_attribute "^@([a-z.]+)?(Parameterized|Repeated)?Test($|[(])"))
