//! A review as Markdown that any agent can act on.

use std::io;

use super::Notes;
use super::presence::is_current;
use crate::change::workspace::Repo;
use crate::dossier::Dossier;
use crate::protocol::{Check, CheckRole, Choice, Comment, Decision, RunState, Side, Status, View};
use crate::secret;
use crate::util::text;
use crate::util::text::markdown::{block, code, plain, prose, writing};

/// How many failing tests have their output shown, and how much of it.
const FAILURES_SHOWN: usize = 3;
const LONGEST_OUTPUT: usize = 2000;

/// The decision and its note, the verdict's reasons, what failed, and each comment under its line.
pub fn feedback(
    dossier: &Dossier,
    state: &RunState,
    decision: Option<&Decision>,
    comments: &[Comment],
) -> String {
    let title = plain(&state.setup.title);
    let mut page = match decision.map(|decision| decision.decision) {
        None => format!("# Review of {title}\n\n"),
        Some(Choice::Approved) => {
            format!("# Approved: {title}\n\nThe reviewer approved this patch.\n\n")
        }
        Some(Choice::Rejected) => {
            format!("# Rejected: {title}\n\nThe reviewer rejected this patch.\n\n")
        }
    };
    if let Some(note) = decision.and_then(|decision| decision.note.as_ref()) {
        page += &format!("## The reviewer's note\n\n{}\n", writing(note));
    }
    if let Some(verdict) = &state.verdict {
        if decision.is_some() {
            page += "## The checks\n\n";
        }
        let (run, headline) = (code(&state.setup.run), prose(&verdict.headline));
        page += &format!("Patch Desk run {run} is {}. {headline}\n\n", code(verdict.status.name()));
        let findings = verdict.findings.iter().filter(|finding| !finding.allowed).map(|finding| {
            let place = finding.place().map(|place| format!("{}: ", code(&place)));
            format!("{}{}", place.unwrap_or_default(), prose(&finding.message))
        });
        let reasons: Vec<String> = verdict.other_failures().map(prose).chain(findings).collect();
        if !reasons.is_empty() {
            page += &format!("- {}\n\n", reasons.join("\n- "));
        }
    }
    page += &failing_output(state);
    if !comments.is_empty() {
        page += "## Comments\n\n";
        // A commented line comes from the patch's exact bytes, which were never masked.
        let root = text::text_to_path(&state.setup.repo);
        if !dossier.is_copy() || is_current(&root) {
            Repo::open(&root).into_iter().for_each(Repo::learn_secrets);
        }
    }
    for comment in comments {
        let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
        let side = if comment.side == Side::Old { " (before the patch)" } else { "" };
        page += &format!("### {}{side}\n\n", code(&format!("{}{line}", comment.path)));
        if let Some(source) = commented_line(dossier, state, comment) {
            page += &format!("{}\n", block(&text::clip(source.trim_end(), 1000)));
        }
        page += &format!("The reviewer says:\n\n{}\n", writing(comment.text.trim_end()));
    }
    page.pop();
    secret::mask(&page).into_owned()
}

/// The feedback with the decision and the comments that the dossier holds now.
pub fn stored_feedback(dossier: &Dossier, state: &RunState) -> io::Result<String> {
    let decision = dossier.decisions()?.pop();
    Ok(feedback(dossier, state, decision.as_ref(), &Notes::load(dossier)?.comments))
}

/// What the tests that the patch broke printed, and any other check that fails.
fn failing_output(state: &RunState) -> String {
    // The final checks see git's history, from which a test could print the hidden files.
    let hides_files = state.setup.checks.iter().any(|check| check.role == CheckRole::Acceptance);
    let Some(verdict) =
        state.verdict.as_ref().filter(|it| it.status == Status::Failed && !hides_files)
    else {
        return String::new();
    };
    let failed = |check: &&Check| {
        let is_final = check.start.shows(View::Patched) && !check.start.rerun;
        is_final && check.end.as_ref().is_some_and(|end| !end.exit.success())
    };
    let section = |name: &str, output: &str| match output.trim_end() {
        "" => String::new(),
        output => {
            format!("## {} fails\n\n{}\n", code(name), block(&text::clip(output, LONGEST_OUTPUT)))
        }
    };
    let sections = |check: &Check| {
        let tests = check.end.iter().flat_map(|end| &end.tests);
        let broken = tests.filter(|test| verdict.broken.iter().any(|name| name == test.name()));
        let own: String =
            broken.take(FAILURES_SHOWN).map(|test| section(test.name(), &test.output)).collect();
        if own.is_empty() { section(&check.start.name, &check.output) } else { own }
    };
    state.checks.iter().filter(failed).map(sections).collect()
}

fn commented_line(dossier: &Dossier, state: &RunState, comment: &Comment) -> Option<String> {
    let mut changed = state.patch.iter().flat_map(|patch| &patch.files);
    let sha256 = match (changed.find(|file| file.path == comment.path), comment.side) {
        (Some(file), Side::Old) => &file.old.as_ref()?.sha256,
        (Some(file), Side::New) => &file.new.as_ref()?.sha256,
        (None, _) => {
            state.citations.iter().find(|it| it.citation.path == comment.path)?.sha256.as_ref()?
        }
    };
    let file = text::bytes_to_text(&dossier.blob(sha256).ok()?);
    let index = usize::try_from(comment.line?).ok()?.checked_sub(1)?;
    secret::mask(&file).lines().nth(index).map(str::to_owned)
}
