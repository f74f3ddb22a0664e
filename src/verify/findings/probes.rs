//! Tests that would tell the old source from the new without running into any bug.

use std::collections::HashSet;

use super::defined::{Defined, survey};
use super::file::Version;
use super::literal::unquote;
use super::outline::Role;
use crate::change::classify::ClassifiedEdit;
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::change::classify::names::{listed, split};
use crate::protocol::{Class, Side, TestResult};

const ASKS_FOR_NAME: &str = "hasattr getattr assertHasAttr dir callable isfunction typeof \
    toBeDefined toHaveProperty hasOwnProperty hasOwn MethodByName";
const READS_FILE: &str = "open read_text read_bytes readFileSync readFile ReadFile read_to_string \
    include_str include_bytes getmtime statSync";
const READS_CODE: &str = "getsource getsourcelines __code__";
/// A test that reads a file in order to run it.
const RUNS_TEXT: &str = "eval exec runInContext runInNewContext runInThisContext Script transform";
/// What is assigned from these is a module or a program's output, not a path.
const STARTS: &str = "require import run check_output Popen spawn spawnSync execSync execFileSync";
const CHANCE: &str = "random rand randint randrange shuffle urandom uuid4 getrandbits secrets \
    RandomState randomInt randomBytes time now Now time_ns hrtime getpid";

/// What the patch's own tests look at.
pub struct Probes<'a> {
    tests: Defined<'a>,
    /// What the source defines only with the patch.
    new_names: HashSet<String>,
    /// For each file, the tokens in order at which a test looks at the source's text or names.
    inspecting_source: Vec<Vec<usize>>,
}

impl<'a> Probes<'a> {
    pub fn new(sorted: &'a [ClassifiedEdit]) -> Self {
        let tests = Defined::new(sorted, Side::New);
        // Only a changed test is asked what names it uses.
        let asked = if tests.files.is_empty() { &[] } else { sorted };
        let names = |side| survey(asked, side, definitions).flat_map(|(_, names)| names);
        let mut new_names: HashSet<String> = names(Side::New).collect();
        names(Side::Old).for_each(|name| _ = new_names.remove(&name));
        let source = sorted.iter().filter(|it| matches!(it.class, Class::Source | Class::Mixed));
        let sources: HashSet<&str> = source
            .map(|file| split(&file.edit.path).1)
            .filter(|name| Lang::of(name).is_some())
            .collect();
        let inspecting_source =
            tests.files.iter().map(|it| inspecting_source(it, &sources, &new_names)).collect();
        Self { tests, new_names, inspecting_source }
    }

    /// Whether `test` reads the text of changed source, or asks whether a new name exists.
    pub fn inspects_source(&self, test: &TestResult) -> bool {
        self.tests.find(test).is_some_and(|(file, unit)| {
            let marks = &self.inspecting_source[file];
            let next = marks.get(marks.partition_point(|&at| at < unit.span.start));
            next.is_some_and(|&at| at < unit.span.end)
        })
    }

    /// The same for any changed test, where the runner does not say which one failed.
    pub fn any_inspects_source(&self) -> bool {
        self.inspecting_source.iter().any(|marks| !marks.is_empty())
    }

    /// Whether `test` draws on a random number or the clock.
    pub fn is_nondeterministic(&self, test: &TestResult) -> bool {
        self.tests.find(test).is_some_and(|(file, unit)| {
            let tokens = self.tests.files[file].code.slice(unit.span.clone());
            tokens.iter().take(2000).any(|it| it.kind == Kind::Word && listed(CHANCE, it.text))
        })
    }

    /// Whether a changed test uses `name`, which the source defines only with the patch.
    pub fn uses_new(&self, name: &str) -> bool {
        let uses = |file: &Version<'_>| file.test_tokens().any(|at| file.code.at(at) == name);
        self.new_names.contains(name) && self.tests.files.iter().any(uses)
    }
}

/// The functions, classes and top-level variables of a file's source.
fn definitions(file: &Version<'_>) -> Vec<String> {
    let Version { code, outline, .. } = file;
    let units = outline.units.iter().filter(|it| it.role != Role::Test).map(|it| it.named_at);
    let variables = (0..code.tokens.len()).filter(|&at| {
        code.at(at + 1) == "=" && code.opener(at).is_none() && outline.units_at(at).next().is_none()
    });
    let names = units.chain(variables).filter(|&at| code.is(at, Kind::Word) && !file.in_tests(at));
    names.map(|at| code.at(at).to_owned()).collect()
}

fn inspecting_source(
    file: &Version<'_>,
    sources: &HashSet<&str>,
    new_names: &HashSet<String>,
) -> Vec<usize> {
    let code = &file.code;
    let tokens: Vec<usize> = file.test_tokens().collect();
    let runs_text = tokens.iter().any(|&at| {
        listed(RUNS_TEXT, code.at(at)) && (code.at(at) != "exec" || code.before(at, 1) != ".")
    });
    // Variables that hold the path of a source file, and those outside tests that hold its text.
    let (mut paths, mut texts) = (HashSet::new(), HashSet::new());
    let mut marks = Vec::new();
    for line in tokens.chunk_by(|&a, &b| code.line(a) == code.line(b)) {
        let has = |words: &str| line.iter().any(|&at| listed(words, code.at(at)));
        let uses = |names: &HashSet<&str>| line.iter().any(|&at| names.contains(code.at(at)));
        let has_path = line.iter().any(|&at| names_source(code, at, sources)) || uses(&paths);
        let reads = !runs_text && (has_path && has(READS_FILE) || has(READS_CODE) || uses(&texts));
        let is_new = |&at: &usize| new_names.contains(code.at(at).trim_matches(['"', '\'']));
        if reads || has(ASKS_FOR_NAME) && line.iter().any(is_new) {
            marks.push(line[0]);
        }
        let assigned = line.iter().find(|&&at| matches!(code.at(at + 1), "=" | ":="));
        let assigned = assigned.filter(|&&at| code.opener(at).is_none_or(|it| code.at(it) == "{"));
        let in_test = file.outline.units_at(line[0]).any(|unit| unit.role == Role::Test);
        match assigned.map(|&at| code.at(at)) {
            Some(name) if reads && !in_test => _ = texts.insert(name),
            Some(name) if has_path && !reads && !has(STARTS) => _ = paths.insert(name),
            _ => {}
        }
    }
    marks
}

fn names_source(code: &Code<'_>, at: usize, sources: &HashSet<&str>) -> bool {
    match code.at(at) {
        "__file__" => code.before(at, 1) == ".",
        text if code.is(at, Kind::Text) => sources.contains(split(&unquote(text)).1),
        _ => false,
    }
}
