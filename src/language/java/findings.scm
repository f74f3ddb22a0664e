; Assertions

(assert_statement) @assert
((method_invocation name: (_) @_name) @expectation (#match? @_name "^assertThat"))
((method_invocation name: (_) @_name) @assertion (#match? @_name "^assert"))
((method_invocation name: (_) @_name) @failure (#eq? @_name "fail"))
(throw_statement (object_creation_expression)) @abort

; Hamcrest takes its message first.
((method_invocation name: (_) @_name arguments: (argument_list . (string_literal) @ignored . (_) . (_) .))
  (#eq? @_name "assertThat"))

(while_statement condition: (parenthesized_expression (false)) body: (_) @unreachable)

; Markers

([(marker_annotation name: (_) @_name) (annotation name: (_) @_name)] @skip
  (#match? @_name "(^|[.])(Disabled|Ignore)$"))
([(marker_annotation name: (_) @_name) (annotation name: (_) @_name)] @skip_if
  (#match? @_name "(^|[.])(Disabled|Enabled)[A-Z]"))
((annotation name: (_) @_name arguments: (_) @_options) @skip
  (#eq? @_name "Test")
  (#match? @_options "enabled *= *false"))
((method_invocation name: (_) @_name) @skip_if (#any-of? @_name "assumeTrue" "assumeFalse" "assumeThat"))

; Exits and the runner

((method_invocation object: (_) @_owner name: (_) @_name arguments: (_) @_status) @exit
  (#any-of? @_name "exit" "halt")
  (#match? @_owner "(^System|[)])$")
  (#eq? @_status "(0)"))
((method_invocation name: (_) @stack_read) (#eq? @stack_read "getStackTrace"))
((method_invocation) @platform (#match? @platform "^System[.]getProperty[(]\"(os|java)[.][a-z.]+\"[)]$"))
