(number) @number
[(source_file) (block) (block_statement)] @block
(expression_statement) @wrapper
[(binary_expression) (equality_expression) (relational_expression) (lowprec_logical_expression)] @binary
(unary_expression operator: "!") @not

; A single argument is in no list, and stands beside the function's name.
[(function_call_expression function: (_) @name) (ambiguous_function_call_expression function: (_) @name)] @call @arguments
[
  (function_call_expression function: (_) @name arguments: (list_expression) @arguments)
  (ambiguous_function_call_expression function: (_) @name arguments: (list_expression) @arguments)] @call
(function) @ignored
(method_call_expression invocant: (_) @receiver method: (_) @name) @call

(assignment_expression left: [(variable_declaration variable: (_) @key) (scalar) @key] right: (_) @value) @assignment

(conditional_statement condition: (_) @condition block: (_) @body) @branch
(elsif condition: (_) @condition block: (_) @body) @branch @else
(postfix_conditional_expression . (_) @body condition: (_) @condition) @branch
(conditional_expression condition: (_) @condition consequent: (_) @body) @branch
[(conditional_statement "unless") (postfix_conditional_expression "unless")] @unless
[(else) @else (conditional_expression alternative: (_) @else)]
[(for_statement) (cstyle_for_statement) (loop_statement)] @loop
(return_expression (_)? @value) @return
(loopex_expression) @jump

(anonymous_subroutine_expression) @closure
(subroutine_declaration_statement name: (_) @title body: (_) @body) @function
([
  (function_call_expression function: (_) @_name arguments: (list_expression . (_) @title))
  (ambiguous_function_call_expression function: (_) @_name arguments: (list_expression . (_) @title))] @test
  (#eq? @_name "subtest"))
