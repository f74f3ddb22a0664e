(comment) @comment
[(string) (charlist) (sigil) (char) (atom) (quoted_atom)] @string

((comment) @directive (#match? @directive "^#!/"))
