(program (_) @statement)
(statement_block (_) @statement)
(switch_case body: (_) @statement)
(switch_default body: (_) @statement)
(if_statement consequence: (_) @lone)
(else_clause (_) @lone)
[(for_statement body: (_) @lone) (for_in_statement body: (_) @lone) (while_statement body: (_) @lone)]
(arrow_function body: (_) @lone_value)
(class_body (_) @clause)
[(else_clause) (catch_clause) (finally_clause) (switch_case) (switch_default)] @clause
[(class_body) (switch_body)] @block
(hash_bang_line) @preamble @directive
((expression_statement (string)) @preamble @no_probe (#match? @preamble "^.use "))

(empty_statement) @declaration
(class_body (_ property: (_) !value) @declaration)
((member_expression object: (parenthesized_expression "(" @significant) @_object) (#match? @_object "[?][.]"))
[(function_declaration) (generator_function_declaration) (method_definition) (class_declaration)
 (try_statement) (else_clause) (catch_clause) (finally_clause) (switch_default)] @header
(export_statement declaration: [(function_declaration) (class_declaration)]) @header
((comment) @suppression
  (#match? @suppression "^/[/*]+[ \t]*(@ts-(ignore|nocheck|expect-error)|(eslint|oxlint)-disable|biome-ignore|(istanbul|c8|v8) ignore)"))
((comment) @directive (#match? @directive "^///[ \t]*<reference|^/[/*]+[ \t\r\n*]*(@jsx|[@#]__(PURE|NO_SIDE_EFFECTS)__)"))

(import_statement) @import
(import_clause (identifier) @imported)
(namespace_import (identifier) @imported)
(import_specifier (_) @imported .)
((_ (variable_declarator
     name: [(identifier) @imported (object_pattern (shorthand_property_identifier_pattern) @imported)]
     value: (call_expression function: (_) @_require))) @import
  (#eq? @_require "require"))
[(named_imports) (object_pattern)] @list @significant
(namespace_import) @significant
(export_statement !declaration !value) @exports
((expression_statement (assignment_expression left: (_) @_target right: [(object) (identifier)] @_names)) @exports
  (#match? @_target "^(module[.])?exports([.][A-Za-z0-9_$]+)?$")
  (#match? @_names "^[{}A-Za-z0-9_$, \t\r\n]*$"))
((expression_statement (assignment_expression left: (_) @_target)) @exclusive (#eq? @_target "module.exports"))

(formal_parameters (_) @parameter)
(arrow_function parameter: (_) @parameter)
(variable_declarator name: [(identifier) @local (array_pattern (identifier) @local)])
(for_in_statement left: (identifier) @local)
(catch_clause parameter: (identifier) @local)
[(property_identifier) (shorthand_property_identifier) (shorthand_property_identifier_pattern)] @property
(formal_parameters . (_) .) @wrapper

(binary_expression operator: _ @operator)
(augmented_assignment_expression operator: _ @operator)
(update_expression operator: _ @operator)
[(while_statement condition: (_) @repeat) (do_statement condition: (_) @repeat)]
(return_statement (_) @outcome)
(arrow_function body: (_) @outcome)
(variable_declarator value: (_) @outcome)
(assignment_expression right: (_) @outcome)
(class_body (_ value: (_) @outcome))
(pair value: (_) @entry)
[(arguments (_) @entry) (array (_) @entry)]
(object [(shorthand_property_identifier) (spread_element)] @member_entry)
[(expression_statement) (throw_statement) (return_statement) (break_statement) (continue_statement)
 (if_statement) (for_statement) (for_in_statement) (while_statement) (import_statement)] @droppable
(throw_statement) @raise
((expression_statement) @logging
  (#match? @logging "^((this[.])?_*(?i-u:log|logger|[a-z]*Logger)[.](trace|debug|info|warn|error|log)|console[.](debug|info|warn|error|trace|log)|debug)[(]"))
((expression_statement) @printing (#match? @printing "^console[.](log|info)[(]"))
((new_expression constructor: (_) @_name arguments: (_) @wording) (#match? @_name "(Error|Exception)$"))
((variable_declarator name: (_) @_name value: [(string) (template_string)] @wording)
  (#match? @_name "^(msg|message|errorMessage)$"))

(catch_clause) @catch_all
((call_expression
   function: (member_expression property: (_) @_name)
   arguments: (arguments . [(arrow_function body: (_) @body) (function_expression body: (_) @body)] @catch_all .))
  (#eq? @_name "catch"))
((call_expression function: (member_expression property: (_) @_name) arguments: (arguments . (_) @catch_all .))
  (#eq? @_name "catch")
  (#match? @catch_all "^(_[.])?noop$"))
