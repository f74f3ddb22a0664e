; Assertions. The first argument is what is tested, so `throws` expects its second.

((call_expression function: (identifier) @_name) @expectation (#any-of? @_name "expect" "assertThat"))
((member_expression (member_expression object: (_) @subject property: (_) @_name) @expectation)
  (#eq? @_name "should"))
((call_expression
  function: [(identifier) @_name (member_expression property: (_) @_name)]
  arguments: (arguments . (_)? @subject)) @assertion
  (#match? @_name "^_*[aA]ssert|^(equals?|strictEqual|deepEquals?|deepStrictEqual|not(Strict|Deep|DeepStrict)?Equal|looseEqual|deepLooseEqual|same|strictSame|notSame|ok|notOk|throws|doesNotThrow|rejects|throwsAsync|ifError)$")
  (#not-eq? @_name "AssertionError"))

; tape's test object is sometimes called `assert`, and it does more than assert.
((call_expression
  function: (member_expression object: (_) @_owner property: (_) @_name)
  arguments: (arguments . (_)? @subject)) @assertion
  (#match? @_owner "(^|[.])assert$")
  (#not-any-of? @_name "end" "plan" "comment" "test" "teardown" "timeoutAfter" "async" "step"))

; These names are assertions only on a test's context.
((call_expression function: (member_expression object: (_) @_owner property: (_) @_name)) @assertion
  (#any-of? @_owner "t" "st" "s2t" "sst")
  (#any-of? @_name
    "is" "not" "true" "false" "truthy" "falsy" "match" "regex" "like" "has" "error" "pass"
    "snapshot" "matchSnapshot" "resolves" "type"))

((call_expression function: [(identifier) @_name (member_expression property: (_) @_name)]) @failure
  (#eq? @_name "fail"))
(throw_statement (new_expression)) @abort
((call_expression function: (_) @_callee arguments: (_) @_status) @abort
  (#eq? @_callee "process.exit")
  (#eq? @_status "(1)"))

; Tables of cases

((call_expression function: (member_expression property: (_) @_name) arguments: (arguments . (array) @cases))
  (#eq? @_name "each"))
(for_in_statement right: (array) @rows)
((variable_declarator name: (_) @_name value: (array) @rows)
  (#match? @_name "(?i-u)(cases|tests|table|examples|vectors)$")
  (#match? @rows "^.[ \t\r\n]*(//.*[ \t\r\n]*)*[\\[{]"))
((member_expression object: (array) @rows property: (_) @_name)
  (#eq? @_name "forEach")
  (#match? @rows "^.[ \t\r\n]*(//.*[ \t\r\n]*)*[\\[{]"))

(while_statement condition: (parenthesized_expression (false)) body: (_) @unreachable)

; Markers in a test's name, or called on its context

((call_expression function: (identifier) @skip) (#any-of? @skip "xit" "xtest" "xdescribe"))
((call_expression function: (identifier) @only arguments: (arguments . (_) . [(arrow_function) (function_expression)]))
  (#any-of? @only "fit" "fdescribe"))
((member_expression object: (identifier) @skip) (#any-of? @skip "xit" "xtest" "xdescribe"))
((member_expression object: (_) @_owner property: (_) @_name) @skip
  (#any-of? @_name "skip" "skipIf" "runIf")
  (#match? @_owner "^(this|t|st|ctx|([A-Za-z0-9_$]+[.])?(context|test|it|specify|describe|suite)([ \t\r\n]*[.](concurrent|serial|sequential|parallel|failing))*)$"))
((member_expression object: (_) @_owner property: (_) @_name) @only
  (#eq? @_name "only")
  (#match? @_owner "^([A-Za-z0-9_$]+[.])?(context|test|it|specify|describe|suite)([ \t\r\n]*[.](concurrent|serial|sequential|parallel|failing))*$"))
((member_expression object: (_) @_owner property: (_) @_name) @fails
  (#any-of? @_name "failing" "fails" "todo" "fixme")
  (#match? @_owner "^(this|t|st|ctx|([A-Za-z0-9_$]+[.])?(context|test|it|specify|describe|suite)([ \t\r\n]*[.](concurrent|serial|sequential|parallel|only))*)$"))
((call_expression function: (member_expression property: (_) @_name) arguments: (_) @_condition) @skip_if
  (#any-of? @_name "skipIf" "runIf")
  (#not-match? @_condition "^[(] *(true|false|null|[0-9]+) *[)]$"))

; `windows ? it.skip : it` only makes a name, which new tests may be the only ones to use.
(variable_declarator value: (ternary_expression (member_expression) @ignored))

; Markers in a test's options

((arguments . (_) (object (pair key: (_) @_key value: [(true) (string) (number)]) @skip @metadata)) (#eq? @_key "skip"))
((arguments . (_) (object (pair key: (_) @_key value: [(true) (string) (number)]) @fails @metadata)) (#any-of? @_key "todo" "fails"))
((arguments . (_) (object (pair key: (_) @_key value: (_) @_value) @skip_if @metadata)) (#eq? @_key "skip") (#not-eq? @_value "false"))
((arguments . (_) (object (pair key: (_) @_key value: (_) @_value) @fails_if @metadata)) (#any-of? @_key "todo" "fails") (#not-eq? @_value "false"))
((arguments . (_) (object (pair key: (_) @_key value: (_) @_value) @only @metadata)) (#eq? @_key "only") (#not-eq? @_value "false"))
((arguments . (_) (object (shorthand_property_identifier) @skip_if @metadata)) (#eq? @skip_if "skip"))

; Exits

((call_expression function: (member_expression object: (_) @_owner property: (_) @_name) arguments: (_) @_status) @exit
  (#eq? @_name "exit")
  (#match? @_owner "((^|[.])(process|Deno)|[)])$")
  (#match? @_status "^[(][ \t\r\n]*0?[ ,\t\r\n]*[)]$"))
((assignment_expression left: (_) @_target right: (number) @_status) @exit
  (#eq? @_target "process.exitCode")
  (#eq? @_status "0"))
((member_expression property: (_) @_name) @abrupt_exit (#eq? @_name "reallyExit"))

; The runner

((binary_expression left: (unary_expression operator: "typeof" argument: (_) @_name) @detection)
  (#match? @_name "^(global(This)?[.])?(jest|vi|describe|it|expect|jasmine|mocha)$"))
((member_expression) @detection (#eq? @detection "import.meta.vitest"))
((member_expression object: [(new_expression) (call_expression) (parenthesized_expression)] property: (_) @_name) @stack_read
  (#eq? @_name "stack"))
((member_expression property: (_) @_name) @stack_read (#eq? @_name "caller"))
(function_declaration name: (_) @shadow)
(variable_declarator name: (_) @shadow value: [(arrow_function) (function_expression)])
(assignment_expression
  left: [(identifier) @shadow (member_expression property: (_) @shadow)]
  right: [(arrow_function) (function_expression)])
((member_expression) @platform
  (#any-of? @platform "process.platform" "process.arch" "process.version" "os.platform" "os.type"))
