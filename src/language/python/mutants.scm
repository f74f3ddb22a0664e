(module (_) @statement)
(block (_) @statement)
(decorated_definition) @block
(decorated_definition (_) @clause)
(case_clause) @no_probe
[(elif_clause) (else_clause) (except_clause) (finally_clause)] @clause
(module [(expression_statement (string)) (future_import_statement)] @preamble)
(future_import_statement) @annotation

(pass_statement) @declaration
(expression_statement . (ellipsis) .) @declaration
(expression_statement (assignment !right)) @declaration
[(function_definition) (class_definition) (try_statement) (else_clause) (finally_clause) (except_clause)] @header

; Annotations are inert, except where a decorator or a base class may read them.
(typed_parameter ":" @annotation type: (_) @annotation) @wrapper
(typed_default_parameter ":" @annotation type: (_) @annotation)
[(typed_default_parameter) (default_parameter)] @wrapper
(function_definition "->" @annotation return_type: (_) @annotation)
(assignment ":" @annotation type: (_) @annotation)
(type_alias_statement) @annotation
((if_statement condition: (_) @_condition !alternative) @annotation
  (#match? @_condition "^([a-z_]+[.])?TYPE_CHECKING$"))
((expression_statement (assignment right: (call function: (_) @_maker))) @annotation
  (#match? @_maker "^([a-z_]+[.])?(TypeVar|ParamSpec|TypeVarTuple)$"))
((expression_statement (assignment type: (_) @_type)) @annotation (#match? @_type "TypeAlias$"))
((decorated_definition (decorator) @_name) @annotation (#match? @_name "^@([a-z_]+[.])?overload$"))
((decorator) @annotation (#match? @annotation "^@([a-z_]+[.])?(override|final)$"))
((decorated_definition (decorator) @_name definition: (function_definition) @typed)
  (#not-match? @_name "^@([a-z_]+[.])?(property|cached_property|staticmethod|classmethod|abstractmethod|override|final|setter|contextmanager|asynccontextmanager|cache|lru_cache|wraps)($|[(])"))
(decorated_definition (class_definition body: (block (expression_statement (assignment type: (_))) @typed)))
((class_definition superclasses: (_) @_bases body: (block (expression_statement (assignment type: (_))) @typed))
  (#not-match? @_bases "^[(]([a-z_]+[.])?(Protocol|Generic|ABC|object|[A-Za-z]*(Error|Exception))(\\[.*\\])?[)]$"))
((comment) @suppression
  (#match? @suppression "#[ \t]*(type:[ \t]*ignore|noqa|nosec|(pyright|ty):[ \t]*ignore|pylint:[ \t]*disable|(ruff|flake8):[ \t]*noqa|mypy:|pragma:[ \t]*no[ \t]*(cover|branch))"))
(subscript "," @significant)
((tuple_pattern "," @significant) @_pattern (#match? @_pattern "^[^,]*,[ \t\r\n]*[)]$"))

[(import_statement) (import_from_statement)] @import
(import_statement name: (dotted_name . (identifier) @imported))
(import_from_statement name: (dotted_name (identifier) @imported))
(aliased_import alias: (_) @imported)
((expression_statement [(assignment left: (_) @_all) (augmented_assignment left: (_) @_all)]) @exports
  (#any-of? @_all "__all__" "__slots__"))
((expression_statement (assignment left: (_) @_slots)) @exclusive (#eq? @_slots "__slots__"))

(parameters (identifier) @parameter)
(parameters (_ . (identifier) @parameter))
(parameters (typed_parameter (_ (identifier) @parameter)) (#not-match? @parameter "^[A-Z]"))
(assignment left: [(identifier) @local (_ (identifier) @local)] (#not-eq? @local "self"))
(for_statement left: [(identifier) @local (_ (identifier) @local)])
(for_in_clause left: [(identifier) @local (_ (identifier) @local)])
(as_pattern alias: (_ (identifier) @local))
(lambda_parameters (identifier) @local)
[(attribute attribute: (_) @property) (keyword_argument name: (_) @property)]

(binary_operator) @binary
(comparison_operator operators: _ @operator)
(binary_operator operator: _ @operator)
(augmented_assignment operator: _ @operator)
(while_statement condition: (_) @repeat)
(if_clause (_) @guard)
(return_statement (_) @outcome)
(yield (_) @outcome)
(lambda body: (_) @outcome)
(assignment right: (_) @outcome)
(keyword_argument value: (_) @entry)
(pair value: (_) @entry)
[(argument_list (_) @entry) (list (_) @entry) (tuple (_) @entry) (set (_) @entry)]
[(expression_statement) (raise_statement) (return_statement) (break_statement) (continue_statement)
 (delete_statement) (assert_statement) (if_statement) (for_statement) (while_statement) (import_statement)
 (import_from_statement) (global_statement) (nonlocal_statement)] @droppable
(raise_statement) @raise
((expression_statement) @logging
  (#match? @logging "^((self|cls)[.])?_*(?i-u:log|logger|logging|[a-z_]*_log(ger)?)[.](debug|info|warn|warning|error|exception|critical|log)[(]"))
((assert_statement) @logging @stopping (#match? @logging "^assert (isinstance[(].*[)]|[A-Za-z0-9_.]+ is not None)$"))
((keyword_argument name: (_) @_name value: (_) @ignored) (#eq? @_name "stacklevel"))
((call function: (_) @_name arguments: (argument_list . (string) @ignored))
  (#match? @_name "(^|[.])(namedtuple|NamedTuple|getLogger)$"))

(raise_statement (call arguments: (_) @wording))
((call function: (_) @_name arguments: (_) @wording) (#match? @_name "(Error|Exception|[.]warn)$"))
((keyword_argument name: (_) @_name value: (_) @wording) (#any-of? @_name "help" "description" "doc" "metavar"))
((assignment left: (_) @_name right: [(string) (parenthesized_expression) (concatenated_string)
                                (binary_operator left: (string))] @wording)
  (#match? @_name "^(msg|message|err_?msg|error_(msg|message))$"))

((except_clause) @catch_all
  (#match? @catch_all "^except[*]?(([^:]*,)?[ (]+(Base)?Exception([ ),][^:]*)?)? *:"))
((call function: (_) @_name arguments: (argument_list (_) @_error)) @catch_all
  (#match? @_name "(^|[.])suppress$")
  (#match? @_error "^(Base)?Exception$"))
