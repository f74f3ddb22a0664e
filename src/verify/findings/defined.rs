//! The tests that a patch's files define, matched with the results that a runner gave for them.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::file::Version;
use super::literal::spelling;
use super::locate::{mentions, without_parameters};
use super::outline::{Role, Unit};
use crate::change::classify::{ClassifiedEdit, text_of};
use crate::protocol::{Side, TestResult};
use crate::util::par_map;
use crate::util::text::sha256;

/// Bounds the search among tests of one title.
const NAMESAKES: usize = 256;

fn version(file: &ClassifiedEdit, side: Side) -> Option<Version<'_>> {
    let content = if side == Side::Old { &file.edit.old } else { &file.edit.new };
    Version::new(&file.edit.path, text_of(content)?, file.class)
}

/// What `look` makes of one side of each changed file of code, none of which is held afterwards.
pub(super) fn survey<T: Send>(
    sorted: &[ClassifiedEdit],
    side: Side,
    look: fn(&Version<'_>) -> T,
) -> impl Iterator<Item = (&ClassifiedEdit, T)> {
    par_map(sorted, |file| Some((file, look(&version(&file.clone(), side)?)))).into_iter().flatten()
}

/// One side of every changed file that holds tests.
pub struct Defined<'a> {
    pub(super) files: Vec<Version<'a>>,
    digests: HashMap<&'a str, String>,
    titles: HashMap<String, Vec<Definition>>,
}

struct Definition {
    file: usize,
    unit: usize,
    digest: OnceCell<String>,
}

impl<'a> Defined<'a> {
    pub fn new(sorted: &'a [ClassifiedEdit], side: Side) -> Self {
        let (mut files, mut digests) = (Vec::new(), HashMap::new());
        let look = |version: &Version<'_>| {
            let defines = version.outline.units.iter().any(|unit| unit.role == Role::Test);
            (sha256(version.code.text), defines || version.has_tests())
        };
        for (file, (digest, holds_tests)) in survey(sorted, side, look) {
            digests.insert(file.edit.path.as_str(), digest);
            files.extend(holds_tests.then(|| version(file, side)).flatten());
        }
        let mut titles: HashMap<String, Vec<Definition>> = HashMap::new();
        for (file, version) in files.iter().enumerate() {
            let units = version.outline.units.iter().enumerate();
            for (unit, test) in units.filter(|(_, unit)| unit.role == Role::Test) {
                let definition = Definition { file, unit, digest: OnceCell::new() };
                titles.entry(test.name.clone()).or_default().push(definition);
            }
        }
        Self { files, digests, titles }
    }

    /// The index of the file that defines `test`, and the definition.
    pub(super) fn find(&self, test: &TestResult) -> Option<(usize, &Unit)> {
        self.definition(test).map(|it| (it.file, self.unit(it)))
    }

    /// The first of `tests` that is defined in code that was sorted as source.
    pub fn first_in_source<'t>(
        &self,
        mut tests: impl Iterator<Item = &'t TestResult>,
    ) -> Option<&'t TestResult> {
        if self.titles.is_empty() {
            return None;
        }
        tests.find(|test| {
            self.find(test).is_some_and(|(file, unit)| !self.files[file].in_tests(unit.named_at))
        })
    }

    /// What stays the same when a test is only renamed or moved: its code and its parameters.
    pub fn fingerprint<'t>(&self, test: &'t TestResult) -> Option<(&str, &'t str)> {
        let Some(definition) = self.definition(test) else {
            // An inherited or generated test is known by its whole file.
            let (file, name) = test.id.split_once("::")?;
            return Some((self.digests.get(file)?, name));
        };
        let (code, unit) = (&self.files[definition.file].code, self.unit(definition));
        let digest = definition.digest.get_or_init(|| {
            let before = spelling(code, unit.span.start..unit.named_at);
            sha256(before + &spelling(code, unit.named_at + 1..unit.span.end))
        });
        let tail = test.id.rsplit_once(&unit.name).map_or("", |(_, tail)| tail);
        Some((digest, tail.split(" #").next().unwrap_or(tail)))
    }

    fn unit(&self, definition: &Definition) -> &Unit {
        &self.files[definition.file].outline.units[definition.unit]
    }

    fn definition(&self, test: &TestResult) -> Option<&Definition> {
        let name = without_parameters(test.name());
        let whole = [name.rsplit(" > ").next(), name.rsplit('.').next(), name.split('/').next()];
        let mut titles = whole.into_iter().flatten().chain(name.rsplit("::").take(2));
        let namesakes = titles.find_map(|title| self.titles.get(title))?.iter().take(NAMESAKES);
        let in_file = |it: &&Definition| {
            test.file.as_deref().is_none_or(|file| file == self.files[it.file].path)
        };
        namesakes.filter(in_file).max_by_key(|it| {
            let file = &self.files[it.file];
            let around = file.outline.key(self.unit(it)).into_iter();
            around.chain(file.path.split(['/', '.'])).filter(|it| mentions(&test.id, it)).count()
        })
    }
}
