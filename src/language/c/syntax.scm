(number_literal) @number
[(translation_unit) (compound_statement)] @block
[(expression_statement) (parenthesized_expression)] @wrapper
(binary_expression) @binary
(unary_expression operator: "!") @not

(call_expression
  function: [(identifier) @name (field_expression argument: (_) @receiver field: (_) @name)]
  arguments: (_) @arguments) @call
(field_expression argument: (_) @receiver field: (_) @name) @member

(init_declarator declarator: (_) @key value: (_) @value) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(case_statement value: (_)? @key) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(conditional_expression condition: (_) @condition consequence: (_) @body) @branch
(conditional_expression alternative: (_) @else)
(else_clause) @else @wrapper
[(preproc_if condition: (_) @condition) (preproc_ifdef name: (_) @condition)] @branch
(preproc_elif condition: (_) @condition) @branch @else
(preproc_else) @else
[(for_statement) (while_statement) (do_statement)] @loop
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

(function_definition
  declarator: [
    (function_declarator declarator: (_) @title)
    (pointer_declarator declarator: (function_declarator declarator: (_) @title))]
  body: (_) @body) @function
((function_definition declarator: (function_declarator declarator: (_) @_name)) @test
  (#match? @_name "^test"))

; The grammar reads `TEST(suite, name) { … }` as a definition, or as a call and then a block.
((function_definition
  declarator: (function_declarator declarator: (_) @_macro parameters: (parameter_list (_) @title .))) @test
  (#match? @_macro "^(TYPED_)?TEST"))
((function_definition type: (_) @_macro declarator: (parenthesized_declarator (_) @title)) @test
  (#match? @_macro "^(START_)?TEST"))
(([
  (call_expression function: (_) @_macro arguments: (argument_list (_) @title .))
  (expression_statement (call_expression function: (_) @_macro arguments: (argument_list . (string_literal) @title)))
  (expression_statement (call_expression function: (_) @_macro arguments: (argument_list (identifier) @title .)))
  ] @decorator . (compound_statement) @test)
  (#match? @_macro "^(TEST|Test$|SCENARIO)"))
