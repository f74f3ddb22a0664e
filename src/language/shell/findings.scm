(test_command) @check
((command name: (_) @_name) @check (#match? @_name "^(assert|refute|expect)|^(diff|cmp|grep|is|ok)$"))
((list . (_) @swallowed "||" . (command) @_fallback) (#any-of? @_fallback "true" ":"))

((command name: (_) @_name) @skip (#eq? @_name "skip"))
((command) @exit @script_exit (#match? @exit "^exit( +0)?$"))
(function_definition name: (_) @shadow)
