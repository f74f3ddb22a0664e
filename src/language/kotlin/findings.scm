; Assertions

((call_expression . (identifier) @_name) @expectation (#match? @_name "^assertThat"))
((call_expression . [(identifier) @_name (navigation_expression (identifier) @_name .)]) @assertion
  (#match? @_name "^assert"))
((infix_expression . (_) @subject . (identifier) @_verb . (_) @value) @expectation (#eq? @_verb "shouldBe"))
((call_expression . (identifier) @_name) @failure (#eq? @_name "fail"))
(throw_expression (call_expression)) @abort

; The grammar takes `assertThrows<E> { }` for two comparisons.
((binary_expression left: (binary_expression left: (identifier) @name) right: (lambda_literal)) @assertion
  (#match? @name "^assert"))

; Markers

((annotation) @skip (#match? @skip "^@([a-z.]+)?(Disabled|Ignore)($|[(])"))
((annotation) @skip_if (#match? @skip_if "^@([a-z.]+)?(Disabled|Enabled)[A-Z]"))
((identifier) @skip_if (#any-of? @skip_if "assumeTrue" "assumeFalse" "assumeThat"))

; Exits and the runner

((call_expression) @exit (#match? @exit "^(exitProcess|System[.]exit|Runtime[.]getRuntime[(][)][.](exit|halt))[(]0[)]$"))
((identifier) @stack_read (#any-of? @stack_read "stackTrace" "getStackTrace"))
(function_declaration name: (_) @shadow)
((call_expression) @platform (#match? @platform "^System[.]getProperty[(]\"(os|java)[.][a-z.]+\"[)]$"))
