; Assertions

([(function_call_expression function: (_) @_name) (ambiguous_function_call_expression function: (_) @_name)] @assertion
  (#match? @_name "^(is|isnt|is_deeply|like|unlike|pass|ok|[a-z]+_ok|cmp_deeply|assert.*)$"))
([(function_call_expression function: (_) @_name) (ambiguous_function_call_expression function: (_) @_name)] @failure
  (#eq? @_name "fail"))

; Markers

((function) @skip (#any-of? @skip "skip" "todo_skip" "skip_all"))
((autoquoted_bareword) @skip (#eq? @skip "skip_all"))
((assignment_expression left: (_) @_name) @fails (#match? @_name "[$]TODO$"))

; Exits and the runner. A script may end with `exit`, as one in shell does.

((func1op_call_expression) @exit @script_exit (#match? @exit "^exit *[(]? *0? *[)]?$"))
((hash_element_expression) @detection (#match? @detection "^[$]ENV[{].?(HARNESS_ACTIVE|TEST2?_ACTIVE)"))
