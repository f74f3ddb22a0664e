; Assertions

((function_call_expression function: (_) @_name) @expectation (#eq? @_name "expect"))
([
  (function_call_expression function: (_) @_name)
  (member_call_expression name: (_) @_name)
  (scoped_call_expression name: (_) @_name)] @assertion
  (#match? @_name "^assert"))
([(member_call_expression name: (_) @_name) (scoped_call_expression name: (_) @_name)] @failure
  (#eq? @_name "fail"))
(throw_expression (object_creation_expression)) @abort
((exit_statement (integer) @_status) @abort (#eq? @_status "1"))
((while_statement condition: (_) @_condition body: (_) @unreachable) (#eq? @_condition "(false)"))

; Markers, exits and the runner

((name) @skip (#any-of? @skip "markTestSkipped" "markTestIncomplete"))
([(exit_statement) (function_call_expression)] @exit (#match? @exit "^exit *([(] *0? *[)])? *;?$"))
((name) @stack_read (#eq? @stack_read "debug_backtrace"))
[(function_definition name: (_) @shadow) (method_declaration name: (_) @shadow)]
((name) @platform (#any-of? @platform "PHP_OS" "PHP_OS_FAMILY" "PHP_VERSION"))
