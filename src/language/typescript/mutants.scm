; Types are erased before any test runs. Only an exported one is code, since others build on it.
[(type_annotation) (type_arguments) (type_parameters) (type_predicate_annotation) (asserts_annotation)
 (implements_clause) (interface_declaration) (type_alias_declaration) (ambient_declaration)
 (function_signature) (method_signature) (abstract_method_signature) (index_signature)
 (override_modifier)] @annotation
(export_statement declaration: (function_signature)) @annotation
[(method_definition (accessibility_modifier) @annotation)
 (public_field_definition [(accessibility_modifier) "readonly" "?"] @annotation)]
(as_expression "as" @annotation _ @annotation .) @wrapper
(satisfies_expression "satisfies" @annotation _ @annotation .) @wrapper
(non_null_expression "!" @annotation)
(optional_parameter "?" @annotation) @wrapper
(required_parameter) @wrapper
[(import_statement "type") (import_specifier "type")] @annotation
(export_statement declaration: [(interface_declaration) (type_alias_declaration) (ambient_declaration)]) @typed @exported_type
(public_field_definition !value) @declaration
[(abstract_class_declaration) (internal_module)] @header
(export_statement declaration: (abstract_class_declaration)) @header
(enum_body) @block
(enum_body (_) @clause)
(enum_body name: (_) @declaration @ordered @shifts)
[(enum_declaration) (export_statement declaration: (enum_declaration))] @header
; A decorator may read the type of its field.
(public_field_definition decorator: (_)) @typed
