; Assertions

((call_expression function: (_) @_callee) @assertion
  (#match? @_callee "^(assert|require)[.][A-Za-z]+$|(^|[.])[aA]ssert[A-Za-z0-9_]*$")
  (#not-match? @_callee "[.]New$"))
((argument_list . (identifier) @ignored) (#eq? @ignored "t"))
((call_expression function: (_) @_callee) @failure
  (#match? @_callee "(^|[.])((t|tb|f)[.](Error|Errorf|Fatal|Fatalf)|fail|Fail|FailNow)$"))

(composite_literal
  type: [
    (slice_type element: (struct_type))
    (array_type element: (struct_type))
    (implicit_length_array_type element: (struct_type))
    (map_type value: (struct_type))]
  body: (_) @rows)

; Markers

((call_expression function: (_) @_callee) @skip (#match? @_callee "((^|[.])(t|tb|f)|[)])[.](Skip|Skipf|SkipNow)$"))
((comment) @build_if (#match? @build_if "^//go:build"))

; Exits and the runner

((call_expression function: (_) @_callee arguments: (argument_list . (int_literal) @_status)) @exit
  (#any-of? @_callee "os.Exit" "syscall.Exit")
  (#eq? @_status "0"))
((selector_expression) @detection (#eq? @detection "testing.Testing"))
((selector_expression field: (_) @_name) @stack_read (#any-of? @_name "Caller" "Callers" "Stack"))
((function_declaration name: (_) @hook body: (_) @_body)
  (#eq? @hook "TestMain")
  (#not-match? @_body "(?m)^([^/\n]|/[^/\n])*[.]Run[(][)]"))
((selector_expression) @platform (#any-of? @platform "runtime.GOOS" "runtime.GOARCH"))
