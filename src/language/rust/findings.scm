; Assertions

((macro_invocation macro: [(identifier) @_name (scoped_identifier name: (_) @_name)]) @assertion
  (#match? @_name "^_*(prop_)?assert"))
((call_expression function: [(identifier) @_name (scoped_identifier name: (_) @_name) (field_expression field: (_) @_name)]) @assertion
  (#match? @_name "^_*assert"))
((macro_invocation macro: (_) @_name) @abort (#eq? @_name "panic"))

; Tables of cases

((attribute . (identifier) @_name arguments: (_) @case) (#any-of? @_name "case" "test_case"))
(for_expression value: [
  (array_expression) @rows
  (reference_expression value: (array_expression) @rows)
  (call_expression function: (field_expression value: (array_expression) @rows))
  (macro_invocation (token_tree "[") @rows)])
((let_declaration pattern: (_) @_name value: [
  (array_expression) @rows
  (reference_expression value: (array_expression) @rows)
  (macro_invocation (token_tree) @rows)])
  (#match? @_name "(?i-u)(cases|tests|table|examples|vectors)$")
  (#match? @rows "^\\[[ \t\r\n]*(//.*[ \t\r\n]*)*[\\[({]"))

; What keeps an assertion from failing

((call_expression function: (_) @_callee arguments: (_) @swallowed) (#match? @_callee "catch_unwind$"))
((while_expression condition: (boolean_literal "false") body: (_) @unreachable))
((block (attribute_item) @_attribute . (expression_statement) @guarded) (#match? @_attribute "^#\\[cfg[(]"))

; Markers

((attribute . (identifier) @_name) @skip (#eq? @_name "ignore"))
((attribute . (identifier) @_name) @fails_if (#eq? @_name "should_panic"))
((attribute_item) @build_if
  (#match? @build_if "^#\\[(cfg[(]|cfg_attr[(](?s:.*)[ ,]ignore[ ,)=\r\n])")
  (#not-eq? @build_if "#[cfg(test)]"))

; Exits

((call_expression function: (_) @_callee arguments: (_) @_status) @exit
  (#match? @_callee "^exit$|(process|libc)::exit$")
  (#match? @_status "^[(][ \t\r\n]*(0|(libc::)?EXIT_SUCCESS)[ ,\t\r\n]*[)]$"))
((call_expression function: (_) @_callee arguments: (_) @_status) @abrupt_exit
  (#any-of? @_callee "_exit" "libc::_exit")
  (#not-match? @_status "^[(][1-9]"))

; The runner

((macro_invocation macro: (_) @_name (token_tree) @_condition) @detection
  (#eq? @_name "cfg")
  (#match? @_condition "[(,][ \t\r\n]*test[ \t\r\n]*[,)]"))
((attribute) @detection (#match? @detection "^cfg *[(](?s:.*)not *[(] *test *[,)]"))
((attribute) @local_detection (#match? @local_detection "^cfg *[(] *(all *[(]([^()]*,)? *)?(doc)?test *[,)]"))
((scoped_identifier path: (_) @_type) @stack_read (#match? @_type "(^|::)Backtrace$"))
((field_expression) @stack_read (#match? @stack_read "current[(][)][ \t\r\n]*[.]name$"))
((macro_definition name: (_) @shadow @tampering) (#any-of? @shadow "assert" "assert_eq" "assert_ne"))
((scoped_identifier) @platform (#match? @platform "consts::(OS|ARCH|FAMILY)$"))
