//! The facts about an ecosystem that need no code, as its `ecosystem.toml` states them.
//!
//! One command can reach several ecosystems, so most callers use [`all`], in which every list is
//! the ecosystems' lists joined. A pattern is a regular expression in which `^` and `$` match at
//! each line, and `\w` matches ASCII only. The `examples` in each file are for the tests alone.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use toml::{Table, Value};

use super::{Env, REGISTRY};
use crate::protocol::MissingKind;
use crate::util::pattern::constant;

/// Declares tables in which any key may be left out, and an unknown key is an error.
macro_rules! tables {
    ($($table:item)+) => {
        $(#[derive(Default, Deserialize)] #[serde(default, deny_unknown_fields)] $table)+
    };
}

tables! {
    pub struct Data {
        /// The name of its folder.
        pub name: String,
        /// Whether its suite is used only when no other ecosystem finds one.
        pub last_resort: bool,
        /// Each program that `doctor` looks for, and the projects that need it.
        pub programs: Vec<(String, String)>,
        pub files: FileNames,
        pub manifests: Vec<Manifest>,
        pub commands: CommandWords,
        pub workspace: WorkspaceFolders,
        pub sandbox: SandboxNeeds,
        pub hooks: HookedRunners,
        pub errors: Errors,
        pub imports: Imports,
    }

    /// The lists from `harness` on are matched against a path in lower case.
    pub struct FileNames {
        /// A change to a file with one of these extensions calls for this ecosystem's tests.
        pub extensions: Names,
        /// The files that mark the top of a project.
        pub markers: Names,
        /// The files in which a project names the packages that it needs.
        pub requirements: Names,
        /// Files of which only some entries are harness. `*.x` stands for an extension.
        pub manifests: Names,
        /// Files that decide how tests run. `*.x` stands for an extension.
        pub harness: Names,
        /// How the names of further such files start, if they hold settings or JavaScript.
        pub harness_stems: Names,
        pub harness_folders: Names,
        /// Lock files and plain lists of dependencies.
        pub dependencies: Names,
        pub dependency_folders: Names,
        pub test_folders: Names,
        /// Files that only tests use, whatever else they are called. `*.x` stands for an extension.
        pub test_data: Names,
        pub tests: Vec<TestNames>,
    }

    pub struct TestNames {
        pub extensions: Names,
        /// How a test's name ends before its extension. An ending with a capital must match in case.
        pub endings: Names,
        /// Whether these endings replace the general ones, such as `_test`.
        pub only: bool,
    }

    /// What the entries of a manifest in JSON or TOML are for.
    pub struct Manifest {
        pub files: Names,
        /// The first rule that fits an entry decides. An entry that none fits is a setting.
        pub rules: Vec<EntryRule>,
    }

    pub struct EntryRule {
        /// Each level of the key, as a list of names. `@label` and `@dependencies` stand for the
        /// usual names of those, and a first level of `..` for any number of levels.
        pub key: Vec<Names>,
        /// Without a part, the entry is a table whose own entries are told apart.
        pub part: Option<Part>,
        /// If given, the rule fits only a list of tables, none of which has one of these keys.
        pub without: Option<Names>,
    }

    /// What tells the scripts that a command runs from the files that it only reads.
    pub struct CommandWords {
        /// Programs that run the script which follows.
        pub interpreters: Names,
        /// Programs and modules that run tests and nothing else.
        pub runners: Names,
        /// Programs, and words in the names of scripts, that check code without running it.
        pub linters: Names,
        /// Words that may stand before the program.
        pub launchers: Names,
        /// Flags whose value is a file of settings or of set-up code.
        pub settings_flags: Names,
        /// Flags whose value is the folder to work in.
        pub folder_flags: Names,
    }

    pub struct WorkspaceFolders {
        /// Lines of an ignore file, for what is never part of a patch unless it is tracked.
        pub always_ignored: Names,
        /// More such lines for a folder without git, where nobody has had to list them.
        pub ignored_without_git: Names,
        /// The usual names of folders that tools fill.
        pub generated: Names,
        /// Ignored folders that a tool manages, which are mounted sooner than copied.
        pub managed: Names,
        /// Folders of build output, which a rerun takes over from the first run.
        pub builds: Names,
        /// Caches among installed packages, which start empty in a copy.
        pub package_caches: Names,
    }

    /// A place is an absolute path, or starts with `$VARIABLE`. Of places with `|` between them,
    /// the first whose variable is set counts. `%20` stands for a space.
    pub struct SandboxNeeds {
        /// The user's variables that reach a check. A trailing `*` stands for any ending.
        pub variables: Names,
        /// Variables for running with nobody at the terminal.
        pub unattended: Env,
        /// Variables that keep tools from retrying a network that is not there.
        pub offline: Env,
        /// Variables for a tier that cannot mount, where `$HOME` and `$TMPDIR` are new folders.
        pub unmounted: Env,
        /// Places of installed tools.
        pub read_only: Names,
        /// Places of downloads and build caches, which their tools expect to write to.
        pub caches: Names,
        /// Variables that name an installation with a `bin` folder.
        pub prefixes: Names,
        /// Variables that list folders to search for libraries.
        pub search_paths: Names,
        /// Entries of `/etc`. A trailing `*` stands for any ending.
        pub etc: Names,
        /// What is taken from beside a `bin` folder. Settings, which can hold tokens, are not.
        pub beside_bin: Names,
        /// Programs in the system's folders whose links may lead out of `/usr`.
        pub linked_programs: Names,
        /// Folders that package managers fill. Any key in these is a package's own sample.
        pub package_folders: Names,
        /// Files that tools look for in every folder above a project.
        pub sought_above: Names,
    }

    pub struct HookedRunners {
        /// The runners whose hooks write the `records` format. A report has the first word's name.
        pub runners: Vec<String>,
    }

    /// Patterns for what tools print when something goes wrong.
    pub struct Errors {
        /// A compiler or an interpreter refused the code.
        pub build: Vec<String>,
        /// A test that ended in an error never got as far as running.
        pub not_loaded: Vec<String>,
        /// The runner failed a test only because it was marked to fail, and passed.
        pub unexpected_pass: Vec<String>,
        /// A coverage tool failed the command.
        pub low_coverage: Vec<String>,
        /// The id of an error in set-up that several tests share, and how their ids start.
        pub shared_setup: Vec<(String, String)>,
        /// Something does not exist, and the group is its name. A pattern with no group hides its
        /// match from the patterns after it.
        pub missing: BTreeMap<MissingKind, Vec<String>>,
        /// The command cannot start without the package that the group names.
        pub no_package: Vec<String>,
        /// A tool cannot find the program that the group names.
        pub no_program: Vec<String>,
        pub no_toolchain: Vec<String>,
        pub no_project: Vec<String>,
        pub no_network: Vec<String>,
        /// Nothing answers at a port or a socket, as a database would.
        pub refused_connection: Vec<String>,
        pub not_downloaded: Vec<String>,
        /// Another reason why a command cannot start, and the advice. `{setting}` in that stands for
        /// where the user names the command.
        pub advice: Vec<(String, String)>,
    }

    pub struct Imports {
        /// A line that imports a package, whose name is the first group, and a statement that
        /// imports that package and does nothing else.
        pub probes: Vec<(String, String)>,
    }
}

/// What an entry of a manifest is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// A version, a description or the like.
    Label,
    /// Shapes the product, as `exports` does.
    Source,
    Dependencies,
    Settings,
}

impl Part {
    pub fn is_harness(self) -> bool {
        matches!(self, Self::Dependencies | Self::Settings)
    }
}

/// A list that is written as one string, with white space between the names.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Names(Vec<String>);

impl From<String> for Names {
    fn from(list: String) -> Self {
        Self(list.split_whitespace().map(str::to_owned).collect())
    }
}

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(String::as_str)
    }

    /// Whether `name` is listed. A `*` at either end of an entry stands for any text.
    pub fn contains(&self, name: &str) -> bool {
        self.iter().any(|entry| {
            entry == name
                || entry.strip_prefix('*').is_some_and(|end| name.ends_with(end))
                || entry.strip_suffix('*').is_some_and(|start| name.starts_with(start))
        })
    }
}

/// The data of every ecosystem, joined.
pub fn all() -> &'static Data {
    static ALL: LazyLock<Data> = LazyLock::new(|| load(tables().fold(Table::new(), join)));
    &ALL
}

/// The data of each ecosystem, in the order of the registry.
pub(super) fn each() -> &'static [Data] {
    static EACH: LazyLock<Vec<Data>> = LazyLock::new(|| tables().map(load).collect());
    &EACH
}

#[expect(clippy::expect_used)]
pub(super) fn tables() -> impl Iterator<Item = Table> {
    let texts = REGISTRY.iter().map(|ecosystem| ecosystem.embedded().data);
    texts.map(|text| text.parse().expect("built-in data is TOML"))
}

#[expect(clippy::expect_used)]
fn load(mut table: Table) -> Data {
    table.remove("examples");
    table.try_into().expect("built-in data has only known keys")
}

fn join(mut joined: Table, more: Table) -> Table {
    for (key, value) in more {
        let value = match (joined.remove(&key), value) {
            (Some(Value::String(old)), Value::String(new)) => format!("{old} {new}").into(),
            (Some(Value::Array(old)), Value::Array(new)) => [old, new].concat().into(),
            (Some(Value::Table(old)), Value::Table(new)) => join(old, new).into(),
            (_, value) => value,
        };
        joined.insert(key, value);
    }
    joined
}

/// Compiles one expression that matches what any of `patterns` matches.
pub(super) fn any_of(patterns: &[String]) -> Regex {
    assert!(!patterns.is_empty(), "an empty pattern would match everything");
    compile(&format!("(?:{})", patterns.join(")|(?:")))
}

/// The group that took part in each match of an expression from [`any_of`].
pub(super) fn names_in<'a>(pattern: &Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    let matches = pattern.captures_iter(text);
    matches.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

/// Pairs of a pattern and a template, in which `$1` stands for a group.
pub(super) struct Rewrites(Vec<(Regex, &'static str)>);

impl Rewrites {
    pub fn new(pairs: &'static [(String, String)]) -> Self {
        Self(pairs.iter().map(|(from, to)| (compile(from), to.as_str())).collect())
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
