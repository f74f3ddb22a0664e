; Assertions

((invocation_expression function: (member_access_expression expression: _ @subject name: (_) @_name)) @expectation
  (#eq? @_name "Should"))
((invocation_expression function: (member_access_expression expression: _ @subject name: (_) @_name)) @assertion
  (#match? @_name "^Should[A-Z]"))
((invocation_expression function: (_) @_callee) @expectation (#eq? @_callee "Assert.That"))
((invocation_expression function: (_) @_callee) @assertion
  (#match? @_callee "^([A-Za-z]*Assert[.][A-Za-z]+|[aA]ssert[A-Za-z0-9_]*)(<.*>)?$"))
((invocation_expression function: (_) @_callee) @failure (#eq? @_callee "Assert.Fail"))
(throw_statement (object_creation_expression)) @abort
((attribute name: (_) @_name (attribute_argument_list) @case) (#any-of? @_name "InlineData" "TestCase" "DataRow"))
((while_statement condition: (_) @_condition body: (_) @unreachable) (#eq? @_condition "false"))

; Markers

((attribute name: (_) @_name) @skip (#any-of? @_name "Ignore" "Explicit"))
((attribute_argument name: (_) @_name) @skip (#any-of? @_name "Skip" "Ignore"))
((invocation_expression function: (_) @skip) (#any-of? @skip "Assert.Ignore" "Assert.Inconclusive" "Assert.Skip"))

; Exits and the runner

((invocation_expression) @exit (#match? @exit "^(System[.])?Environment[.]Exit[(]0[)]$"))
((identifier) @stack_read (#eq? @stack_read "StackTrace"))
