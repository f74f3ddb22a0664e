(comment) @comment
[(string) (template_string) (regex)] @string

; Vitest's in-source tests. A block with an `else` holds source too.
(program
  (if_statement condition: (_) @_condition consequence: (statement_block) @_block !alternative)
    @inline_tests
  (#match? @_condition "^[(][ \t\r\n]*import[.]meta[.]vitest[ \t\r\n]*[)]$")
  (#match? @_block "[}]$"))
