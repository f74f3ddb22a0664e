//! Tape's way of using TAP: a point is an assertion, and a `# name` comment starts a test.

use super::collect::{Case, Collector, worse};
use super::tap::{Document, Item, Point};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, pattern};

pub fn report(document: Document<'_>, scope: &str, found: &mut Collector) {
    let mut tests = vec![("", Vec::new())];
    for item in document.items {
        match (item, tests.last_mut()) {
            (Item::Comment(heading), _) => tests.push((heading, Vec::new())),
            (Item::Point(point), Some((_, points))) => points.push(point),
            (Item::Point(_), None) => {}
        }
    }
    let last = tests.len() - 1;
    for (at, (heading, points)) in tests.into_iter().enumerate() {
        let interrupted = at == last && at > 0 && document.plan.is_none();
        report_test(scope, heading, &points, interrupted, found);
    }
}

fn report_test(
    scope: &str,
    heading: &str,
    points: &[Point<'_>],
    interrupted: bool,
    found: &mut Collector,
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
    found.add(case);

    // Listed apart, so that the assertions beside them can still prove something.
    for point in set_aside.iter().filter(|_| !ran.is_empty()) {
        let name = format!("{} > {}", crate::util::text::one_line(name, 512), point.name);
        found.add(Case {
            output: point.output.clone(),
            failed_as_marked: point.not_ok,
            ..Case::new(scope, &name, point.outcome)
        });
    }
}
