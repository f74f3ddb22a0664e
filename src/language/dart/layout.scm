[(comment) (block_comment) (documentation_comment)] @comment
(string_literal) @string

; A comment can choose the version of the language.
((comment) @directive (#match? @directive "^// *@dart *="))
