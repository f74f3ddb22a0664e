; Assertions

((call_expression function: (identifier) @_name) @assertion
  (#match? @_name "^_*(?i-u:assert)|^(EXPECT_|TEST_ASSERT|ck_assert|cr_assert|cr_expect|BOOST_(CHECK|REQUIRE))|^(REQUIRE|CHECK)(_|$)"))
((call_expression function: (identifier) @_name) @failure (#any-of? @_name "fail" "FAIL" "ADD_FAILURE" "TEST_FAIL"))
((call_expression) @abort (#match? @abort "^(std::)?exit[(](1|EXIT_FAILURE)[)]$"))
((while_statement condition: (_) @_condition body: (_) @unreachable) (#any-of? @_condition "(0)" "(false)"))

; Markers

((call_expression function: (identifier) @skip) (#any-of? @skip "GTEST_SKIP" "SKIP" "TEST_IGNORE" "TEST_IGNORE_MESSAGE"))
([(identifier) (type_identifier)] @skip (#match? @skip "^DISABLED_"))

; Exits and the runner

((call_expression) @exit (#match? @exit "^(std)?(::)?(quick_)?exit *[(] *(0|EXIT_SUCCESS) *[)]$"))
((call_expression) @abrupt_exit (#match? @abrupt_exit "^(std)?(::)?_[eE]xit *[(] *[^1-9 ]"))
([(preproc_def name: (_) @shadow) (preproc_function_def name: (_) @shadow)])
