(block (_) @statement)
(block [(attribute_item) (inner_attribute_item) (label)] @no_probe)
[(source_file (_) @clause) (declaration_list (_) @clause) (field_declaration_list (_) @clause)
 (enum_variant_list (_) @clause) (match_arm) @clause]
(match_arm value: (_) @lone)
(else_clause) @clause
(else_clause (if_expression) @lone)
[(declaration_list) (field_declaration_list) (enum_variant_list) (match_block)] @block
(source_file [(inner_attribute_item) (shebang)] @preamble)
(mod_item body: (_)) @module
(function_item return_type: (_) @value) @function
; What the compiler evaluates cannot call a probe.
[(const_item) (static_item) (const_block) (function_item (function_modifiers "const"))] @constant

[(struct_item) (enum_item) (union_item) (field_declaration) (enum_variant !value) (type_item)
 (associated_type) (function_signature_item) (mod_item !body) (extern_crate_declaration)
 (empty_statement)] @declaration
[(enum_variant) (field_declaration)] @ordered
((attribute_item) @_derive . [(attribute_item) (line_comment)]* .
 [(struct_item body: (_ (field_declaration) @stored))
  (enum_item body: (_ (enum_variant body: (_ (field_declaration) @stored))))]
  (#match? @_derive "^#\\[(derive|cfg_attr)[(][^]]*(Serialize|Deserialize)|^#\\[repr[(]C"))
((attribute_item) @_repr . [(attribute_item) (line_comment)]* . (enum_item body: (_ (enum_variant !value) @shifts))
  (#match? @_repr "^#\\[repr[(]"))
(function_item return_type: (abstract_type) body: (block (expression_statement ";" @significant) .))
[(function_item) (impl_item) (trait_item) (mod_item body: (_)) (else_clause)] @header
(expression_statement [(loop_expression) (unsafe_block)]) @header
[(type_parameters) (where_clause) (lifetime)] @annotation
((visibility_modifier) @annotation (#not-eq? @annotation "pub"))
(generic_type type_arguments: (type_arguments . (lifetime) .) @annotation) @wrapper
(let_declaration ":" @annotation type: (reference_type) @annotation)
([(attribute_item) (inner_attribute_item)] @annotation
  (#match? @annotation "^#!?\\[(derive|inline|must_use|doc|deprecated|cold|non_exhaustive|track_caller|rustfmt|warn|deny|forbid|cfg_attr[(](docsrs|doc_cfg|.*, non_exhaustive[)]|.*, (warn|deny|forbid)[(][a-z_:]+[)][)]))"))
([(attribute_item) (inner_attribute_item)] @suppression (#match? @suppression "^#!?\\[(cfg_attr[(][a-z_]+, )?(allow|expect)[(][^()]*[)]+\\]"))
((attribute_item) @build_condition (#match? @build_condition "^#\\[cfg[(]"))

(use_declaration) @import
(use_declaration argument: [(identifier) @imported (scoped_identifier name: (_) @imported)])
(use_list [(identifier) @imported (self) @imported (scoped_identifier name: (_) @imported)])
(use_as_clause alias: (_) @imported)
(use_wildcard "*" @imported)
(use_list) @list

(parameter pattern: (_) @parameter)
(let_declaration pattern: [(identifier) @local (_ (identifier) @local)])
(for_expression pattern: [(identifier) @local (_ (identifier) @local)])
(closure_parameters (identifier) @local)
[(const_item name: (_) @local) (static_item name: (_) @local)]
[(field_identifier) (shorthand_field_identifier)] @property
(shorthand_field_initializer (_) @property)
(field_expression field: (integer_literal) @ignored)

(binary_expression operator: _ @operator)
(compound_assignment_expr operator: _ @operator)
(range_expression (_) [".." "..="] @operator (_))
(while_expression condition: (_) @repeat)
(match_pattern condition: (_) @guard)
[(let_condition) (let_chain)] @ignored
(return_expression (_) @outcome)
(block [(call_expression) (identifier) (field_expression) (binary_expression) (try_expression)
        (macro_invocation) (unary_expression) (index_expression) (tuple_expression) (await_expression)
        (type_cast_expression) (scoped_identifier)] @outcome .)
(match_arm value: [(call_expression) (identifier) (field_expression) (binary_expression)
                   (try_expression) (macro_invocation) (scoped_identifier)] @outcome)
(closure_expression body: [(call_expression) (field_expression) (binary_expression)] @outcome)
(let_declaration value: (_) @outcome)
(assignment_expression right: (_) @outcome)
(field_initializer value: (_) @entry)
[(arguments (_) @entry) (array_expression (_) @entry) (tuple_expression (_) @entry)]
(expression_statement ";") @droppable
(expression_statement [(if_expression !alternative) (for_expression) (while_expression)]) @droppable
(match_arm value: [(return_expression) (break_expression) (continue_expression) (assignment_expression)] @droppable)
((macro_invocation macro: (_) @_name (token_tree) @wording) @raise
  (#match? @_name "(^|::)(panic|unreachable|bail|anyhow|eyre|ensure|todo|unimplemented)$"))
((expression_statement) @logging
  (#match? @logging "^((log|tracing)::)?(trace|debug|info|warn|error|eprintln|debug_assert(_eq|_ne)?)!"))
; These lines of a build script only decide which warnings are shown.
((expression_statement) @logging (#match? @logging "^println![(]\"cargo::?(rustc-check-cfg|warning)="))
((call_expression function: (_) @_name arguments: (_) @wording)
  (#match? @_name "([.](expect|context|with_context|wrap_err|wrap_err_with|reserve)|::with_capacity|^Err|Error::(new|msg|custom|other))$"))
((call_expression function: (_) @_name arguments: (arguments (_) @ignored))
  (#match? @_name "([.]reserve|::with_capacity)$"))

((call_expression function: (field_expression field: (_) @subject)) @discard
  (#any-of? @subject "unwrap_or" "unwrap_or_default" "unwrap_or_else"))
((call_expression function: (field_expression field: (_) @_name)) @discard (#eq? @_name "ok"))
((let_declaration) @discard (#match? @discard "^let _ "))
