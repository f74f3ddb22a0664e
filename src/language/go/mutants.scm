(statement_list (_) @statement)
(source_file (_) @clause)
(if_statement alternative: (if_statement) @lone)
[(expression_case) (default_case) (type_case) (communication_case) (field_declaration) (method_elem)
 (import_spec)] @clause
(source_file [(const_declaration (const_spec) @clause) (var_declaration (var_spec_list (var_spec) @clause))])
(source_file (const_declaration) @block)
[(import_declaration) (import_spec_list) (field_declaration_list)] @block
(package_clause) @preamble @declaration

[(type_declaration) (field_declaration !tag) (method_elem) (empty_statement)] @declaration
(var_declaration . (var_spec !value) .) @declaration
(var_spec !value) @declaration
((var_declaration . (var_spec name: (_) @_name) .) @annotation (#eq? @_name "_"))
(field_declaration) @ordered
((const_spec) @declaration @ordered @shifts (#match? @shifts "^[A-Za-z0-9_ ]+(= iota)?$"))
((assignment_statement) @declaration (#match? @declaration "^_ = [A-Za-z0-9_]+$"))
[(function_declaration) (method_declaration) (default_case) (select_statement)] @header
[(function_declaration result: (_) @value) (method_declaration result: (_) @value)] @function
(type_parameter_list) @annotation
((comment) @suppression (#match? @suppression "^//[ \t]*(nolint|lint:ignore|#nosec)"))

(import_spec) @import
(import_spec !name path: (_) @imported)
(import_spec name: (package_identifier) @imported)

(function_declaration parameters: (_ (_ name: (_) @parameter)))
(method_declaration parameters: (_ (_ name: (_) @parameter)))
(_ result: (parameter_list (_ name: (_) @local)))
(method_declaration receiver: (_ (_ name: (_) @local)))
[(short_var_declaration left: (_ (identifier) @local)) (range_clause left: (_ (identifier) @local))]
[(var_spec name: (_) @local) (const_spec name: (_) @local) (type_spec name: (_) @local)]
(field_identifier) @property

(binary_expression operator: _ @operator)
(assignment_statement operator: _ @operator)
[(inc_statement "++" @operator) (dec_statement "--" @operator)]
(expression_switch_statement !value (expression_case value: (expression_list (_) @guard)))
(for_clause condition: (_) @repeat)
(for_statement . (binary_expression) @repeat)
(return_statement (expression_list (_) @outcome))
(short_var_declaration left: (_ . (_) .) right: (_ . (_) @outcome .))
(assignment_statement left: (_ . (_) .) right: (_ . (_) @outcome .))
(var_spec value: (_ . (_) @outcome .))
(keyed_element value: (_ (_) @entry))
(argument_list (_) @entry)
[(expression_statement) (assignment_statement) (inc_statement) (dec_statement) (send_statement)
 (defer_statement) (go_statement) (return_statement) (break_statement) (continue_statement)
 (if_statement) (for_statement)] @droppable
((expression_statement) @raise (#match? @raise "^panic[(]"))
((expression_statement) @logging
  (#match? @logging "^([a-z]+[.])?(?i-u:log|slog|logger|klog|logrus)[.](Print|Debug|Info|Warn|Error|Trace)[a-zA-Z]*[(]"))
((call_expression function: (_) @_name arguments: (_) @wording)
  (#match? @_name "^(errors[.](New|Wrapf?|Errorf)|fmt[.]Errorf|panic)$"))
((call_expression function: (_) @_name arguments: (argument_list . (_) . (_) . (_) @ignored .)) (#eq? @_name "make"))
((call_expression function: (_) @_name arguments: (argument_list . (map_type) . (_) @ignored .)) (#eq? @_name "make"))
; Callers ignore the other results of a call that fails.
((return_statement (expression_list (_) @ignored (_) @_last .))
  (#match? @_last "^(err|Err|errors[.]|fmt[.]Errorf|false$)"))

((statement_list
   [(short_var_declaration left: (_ (_) @_kept . (identifier) @subject .) right: (_ . (call_expression) .))
    (assignment_statement left: (_ (_) @_kept . (identifier) @subject .) right: (_ . (call_expression) .))] @discard)
  (#eq? @subject "_")
  (#not-eq? @_kept "_"))
([(expression_statement) (assignment_statement)] @catch_all (#match? @catch_all "^(_ = )?recover[(][)]$"))
((if_statement initializer: (_ left: (_) @key right: (_) @_value) consequence: (_) @body) @catch_all
  (#eq? @_value "recover()"))
((if_statement condition: (_) @_condition consequence: (_) @body) @catch_all
  (#eq? @_condition "recover() != nil"))
; A function that could return the error reports success instead.
((_ result: (_) @_result
    body: (_ (_ (if_statement
      condition: (binary_expression left: (_) @key) @_condition
      consequence: (_ (_ (return_statement (expression_list (nil) .)))) @body) @catch_all)))
  (#match? @_result "(^|[ (])error[)]?$")
  (#eq? @_condition "err != nil"))
