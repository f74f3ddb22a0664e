(comment) @comment
(string) @string

; A plain string that is a whole statement is a docstring.
((expression_statement . (string) @_text .) @comment (#match? @_text "^[rRuU]?[\"']"))

; Python obeys a shebang and an encoding, and reads what follows a lone carriage return as code.
((comment) @directive (#match? @directive "^#!/|^#.*-[*]-.*coding[:=]|\r."))
