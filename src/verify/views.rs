//! Makes the trees of the four views, by mixing old and new source with old and new tests.

use super::experiment::TreeDigest;
use super::marks::found_words;
use super::runner::CheckRunner;
use crate::change::classify::{ClassifiedEdit, is_program, names};
use crate::change::workspace::Tree;
use crate::config::TESTS;
use crate::ecosystem::gate;
use crate::protocol::{Class, View};
use crate::util::text;

/// The distinct trees among the four views, each with the views that it stands for.
pub struct Trees<'a> {
    pub distinct: Vec<(TreeDigest, Vec<View>)>,
    /// The changes to tests and harness that could alter a test's result.
    pub test_edits: Vec<&'a ClassifiedEdit>,
}

impl<'a> Trees<'a> {
    pub fn new(runner: &CheckRunner<'_>, changes: &'a [ClassifiedEdit], patched: &Tree) -> Self {
        let unread = tokio::task::block_in_place(|| unread_harness(runner, changes, patched));
        let is_unread = |file: &ClassifiedEdit| unread.binary_search(&&*file.edit.path).is_ok();
        let mut distinct: Vec<(TreeDigest, Vec<View>)> = Vec::new();
        for view in [View::Base, View::Patched, View::Repro, View::Guard] {
            let edits = changes.iter().filter_map(|file| {
                let content = match view {
                    View::Repro if !is_unread(file) => &file.repro,
                    View::Guard if !is_unread(file) => &file.guard,
                    View::Base | View::Repro => &file.edit.old,
                    _ => &file.edit.new,
                };
                (*content != file.edit.old).then(|| (file.edit.path.as_str(), content.clone()))
            });
            let tree = runner.add_tree(runner.workspace.base.with(edits));
            match distinct.iter_mut().find(|(other, _)| *other == tree) {
                Some((_, views)) => views.push(view),
                None => distinct.push((tree, vec![view])),
            }
        }
        let test_edits = changes.iter().filter(|it| it.repro != it.edit.old && !is_unread(it));
        Self { distinct, test_edits: test_edits.collect() }
    }

    pub fn index(&self, view: View) -> usize {
        self.distinct.iter().position(|(_, views)| views.contains(&view)).unwrap_or(0)
    }

    pub fn of(&self, view: View) -> &TreeDigest {
        &self.distinct[self.index(view)].0
    }
}

/// The changed files of CI or of make that the tests have no use for, in order. These go with the
/// source, so that no view has to run for their sake.
fn unread_harness<'a>(
    runner: &CheckRunner<'_>,
    changes: &'a [ClassifiedEdit],
    patched: &Tree,
) -> Vec<&'a str> {
    let line = runner.settings.checks[TESTS].line.display();
    let is_direct = gate::runs_tests(&line) && !line.contains("make");
    let harness = changes.iter().filter(|file| file.class == Class::Harness);
    let paths = harness.map(|file| file.edit.path.as_str());
    let mut paths = Vec::from_iter(paths.filter(|path| match text::base_name(path) {
        "Makefile" => is_direct && !line.contains([';', '&', '|', '\n']),
        name => names::is_ci(path) && name.ends_with("ml") && !line.contains(name),
    }));
    let signs = |path: &str| match text::base_name(path) {
        "Makefile" => ["Makefile", "\"make", "'make", "`make"].map(str::to_owned),
        name => [name, "workflows", ".github", ".circleci"].map(str::to_owned),
    };
    let sought = Vec::from_iter(paths.iter().flat_map(|path| signs(path)));
    if !paths.is_empty() {
        let base = &runner.workspace.base;
        let edited = Vec::from_iter(changes.iter().map(|it| &*it.edit.path));
        for (files, mut programs) in [(base, base.paths()), (patched, edited)] {
            programs.retain(|path| is_program(path) && text::base_name(path) != "Makefile");
            let found = found_words(sought.iter(), files, &programs);
            paths.retain(|path| !signs(path).iter().any(|sign| found.contains(sign)));
        }
    }
    paths
}
