//! Writes what the agent is told: the report, its limits, what an earlier run left, and the result
//! of a check.

use color_eyre::eyre::{Result, bail};

use crate::approval::vault;
use crate::config::Settings;
use crate::dossier::{Dossier, PATCH};
use crate::host::Judging;
use crate::protocol::{ChangeKind, Link, LinkKind, RunKind, RunState, TestResult, tally};
use crate::review;
use crate::secret;
use crate::util::text::{self, words};
use crate::verify::OBSERVED_BYTES;
use crate::verify::Observation;

const LONGEST_SECTION: usize = 12_000;
/// Of a check that passed, the output is mostly a list of tests.
const PASSING_OUTPUT: usize = 2000;
const FAILURES_NAMED: usize = 20;
const FAILURES_SHOWN: usize = 3;

/// A sealed run that a new one takes up.
#[derive(Clone)]
pub struct Earlier {
    pub kind: LinkKind,
    pub dossier: Dossier,
    pub state: RunState,
    /// The verdict's reasons, with the reviewer's note and comments.
    feedback: String,
    pub(super) patch: Vec<u8>,
}

impl Earlier {
    pub fn open(dossier: &Dossier, kind: LinkKind) -> Result<Self> {
        let state = review::open_sealed(dossier)?;
        let run = &state.setup.run;
        if state.setup.kind == RunKind::Trial {
            bail!("run {run} is a trial, which only `eval` repeats; to work on its bug, use `run`");
        }
        if kind == LinkKind::Continue && !state.was_cut_short() {
            bail!("run {run} was not cut short, so there is nothing to continue; retry it instead");
        }
        let feedback = review::stored_feedback(dossier, &state)?;
        let patch = dossier.read(PATCH)?;
        Ok(Self { kind, dossier: dossier.clone(), state, feedback, patch })
    }

    pub fn link(&self) -> Link {
        Link { run: self.state.setup.run.clone(), kind: self.kind }
    }

    /// Tells the user what the agent starts from.
    pub(in crate::host) fn notice(&self) -> String {
        let run = &self.state.setup.run;
        match self.kind {
            LinkKind::Retry => format!(
                "This retries run {run}. The agent gets its patch, its verdict and your comments."
            ),
            LinkKind::Continue => {
                format!("This continues run {run}, from the edits that it had made.")
            }
        }
    }

    fn section(&self) -> String {
        let patch = text::markdown::block(&text::clip(
            &String::from_utf8_lossy(&self.patch),
            LONGEST_SECTION,
        ));
        let feedback = text::clip(&self.feedback, LONGEST_SECTION);
        if self.kind == LinkKind::Retry {
            let start = "An earlier attempt did not pass review. Do better, starting from the files as you find them.";
            return format!(
                "# The earlier attempt\n\n{start} Its patch was:\n\n{patch}\n{feedback}"
            );
        }
        let mut steps = String::new();
        for turn in &self.state.turns {
            steps += &format!("{}\n", turn.text);
            for call in self.state.calls.iter().filter(|call| call.turn == turn.turn) {
                let result = call
                    .result
                    .as_ref()
                    .map_or("did not run".to_owned(), |result| text::one_line(&result.output, 100));
                steps +=
                    &format!("- {} {}: {result}\n", call.name, text::one_line(call.subject(), 100));
            }
        }
        let start = "You were cut short. Your edits are in place; read a file again before you change it, and go on.";
        format!(
            "# Your work so far\n\n{start}\n\n{}\nYour edits:\n\n{patch}\n{feedback}",
            text::clip(&steps, LONGEST_SECTION)
        )
    }
}

/// `baseline` is the result of the tests before any change.
pub(super) fn task(
    report: &str,
    settings: &Settings,
    Judging { expect, kind, .. }: &Judging,
    baseline: &str,
    earlier: Option<&Earlier>,
) -> String {
    let editable = settings.edit.as_ref().map_or_else(
        || "any that is not protected".to_owned(),
        |globs| globs.patterns().join(", "),
    );
    let mut limits = format!(
        "Editable paths: {editable}\nProtected paths: .git, and any that list_files leaves out\n"
    );
    if !expect.is_empty() {
        limits += &format!(
            "These tests must fail before your fix and pass after it: {}\n",
            expect.join(", ")
        );
    }
    let checks: Vec<String> = settings
        .checks
        .values()
        .map(|check| format!("- {}: {}", check.name, check.line.display()))
        .collect();
    let sections = [
        Some(match kind {
            Some(ChangeKind::Fix) => format!("# Bug report\n\n{}", report.trim()),
            _ => format!("# Task\n\n{}\n\n{}", report.trim(), what_is_asked(*kind)),
        }),
        Some(format!("# Limits\n\n{limits}Checks:\n{}", checks.join("\n"))),
        vault::resources(&settings.vault).map(|held| {
            format!("# Resources that you have\n\n{}", text::clip(&held, LONGEST_SECTION))
        }),
        Some(format!("# The tests before any change\n\n{}", text::clip(baseline, 6000))),
        earlier.map(Earlier::section),
    ];
    sections.into_iter().flatten().collect::<Vec<String>>().join("\n\n")
}

/// What a patch must be like to be judged as this kind. `None` is any.
fn what_is_asked(kind: Option<ChangeKind>) -> String {
    let Some(kind) = kind else { return "The change may be of any kind.".to_owned() };
    let how = match kind {
        ChangeKind::Fix => "Add a test that fails without your change and passes with it.",
        ChangeKind::Feature => "Add tests that use the new names or parameters.",
        ChangeKind::Refactor => "Change the source so that no test's result changes.",
        ChangeKind::Dependencies => "Change only manifests and lock files.",
        ChangeKind::Harness => "Change only the settings of CI and of the test runner.",
        ChangeKind::Tests => "Change only tests, and leave them passing.",
        ChangeKind::Version => "Change only the version number.",
        ChangeKind::Format => "Change only the layout of the code.",
        ChangeKind::Docs => "Change only prose and comments.",
    };
    format!("The change must be of the kind `{kind}`. {how}")
}

/// A check's result. The failures come first, since a long output loses its middle.
pub(super) fn check(observed: &Observation) -> String {
    let Observation { exit, report, output, .. } = observed;
    let mut lead = format!("Result: {exit}\n");
    if !report.tests.is_empty() {
        lead += &format!("Tests: {}\n", tally(&report.tests));
    }
    let failed: Vec<&TestResult> =
        report.tests.iter().filter(|test| test.outcome.is_failure()).collect();
    if !failed.is_empty() {
        let names: Vec<&str> = failed.iter().map(|test| test.name()).collect();
        lead += &format!("Failed: {}\n", words::some_of(&names, FAILURES_NAMED));
    }
    if output.len() > OBSERVED_BYTES / 2 {
        for test in failed.iter().take(FAILURES_SHOWN) {
            lead += &format!("\n{}:\n{}\n", test.name(), test.output);
        }
    }
    let is_list = exit.success() && !report.tests.is_empty();
    let output = text::clip(output, if is_list { PASSING_OUTPUT } else { output.len() });
    format!("{}\n{output}", secret::mask(&lead))
}
