; Assertions

((call target: (identifier) @_name) @assertion (#match? @_name "^(assert|refute)"))
((call target: (identifier) @_name) @failure (#eq? @_name "flunk"))
((call target: (identifier) @_name) @abort (#eq? @_name "raise"))

; Markers

((unary_operator operator: "@") @skip (#match? @skip "^@(module|describe)?tag[ (]+(:skip[)]?$|skip: *(true|\"))"))
((unary_operator operator: "@") @skip_if
  (#match? @skip_if "^@(module|describe)?tag[ (]+skip:")
  (#not-match? @skip_if "skip: *(false|nil)"))

; Exits and the runner

((call) @exit (#match? @exit "^(System[.](halt|stop)|:erlang[.]halt)[(]0?[)]$"))
((binary_operator) @local_detection (#match? @local_detection "^Mix[.]env([(][)])? *[=!]= *:test$"))
