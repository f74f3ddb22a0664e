[(comment) (multiline_comment)] @comment
[(line_string_literal) (multi_line_string_literal) (raw_string_literal) (regex_literal)] @string

; The package manager takes its version from a comment.
((comment) @directive (#match? @directive "^// *swift-tools-version"))
