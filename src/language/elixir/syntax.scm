[(integer) (float)] @number
[(source) (do_block) (else_block) (body) (block)] @block
(block) @wrapper
(binary_operator) @binary
(unary_operator operator: ["!" "not"]) @not

(call target: (identifier) @name) @call
(call target: (dot left: (_) @receiver right: (_) @name)) @call
(call (arguments) @arguments) @call

(binary_operator left: (identifier) @key operator: "=" right: (_) @value) @assignment
(map_content (binary_operator left: (_) @key operator: "=>" right: (_) @value) @pair)
(stab_clause left: (arguments . (_) @key .) right: (_) @value) @arm

; Branches and definitions are calls too, with their body in a block or after `do:`.
([
  (call target: (_) @_name (arguments . (_) @condition) (do_block) @body)
  (call target: (_) @_name (arguments . (_) @condition . (keywords . (pair value: (_) @body))))] @branch
  (#any-of? @_name "if" "unless"))
((call target: (_) @_name) @unless (#eq? @_name "unless"))
[(rescue_block (stab_clause right: (_) @body)) (catch_block (stab_clause right: (_) @body))] @handler

(anonymous_function) @closure
((call target: (_) @_name (arguments . (_) @title) (do_block)) @group (#any-of? @_name "defmodule" "describe"))
((call target: (_) @_name (arguments . (string) @title)) @test (#any-of? @_name "test" "property"))
((call
  target: (_) @_name
  (arguments . [(identifier) @title (call target: (_) @title) (binary_operator left: (call target: (_) @title))])) @function
  (#any-of? @_name "def" "defp"))
((unary_operator operator: "@" operand: (call target: (_) @_name)) @decorator (#eq? @_name "tag"))
