(comment) @comment
[
  (string_literal) (verbatim_string_literal) (raw_string_literal) (character_literal)
  (interpolated_string_expression)
] @string

; `#else` and `#elif` reach the grammar as comments.
((comment) @directive (#match? @directive "^#"))
