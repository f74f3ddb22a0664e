; Assertions

((call !receiver method: (_) @_name) @expectation (#eq? @_name "expect"))
((call !receiver method: (_) @_name block: (_) @subject) @expectation (#eq? @_name "expect"))
((identifier) @expectation (#eq? @expectation "is_expected"))
((call receiver: (_) @subject method: (_) @_name) @expectation (#any-of? @_name "should" "should_not"))
((call method: (_) @_name) @assertion (#match? @_name "^(assert|refute)"))
((call receiver: (_) @subject method: (_) @_name) @assertion (#match? @_name "^(must|wont)_"))
((call !receiver method: (_) @_name) @failure (#eq? @_name "flunk"))
((call !receiver method: (_) @_name) @abort (#any-of? @_name "raise" "fail"))
((call receiver: (array) @rows method: (_) @_name)
  (#eq? @_name "each")
  (#match? @rows "^.[ \t\r\n]*(#.*[ \t\r\n]*)*[\\[{]"))

; What keeps an assertion from failing

(rescue_modifier body: (_) @swallowed)
(while condition: (false) body: (_) @unreachable)
(method) @replaceable

; Markers that are called. Without arguments, a call is a bare name.

((call !receiver method: (_) @skip) (#match? @skip "^(skip|omit|x(it|specify|example|scenario|describe|context|feature))$"))
((call !receiver method: (_) @only block: (_)) (#match? @only "^(focus|f(it|specify|example|scenario|describe|context))$"))
((call receiver: (constant) method: (_) @skip) (#eq? @skip "xdescribe"))
((call receiver: (constant) method: (_) @only) (#eq? @only "fdescribe"))
((call !receiver method: (_) @fails) (#eq? @fails "pending"))
([
  (body_statement (identifier) @skip) (block_body (identifier) @skip) (then (identifier) @skip)
  (if_modifier body: (identifier) @skip) (unless_modifier body: (identifier) @skip)]
  (#eq? @skip "skip"))
([
  (body_statement (identifier) @fails) (block_body (identifier) @fails) (then (identifier) @fails)
  (if_modifier body: (identifier) @fails) (unless_modifier body: (identifier) @fails)]
  (#eq? @fails "pending"))

; Markers in a test's metadata

((argument_list [(pair) (simple_symbol)] @skip @metadata) (#match? @skip "^:skip$|^:?skip(:| *=>) *(true$|[\"'])|^:?if(:| *=>) *false$"))
((argument_list [(pair) (simple_symbol)] @fails @metadata) (#match? @fails "^:pending$|^:?pending(:| *=>) *(true$|[\"'])"))
((argument_list [(pair) (simple_symbol)] @only @metadata) (#match? @only "^:focus$|^:?focus(:| *=>) *true$"))
((argument_list (pair key: (_) @_key value: (_) @_value) @skip_if @metadata)
  (#any-of? @_key "skip" ":skip" "if" ":if" "unless" ":unless")
  (#not-any-of? @_value "false" "nil"))

; Exits and the runner

((call) @exit (#match? @exit "^((Kernel|Process)[.])?exit([ (]+(0|true)?[)]?)?$"))
([
  (program (identifier) @exit) (body_statement (identifier) @exit) (block_body (identifier) @exit)
  (then (identifier) @exit) (if_modifier body: (identifier) @exit)]
  (#eq? @exit "exit"))
((call) @abrupt_exit (#match? @abrupt_exit "^((Kernel|Process)[.])?exit![ (]+(0|true)[)]?$"))
((unary operator: "defined?") @detection (#match? @detection "RSpec|Minitest|MiniTest"))
((identifier) @stack_read (#any-of? @stack_read "caller" "caller_locations"))
(method name: (_) @shadow)
((constant) @platform (#any-of? @platform "RUBY_PLATFORM" "RUBY_ENGINE" "RUBY_VERSION"))
