//! Words the rows of the inbox, and the page beside the one that is selected.

use jiff::Timestamp;

use super::inbox::{Entry, Shown, stage_name};
use crate::change::workspace::Unmerged;
use crate::console::describe::{self, Detail};
use crate::console::widgets::{Para, Row, StyledLine, Tone};
use crate::dossier::{Stage, Summary};
use crate::protocol::Target;
use crate::util::text::{self, words};

/// How many commits and rounds the page lists.
const LISTED: usize = 8;

fn verdict(summary: &Summary) -> StyledLine {
    let Some(status) = summary.status else { return StyledLine::new(Tone::Info, "● running") };
    let (mark, tone) = describe::verdict_mark(status, summary.only_to_read);
    StyledLine::new(tone, format!("{mark} {status}"))
}

/// The widths of the inbox's columns, each with the gap after it.
#[derive(Default)]
pub struct Columns {
    verdict: u16,
    repo: u16,
    size: u16,
}

impl Columns {
    /// The first rows stand for all, so that a long inbox costs no more to draw.
    pub fn fit(rows: &[Shown], width: u16) -> Self {
        let mut columns = Self { verdict: 11, ..Self::default() };
        for row in rows.iter().take(100) {
            if let Shown::Unreviewed(work, _) = row {
                columns.repo =
                    columns.repo.max(repo(&text::path_to_text(&work.root), width / 6).width() + 2);
            }
            let Some(summary) = row.entry().and_then(|entry| entry.summary.as_ref().ok()) else {
                continue;
            };
            columns.verdict = columns.verdict.max(verdict(summary).width() + 2);
            columns.repo = columns.repo.max(repo(&summary.repo, width / 6).width() + 2);
            columns.size = columns.size.max(size(summary).width() + 2);
        }
        if width < 70 { Self { repo: 0, size: 0, ..columns } } else { columns }
    }
}

fn repo(path: &str, room: u16) -> StyledLine {
    StyledLine::within(Tone::Muted, describe::repo_name(path), room)
}

fn size(summary: &Summary) -> StyledLine {
    if summary.files == 0 {
        StyledLine::default()
    } else {
        describe::size(summary.added, summary.removed)
    }
}

pub fn row(shown: &Shown, columns: &Columns, now: Timestamp) -> Row {
    match shown {
        Shown::Line(entry, _) => run_row(entry, false, columns, now),
        Shown::Round(entry) => run_row(entry, true, columns, now),
        Shown::Unreviewed(work, earlier) => {
            let last = earlier.first().and_then(|entry| entry.summary.as_deref().ok());
            unreviewed_row(work, last, columns, now)
        }
    }
}

fn age(since: Option<Timestamp>, now: Timestamp) -> String {
    let age = since.map(|since| words::age(now.duration_since(since).as_secs()));
    format!("{:>5}", age.unwrap_or_default())
}

/// `last` is the round that the changes follow.
fn unreviewed_row(
    work: &Unmerged,
    last: Option<&Summary>,
    columns: &Columns,
    now: Timestamp,
) -> Row {
    let mut left = StyledLine::new(Tone::Info, "+ new").padded(columns.verdict);
    if let Some(branch) = &work.branch {
        left = left.and(Tone::Accent, branch).space();
    }
    if let Some(last) = last {
        left = left.and(Tone::Info, format!("round {} ", last.round.max(1) + 1));
    }
    let commit = work.commit.as_ref().filter(|_| !work.target.is_in_tree());
    let left =
        left.and(Tone::Text, commit.map_or("Uncommitted changes", |commit| commit.subject()));
    let mut right = StyledLine::default();
    if columns.repo > 0 {
        right = repo(&text::path_to_text(&work.root), columns.repo - 2)
            .padded(columns.repo + columns.size);
    }
    let right =
        right.and(Tone::Info, "unjudged").and(Tone::Muted, age(commit.map(|it| it.at), now));
    Row { left, right }
}

/// An earlier round that nobody decided waits for no one.
fn round_stage(summary: &Summary) -> &'static str {
    if summary.stage() == Stage::Awaiting { "replaced" } else { stage_name(summary) }
}

fn run_row(entry: &Entry, is_earlier: bool, columns: &Columns, now: Timestamp) -> Row {
    let Ok(summary) = &entry.summary else {
        let left = StyledLine::new(Tone::Bad, "? damaged")
            .padded(columns.verdict)
            .and(Tone::Muted, entry.dossier.id());
        return left.into();
    };
    let (stage, title) = match summary.stage() {
        Stage::Live => (Tone::Info, Tone::Title),
        Stage::Awaiting if is_earlier => (Tone::Muted, Tone::Muted),
        Stage::Awaiting => (Tone::Accent, Tone::Title),
        Stage::Ended => (Tone::Muted, Tone::Muted),
        Stage::Decided(_) if summary.tree_warning().is_some() => (Tone::Warning, Tone::Muted),
        Stage::Decided(choice) => (describe::choice_tone(choice), Tone::Muted),
    };
    let mut left = verdict(summary).space().padded(columns.verdict);
    if is_earlier {
        left = left.and(Tone::Muted, format!("└ round {} ", summary.round.max(1)));
    } else if let Some(branch) = &summary.branch {
        left = left.and(Tone::Accent, branch).space();
    }
    if !is_earlier && summary.round > 1 {
        left = left.and(Tone::Info, format!("round {} ", summary.round));
    }
    let subject = summary.messages.first().and_then(|message| message.lines().next());
    let left = left.and(title, subject.filter(|_| !summary.in_tree).unwrap_or(&summary.title));
    let mut right = StyledLine::default();
    if columns.repo > 0 {
        right = repo(&summary.repo, columns.repo - 2).padded(columns.repo);
        right = right.then(size(summary).space().padded(columns.size));
    }
    let name = if is_earlier { round_stage(summary) } else { stage_name(summary) };
    let right = right.and(stage, format!("{name:8}")).and(Tone::Muted, age(summary.started, now));
    Row { left, right }
}

pub fn about(shown: &Shown) -> Detail {
    let mut page = match shown {
        Shown::Round(entry) => about_run(entry, round_stage),
        Shown::Line(entry, _) => about_run(entry, stage_name),
        Shown::Unreviewed(work, _) => {
            let mut page = Detail::new("Not judged yet");
            let what = match &work.target {
                Target::WorkingTree { since: None } => "the uncommitted changes".to_owned(),
                Target::WorkingTree { since: Some(since) } => {
                    format!("all that the worktree has changed since {since}")
                }
                _ => "the branch, without checking it out".to_owned(),
            };
            page.text(Tone::Text, &format!("Opening this judges {what}."));
            work.branch.iter().for_each(|branch| page.fact("Branch", branch));
            page.fact("Worktree", text::path_to_text(&work.root));
            if let Some(commit) = &work.commit {
                page.fact("Author", &commit.author);
                page.fact("Commit", commit.subject());
            }
            page
        }
    };
    let round = |it: &Summary| {
        let status = it.status.map_or("running", |status| status.name());
        format!("Round {}: {status}, {}", it.round.max(1), round_stage(it))
    };
    let earlier = shown.earlier().iter().filter_map(|entry| entry.summary.as_deref().ok());
    page.list("Earlier rounds", (Tone::Muted, "·"), earlier.take(LISTED).map(round));
    page
}

fn about_run(entry: &Entry, stage_name: fn(&Summary) -> &'static str) -> Detail {
    let mut page = Detail::new(format!("Run {}", entry.dossier.id()));
    let summary = match &entry.summary {
        Ok(summary) => summary,
        Err(error) => {
            page.paras.push(Para::new(Tone::Bad, format!("This dossier is damaged: {error}")));
            return page;
        }
    };
    page.paras.push(match summary.status {
        Some(status) => Para::led(
            describe::status_badge(status, summary.only_to_read).space(),
            Tone::Text,
            summary.headline.clone(),
        ),
        None => Para::led(
            StyledLine::badge(Tone::Info, "● RUNNING").space(),
            Tone::Text,
            "Open it to watch.",
        ),
    });
    page.fact("Title", &summary.title);
    if let Some(branch) = &summary.branch {
        let by = if summary.authors.is_empty() { "" } else { ", by " };
        page.fact("Branch", format!("{branch}{by}{}", words::some_of(&summary.authors, 3)));
    } else if !summary.authors.is_empty() {
        page.fact("Author", words::some_of(&summary.authors, 3));
    }
    for message in summary.messages.iter().take(LISTED) {
        page.fact("Commit", message.lines().next().unwrap_or_default());
    }
    page.fact("Repo", &summary.repo);
    let files = words::count(summary.files as usize, "file");
    let patch = format!("{files}, +{} -{}", summary.added, summary.removed);
    page.fact("Patch", if summary.files == 0 { "none" } else { &patch });
    page.fact("Stage", stage_name(summary));
    summary.tree_warning().iter().for_each(|warning| page.fact("Tree", warning));
    if let Some(started) = summary.started {
        page.fact("Started", started.strftime("%Y-%m-%d %H:%M UTC").to_string());
    }
    page
}
