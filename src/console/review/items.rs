//! Builds the rows of the review's side panes, and says where each of them leads.

use std::collections::HashMap;

use super::reading;
use crate::console::describe::{self, Detail};
use crate::console::run::Run;
use crate::console::test_names::TestNames;
use crate::console::viewer::{Place, Viewer};
use crate::console::widgets::{Para, Row, StyledLine, Tone};
use crate::protocol::{
    Account, Check, CitationCheck, Class, FileChange, Ruling, RunState, Side, View,
};
use crate::report::Topic;
use crate::util::text::{self, words};

pub struct Item {
    pub row: Row,
    pub target: Target,
    /// A test's name. It follows the left part of the row, cut to the room that there is.
    pub test: Option<(Tone, String)>,
    /// What it is, if it is something to read.
    pub topic: Option<Topic>,
    /// The file and the line by which lines to read are sorted.
    pub order: (String, u32),
    /// The id of the comment that it is.
    pub comment: Option<String>,
    /// Whether an earlier round had it too, so that the review does not open on it.
    pub is_old: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// In the diff.
    Place(Place),
    /// By its identity.
    Test(String),
    /// These three are indexes into the run's state.
    Check(usize),
    Call(usize),
    Citation(usize),
    /// Something to read that has no place in the diff, with its words.
    Reason(Topic, String),
    /// A comment whose file is gone, with its heading and its text.
    Comment(String, String),
    /// What the agent whose hook started the run has to say.
    Account,
    /// The verdict in full.
    Run,
}

impl Item {
    pub fn new(row: impl Into<Row>, target: Target) -> Self {
        Self {
            row: row.into(),
            target,
            test: None,
            topic: None,
            order: Default::default(),
            comment: None,
            is_old: false,
        }
    }

    pub fn row(&self, width: u16, names: &TestNames) -> Row {
        let Row { mut left, right } = self.row.clone();
        if let Some((tone, name)) = &self.test {
            let taken = left.width() + right.width() + u16::from(right.width() > 0);
            let (own, scope) = names.fit(name, width.saturating_sub(taken).into());
            left = left.and(*tone, own).and(Tone::Muted, scope);
        }
        Row { left, right }
    }
}

impl Target {
    /// What is shown in place of the diff.
    pub fn detail(&self, run: &Run) -> Option<Detail> {
        let state = &run.state;
        match self {
            Self::Place(_) => None,
            Self::Test(id) => Some(super::results::detail(state, id)),
            Self::Check(index) => state.checks.get(*index).map(describe::check),
            Self::Call(index) => state.calls.get(*index).map(describe::call),
            Self::Citation(index) => state.citations.get(*index).map(citation),
            Self::Reason(topic, text) => Some(reading::detail(state, *topic, text)),
            Self::Comment(heading, text) => {
                let mut page = Detail::new(heading);
                page.text(Tone::Text, text);
                Some(page)
            }
            Self::Account => state.account.as_ref().map(account_page),
            Self::Run => Some(describe::run(run)),
        }
    }
}

pub fn place(path: &str, side: Side, line: Option<u32>) -> Target {
    Target::Place(Place { path: path.to_owned(), side, line })
}

pub fn files_of(state: &RunState) -> &[FileChange] {
    state.patch.as_ref().map_or(&state.preview, |patch| &patch.files)
}

/// The file as a place, if the diff has it.
pub fn in_diff(state: &RunState, path: &str, side: Side, line: Option<u32>) -> Option<Target> {
    let found = files_of(state).binary_search_by(|file| file.path.as_str().cmp(path));
    found.ok().map(|_| place(path, side, line))
}

/// A tree, in the order of the diff. Folders with nothing else in between share a row.
pub fn files(run: &Run, files: &[FileChange], viewer: Option<&Viewer>) -> Vec<Item> {
    let findings = reading::findings(&run.state).iter();
    let findings = tally(
        findings.filter(|finding| !finding.allowed).filter_map(|finding| finding.file.as_deref()),
    );
    let comments = tally(run.side_files.notes.open_comments().map(|comment| comment.path.as_str()));
    let (mut items, mut open) = (Vec::new(), Vec::<&str>::new());
    for file in files {
        let (folder, name) = file.path.split_at(file.path.rfind('/').map_or(0, |slash| slash + 1));
        open.retain(|above| folder.starts_with(above));
        let target = place(&file.path, Side::New, None);
        let indent = |depth: usize| StyledLine::default().padded(2 * depth.min(8) as u16);
        let new = &folder[open.last().map_or(0, |above| above.len())..];
        if !new.is_empty() {
            items.push(Item::new(indent(open.len()).and(Tone::Muted, new), target.clone()));
            open.push(folder);
        }
        let mut right = StyledLine::default();
        let count =
            |counts: &HashMap<&str, u32>| counts.get(file.path.as_str()).map_or(0, |it| *it);
        for (count, tone, mark) in [
            (count(&findings), Tone::Warning, "▲"),
            (viewer.map_or(0, |viewer| viewer.lines_to_read(&file.path)), Tone::Info, "○"),
            (count(&comments), Tone::Accent, "✎"),
        ] {
            if count > 0 {
                right = right.and(tone, format!("{mark}{count} "));
            }
        }
        let whole = run.state.patch.as_ref().and_then(|patch| patch.file(&file.path));
        let reviewed = run.side_files.notes.reviewed(whole.unwrap_or(file));
        if let Some((some @ 1.., all)) = reviewed.filter(|it| !it.is_whole).map(|it| it.hunks()) {
            right = right.and(Tone::Good, format!("✓{some}/{all} "));
        }
        let left =
            indent(open.len()).then(file_name(file, name, reviewed.is_some_and(|it| it.is_whole)));
        items.push(Item::new(Row { left, right: right.then(file_badges(file)) }, target));
    }
    items
}

fn tally<'a>(paths: impl Iterator<Item = &'a str>) -> HashMap<&'a str, u32> {
    let mut counts = HashMap::new();
    paths.for_each(|path| *counts.entry(path).or_default() += 1);
    counts
}

fn file_name(file: &FileChange, name: &str, reviewed: bool) -> StyledLine {
    let (letter, tone) = match (&file.old, &file.new) {
        _ if reviewed => return StyledLine::new(Tone::Good, "✓ ").and(Tone::Muted, name),
        (None, _) => ("A ", Tone::Added),
        (_, None) => ("D ", Tone::Removed),
        _ if file.renamed_from.is_some() => ("R ", Tone::Info),
        _ => ("M ", Tone::Info),
    };
    StyledLine::new(tone, letter).and(Tone::Text, name)
}

fn file_badges(file: &FileChange) -> StyledLine {
    let class = match file.class {
        Class::Source => StyledLine::default(),
        Class::Harness => StyledLine::new(Tone::Warning, "harness "),
        class => StyledLine::new(Tone::Muted, class.name()).space(),
    };
    if file.binary {
        class.and(Tone::Muted, "binary")
    } else {
        class.then(describe::size(file.added, file.removed))
    }
}

/// Those that the verdict rests on come first.
pub fn checks(run: &Run) -> Vec<Item> {
    let mut checks: Vec<(usize, &Check)> = run.state.checks.iter().enumerate().collect();
    checks.sort_by_key(|(_, Check { start, .. })| {
        (start.view == View::Working, start.rerun, start.view)
    });
    let item = |(index, check)| {
        Item::new(describe::check_row(check, run.is_live(), false), Target::Check(index))
    };
    checks.into_iter().map(item).collect()
}

/// What the agent cited, what it never finished, and what it touched.
pub fn evidence(run: &Run) -> Vec<Item> {
    let state = &run.state;
    let citations = state.citations.iter().enumerate().map(|(index, cited)| {
        let it = &cited.citation;
        let (mark, word, tone) = if cited.matched {
            ("✓ ", "matches", Tone::Good)
        } else {
            ("✗ ", "no match", Tone::Bad)
        };
        let left = StyledLine::new(tone, mark)
            .and(Tone::Muted, "cited  ")
            .and(Tone::Text, cited_place(cited));
        let target = if cited.matched {
            place(&it.path, Side::New, Some(it.start))
        } else {
            Target::Citation(index)
        };
        Item::new(Row { left, right: StyledLine::new(tone, word) }, target)
    });
    let mut items: Vec<Item> =
        state.account.iter().flat_map(account_rows).chain(citations).collect();
    let calls = || state.calls.iter().enumerate();
    let odd =
        calls().filter(|(_, call)| call.result.is_none() || call.ruling == Some(Ruling::Deny));
    items.extend(odd.map(|(index, call)| {
        Item::new(describe::call_row(call, run.is_live()), Target::Call(index))
    }));
    let last_call: HashMap<&str, usize> =
        calls().map(|(index, call)| (call.subject(), index)).collect();
    for (verb, paths) in [("  edited ", &state.files_edited), ("  read   ", &state.files_read)] {
        items.extend(paths.iter().map(|path| {
            let call =
                last_call.get(path.as_str()).map_or(Target::Run, |index| Target::Call(*index));
            let target = in_diff(state, path, Side::New, None).unwrap_or(call);
            Item::new(StyledLine::new(Tone::Muted, verb).and(Tone::Text, path), target)
        }));
    }
    items
}

fn account_rows(account: &Account) -> Vec<Item> {
    let row = |verb: &str, text: Option<&str>| {
        let (tone, text) = text.map_or((Tone::Muted, "unknown"), |text| (Tone::Text, text));
        Row::from(
            StyledLine::new(Tone::Muted, format!("{verb:6}")).and(tone, text::one_line(text, 200)),
        )
    };
    let mut rows =
        vec![row("asked", account.asked.as_deref()), row("said", account.said.as_deref())];
    rows.extend(account.commands.iter().map(|run| {
        let tone =
            if run.exit_code.is_some_and(|code| code != 0) { Tone::Warning } else { Tone::Muted };
        Row { right: StyledLine::new(tone, run.ending()), ..row("ran", Some(&run.command)) }
    }));
    if account.commands.is_empty() {
        rows.push(row("ran", account.problem.is_none().then_some("no test command")));
    }
    rows.into_iter().map(|row| Item::new(row, Target::Account)).collect()
}

fn account_page(account: &Account) -> Detail {
    let mut page = Detail::new("The agent's word");
    page.text(
        Tone::Muted,
        "This is from the agent and its transcript. It is unchecked, and no part of the verdict.",
    );
    account.problem.iter().for_each(|problem| page.text(Tone::Warning, problem));
    for (heading, text) in [("It was asked", &account.asked), ("It said at the end", &account.said)]
    {
        page.heading(heading);
        page.text(Tone::Text, text.as_deref().unwrap_or("This is unknown."));
    }
    let runs = account.commands.iter().map(|run| format!("{} ({})", run.command, run.ending()));
    page.list("It ran these tests", (Tone::Muted, "·"), runs);
    page
}

fn cited_place(cited: &CitationCheck) -> String {
    let it = &cited.citation;
    let end = if it.end == it.start { String::new() } else { format!("-{}", it.end) };
    format!("{}:{}{end}", it.path, it.start)
}

fn citation(cited: &CitationCheck) -> Detail {
    let mut page = Detail::new(format!("Citation: {}", cited_place(cited)));
    let problem = cited.problem.clone().unwrap_or_default();
    page.paras.push(Para::led(
        StyledLine::badge(Tone::Bad, "✗ NO MATCH").space(),
        Tone::Text,
        problem,
    ));
    page.heading(&format!(
        "The agent quoted {}",
        words::count(cited.citation.quote.lines().count(), "line")
    ));
    page.text(Tone::Text, &cited.citation.quote);
    page
}
