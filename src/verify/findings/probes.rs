//! Finds tests that would tell the old source from the new without running into any bug.
//!
//! Such a test reads the text of a changed file, asks whether a new name exists, or depends on
//! chance. Each statement of the changed tests is searched for the words that do these things.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::Version;
use super::defined::{Defined, version};
use crate::change::classify::ClassifiedEdit;
use crate::change::classify::names::{listed, split};
use crate::language::{Language, Node, Part, Role, Tag};
use crate::protocol::{Class, Side, TestResult};
use crate::util::par_map;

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
    edits: &'a [ClassifiedEdit],
    tests: Defined<'a>,
    /// What the source defines only with the patch. It takes a parse of every changed file.
    new_names: OnceCell<HashSet<String>>,
    /// For each file, the bytes in order at which a test looks at the source's text or names.
    inspections: Vec<Vec<usize>>,
}

impl<'a> Probes<'a> {
    pub fn new(edits: &'a [ClassifiedEdit]) -> Self {
        let source = edits.iter().filter(|file| matches!(file.class, Class::Source | Class::Mixed));
        let names = source.map(|file| split(&file.edit.path).1);
        let sources: HashSet<&str> = names.filter(|name| Language::of(name).is_some()).collect();
        let tests = Defined::new(edits, Side::New);
        let mut probes = Self { edits, tests, new_names: OnceCell::new(), inspections: Vec::new() };
        probes.inspections =
            probes.tests.files.iter().map(|file| probes.inspections_in(file, &sources)).collect();
        probes
    }

    /// Whether `test` reads the text of changed source, or asks whether a new name exists.
    pub fn inspects_source(&self, test: &TestResult) -> bool {
        self.tests.find(test).is_some_and(|(file, node)| {
            let start = node.tokens_around_title().next().unwrap_or(node).start();
            let places = &self.inspections[file];
            places
                .get(places.partition_point(|&place| place < start))
                .is_some_and(|&place| place < node.end())
        })
    }

    /// Whether any changed test does, for when the runner does not say which one failed.
    pub fn any_inspects_source(&self) -> bool {
        self.inspections.iter().any(|places| !places.is_empty())
    }

    /// Whether `test` draws on a random number or the clock.
    pub fn is_nondeterministic(&self, test: &TestResult) -> bool {
        let tokens =
            self.tests.find(test).into_iter().flat_map(|(_, node)| node.tokens_around_title());
        tokens.take(2000).any(|token| listed(CHANCE, token.text()))
    }

    /// Whether `test` calls one of these functions with more arguments than it used to take.
    pub fn passes_new_argument(&self, test: &TestResult, widened: &[(String, usize)]) -> bool {
        let calls = self.tests.find(test).into_iter().flat_map(|(_, node)| node.descendants());
        calls.filter(|node| node.is(Tag::Call) && !widened.is_empty()).any(|call| {
            widened
                .iter()
                .any(|(name, count)| call.name() == name && call.arguments().len() > *count)
        })
    }

    /// Whether a changed test uses `name`, which the source defines only with the patch.
    pub fn uses_new(&self, name: &str) -> bool {
        let mut tokens = self.tests.files.iter().flat_map(Version::test_tokens);
        tokens.any(|token| token.text() == name) && self.is_new(name)
    }

    fn is_new(&self, name: &str) -> bool {
        let names = |side| -> HashSet<String> {
            let read = |file: &ClassifiedEdit| {
                version(&file.clone(), side).map(|parsed| defined_names(&parsed))
            };
            par_map(self.edits, read).into_iter().flatten().flatten().collect()
        };
        self.new_names.get_or_init(|| &names(Side::New) - &names(Side::Old)).contains(name)
    }

    fn inspections_in(&self, file: &Version<'_>, sources: &HashSet<&str>) -> Vec<usize> {
        let tokens: Vec<Node<'_>> = file.test_tokens().collect();
        let is_member =
            |token: &Node<'_>| token.parent().is_some_and(|parent| parent.is(Tag::Member));
        let runs_text = tokens.iter().any(|token| {
            listed(RUNS_TEXT, token.text()) && (token.text() != "exec" || !is_member(token))
        });
        let names_source = |token: &Node<'_>| match token.value() {
            Some(value) => sources.contains(split(value.trim_start_matches('"')).1),
            None => token.text() == "__file__" && is_member(token),
        };
        // These variables hold the path of a source file or, outside tests, its text.
        let (mut paths, mut texts, mut places) = (HashSet::new(), HashSet::new(), Vec::new());
        for words in tokens.chunk_by(|one, next| statement(*one) == statement(*next)) {
            let has = |list: &str| words.iter().any(|word| listed(list, word.text()));
            let uses = |names: &HashSet<&str>| words.iter().any(|word| names.contains(word.text()));
            let has_path = words.iter().any(names_source) || uses(&paths);
            let reads =
                !runs_text && (has_path && has(READS_FILE) || has(READS_CODE) || uses(&texts));
            let is_new = |word: &Node<'_>| self.is_new(word.text().trim_matches(['"', '\'']));
            if reads || has(ASKS_FOR_NAME) && words.iter().any(is_new) {
                places.push(words[0].start());
            }
            let assignment =
                statement(words[0]).descendants().take(8).find(|node| node.is(Tag::Assignment));
            match assignment.and_then(|assignment| assignment.part(Part::Key)).map(Node::name) {
                Some(name) if reads && !words[0].is_within(Role::Test) => _ = texts.insert(name),
                Some(name) if has_path && !reads && !has(STARTS) => _ = paths.insert(name),
                _ => {}
            }
        }
        places
    }
}

/// The innermost statement that holds `token`.
fn statement(token: Node<'_>) -> Node<'_> {
    token.steps_up().find(|(_, parent)| parent.is(Tag::Block)).map_or(token, |(child, _)| child)
}

/// The functions, classes and top-level variables of a file's source.
fn defined_names(file: &Version<'_>) -> Vec<String> {
    let nodes = file.document.root().descendants().filter(|node| !file.in_tests(*node));
    let names = nodes.filter_map(|node| match node.role() {
        Some(Role::Test) => None,
        Some(_) => node.part(Part::Title),
        None => node.part(Part::Key).filter(|_| node.is(Tag::Assignment) && node.owner().is_none()),
    });
    names.filter(|name| name.is_word()).map(|name| name.name().to_owned()).collect()
}
