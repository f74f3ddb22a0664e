; Assertions

(assert_statement) @assert
((method_invocation function: (identifier) @_name) @expectation (#eq? @_name "assertThat"))
([
  (method_invocation function: [(identifier) @_name (field_access field: (_) @_name)])
  (command_chain receiver: (identifier) @_name)] @assertion
  (#match? @_name "^(assert|thrown$)"))
([(method_invocation function: (_) @_name) (command_chain receiver: (_) @_name)] @failure (#eq? @_name "fail"))
(throw_statement (object_creation_expression)) @abort

; Spock asserts a comparison that stands alone.
([(block (expression_statement (binary_expression operator: _ @_operator)) @assert)
  (labeled_statement (expression_statement (binary_expression operator: _ @_operator)) @assert)]
  (#any-of? @_operator "==" "!=" "<" "<=" ">" ">="))

; Markers

((annotation name: (_) @_name) @skip (#match? @_name "(^|[.])(Disabled|Ignore)$"))
((annotation name: (_) @_name) @skip_if (#match? @_name "(^|[.])((Disabled|Enabled)[A-Z]|(IgnoreIf|Requires)$)"))
((annotation name: (_) @_name) @only (#eq? @_name "IgnoreRest"))
((annotation name: (_) @_name) @fails (#any-of? @_name "PendingFeature" "NotYetImplemented"))
((identifier) @skip_if (#any-of? @skip_if "assumeTrue" "assumeFalse" "assumeThat"))

; Exits and the runner

((method_invocation) @exit (#match? @exit "^(System|Runtime[.]getRuntime[(][)])[.](exit|halt)[(]0[)]$"))
((identifier) @stack_read (#any-of? @stack_read "stackTrace" "getStackTrace"))
(method_declaration name: (_) @shadow)
