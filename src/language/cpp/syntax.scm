(condition_clause) @wrapper
(call_expression
  function: [(qualified_identifier name: (_) @name) (template_function name: (_) @name)]
  arguments: (_) @arguments) @call
(for_range_loop) @loop
(catch_clause body: (_) @body) @handler
(throw_statement) @abort
(lambda_expression) @closure
(class_specifier name: (_) @title body: (_)) @group
(function_definition
  declarator: (function_declarator declarator: (qualified_identifier name: (_) @title))) @function
