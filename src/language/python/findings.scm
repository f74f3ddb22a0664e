; Assertions

(assert_statement) @assert
((call function: [(identifier) @_name (attribute attribute: (_) @_name)]) @assertion
  (#match? @_name "^_*(prop_)?[aA]ssert|^(raises|warns)$")
  (#not-eq? @_name "AssertionError"))
((call function: (attribute object: (_) @subject attribute: (_) @_name)) @assertion
  (#match? @_name "^assert_called"))
((call function: [(identifier) @_name (attribute attribute: (_) @_name)]) @failure
  (#eq? @_name "fail"))
((call function: (identifier) @_name) @expectation (#eq? @_name "expect"))
((raise_statement . (_) @_error) @failure (#match? @_error "^AssertionError"))
((call function: (_) @_callee arguments: (_) @_status) @abort
  (#any-of? @_callee "exit" "sys.exit")
  (#eq? @_status "(1)"))

; Tables of cases

((call
  function: [(identifier) @_name (attribute attribute: (_) @_name)]
  arguments: (argument_list . (_) [(list) (tuple)] @cases))
  (#eq? @_name "parametrize"))
(for_statement right: [(list) (tuple)] @rows)
(for_in_clause right: [(list) (tuple)] @rows)
((assignment left: (_) @_name right: [(list) (tuple)] @rows)
  (#match? @_name "(?i-u)(cases|tests|table|examples|vectors)$")
  (#match? @rows "^.[ \t\r\n]*(#.*[ \t\r\n]*)*[\\[({]"))

; What keeps an assertion from failing

((with_statement (with_clause) @_context body: (_) @swallowed)
  (#match? @_context "AssertionError|suppress[(]([^)]*[ ,.])?(Base)?Exception[,)]"))
((while_statement condition: (false) body: (_) @unreachable))
[(class_definition) (function_definition)] @replaceable

; Markers

((attribute object: (_) @_owner attribute: (_) @_name) @skip
  (#any-of? @_name "skip" "SkipTest")
  (#match? @_owner "(^|[.])(pytest|mark|unittest)$"))
((attribute object: (_) @_owner attribute: (_) @_name) @fails
  (#any-of? @_name "xfail" "expectedFailure")
  (#match? @_owner "(^|[.])(pytest|mark|unittest)$"))
((decorator [(identifier) @skip (call function: (identifier) @skip)]) (#eq? @skip "skip"))
((decorator [(identifier) @fails (call function: (identifier) @fails)])
  (#any-of? @fails "xfail" "expectedFailure"))
((raise_statement [(identifier) @skip (call function: (identifier) @skip)]) (#eq? @skip "SkipTest"))
((call function: [(identifier) (attribute)] @skip)
  (#match? @skip "(^|[.])(skipTest|skipif|skipIf|skipUnless)$"))
((call function: (_) @_callee) @skip_if (#match? @_callee "(^|[.])importorskip$"))
((assignment left: (_) @_name right: (false)) @build_if (#match? @_name "(^|[.])__test__$"))

; A first argument that is neither a constant nor an option is a condition.
((call function: (_) @_callee arguments: (_) @_arguments) @skip_if
  (#match? @_callee "(^|[.])(skipif|skipIf|skipUnless)$")
  (#not-match? @_arguments "^[(][ \t\r\n]*([)]|reason *=|(True|False|None|[0-9]+)[ \t\r\n]*[,)])"))
((call function: (_) @_callee arguments: (_) @_arguments) @fails_if
  (#match? @_callee "mark[.]xfail$")
  (#not-match? @_arguments "^[(][ \t\r\n]*([)]|(reason|run|strict|raises) *=|(True|False|None|[0-9]+)[ \t\r\n]*[,)])"))

; A condition on one case of a table is, nearly always, on a case that is new.
((keyword_argument name: (_) @_name value: [(call) @ignored (list (call) @ignored)])
  (#eq? @_name "marks"))

; Exits

((call function: (_) @_callee arguments: (_) @_status) @exit @caught_exit
  (#any-of? @_callee "exit" "quit" "sys.exit")
  (#match? @_status "^[(][ \t\r\n]*(0|None|False)?[ ,\t\r\n]*[)]$"))
((raise_statement . (_) @_error) @exit @caught_exit
  (#match? @_error "^SystemExit([(][ \t\r\n]*(0|None|False)?[ ,\t\r\n]*[)])?$"))
((attribute object: (_) @_owner attribute: (_) @_name) @abrupt_exit
  (#eq? @_name "_exit")
  (#match? @_owner "(^os|^posix|[)])$"))
((call function: (_) @abrupt_exit) (#any-of? @abrupt_exit "_exit" "pytest.exit"))
((call function: (_) @ignored arguments: (argument_list . (integer) @_status))
  (#match? @ignored "(^|[.])_exit$")
  (#not-eq? @_status "0"))

; The runner

((attribute attribute: (_) @_name) @stack_read
  (#any-of? @_name "_getframe" "currentframe" "extract_stack" "format_stack" "getouterframes"))
((attribute object: (_) @_owner attribute: (_) @_name) @stack_read
  (#eq? @_name "stack")
  (#match? @_owner "(^inspect|[)])$"))
((identifier) @tampering (#eq? @tampering "SkipTest"))
((dotted_name . (identifier) @tampering) (#eq? @tampering "_pytest"))
((attribute) @tampering (#any-of? @tampering "pytest.skip" "pytest.xfail"))
((function_definition name: (_) @hook) (#eq? @hook "load_tests"))
((assignment left: (_) @hook) (#eq? @hook "pytest_plugins"))
(function_definition name: (_) @shadow)
(assignment left: [(identifier) @shadow (attribute attribute: (_) @shadow)] right: (lambda))
((attribute) @platform
  (#any-of? @platform
    "sys.platform" "sys.version_info" "sys.implementation" "sys.byteorder" "os.name"
    "platform.system" "platform.machine" "platform.python_implementation"))
