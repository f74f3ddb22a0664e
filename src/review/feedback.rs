//! Writes a review as Markdown that any agent can act on.

use std::io;

use super::presence::is_current;
use super::{EarlierDecision, Notes, Stored};
use crate::change::workspace::Repo;
use crate::dossier::Dossier;
use crate::protocol::{Choice, Comment, Decision, Mark, RunState, Side, Status};
use crate::report::markdown::bullet;
use crate::report::{Excerpt, Report, Topic};
use crate::secret;
use crate::util::text;
use crate::util::text::markdown::{block, code, plain, prose, writing};

/// How much of a failing test's output is shown.
const LONGEST_OUTPUT: usize = 2000;
const PLACES_LISTED: usize = 50;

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
        Some(choice) => {
            let heading = if choice == Choice::Approved { "Approved" } else { "Rejected" };
            format!("# {heading}: {title}\n\nThe reviewer {} this patch.\n\n", choice.name())
        }
    };
    if let Some(note) = decision.and_then(|decision| decision.note.as_ref()) {
        page += &format!("## The reviewer's note\n\n{}\n", writing(note));
    }
    if decision.is_none() {
        page += &earlier_rejection(dossier, state);
    }
    if let Some(report) = Report::of(state) {
        if decision.is_some() {
            page += "## The checks\n\n";
        }
        page += &checks(&report, state);
    }
    let dropped = state.setup.work.part.iter().flat_map(|part| &part.dropped);
    let dropped = Vec::from_iter(dropped.map(|place| code(place)));
    if !dropped.is_empty() {
        let places = text::words::some_of(&dropped, PLACES_LISTED);
        page += &format!(
            "## Dropped\n\nThe reviewer dropped the changes at {places}. Leave them out.\n\n"
        );
    }
    let open = Vec::from_iter(comments.iter().filter(|comment| !comment.closed).cloned());
    if !open.is_empty() {
        page += "## Comments\n\n";
        page.extend(comment_section(dossier, state, &open, "###"));
    }
    page.pop();
    secret::mask(&page).into_owned()
}

/// A paragraph that says that this very patch was rejected before, or nothing.
pub fn earlier_rejection(dossier: &Dossier, state: &RunState) -> String {
    let now = Stored::in_state(dossier, state);
    let rejection = EarlierDecision::rejection_of(&now, &state.setup);
    rejection.map(|it| format!("{}\n\n", plain(&it.reminder()))).unwrap_or_default()
}

/// Each comment under a heading of this `level`, with the lines that it is about.
pub fn comment_section(
    dossier: &Dossier,
    state: &RunState,
    comments: &[Comment],
    level: &str,
) -> Vec<String> {
    // A commented line comes from the patch's exact bytes, which were never masked.
    let root = text::text_to_path(&state.setup.repo);
    if !comments.is_empty() && (!dossier.is_copy() || is_current(&root)) {
        Repo::open(&root).into_iter().for_each(Repo::learn_secrets);
    }
    let section = |comment: &Comment| {
        let side = if comment.side == Side::Old { " (before the patch)" } else { "" };
        let standing = comment.standing().map(|it| format!(" ({it})")).unwrap_or_default();
        let source = commented_lines(dossier, state, comment);
        let source =
            source.map(|it| block(&text::clip(it.trim_end(), 1000)) + "\n").unwrap_or_default();
        let (place, said) = (code(&comment.place()), writing(comment.text.trim_end()));
        format!("{level} {place}{side}{standing}\n\n{source}The reviewer says:\n\n{said}\n")
    };
    comments.iter().map(section).collect()
}

/// The feedback with the decision and the comments that the dossier holds now.
pub fn stored_feedback(dossier: &Dossier, state: &RunState) -> io::Result<String> {
    let decision = dossier.decisions()?.pop();
    Ok(feedback(dossier, state, decision.as_ref(), &Notes::load(dossier)?.comments))
}

/// The verdict, its reasons, and what the failing tests and checks printed.
fn checks(report: &Report<'_>, state: &RunState) -> String {
    let (run, status) = (code(&state.setup.run), code(report.status.name()));
    let mut text = format!("Patch Desk run {run} is {status}. {}\n\n", prose(report.headline));
    let failures = report.items(Topic::Failure).into_iter().filter(|item| !item.in_headline);
    let reasons = failures.chain(report.items(Topic::Finding)).map(|item| {
        let place = item.place().map(|place| format!("{}: ", code(&place)));
        format!("- {}{}\n", place.unwrap_or_default(), prose(item.text))
    });
    let reasons: String = reasons.collect();
    if !reasons.is_empty() {
        text += &format!("{reasons}\n");
    }
    let to_read = report.items(Topic::ToRead);
    if !to_read.is_empty() {
        let is_open = |mark: &Mark| {
            to_read.iter().filter_map(|item| item.lines).any(|it| it.mark == *mark && !it.allowed)
        };
        text += "## Lines that no test holds\n\n";
        text.extend(Mark::TO_READ.into_iter().filter(is_open).map(what_to_do));
        text += "Take out any line that the task does not need.\n\n";
        text.extend(
            to_read
                .iter()
                .take(PLACES_LISTED)
                .map(|item| format!("- {}\n", bullet(Topic::ToRead, item))),
        );
        if let Some(rest @ 1..) = to_read.len().checked_sub(PLACES_LISTED) {
            text += &format!("- and {rest} more\n");
        }
        text.push('\n');
    }
    let new_tests = Vec::from_iter(
        report.items(Topic::NewTest).iter().map(|item| bullet(Topic::NewTest, item)),
    );
    if !new_tests.is_empty() {
        text += &format!("The patch's new tests are {}.\n\n", text::words::some_of(&new_tests, 10));
    }
    let hides_files = state.setup.hides_files();
    if report.status == Status::Failed && !hides_files {
        for Excerpt { name, output, .. } in report.excerpts() {
            let output = block(&text::clip(output.trim_end(), LONGEST_OUTPUT));
            text += &format!("## {} fails\n\n{output}\n", code(name));
        }
    }
    text
}

fn what_to_do(mark: Mark) -> &'static str {
    match mark {
        Mark::Unheld => "For `unheld`, add a test that fails with the edit that is described. ",
        Mark::NotRun => "For `not-run`, add a test that runs the line and checks what it does. ",
        _ => "For `unknown`, deal with the reason that is given, or tell the reviewer. ",
    }
}

fn commented_lines(dossier: &Dossier, state: &RunState, comment: &Comment) -> Option<String> {
    let patch = state.patch.as_ref()?;
    let cited = state.citations.iter().find(|cited| cited.citation.path == comment.path);
    let sha256 = match (patch.file(&comment.path), comment.side) {
        (Some(file), Side::Old) => &file.old.as_ref()?.sha256,
        (Some(file), Side::New) => &file.new.as_ref()?.sha256,
        (None, _) if let Some(blob) = patch.left_alone.get(&comment.path) => &blob.as_ref()?.sha256,
        (None, _) => cited?.sha256.as_ref()?,
    };
    let file = text::bytes_to_text(&dossier.blob(sha256).ok()?);
    let (first, last) = (comment.line? as usize, comment.end.or(comment.line)? as usize);
    let masked = secret::mask(&file);
    let lines = Vec::from_iter(masked.lines().take(last).skip(first.checked_sub(1)?));
    (!lines.is_empty()).then(|| lines.join("\n"))
}
