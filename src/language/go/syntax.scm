[(int_literal) (float_literal)] @number
[(source_file) (block) (statement_list)] @block
[(block) (expression_statement) (parenthesized_expression) (expression_list) (literal_element)] @wrapper
(binary_expression) @binary
(unary_expression operator: "!") @not

(call_expression
  function: [(identifier) @name (selector_expression operand: (_) @receiver field: (_) @name)]
  arguments: (_) @arguments) @call
(selector_expression operand: (_) @receiver field: (_) @name) @member

(short_var_declaration left: (_) @key right: (_) @value) @assignment
(assignment_statement left: (_) @key right: (_) @value) @assignment
(var_spec name: (_) @key value: (_) @value) @assignment
(const_spec name: (_) @key value: (_) @value) @assignment
(keyed_element key: (literal_element (_) @key) value: (_) @value) @pair
(expression_case value: (_) @key (statement_list)? @value) @arm
[(default_case) (type_case) (communication_case)] @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(if_statement alternative: (_) @else)
(for_statement) @loop
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

(func_literal) @closure
(function_declaration name: (_) @title body: (_) @body) @function
(method_declaration name: (_) @title body: (_) @body) @function
([(function_declaration name: (_) @_name body: (_)) (method_declaration name: (_) @_name body: (_))] @test
  (#match? @_name "^(Test|Example|Fuzz)")
  (#not-eq? @_name "TestMain"))
