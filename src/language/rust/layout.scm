[(line_comment) (block_comment)] @comment
[(string_literal) (raw_string_literal) (char_literal)] @string

((attribute_item (attribute . [(identifier) @_name (scoped_identifier name: (_) @_name)])) @test_attribute
  (#any-of? @_name "test" "rstest" "test_case" "quickcheck" "proptest" "wasm_bindgen_test"))
