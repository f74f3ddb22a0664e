(number) @number
[(program) (compound_statement) (do_group)] @block

(command name: (_) @name) @call
(variable_assignment name: (_) @key value: (_) @value) @assignment

(if_statement . (_) @condition) @branch
(elif_clause . (_) @condition) @branch @else
(else_clause) @else
(case_item) @arm
[(for_statement) (c_style_for_statement) (while_statement)] @loop
((command name: (_) @_name argument: (_)? @value) @return (#eq? @_name "return"))
((command name: (_) @_name) @jump (#any-of? @_name "break" "continue"))

(function_definition name: (_) @title body: (_) @body) @function
((function_definition name: (_) @_name) @test (#match? @_name "^test"))

; A test of Bats reaches the grammar as a function whose name is the `@` of `@test`.
((function_definition name: (_) @_name body: (compound_statement . (command name: (command_name (_) @title)))) @test
  (#eq? @_name "@"))
