//! Reads TypeScript and TSX. Each has its own grammar, and both add to the queries of JavaScript.

use super::javascript::MUTATION;
use super::{JAVASCRIPT, Language, Mutation};

pub const TYPESCRIPT: Language = Language {
    extensions: &["ts", "mts", "cts"],
    grammar: Some(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
    queries: &[JAVASCRIPT.queries[0], JAVASCRIPT.queries[1], include_str!("syntax.scm")],
    mutation: Some(&Mutation {
        queries: &[MUTATION.queries[0], include_str!("mutants.scm")],
        ..MUTATION
    }),
    ..JAVASCRIPT
};

pub const TSX: Language = Language {
    extensions: &["tsx"],
    grammar: Some(|| tree_sitter_typescript::LANGUAGE_TSX.into()),
    ..TYPESCRIPT
};
