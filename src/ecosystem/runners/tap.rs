//! The Test Anything Protocol, up to version 14.

use super::collect::{Case, Collector, Runner};
use super::tape;
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, pattern};

static POINT: Pattern = pattern!(r"^(not )?ok(?: +(\d+))?(?: +(?:- +)?(.*))?$");
static DIRECTIVE: Pattern = pattern!(r"(?i)^(.*?)(?:^|\s)# *(skip|todo)\S*\s*(.*)$");
static PLAN: Pattern = pattern!(r"^1\.\.(\d+)\s*(?:#.*)?$");

/// Deeper subtests are taken for their parent's output.
const DEEPEST: usize = 16;

pub struct Point<'a> {
    depth: usize,
    numbered: Option<usize>,
    pub name: &'a str,
    pub outcome: Outcome,
    pub output: String,
    pub not_ok: bool,
}

pub enum Item<'a> {
    Point(Point<'a>),
    /// A comment at the top level.
    Comment(&'a str),
}

#[derive(Default)]
pub struct Document<'a> {
    versioned: bool,
    pub plan: Option<usize>,
    /// Points at the top level.
    count: usize,
    bailed: bool,
    pub items: Vec<Item<'a>>,
}

/// Reads any TAP in `text`, which may hold other output too. `scope` names its file, if any.
pub fn read(scope: &str, text: &str, found: &mut Collector) {
    for document in parse(text).into_iter().filter(Document::is_tap) {
        let tape = document.is_tape();
        let runner = if tape { Runner::Tape } else { Runner::Tap };
        document.check(runner, found);
        if tape { tape::report(document, scope, found) } else { document.report(scope, found) }
    }
}

/// Reads the copy of tape's stream that the hook made.
pub fn read_tape(text: &str, found: &mut Collector) {
    if !text.starts_with("TAP version ") {
        found.incomplete(Runner::Tape, "ended before its first test");
    }
    for document in parse(text).into_iter().filter(|document| document.versioned) {
        document.check(Runner::Tape, found);
        tape::report(document, "", found);
    }
}

fn parse(text: &str) -> Vec<Document<'_>> {
    let (mut documents, mut current) = (Vec::new(), Document::default());
    // The indent of the YAML block that is open.
    let mut yaml = None;
    for line in text.lines() {
        let body = line.trim();
        let indent = line.len() - line.trim_start_matches(' ').len();
        let after_point = matches!(current.items.last(), Some(Item::Point(_)));
        yaml = yaml.filter(|open| indent >= *open || body.is_empty());
        if yaml.is_some() {
            if body == "..." && yaml == Some(indent) {
                yaml = None;
            } else {
                current.explain(line);
            }
        } else if body == "---" && indent > 0 && after_point {
            yaml = Some(indent);
        } else if line.starts_with("TAP version ") {
            documents.push(std::mem::take(&mut current));
            current.versioned = true;
        } else if let Some([count]) = groups(&PLAN, line) {
            if current.plan.is_some() {
                documents.push(std::mem::take(&mut current));
            }
            current.plan = Some(count.parse().unwrap_or(usize::MAX));
        } else if body.starts_with("Bail out!") {
            current.bailed = true;
        } else if let Some(point) = point(body, indent) {
            let restarts = point.depth == 0 && point.numbered == Some(1) && current.count > 0;
            if restarts && !current.versioned {
                documents.push(std::mem::take(&mut current));
            }
            current.count += usize::from(point.depth == 0);
            current.items.push(Item::Point(point));
        } else if let Some(comment) = line.strip_prefix('#') {
            current.items.push(Item::Comment(comment.trim()));
        }
    }
    documents.push(current);
    documents
}

fn point(body: &str, indent: usize) -> Option<Point<'_>> {
    if !indent.is_multiple_of(4) || indent / 4 > DEEPEST {
        return None;
    }
    let [not, number, text] = groups(&POINT, body)?;
    let (name, outcome, reason) = match groups(&DIRECTIVE, text) {
        Some([name, word, why]) if word.eq_ignore_ascii_case("todo") => {
            (name, Outcome::ExpectedFailure, why)
        }
        Some([name, _, why]) if not.is_empty() => (name, Outcome::Skipped, why),
        Some([name, _, why]) => (name, Outcome::Failed, why),
        None => (text, if not.is_empty() { Outcome::Passed } else { Outcome::Failed }, ""),
    };
    // node-tap and bats append a duration.
    let name = name.rsplit_once(" # time=").map_or(name, |(name, _)| name).trim();
    let output = [reason, if reason.is_empty() { "" } else { "\n" }].concat();
    Some(Point {
        depth: indent / 4,
        numbered: number.parse().ok(),
        name,
        outcome,
        output,
        not_ok: !not.is_empty(),
    })
}

impl<'a> Document<'a> {
    fn explain(&mut self, line: &str) {
        if let Some(Item::Point(point)) = self.items.last_mut()
            && point.outcome != Outcome::Passed
        {
            point.output.extend([line, "\n"]);
        }
    }

    fn points(&self) -> impl Iterator<Item = &Point<'a>> {
        self.items.iter().filter_map(|item| match item {
            Item::Point(point) if point.depth == 0 => Some(point),
            _ => None,
        })
    }

    fn has_comment(&self, start: &str) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Comment(text) if text.starts_with(start)))
    }

    /// Many scripts print `ok`. Only a version or a plan makes it TAP.
    fn is_tap(&self) -> bool {
        self.versioned || self.plan.is_some()
    }

    fn is_tape(&self) -> bool {
        let opens_with_name = matches!(self.items.first(), Some(Item::Comment(_)));
        let closes_as_tape = self.plan.is_none() || self.has_comment("pass  ");
        self.versioned && opens_with_name && closes_as_tape && !self.has_comment("Subtest")
    }

    fn check(&self, runner: Runner, found: &mut Collector) {
        found.saw(runner);
        let mut numbers: Vec<_> = self.points().filter_map(|point| point.numbered).collect();
        let numbered = numbers.len();
        numbers.sort_unstable();
        numbers.dedup();
        match self.plan {
            _ if self.bailed => found.incomplete(runner, "bailed out"),
            None => found.incomplete(runner, "ended before it had reported on every test"),
            Some(plan) if plan != self.count => {
                found.incomplete(runner, format!("planned {plan} results but gave {}", self.count));
            }
            Some(plan) if numbers.len() < numbered || numbers.last() > Some(&plan) => {
                found.incomplete(runner, "has results whose numbers do not fit its plan");
            }
            Some(_) => {}
        }
    }

    /// A test for each point. Subtests come before their parent, so names are read backwards.
    fn report(self, scope: &str, found: &mut Collector) {
        let from_node = self.has_comment("duration_ms ");
        let (mut cases, mut names, mut comments) = (Vec::new(), Vec::new(), Vec::new());
        for item in self.items.into_iter().rev() {
            let mut point = match item {
                Item::Point(point) => point,
                Item::Comment(text) => {
                    comments.push(text);
                    continue;
                }
            };
            for comment in comments.drain(..).rev().filter(|text| !text.starts_with("Subtest")) {
                point.output.extend([comment, "\n"]);
            }
            names.truncate(point.depth);
            let name = &*crate::util::text::head(&point.name, 512);
            names.push(if name.is_empty() { "unnamed" } else { name }.to_owned());
            // Node counts a file as a test when it holds none, or cannot be loaded.
            let script = [".js", ".cjs", ".mjs", ".ts"].iter().any(|end| name.ends_with(end));
            let case = match (from_node && script && point.depth == 0, point.outcome) {
                (true, Outcome::Passed) => continue,
                (true, _) => {
                    Case { file: Some(name.into()), ..Case::new(name, "", Outcome::Error) }
                }
                (false, outcome) => Case::new(scope, &names.join(" > "), outcome),
            };
            cases.push(Case { output: point.output, failed_as_marked: point.not_ok, ..case });
        }
        cases.into_iter().rev().for_each(|case| found.add(case));
    }
}
