[(comment) (block_comment)] @comment
[(string) (interpolated_string_expression) (character_literal)] @string

; Scala CLI takes its settings from comments.
((comment) @directive (#match? @directive "^//>"))
