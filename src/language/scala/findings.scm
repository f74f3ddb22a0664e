; Assertions

((call_expression function: [(identifier) @_name (field_expression field: (_) @_name) (generic_function function: (_) @_name)]) @assertion
  (#match? @_name "^(assert|intercept$)"))
((call_expression function: (identifier) @_name) @expectation (#eq? @_name "assertThat"))
((infix_expression left: (_) @subject operator: (_) @_verb right: (_) @value) @expectation
  (#any-of? @_verb "shouldBe" "shouldEqual" "mustBe" "mustEqual"))
((infix_expression left: (_) @subject operator: (_) @_verb right: (call_expression) @condition) @expectation
  (#any-of? @_verb "should" "must"))
((call_expression function: (identifier) @_name) @failure (#eq? @_name "fail"))
(throw_expression (instance_expression)) @abort

; Markers

((annotation name: (_) @_name) @skip (#match? @_name "(^|[.])(Disabled|Ignore)$"))
((annotation name: (_) @_name) @skip_if (#match? @_name "(^|[.])(Disabled|Enabled)[A-Z]"))
([
  (call_expression function: (call_expression function: (identifier) @skip))
  (infix_expression operator: (identifier) @skip)
  (field_expression value: (string) field: (_) @skip)]
  (#eq? @skip "ignore"))
((field_expression value: (string) field: (_) @only) (#eq? @only "only"))
((call_expression function: [(identifier) @skip_if (field_expression field: (_) @skip_if)])
  (#any-of? @skip_if "assume" "assumeTrue" "assumeFalse"))

; Exits and the runner

((call_expression) @exit (#match? @exit "^(sys|System|Runtime[.]getRuntime([(][)])?)[.](exit|halt)[(]0?[)]$"))
((identifier) @stack_read (#eq? @stack_read "getStackTrace"))
(function_definition name: (_) @shadow)
