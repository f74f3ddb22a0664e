[(comment) (pod)] @comment
[
  (string_literal) (interpolated_string_literal) (command_string) (quoted_word_list) (heredoc_content)
  (match_regexp) (quoted_regexp) (substitution_regexp) (transliteration_expression) (data_section)
] @string

; Perl obeys the flags in a shebang.
((comment) @directive (#match? @directive "^#!"))
