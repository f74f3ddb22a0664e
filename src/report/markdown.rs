//! Writes `review.md`, which is the dossier for people to read.

use super::{Item, Report, Topic};
use crate::protocol::{Answer, CheckEnd, Ruling, RunState, Status, tally};
use crate::util::text::markdown::{block, cell, code, plain, prose};
use crate::util::text::{clip, words};

/// A longer list stands whole in `run.json`.
const LISTED: usize = 50;

pub fn review(report: &Report<'_>) -> String {
    let state = report.state;
    let mut page = Page(format!("# {}: {}\n\n", report.status, plain(&state.setup.title)));
    page.0 += &format!("{}\n\n", prose(report.headline));
    page.facts(state);
    let items = |topic| report.items(topic).into_iter().map(move |item| bullet(topic, &item));
    for topic in Topic::REASONS {
        page.list(topic.heading(), items(topic));
    }
    page.list(
        "Calls that policy refused",
        state.calls.iter().filter(|call| call.ruling == Some(Ruling::Deny)).map(|call| {
            format!("{}, by rule {}: {}", code(&call.name), code(&call.rule), prose(&call.reason))
        }),
    );
    page.list(
        "Requests for approval",
        state.asks.iter().map(|asked| {
            let answer =
                asked.answer.as_ref().map_or_else(|| "never answered".to_owned(), Answer::describe);
            format!("{}: {}", code(&asked.ask.summary), plain(&answer))
        }),
    );
    page.checks(state, report.status);
    for topic in Topic::TESTS.into_iter().chain([Topic::Grade]) {
        page.list(topic.heading(), items(topic));
    }
    page.claims(state);
    page.patch(state);
    let unfinished = state.calls.iter().filter(|call| call.is_unfinished());
    let always = "Whether the patch is correct. A verdict covers only the checks above.";
    page.list(
        Topic::Limit.heading(),
        items(Topic::Limit)
            .chain(
                unfinished.map(|call| {
                    format!("Call {} to {} never completed.", call.call, code(&call.name))
                }),
            )
            .chain([always.to_owned()]),
    );
    page.0 +=
        "The human decision is separate from this verdict, and is kept in `decisions.jsonl`.\n";
    page.0
}

/// An item as Markdown, without the bullet's dash.
pub fn bullet(topic: Topic, item: &Item<'_>) -> String {
    let Some(kind) = item.kind() else {
        let is_name = matches!(topic, Topic::Tests(_) | Topic::NewTest);
        let aside = if item.is_rewritten() { " (rewritten)" } else { "" };
        return if is_name { code(item.text) + aside } else { prose(item.text) };
    };
    let place = item.place().map(|place| format!(" {}", code(&place)));
    let mut bullet =
        format!("**{kind}**{}{}: {}", item.waiver(), place.unwrap_or_default(), prose(item.text));
    let diff = item.mutant_diff();
    if !diff.is_empty() {
        bullet.push('\n');
        bullet.extend(block(&diff.join("\n")).lines().map(|line| format!("\n  {line}")));
    }
    bullet
}

fn time(end: &CheckEnd) -> String {
    words::duration(end.duration_ms) + if end.cached { ", cached" } else { "" }
}

struct Page(String);

impl Page {
    /// A section of bullets, or nothing when there are none.
    fn list(&mut self, heading: &str, items: impl Iterator<Item = String>) {
        let items: Vec<String> = items.collect();
        if !items.is_empty() {
            self.0 += &format!("## {heading}\n\n");
            self.bullets(&items);
        }
    }

    fn bullets(&mut self, items: &[String]) {
        for item in items.iter().take(LISTED) {
            self.0 += &format!("- {item}\n");
        }
        if items.len() > LISTED {
            self.0 += &format!("- and {} more\n", items.len() - LISTED);
        }
        self.0.push('\n');
    }

    fn facts(&mut self, state: &RunState) {
        let setup = &state.setup;
        let mut facts = vec![format!("Run {} in {}", code(&setup.run), code(&setup.repo))];
        if let Some(revision) = state.base.as_ref().and_then(|base| base.revision.as_ref()) {
            facts.push(format!("Revision {}", code(revision)));
        }
        if let Some(agent) = &setup.agent {
            let scripted = if agent.scripted { " (scripted replies, no model)" } else { "" };
            facts.push(format!(
                "Agent {} with {}{scripted}",
                code(&agent.name),
                code(&agent.model)
            ));
        }
        facts.push(format!("Sandbox {}", code(setup.sandbox.name())));
        facts.push(format!("Patch digest {}", code(&state.patch_digest())));
        self.bullets(&facts);
    }

    fn checks(&mut self, state: &RunState, status: Status) {
        let verified = status == Status::Verified;
        self.0 +=
            if verified { "## Verified by the host\n\n" } else { "## Observed by the host\n\n" };
        if state.checks.is_empty() {
            self.0 += "No check ran.\n\n";
            return;
        }
        self.0 += "| Check | View | Command | Result | Tests | Time |\n|---|---|---|---|---|---|\n";
        for check in &state.checks {
            let (start, end) = (&check.start, check.end.as_ref());
            self.0 += &format!(
                "| {} | {} | {} | {} | {} | {} |\n",
                plain(&start.name),
                start.views(),
                cell(&start.command),
                end.map_or_else(|| "never finished".to_owned(), |end| plain(&end.exit.to_string())),
                end.map(|end| tally(&end.tests)).unwrap_or_default(),
                end.map(time).unwrap_or_default(),
            );
        }
        self.0.push('\n');
    }

    fn claims(&mut self, state: &RunState) {
        let Some(summary) = &state.summary else { return };
        self.0 += "## Source-supported\n\nThe agent's own account, which is not evidence:\n\n";
        self.0 += &block(&clip(summary, 4096));
        self.0 += "\nA citation shows only that its quotation is in the final source.\n\n";
        for checked in state.citations.iter().take(LISTED) {
            let cited = &checked.citation;
            let place = code(&format!("{}:{}-{}", cited.path, cited.start, cited.end));
            let result = match &checked.problem {
                None => "matches".to_owned(),
                Some(problem) => format!("**does not match**: {}", prose(problem)),
            };
            self.0 += &format!("{place} {result}\n\n{}\n", block(&clip(&cited.quote, 2048)));
        }
    }

    fn patch(&mut self, state: &RunState) {
        let files = state.patch.iter().flat_map(|patch| &patch.files);
        self.list(
            "Patch",
            files.map(|file| {
                let size = format!("+{} -{}", file.added, file.removed);
                let size = if file.binary { "binary" } else { &size };
                format!("{} ({}, {size})", code(&file.path), file.class.name())
            }),
        );
    }
}
