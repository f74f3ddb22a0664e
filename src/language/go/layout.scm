(comment) @comment
[(interpreted_string_literal) (raw_string_literal) (rune_literal)] @string

; These comments decide what is built. With cgo, a comment holds C.
((comment) @directive (#match? @directive "^//(go:| [+]build|export )|#(include|cgo)"))
((comment)+ @directive . (import_declaration) @_import (#eq? @_import "import \"C\""))
