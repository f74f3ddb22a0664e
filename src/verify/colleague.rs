//! Tests the patch as a colleague would get it.
//!
//! A clone has none of the ignored files, and no uncommitted edit in a submodule. And a branch is
//! merged into a tip that may have moved on. Either can break a patch that passes where it was made.

use std::collections::{BTreeSet, HashMap, HashSet};

use tokio::task::block_in_place;

use super::experiment::{Experiment, Observation};
use super::judge::Limit;
use super::runner::CheckRunner;
use crate::change::classify::{ClassifiedEdit, is_program, names};
use crate::change::diff;
use crate::change::workspace::{Merge, Replacements, Tree};
use crate::config::CheckCommand;
use crate::ecosystem;
use crate::protocol::{Finding, FindingKind, Halt, Side, Signature, TestResult, View};
use crate::util::text::words::{self, listed};

/// What a colleague would get that the views do not have.
#[derive(Default)]
pub struct Surroundings {
    pub merge: Option<Merge>,
    /// The checks that only the tip's own files call for.
    pub checks_of_tip: Vec<CheckCommand>,
    /// The committed version of each file that has uncommitted changes in a submodule.
    pub in_submodules: Replacements,
}

pub(super) struct Colleague<'a> {
    pub runner: &'a CheckRunner<'a>,
    pub changes: &'a [ClassifiedEdit],
    pub patched_files: &'a Tree,
    /// The tests on the base and on the patch, and the other checks on the patch.
    pub base: &'a Observation,
    pub patched: &'a Observation,
    pub others: Vec<&'a Observation>,
}

impl Colleague<'_> {
    pub async fn try_all(
        &self,
        surroundings: &Surroundings,
    ) -> Result<(Vec<Finding>, Vec<Limit>), Halt> {
        let (mut findings, mut limits) = (Vec::new(), Vec::new());
        findings.extend(self.in_clone(&surroundings.in_submodules).await?);
        let Some(merge) = &surroundings.merge else { return Ok((findings, limits)) };
        for path in merge.conflicts.iter().take(10) {
            let message = format!(
                "The patch conflicts with what `{}` now has in `{path}`. Merge or rebase, and verify again.",
                merge.name
            );
            let line =
                self.changes.iter().find(|it| it.edit.path == *path && it.edit.new.is_some());
            let line =
                line.map(|it| diff::first_changed_line(it.edit.old.as_ref(), it.edit.new.as_ref()));
            findings.push(Finding {
                file: Some(path.clone()),
                line,
                ..Finding::new(FindingKind::MergeConflict, message)
            });
        }
        match &merge.merged {
            Some(merged) => {
                for patched in [self.patched].into_iter().chain(self.others.iter().copied()) {
                    let like = &patched.experiment;
                    findings
                        .extend(self.in_merge(like, &[patched], merge, merged, &mut limits).await?);
                }
                for check in &surroundings.checks_of_tip {
                    let like = Experiment::new(check, &self.patched.experiment.tree);
                    findings.extend(self.in_merge(&like, &[], merge, merged, &mut limits).await?);
                }
            }
            None if merge.conflicts.is_empty() => limits.push(Limit::MergeNotTested {
                tip: merge.name.clone(),
                why: "that needs git 2.38",
            }),
            None => {}
        }
        Ok((findings, limits))
    }

    /// Runs the command of `like` on `tree` with these files in it.
    async fn run(
        &self,
        like: &Experiment,
        tree: &Tree,
        files: &Replacements,
        view: View,
    ) -> Result<Observation, Halt> {
        let tree = self
            .runner
            .add_tree(tree.with(files.iter().map(|(path, file)| (&**path, file.clone()))));
        self.runner.run(Experiment { tree, ..like.clone() }, view, &[]).await
    }

    /// Says how `run` does worse than all of `others`, unless that does not happen a second time.
    async fn regression(
        &self,
        run: &Observation,
        others: &[&Observation],
        view: View,
    ) -> Result<Option<Regression>, Halt> {
        let Some(tests) = worse(run, others) else { return Ok(None) };
        let again = match run.exit.code() {
            Some(_) => {
                &self
                    .runner
                    .run(Experiment { repeat: 1, ..run.experiment.clone() }, view, &[])
                    .await?
            }
            None => run,
        };
        let first: HashMap<&str, &TestResult> =
            tests.iter().map(|test| (&*test.id, *test)).collect();
        let is_old = |test: &TestResult| {
            others.iter().flat_map(|it| it.failures()).any(|it| it.id == test.id)
        };
        let twice = |mut tests: Vec<&TestResult>| {
            // A failure that has only changed its words must come in the same ones again.
            tests.retain(|test| {
                first
                    .get(&*test.id)
                    .is_some_and(|it| it.signature() == test.signature() || !is_old(test))
            });
            let name = &run.experiment.command.name;
            let words = match tests[..] {
                [] if !first.is_empty() => return None,
                [] => format!("the `{name}` check fails ({})", run.exit),
                [test] => format!("`{}` fails", test.name()),
                [test, ..] => format!("{} tests fail, such as `{}`", tests.len(), test.name()),
            };
            Some(Regression {
                words,
                place: tests.first().and_then(|test| test.file.clone().zip(test.line)),
            })
        };
        Ok(worse(again, others).and_then(twice))
    }

    /// Runs the command of `like` on the merge. `unmerged` has its run on the patch, if there was one.
    async fn in_merge(
        &self,
        like: &Experiment,
        unmerged: &[&Observation],
        merge: &Merge,
        merged: &Replacements,
        limits: &mut Vec<Limit>,
    ) -> Result<Option<Finding>, Halt> {
        let base = &self.runner.workspace.base;
        let run = self.run(like, base, merged, View::Merged).await?;
        if worse(&run, unmerged).is_none() {
            return Ok(None);
        }
        let tip = self.run(like, base, &merge.tip, View::Tip).await?;
        let Some(Regression { words, place }) =
            self.regression(&run, &[unmerged, &[&tip]].concat(), View::Merged).await?
        else {
            let (tip, is_unjudged) = (merge.name.clone(), !tip.exit.success() && !tip.has_pass());
            limits.extend(is_unjudged.then_some(Limit::MergeNotTested {
                tip,
                why: "a check fails there without the patch too",
            }));
            return Ok(None);
        };
        let message = format!(
            "Once the patch is merged into `{}`, {words}. Merge or rebase, and verify again.",
            merge.name
        );
        let finding = Finding::new(FindingKind::MergeFails, message);
        Ok(Some(match place.filter(|(file, _)| self.patched_files.size(file).is_some()) {
            Some((file, line)) => finding.at(&file, Side::New, line),
            None => finding,
        }))
    }

    async fn in_clone(&self, in_submodules: &Replacements) -> Result<Option<Finding>, Halt> {
        let [unknown, known] = block_in_place(|| self.ignored_files_named());
        let why = ["git ignores", "a submodule has uncommitted changes to", "git ignores"];
        for (index, files) in [&unknown, in_submodules, &known]
            .into_iter()
            .enumerate()
            .filter(|(_, it)| !it.is_empty())
        {
            let run =
                self.run(&self.patched.experiment, self.patched_files, files, View::Clone).await?;
            // What the old code needs too is made by a step of the project's own, such as its build.
            if index == 2 && run.regressions(&[self.patched]).is_some() {
                let base = self
                    .run(&self.base.experiment, &self.runner.workspace.base, files, View::Clone)
                    .await?;
                if base.regressions(&[self.base]).is_some() {
                    continue;
                }
            }
            if let Some(Regression { words, .. }) =
                self.regression(&run, &[self.patched], View::Clone).await?
            {
                let paths = Vec::from_iter(files.iter().map(|(path, _)| format!("`{path}`")));
                let message = format!(
                    "A clone would not have all that the patch needs: {} {}, without which {words}.",
                    why[index],
                    words::some_of(&paths, 3)
                );
                let file = Some(files[0].0.clone());
                return Ok(Some(Finding {
                    file,
                    ..Finding::new(FindingKind::NotInPatch, message)
                }));
            }
        }
        Ok(None)
    }

    /// The ignored files that the patch's new lines name, and that no tool seems to have made. The
    /// first list has those that the base does not name.
    fn ignored_files_named(&self) -> [Replacements; 2] {
        let (workspace, folders) = (self.runner.workspace, &ecosystem::all().workspace);
        let is_installed = |part: &str| {
            part.starts_with('.')
                || folders.managed.contains(part)
                || folders.always_ignored.contains(&format!("{part}/"))
        };
        let files = workspace.ignored_files().iter().filter(|path| !names::is_dependency(path));
        let mut files =
            Vec::from_iter(files.filter(|path| !names::split(path).0.split('/').any(is_installed)));
        let environments =
            Vec::from_iter(files.iter().filter_map(|path| path.strip_suffix("pyvenv.cfg")));
        files.retain(|path| !environments.iter().any(|folder| path.starts_with(folder)));
        if files.is_empty() {
            return Default::default();
        }
        let added = self.words_added();
        let packages =
            HashSet::<_>::from_iter(self.changes.iter().filter_map(|it| package(&it.edit.path)));
        files.retain(|path| {
            names_for(path).iter().any(|name| added.contains(*name))
                || package(path).is_some_and(|it| packages.contains(&it))
        });
        files.retain(|path| {
            let start = String::from_utf8_lossy(&workspace.start_of_ignored(path)).to_lowercase();
            !["generated by", "@generated", "do not edit"].iter().any(|words| start.contains(words))
        });
        let sought: BTreeSet<String> =
            files.iter().flat_map(|path| names_for(path)).map(str::to_owned).collect();
        let code = workspace
            .base
            .paths()
            .into_iter()
            .filter(|path| !names::is_prose(path) && !path.ends_with("ignore"));
        let known =
            super::marks::found_words(sought.iter(), &workspace.base, &Vec::from_iter(code));
        let tracked: HashSet<&str> = self.patched_files.paths().into_iter().map(stem).collect();
        // A namesake of a tracked file is taken to be built from it, in a folder that the base knows.
        let is_built = |path: &str| {
            let is_output = |part: &str| {
                folders.generated.contains(part)
                    || listed("out lib", part)
                        && !path.ends_with(".py")
                        && (known.contains(part) || !added.contains(part))
            };
            path.split('/').any(is_output)
                && tracked.contains(stem(path))
                && !listed("__init__ index", stem(path))
        };
        files.retain(|path| !is_built(path));
        let is_new = |path: &&String| {
            names_for(path).iter().any(|name| added.contains(*name) && !known.contains(*name))
        };
        let (unknown, known): (Vec<&String>, Vec<&String>) = files.into_iter().partition(is_new);
        [unknown, known].map(|paths| paths.into_iter().map(|path| (path.clone(), None)).collect())
    }

    /// The words and the names of files in the lines that the patch adds to anything but prose.
    fn words_added(&self) -> HashSet<String> {
        let mut words = HashSet::new();
        let counts = |path: &str| !names::is_prose(path) && !path.ends_with("ignore");
        for file in self.changes.iter().filter(|file| counts(&file.edit.path)).cloned() {
            let [old, new] = [&file.edit.old, &file.edit.new].map(super::marks::lines_of);
            for line in diff::changes(&old, &new).into_iter().flat_map(|change| &new[change.new]) {
                let line = String::from_utf8_lossy(line);
                let names = line.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
                words.extend(
                    names.flat_map(|name| name.split('.').chain([name])).map(str::to_owned),
                );
            }
        }
        words
    }
}

/// As [`Observation::regressions`], and also the tests that fail in other words than in `others`.
fn worse<'a>(run: &'a Observation, others: &[&Observation]) -> Option<Vec<&'a TestResult>> {
    let others_by_id = Vec::from_iter(others.iter().map(|it| it.by_id()));
    let has_changed = |test: &&TestResult| {
        let before =
            Vec::from_iter(others_by_id.iter().filter_map(|it| it.get(&*test.id)?.signature()));
        let differs =
            |now: &Signature| before.iter().all(|it| !now.new_details_since(it).is_empty());
        !before.is_empty() && test.signature().is_some_and(differs)
    };
    let changed =
        || Some(Vec::from_iter(run.failures().filter(has_changed))).filter(|it| !it.is_empty());
    run.regressions(others).or_else(changed)
}

struct Regression {
    /// Completes a sentence.
    words: String,
    place: Option<(String, u32)>,
}

fn stem(path: &str) -> &str {
    names::split(path).1.split('.').next().unwrap_or_default()
}

/// The folder and the extension of a file whose code those beside it use without naming it.
fn package(path: &str) -> Option<(&str, &str)> {
    let extension = path.rsplit('.').next().filter(|it| listed("go java kt scala cs swift", it))?;
    Some((names::split(path).0, extension))
}

/// The words by which code can name a file, or the folder in which it looks for it.
fn names_for(path: &str) -> Vec<&str> {
    let (folder, name) = names::split(path);
    let own = match stem(path) {
        "__init__" | "index" | "mod" => "",
        _ if !is_program(path) && !name.ends_with(".json") => name,
        stem => stem,
    };
    [own, names::split(folder).1].into_iter().filter(|name| !name.is_empty()).collect()
}
