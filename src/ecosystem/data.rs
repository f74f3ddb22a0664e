//! The facts about an ecosystem that need no code, as its `ecosystem.toml` states them.
//!
//! One command can reach several ecosystems, so most callers want a field of all of them at once.
//! A list of names is one string, with white space between the names. A pattern is a regular
//! expression in which `^` and `$` match at each line, and `\w` matches ASCII only.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::protocol::MissingKind;
use crate::util::pattern::constant;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Data {
    pub files: FileNames,
    pub errors: Errors,
    pub imports: Imports,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileNames {
    /// The files in which a project names the packages that it needs.
    pub requirements: String,
}

/// Patterns for what tools print when something goes wrong.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Errors {
    /// A compiler or an interpreter refused the code.
    pub build: Vec<String>,
    /// A test that ended in an error never got as far as running.
    pub not_loaded: Vec<String>,
    /// The runner failed a test only because it was marked to fail, and passed.
    pub unexpected_pass: Vec<String>,
    /// A coverage tool failed the command.
    pub low_coverage: Vec<String>,
    /// The id of an error in set-up that several tests share, and how the ids of those tests start.
    pub shared_setup: Vec<(String, String)>,
    /// Something does not exist, and the pattern's group is its name. A pattern with no group hides
    /// its match from the patterns after it.
    pub missing: BTreeMap<MissingKind, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Imports {
    /// A line that imports a package, whose name is the first group, and a statement that imports
    /// that package and does nothing else.
    pub probes: Vec<(String, String)>,
}

/// The data of every ecosystem, in the order of the registry.
#[expect(clippy::expect_used)]
pub fn all() -> impl Iterator<Item = &'static Data> {
    static ALL: LazyLock<Vec<Data>> = LazyLock::new(|| {
        let parse = |text: &&str| toml::from_str(text).expect("built-in data is valid");
        super::REGISTRY.iter().map(parse).collect()
    });
    ALL.iter()
}

/// The names in one field of every ecosystem.
pub fn names(field: fn(&Data) -> &String) -> impl Iterator<Item = &'static str> {
    all().flat_map(move |data| field(data).split_whitespace())
}

/// One expression that matches what any ecosystem's patterns in a field match.
pub fn any_of<I>(field: impl Fn(&'static Data) -> I) -> Regex
where
    I: IntoIterator<Item = &'static String>,
{
    let patterns: Vec<_> = all().flat_map(field).map(|pattern| format!("(?:{pattern})")).collect();
    assert!(!patterns.is_empty(), "an empty pattern would match everything");
    compile(&patterns.join("|"))
}

/// Pairs of a pattern and a template, in which `$1` stands for a group.
pub struct Rewrites(Vec<(Regex, &'static str)>);

impl Rewrites {
    pub fn of(field: fn(&Data) -> &Vec<(String, String)>) -> Self {
        Self(all().flat_map(field).map(|(from, to)| (compile(from), to.as_str())).collect())
    }

    /// The first group and the filled-in template of the first pattern that matches.
    pub fn apply<'a>(&self, text: &'a str) -> Option<(&'a str, String)> {
        self.0.iter().find_map(|(pattern, template)| {
            let (found, mut rewritten) = (pattern.captures(text)?, String::new());
            found.expand(template, &mut rewritten);
            Some((found.get(1).map_or("", |group| group.as_str()), rewritten))
        })
    }
}

/// Unicode's class of word characters takes long to compile.
fn compile(pattern: &str) -> Regex {
    constant(&format!("(?m){}", pattern.replace(r"\w", "[0-9A-Za-z_]")))
}
