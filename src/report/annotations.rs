//! Places a report's failures, findings and lines to read in the patched files, and writes them as
//! GitHub's workflow commands.

use std::collections::HashMap;

use super::{Item, Report, Topic, results};
use crate::change::diff::{self, Change};
use crate::protocol::{Blob, FileChange, Finding, Side, TestChange, TestResult, View};
use crate::util::text::{clip, visible, visible_block};

/// How many bytes of a failing test's output an annotation holds.
const OUTPUT: usize = 2000;

/// Gives a version of a changed file.
pub type Read<'a> = &'a dyn Fn(&Blob) -> Option<Vec<u8>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The patch did not pass because of this.
    Error,
    /// A person must look at this.
    Warning,
    /// This was waived with `--allow`.
    Waived,
}

pub struct Annotation<'a> {
    pub level: Level,
    pub topic: Topic,
    /// The kind of a failure or a finding, or the mark of lines.
    pub rule: &'a str,
    pub message: String,
    pub file: Option<&'a str>,
    /// The first and the last line, from 1, in the patched file.
    pub lines: Option<(u32, u32)>,
}

/// The gravest come first, since GitHub shows only the first few.
pub fn of<'a>(report: &Report<'a>, read: Read<'_>) -> Vec<Annotation<'a>> {
    let mut all = failures(report);
    let files = report.state.patch.as_ref().map_or(&[][..], |patch| &patch.files);
    let mut moves = Moves::new(files, read);
    for topic in [Topic::Finding, Topic::ToRead, Topic::Waived] {
        all.extend(report.items(topic).iter().filter_map(|item| of_item(topic, item, &mut moves)));
    }
    all.sort_by_key(|annotation| annotation.level);
    all
}

/// Each reason why the patch did not pass, and then each test that it breaks.
fn failures<'a>(report: &Report<'a>) -> Vec<Annotation<'a>> {
    let verdict = report.verdict;
    let error = |rule, message| {
        let (level, topic) = (Level::Error, Topic::Failure);
        Annotation { level, topic, rule, message, file: None, lines: None }
    };
    let reasons = verdict.failures.iter().enumerate().map(|(index, reason)| {
        error(verdict.failure_kinds.get(index).map_or("failure", String::as_str), reason.clone())
    });
    let changes = results::Changes::of(verdict);
    let tests = results::results(report.state, View::Patched).unwrap_or_default().iter();
    let broken = tests.filter(|test| changes.get(test) == Some(TestChange::Broken));
    let of_test = |test: &'a TestResult| {
        let (name, output) = (visible(test.name()), clip(test.output.trim(), OUTPUT));
        let message = format!("`{name}` fails with the patch.\n\n{output}").trim_end().to_owned();
        Annotation {
            topic: Topic::Tests(TestChange::Broken),
            file: test.file.as_deref(),
            lines: test.line.map(one_line),
            ..error("test-fails", message)
        }
    };
    reasons.chain(broken.map(of_test)).collect()
}

fn of_item<'a>(topic: Topic, item: &Item<'a>, moves: &mut Moves<'a, '_>) -> Option<Annotation<'a>> {
    let (is_waived, (file, lines)) = match (item.finding, item.lines) {
        (Some(finding), _) => (finding.allowed, moves.place(finding)),
        (_, Some(it)) => {
            (it.allowed, (Some(it.file.as_str()), Some((it.line.max(1), it.end.max(1)))))
        }
        _ => return None,
    };
    Some(Annotation {
        level: if is_waived { Level::Waived } else { Level::Warning },
        topic: if topic == Topic::Waived { Topic::Finding } else { topic },
        rule: item.kind()?,
        message: [vec![item.text.to_owned()], item.mutant_diff()].concat().join("\n"),
        file,
        lines,
    })
}

fn one_line(line: u32) -> (u32, u32) {
    (line.max(1), line.max(1))
}

/// Finds where the lines of the base are in the patched files.
struct Moves<'a, 'r> {
    by_old_path: HashMap<&'a str, &'a FileChange>,
    read: Read<'r>,
    /// For each file that was asked about, its changes and how many lines it now has.
    compared: HashMap<&'a str, Option<(Vec<Change>, usize)>>,
}

impl<'a, 'r> Moves<'a, 'r> {
    fn new(files: &'a [FileChange], read: Read<'r>) -> Self {
        let with_old_path =
            |file: &'a FileChange| (file.renamed_from.as_deref().unwrap_or(&file.path), file);
        let old = files.iter().filter(|file| file.old.is_some());
        Self { by_old_path: old.map(with_old_path).collect(), read, compared: HashMap::new() }
    }

    /// Removed code is placed where it was. A file that is gone has no lines.
    fn place(&mut self, finding: &'a Finding) -> (Option<&'a str>, Option<(u32, u32)>) {
        let path = finding.file.as_deref();
        let old_path = path.filter(|_| finding.side == Side::Old);
        let Some(&file) = old_path.and_then(|path| self.by_old_path.get(path)) else {
            return (path, finding.line.map(one_line));
        };
        let read = self.read;
        let compared = self.compared.entry(&file.path).or_insert_with(|| {
            let texts = [read(file.old.as_ref()?)?, read(file.new.as_ref()?)?];
            let [old, new] = texts.each_ref().map(|text| diff::split_lines(text));
            Some((diff::changes(&old, &new), new.len()))
        });
        let line = compared.as_ref().zip(finding.line).map(|((changes, length), line)| {
            let line = line.max(1) as usize;
            (diff::follow(changes, line - 1..line).0.start + 1).min(*length) as u32
        });
        (Some(&file.path), line.map(one_line))
    }
}

impl Annotation<'_> {
    /// One line, whatever the names and the message hold.
    pub fn command(&self) -> String {
        let (name, waiver) = match self.level {
            Level::Error => ("error", ""),
            Level::Warning => ("warning", ""),
            Level::Waived => ("notice", " (waived)"),
        };
        let place = self.file.map(|file| {
            let lines = self.lines.map(|(line, end)| format!("line={line},endLine={end},"));
            format!("file={},{}", property(file), lines.unwrap_or_default())
        });
        let title = property(&format!("Patch Desk: {}{waiver}", self.rule));
        let message = data(&visible_block(&self.message));
        format!("::{name} {}title={title}::{message}", place.unwrap_or_default())
    }
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    visible(&data(text)).replace(':', "%3A").replace(',', "%2C")
}

/// Text in which GitHub's runner finds no command. It obeys `::` at the start of a line, after any
/// spaces, and `##[` anywhere.
pub fn defused(text: &str) -> String {
    let line = |line: &str| match line.trim_start().starts_with("::") {
        true => format!("| {line}"),
        false => line.to_owned(),
    };
    text.replace("##[", "## [").split_inclusive('\n').map(line).collect()
}
