(number) @number
[(program) (statement_block)] @block
[(expression_statement) (parenthesized_expression) (await_expression)] @wrapper
(binary_expression) @binary
(unary_expression operator: "!") @not

(call_expression
  function: [(identifier) @name (member_expression object: (_) @receiver property: (_) @name)]
  arguments: (_) @arguments) @call
(new_expression constructor: (identifier) @name) @call
(member_expression object: (_) @receiver property: (_) @name) @member

(variable_declarator name: (_) @key value: (_) @value) @assignment
(assignment_expression left: (_) @key right: (_) @value) @assignment
(augmented_assignment_expression left: (_) @key right: (_) @value) @assignment
(pair key: (_) @key value: (_) @value) @pair
(switch_case value: (_) @key) @arm
(switch_default) @arm

(if_statement condition: (_) @condition consequence: (_) @body) @branch
(ternary_expression condition: (_) @condition consequence: (_) @body) @branch
(ternary_expression alternative: (_) @else)
(else_clause) @else @wrapper
[(for_statement) (for_in_statement) (while_statement) (do_statement)] @loop
(catch_clause body: (_) @body) @handler
(return_statement (_)? @value) @return
[(break_statement) (continue_statement)] @jump

[(arrow_function) (function_expression) (generator_function)] @closure
(function_declaration name: (_) @title body: (_) @body) @function
(generator_function_declaration name: (_) @title body: (_) @body) @function
(function_expression name: (_) @title body: (_) @body) @function
(method_definition name: (_) @title body: (_) @body) @function
(variable_declarator
  name: (identifier) @title
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(assignment_expression
  left: [(identifier) @title (member_expression property: (_) @title)]
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function

; `test("title", body)`, on any object, and with modifiers such as `.skip` or `.each(table)`.
((call_expression function: (_) @_callee arguments: (arguments . (_) @title . (_))) @test
  (#match? @_callee "^([A-Za-z0-9_$]+[.])?(it|test|specify|xit|xtest|fit)([ \t\r\n]*[.](only|skip|todo|failing|fails|fixme|concurrent|serial|sequential|cb))*([ \t\r\n]*[.](each|for|skipIf|runIf|prop)[(`<](?s:.*))?$"))
((call_expression function: (_) @_callee arguments: (arguments . (string) @title .)) @test
  (#match? @_callee "^(it|test|specify|xit|xtest|fit)([.](only|skip|todo))?$"))
((call_expression function: (_) @_callee arguments: (arguments . (_) @title . (_))) @group
  (#match? @_callee "^([A-Za-z0-9_$]+[.])?(describe|suite|context|xdescribe|fdescribe)([ \t\r\n]*[.](only|skip|todo|fixme|concurrent|serial|sequential|parallel|shuffle))*([ \t\r\n]*[.](each|for|skipIf|runIf)[(`<](?s:.*))?$"))
