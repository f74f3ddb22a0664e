; Assertions. What follows the subject of `expect` is a matcher if it is named like one.

(assertion) @assert
((call_expression function: (identifier) @_name arguments: (arguments . (_) . (_) @condition)) @expectation
  (#any-of? @_name "expect" "expectLater")
  (#match? @condition "^(is[A-Z]|(equals|same|throws|contains|matches|anything|anyOf|greaterThan|lessThan|closeTo|hasLength|startsWith|endsWith))"))
((call_expression function: (identifier) @_name arguments: (arguments . (_) . (_) @value)) @expectation
  (#any-of? @_name "expect" "expectLater"))
((call_expression function: (identifier) @_name) @failure (#eq? @_name "fail"))
(throw_expression) @abort

; Markers

((named_argument) @skip @metadata (#match? @skip "^skip: *(true$|[\"'])"))
((named_argument) @skip_if @metadata (#match? @skip_if "^skip:") (#not-match? @skip_if "^skip: *(false|null)$"))
((named_argument) @only @metadata (#match? @only "^solo: *true$"))
((annotation) @skip (#match? @skip "^@Skip[(]"))
((call_expression function: (identifier) @skip) (#eq? @skip "markTestSkipped"))

; Exits and the runner

((call_expression) @exit (#match? @exit "^(io[.])?exit[(]0[)]$"))
((string_literal) @detection (#match? @detection "^.FLUTTER_TEST.$"))
((member_expression) @stack_read (#eq? @stack_read "StackTrace.current"))
(function_signature name: (_) @shadow)
