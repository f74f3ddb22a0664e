[(integer_literal) (float_literal)] @number
[(source_file) (block)] @block
[(expression_statement) (parenthesized_expression) (match_pattern)] @wrapper
[(binary_expression) (or_pattern) (let_chain)] @binary
(unary_expression "!") @not

(call_expression
  function: [
    (identifier) @name
    (scoped_identifier name: (_) @name)
    (field_expression value: (_) @receiver field: (_) @name)
    (generic_function function: [
      (identifier) @name
      (scoped_identifier name: (_) @name)
      (field_expression value: (_) @receiver field: (_) @name)])]
  arguments: (_) @arguments) @call
(macro_invocation
  macro: [(identifier) @name (scoped_identifier name: (_) @name)]
  (token_tree) @arguments) @call
(field_expression value: (_) @receiver field: (_) @name) @member
(macro_invocation (token_tree) @reparse)
(macro_rule right: (token_tree) @reparse)

(let_declaration pattern: (_) @key value: (_) @value) @assignment
(const_item name: (_) @key value: (_) @value) @assignment
(static_item name: (_) @key value: (_) @value) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(compound_assignment_expr left: (_) @key right: (_) @value) @assignment
(field_initializer field: (_) @key value: (_) @value) @keyword
(match_arm pattern: (_) @key value: (_) @value) @arm

(if_expression condition: (_) @condition consequence: (_) @body) @branch
(else_clause) @else @wrapper
[(for_expression) (while_expression) (loop_expression)] @loop
(return_expression (_)? @value) @return
[(break_expression) (continue_expression)] @jump

[(closure_expression) (async_block)] @closure
(attribute_item) @decorator
(mod_item name: (_) @title body: (_)) @group
(function_item name: (_) @title body: (_) @body) @function
