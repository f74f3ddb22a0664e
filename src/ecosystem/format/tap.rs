//! Reads the Test Anything Protocol, up to version 14.
//!
//! The text is split into documents, each with its plan and its points. A point is a test, except
//! in tape's documents, where a point is an assertion and a `# name` comment starts a test.

use super::{Case, Results, worse};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, pattern};

pub const NAME: &str = "TAP";

static POINT: Pattern = pattern!(r"^(not )?ok(?: +(\d+))?(?: +(?:- +)?(.*))?$");
static DIRECTIVE: Pattern = pattern!(r"(?i)^(.*?)(?:^|\s)# *(skip|todo)\S*\s*(.*)$");
/// What node-tap and bats append to a name.
static DURATION: Pattern =
    pattern!(r"(?: # time=.*|(?: in [0-9]+(?:ms|sec))?(?: # timeout after [0-9]+s)?) *$");
static PLAN: Pattern = pattern!(r"^1\.\.(\d+)\s*(?:#.*)?$");

/// Deeper subtests are taken for their parent's output.
const DEEPEST: usize = 16;

struct Point<'a> {
    depth: usize,
    numbered: Option<usize>,
    name: &'a str,
    outcome: Outcome,
    output: String,
    not_ok: bool,
}

enum Item<'a> {
    Point(Point<'a>),
    /// A comment at the top level.
    Comment(&'a str),
}

#[derive(Default)]
struct Document<'a> {
    versioned: bool,
    plan: Option<usize>,
    /// Points at the top level.
    count: usize,
    bailed: bool,
    items: Vec<Item<'a>>,
}

/// Reads any TAP in `text`, which may hold other output too. `scope` names its file, if any.
pub fn parse(scope: &str, text: &str) -> Vec<Results> {
    let documents = documents(text).into_iter().filter(Document::is_tap);
    let read = |one: Document<'_>| if one.is_tape() { one.tape(scope) } else { one.plain(scope) };
    documents.map(read).collect()
}

/// Reads the copy of tape's stream that the hook made.
pub fn parse_tape(text: &str) -> Vec<Results> {
    let mut start = Results::new("tape");
    if !text.starts_with("TAP version ") {
        start.mark_incomplete("ended before its first test");
    }
    let documents = documents(text).into_iter().filter(|document| document.versioned);
    [start].into_iter().chain(documents.map(|document| document.tape(""))).collect()
}

fn documents(text: &str) -> Vec<Document<'_>> {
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
        Some([name, _, why]) => (name, Outcome::Skipped, why),
        None => (text, if not.is_empty() { Outcome::Passed } else { Outcome::Failed }, ""),
    };
    let name = DURATION.find(name).map_or(name, |found| &name[..found.start()]).trim();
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

    /// Starts the results, which are incomplete unless the points fit the plan.
    fn check_plan(&self, runner: &'static str) -> Results {
        let mut results = Results::new(runner);
        let mut numbers: Vec<_> = self.points().filter_map(|point| point.numbered).collect();
        let numbered = numbers.len();
        numbers.sort_unstable();
        numbers.dedup();
        match self.plan {
            _ if self.bailed => results.mark_incomplete("bailed out"),
            None => results.mark_incomplete("ended before it had reported on every test"),
            Some(plan) if plan != self.count => {
                results.mark_incomplete(format!("planned {plan} results but gave {}", self.count));
            }
            Some(plan) if numbers.len() < numbered || numbers.last() > Some(&plan) => {
                results.mark_incomplete("has results whose numbers do not fit its plan");
            }
            Some(_) => {}
        }
        results
    }

    /// Makes a test of each point. Subtests come before their parent, so names are read backwards.
    fn plain(self, scope: &str) -> Results {
        let mut results = self.check_plan(NAME);
        let from_node = self.has_comment("duration_ms ");
        let (mut names, mut comments) = (Vec::new(), Vec::new());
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
            let name = &*crate::util::text::head(point.name, 512);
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
            results.cases.push(Case {
                output: point.output,
                failed_as_marked: point.not_ok,
                ..case
            });
        }
        results.cases.reverse();
        results
    }

    /// Makes a test of each comment and the points that follow it.
    fn tape(self, scope: &str) -> Results {
        let mut results = self.check_plan("tape");
        let mut tests = vec![("", Vec::new())];
        for item in self.items {
            match (item, tests.last_mut()) {
                (Item::Comment(heading), _) => tests.push((heading, Vec::new())),
                (Item::Point(point), Some((_, points))) => points.push(point),
                (Item::Point(_), None) => {}
            }
        }
        let last = tests.len() - 1;
        for (at, (heading, points)) in tests.into_iter().enumerate() {
            let interrupted = at == last && at > 0 && self.plan.is_none();
            add_tape_test(scope, heading, &points, interrupted, &mut results);
        }
        results
    }
}

fn add_tape_test(
    scope: &str,
    heading: &str,
    points: &[Point<'_>],
    interrupted: bool,
    results: &mut Results,
) {
    static PLACE: Pattern = pattern!(r"(?m)^ +at: (?:.*\()?(.+?):(\d+):\d+\)?$");
    let (name, marked) = match heading.split_once(' ') {
        Some(("SKIP", name)) => (name, Some(Outcome::Skipped)),
        Some(("TODO", name)) => (name, Some(Outcome::ExpectedFailure)),
        _ => (if heading.is_empty() { "unnamed" } else { heading }, None),
    };
    let (ran, set_aside): (Vec<_>, Vec<_>) =
        points.iter().partition(|point| matches!(point.outcome, Outcome::Passed | Outcome::Failed));
    let deciding = if ran.is_empty() { &set_aside } else { &ran };
    let outcomes = deciding.iter().map(|point| point.outcome).chain(marked);
    // With no result at all it is a group, a comment or a total.
    let Some(outcome) = outcomes.chain(interrupted.then_some(Outcome::Failed)).reduce(worse) else {
        return;
    };

    let mut case = Case::new(scope, name, outcome);
    for point in deciding.iter().filter(|point| point.outcome != Outcome::Passed) {
        case.failed_as_marked |= point.not_ok;
        case.output.extend([point.name, "\n", &point.output]);
    }
    if interrupted {
        case.output += "The process ended during this test.";
    }
    if let Some([file, line]) = groups(&PLACE, &case.output) {
        // Coverage tools put a whole file on its first line.
        (case.file, case.line) = (Some(file.to_owned()), line.parse().ok().filter(|at| *at > 1));
    }
    results.cases.push(case);

    // Listed apart, so that the assertions beside them can still prove something.
    for point in set_aside.iter().filter(|_| !ran.is_empty()) {
        let name = format!("{} > {}", crate::util::text::one_line(name, 512), point.name);
        results.cases.push(Case {
            output: point.output.clone(),
            failed_as_marked: point.not_ok,
            ..Case::new(scope, &name, point.outcome)
        });
    }
}
