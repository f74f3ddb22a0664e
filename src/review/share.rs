//! Writes a review as it stands, as Markdown for a pull request.
//!
//! It names no path of the reviewer's machine, and stays within the size of one comment.

use std::io;

use super::feedback::{comment_section, earlier_rejection};
use super::{EarlierRound, Notes, Stored};
use crate::dossier::Dossier;
use crate::protocol::{RunState, View, tally};
use crate::report::markdown::bullet;
use crate::report::{Report, Topic};
use crate::secret;
use crate::util::text::markdown::{block, cell, code, plain, prose, writing};
use crate::util::text::{self, words};

/// GitHub takes 65,536 characters in a comment. These are for each section.
const MOST_BYTES: usize = 7000;
const MOST_FOR_COMMENTS: usize = 16_000;
const LONGEST_OUTPUT: usize = 1500;

pub fn markdown(dossier: &Dossier, state: &RunState) -> io::Result<String> {
    let (setup, report) = (&state.setup, Report::of(state));
    let status = report.as_ref().map_or("no verdict yet", |report| report.status.name());
    let mut page = format!("## Patch Desk: {status}\n\n");
    page.extend(report.iter().map(|report| format!("{}\n\n", prose(report.headline))));
    let problems = if state.completion.is_some() { dossier.audit() } else { Vec::new() };
    if let Some(problem) = problems.first() {
        page += &format!(
            "**The dossier was altered, so trust none of this:** {}.\n\n",
            code(&problem.file)
        );
    }
    page += &facts(dossier, state);
    if let Some(decision) = dossier.decisions()?.pop() {
        let (choice, at) = (decision.decision.name(), decision.at.strftime("%Y-%m-%d %H:%M UTC"));
        page += &format!("### Decision: {choice}\n\nBy {}, at {at}.\n\n", plain(&decision.who));
        page.extend(decision.note.map(|note| writing(&text::clip(&note, MOST_BYTES)) + "\n"));
    } else {
        page += &earlier_rejection(dossier, state);
    }
    if let Some(report) = &report {
        for topic in Topic::REASONS {
            let items = report.items(topic);
            let bullets = items.iter().map(|item| format!("- {}\n", bullet(topic, item)));
            page += &section(topic.heading(), bullets, MOST_BYTES);
        }
        let outputs = report.excerpts().into_iter().map(|excerpt| {
            let output = text::clip(excerpt.output.trim_end(), LONGEST_OUTPUT);
            format!("{}\n\n{}\n", code(excerpt.name), block(&output))
        });
        let hides_files = setup.hides_files();
        page += &section("What failed", outputs.filter(|_| !hides_files), MOST_BYTES);
    }
    let notes = Notes::load(dossier)?;
    let comments = comment_section(dossier, state, &notes.comments, "####");
    page += &section("Comments", comments.into_iter(), MOST_FOR_COMMENTS);
    page += &checks(state);
    if let Some(report) = &report {
        let limits = report.items(Topic::Limit);
        let bullets = limits.iter().map(|item| format!("- {}\n", prose(item.text)));
        page += &section(Topic::Limit.heading(), bullets, MOST_BYTES / 2);
    }
    page += &format!(
        "Run {}, patch {}.\n",
        code(&setup.run),
        code(&format!("{:.12}", state.patch_digest()))
    );
    Ok(secret::mask(&page.replace(&format!("{}/", setup.repo), "")).into_owned())
}

fn facts(dossier: &Dossier, state: &RunState) -> String {
    let (setup, work) = (&state.setup, &state.setup.work);
    let patch = state.patch.clone().unwrap_or_default();
    let (added, removed) = patch.size();
    let mut change = format!("{}, +{added} -{removed}", words::count(patch.files.len(), "file"));
    change.extend(work.branch.iter().map(|branch| format!(" on {}", code(branch))));
    if let Some(newest) = work.commits.first() {
        let commits = words::count(work.commit_count as usize, "commit");
        let authors = plain(&words::some_of(&work.authors(), 3));
        change +=
            &format!(", {commits} by {authors} up to {}", code(&format!("{:.12}", newest.id)));
    }
    let mut facts = vec![change];
    if let Some(verdict) =
        state.verdict.as_ref().filter(|it| it.failures.is_empty() && it.lines.total() > 0)
    {
        let lines = verdict.lines;
        facts.push(format!(
            "Changed lines: {} held by tests, {} inert, {} unheld, {} not run, {} unknown",
            lines.held, lines.inert, lines.unheld, lines.not_run, lines.unknown
        ));
    }
    let now = Stored { dossier: dossier.clone(), patch };
    let before = EarlierRound::before(&now, setup).ok().flatten();
    let moved = before.zip(state.verdict.as_ref()).and_then(|(then, now)| then.movement(now));
    facts.extend(moved.map(|moved| format!("Round {}: {moved}", setup.round.number())));
    let dropped = Vec::from_iter(work.part.iter().flat_map(|it| &it.dropped).map(|it| code(it)));
    facts.extend(
        (!dropped.is_empty())
            .then(|| format!("Dropped by the reviewer: {}", words::some_of(&dropped, 10))),
    );
    facts.iter().map(|fact| format!("- {fact}\n")).chain(["\n".to_owned()]).collect()
}

fn checks(state: &RunState) -> String {
    let shown = state.checks.iter().filter(|it| !it.start.rerun && it.start.view != View::Working);
    let rows: String = (shown.take(20))
        .filter_map(|check| {
            let (start, end) = (&check.start, check.end.as_ref()?);
            let (command, result) =
                (cell(&text::one_line(&start.command, 120)), plain(&end.exit.to_string()));
            Some(format!("| {command} | {} | {result} | {} |\n", start.views(), tally(&end.tests)))
        })
        .collect();
    match rows.is_empty() {
        true => String::new(),
        false => format!(
            "### Checks\n\n| Command | View | Result | Tests |\n|---|---|---|---|\n{rows}\n"
        ),
    }
}

/// As many whole `parts` as fit in `most` bytes under a heading, or nothing if there are none.
pub fn section(heading: &str, parts: impl Iterator<Item = String>, most: usize) -> String {
    let (mut body, mut left_out) = (String::new(), 0);
    for part in parts {
        match left_out == 0 && body.len() + part.len() <= most {
            true => body += &part,
            false => left_out += 1,
        }
    }
    if left_out > 0 {
        body += &format!("\n{left_out} more are in the dossier.\n");
    }
    if body.is_empty() { body } else { format!("### {heading}\n\n{}\n\n", body.trim()) }
}
