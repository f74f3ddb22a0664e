[(program (_) @statement) (body_statement (_) @statement) (block_body (_) @statement)
 (then (_) @statement) (else (_) @statement) (begin (_) @statement) (do (_) @statement)
 (ensure (_) @statement)]
[(method body: (_) @lone_value) (singleton_method body: (_) @lone_value)]
[(rescue) (ensure) (else) (elsif) (when) (in_clause)] @clause @no_probe
[(heredoc_body) (uninterpreted)] @no_probe

(empty_statement) @declaration
((identifier) @declaration @shifts (#any-of? @declaration "private" "protected" "public"))
(body_statement (heredoc_beginning) @declaration)
(block_parameters "," @significant)
[(method) (singleton_method) (class) (module) (singleton_class) (begin) (else) (ensure) (rescue)] @header
((comment) @suppression (#match? @suppression "^#[ \t]*((rubocop|standard):(disable|todo)|:nocov:)"))

((call !receiver method: (_) @_name arguments: (argument_list . (string) @name .)) @declaration @require
  (#any-of? @_name "require" "require_relative"))

(method_parameters [(identifier) @parameter (optional_parameter name: (_) @parameter) (keyword_parameter name: (_) @parameter @property)])
(block_parameters (identifier) @local)
(assignment left: (identifier) @local)
(call method: (_) @property)

(binary operator: _ @operator)
(operator_assignment operator: _ @operator)
(range begin: (_) operator: _ @operator end: (_))
[(while condition: (_) @repeat) (while_modifier condition: (_) @repeat)]
(return (argument_list . (_) @outcome .))
(assignment right: (_) @outcome)
(pair value: (_) @entry)
[(argument_list (_) @entry) (array (_) @entry)]
[(call) (assignment) (operator_assignment) (binary) (unary) (identifier) (instance_variable) (constant)
 (element_reference) (conditional) (return) (next) (break) (yield) (super) (if) (unless) (if_modifier)
 (unless_modifier) (while) (until) (array) (hash) (string) (simple_symbol) (self) (alias)
 (scope_resolution)] @droppable
((call !receiver method: (_) @_name arguments: (_)? @wording) @raise (#any-of? @_name "raise" "fail"))
((identifier) @raise (#eq? @raise "raise"))
((call) @logging
  (#match? @logging "^((Rails[.]|self[.]|@)?(log|logger)&?[.](debug|info|warn|error|fatal)|warn)[ (]"))
((call receiver: (_) @_class arguments: (_) @wording) (#match? @_class "(Error|Exception)$"))

((rescue) @catch_all (#match? @catch_all "^rescue( +(StandardError|Exception))?( +=> +[a-z_]+)? *([;#\r\n]|$)"))
(rescue_modifier handler: (_) @catch_all @body)
