[(line_comment) (block_comment) (groovydoc_comment)] @comment
(string_literal) @string

; The compiler reads an escaped line break, star or slash before it looks for comments.
([(line_comment) (block_comment) (groovydoc_comment)] @directive (#match? @directive "\\\\u+00(0[aAdD]|2[aAfF])"))
