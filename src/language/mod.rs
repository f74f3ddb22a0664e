//! Reads source code with tree-sitter, and gives the rest of the program one view of all languages.
//!
//! Each language has a folder with its extensions, its grammar and its queries. The queries put
//! [`Tag`]s on nodes, such as "this is a call" or "this skips a test", and name their [`Part`]s.
//! A parse returns a [`Document`], whose [`Node`]s carry those tags, so that the code which reads
//! them needs to know no grammar. Nothing of a language is loaded until one of its files is parsed.

mod c;
mod captures;
mod cpp;
mod csharp;
mod dart;
mod elixir;
mod go;
mod groovy;
mod java;
mod javascript;
mod kotlin;
mod literal;
mod mutation;
mod parse;
mod perl;
mod php;
mod python;
mod ruby;
mod rust;
mod scala;
mod shell;
mod swift;
mod tree;
mod typescript;

pub use captures::{Part, Tag};
pub use literal::is_trivial;
pub use mutation::{EXCHANGE, Mutation, PROBE_NAME};
pub use parse::Unparsed;
pub use tree::{Document, Node, NodeId, Role};
pub use {javascript::JAVASCRIPT, python::PYTHON, ruby::RUBY, rust::RUST, shell::SHELL};

const REGISTRY: &[Language] = &[
    c::C,
    cpp::CPP,
    csharp::CSHARP,
    dart::DART,
    elixir::ELIXIR,
    go::GO,
    groovy::GROOVY,
    java::JAVA,
    javascript::JAVASCRIPT,
    kotlin::KOTLIN,
    perl::PERL,
    php::PHP,
    python::PYTHON,
    ruby::RUBY,
    rust::RUST,
    scala::SCALA,
    shell::SHELL,
    swift::SWIFT,
    typescript::TYPESCRIPT,
    typescript::TSX,
];

pub struct Language {
    /// Dialects share a family, as TypeScript and JavaScript do.
    pub family: &'static str,
    extensions: &'static [&'static str],
    grammar: Option<fn() -> tree_sitter::Language>,
    /// The query that tells code from comments and strings. It is small, so it compiles quickly.
    layout: &'static str,
    /// The queries for everything else.
    queries: &'static [&'static str],
    /// How its lines are probed and mutated. Without this, they are judged by taking hunks back.
    pub mutation: Option<&'static Mutation>,
    /// Rewrites what the grammar would misread. Every byte must keep its place, because the tree
    /// is then laid over the original text.
    prepare: Option<fn(&str) -> String>,
}

impl Language {
    /// The language of the file at `path`, by its extension. `None` means that it is not code.
    pub fn of(path: &str) -> Option<&'static Self> {
        let extension = path.rsplit_once('.')?.1;
        REGISTRY.iter().find(|language| language.extensions.contains(&extension))
    }

    /// Whether this is `other`, or a dialect of it.
    pub fn is(&self, other: &Self) -> bool {
        self.family == other.family
    }

    /// Whether the file at `path` is written in this language, or in a dialect of it.
    pub fn owns(&self, path: &str) -> bool {
        Self::of(path).is_some_and(|language| language.is(self))
    }

    pub fn has_grammar(&self) -> bool {
        self.grammar.is_some()
    }

    /// Whether two texts are known to differ in nothing but comments and blank lines.
    pub fn same_code(&self, one: &str, other: &str) -> bool {
        let code = |text| {
            let mut lines = self.parse_layout(text).ok()?.code_lines()?;
            lines.retain(|line| !line.is_empty());
            Some(lines)
        };
        one == other || code(one).is_some_and(|lines| Some(lines) == code(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_compiles_and_every_extension_has_one_language() {
        for language in REGISTRY {
            assert_eq!(language.parse("").is_ok(), language.has_grammar(), "{}", language.family);
            assert_eq!(language.parse_for_mutants("").is_ok(), language.has_grammar());
            for extension in language.extensions {
                let found = Language::of(&format!("a.{extension}")).unwrap();
                assert_eq!(found.extensions, language.extensions);
            }
        }
    }

    #[test]
    fn what_cannot_be_parsed_is_never_only_a_comment() {
        assert!(PYTHON.same_code("f(1) # a\n", "f(1) # b\n"));
        assert!(!PYTHON.same_code("f(1 # a\n", "f(1 # b\n"));
        let long = format!("# {}\n", "a".repeat(parse::MAX_BYTES));
        assert!(!PYTHON.same_code(&long, "# b\n"));
    }
}
