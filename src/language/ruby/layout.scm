(comment) @comment
[
  (string) (character) (regex) (heredoc_body) (subshell) (bare_string) (bare_symbol)
  (simple_symbol) (delimited_symbol)
] @string

; Ruby obeys a shebang and its magic comments.
((comment) @directive
  (#match? @directive "^#!/|^#[ *-]*(frozen_string_literal|(en)?coding|shareable_constant_value) *:"))
