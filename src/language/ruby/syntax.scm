[(integer) (float)] @number
[(program) (body_statement) (block_body) (then) (else) (begin) (do)] @block
[(parenthesized_statements) (pattern)] @wrapper
(binary) @binary
(unary operator: ["!" "not"]) @not

(call method: (_) @name) @call
(call receiver: (_) @receiver) @call
(call arguments: (_) @arguments) @call
(call receiver: (_) !arguments !block) @member

(assignment left: (_) @key right: (_) @value) @assignment
(operator_assignment left: (_) @key right: (_) @value) @assignment
(pair key: (_) @key value: (_) @value) @pair
(when . (pattern) @key body: (_)? @value) @arm
(in_clause) @arm

(if condition: (_) @condition consequence: (_)? @body) @branch
(elsif condition: (_) @condition consequence: (_)? @body) @branch @else
(unless condition: (_) @condition consequence: (_)? @body) @branch @unless
(if_modifier body: (_) @body condition: (_) @condition) @branch
(unless_modifier body: (_) @body condition: (_) @condition) @branch @unless
(conditional condition: (_) @condition consequence: (_) @body) @branch
(conditional alternative: (_) @else)
(else) @else
[(while) (until) (for)] @loop
(rescue body: (_)? @body) @handler
(return (argument_list)? @value) @return
(next (argument_list)? @value) @return
(return (argument_list) @wrapper)
(break) @jump

[(block) (do_block)] @closure
[(class name: (_) @title) (module name: (_) @title)] @group
(method name: (_) @title body: (_)? @body) @function
(singleton_method name: (_) @title body: (_)? @body) @function
((method name: (_) @_name) @test (#match? @_name "^test"))
((call method: (_) @_name arguments: (argument_list . (_) @title) block: (_)) @group
  (#match? @_name "^[xf]?(describe|context|feature)$|^shared_examples(_for)?$"))
((call !receiver method: (_) @_name arguments: (argument_list . (string) @title)) @test
  (#match? @_name "^[xf]?(it|specify|example|scenario)$|^test$"))
