(non_null_expression) @wrapper

; `[…] as const` is a table too.
((variable_declarator name: (_) @_name value: (as_expression . (array) @rows))
  (#match? @_name "(?i-u)(cases|tests|table|examples|vectors)$")
  (#match? @rows "^.[ \t\r\n]*(//.*[ \t\r\n]*)*[\\[{]"))
