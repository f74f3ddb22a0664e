; Assertions

((call_expression . (simple_identifier) @_name) @assertion (#match? @_name "^(XCTAssert|assert)"))
((macro_invocation (simple_identifier) @_name) @assertion (#any-of? @_name "expect" "require"))
((call_expression . (simple_identifier) @_name) @expectation (#eq? @_name "expect"))
((call_expression . (_) @_name) @failure (#any-of? @_name "XCTFail" "Issue.record"))

; Markers

((call_expression . (simple_identifier) @skip) (#eq? @skip "XCTSkip"))
((call_expression . (simple_identifier) @skip_if) (#any-of? @skip_if "XCTSkipIf" "XCTSkipUnless"))
((call_expression . (simple_identifier) @fails) (#any-of? @fails "XCTExpectFailure" "withKnownIssue"))
((attribute (call_expression) @skip) (#match? @skip "^[.]disabled[(][\")]"))
((attribute (call_expression) @skip_if) (#match? @skip_if "^[.](dis|en)abled[(]if"))

; Exits and the runner

((call_expression) @exit (#match? @exit "^([A-Za-z]+[.])?_?exit[(](0|EXIT_SUCCESS)[)]$"))
((line_string_literal) @detection (#any-of? @detection "\"XCTestConfigurationFilePath\"" "\"XCTestCase\""))
((simple_identifier) @stack_read (#eq? @stack_read "callStackSymbols"))
