//! Reads JUnit XML.
//!
//! Runners agree on how a test's outcome is written, and little else. So an ecosystem that knows
//! its runner passes a [`Dialect`], which says what the test is called and where it is.

use roxmltree::{Document, Node};

use super::{Case, Results};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, pattern, replace};

pub const NAME: &str = "JUnit";

/// Makes a case from a `testcase` element and the outcome that it states.
pub type Dialect = fn(Node<'_, '_>, Outcome) -> Case;

/// Reads `text` if it is a JUnit report. `name` is its file's, for messages.
pub fn parse(name: &str, text: &str) -> Option<Results> {
    parse_as(NAME, any_case, name, text)
}

/// Reads a report that a command printed among its other output.
pub fn parse_printed(output: &str) -> Option<Results> {
    let close = ["</testsuites>", "</testsuite>"].into_iter();
    let end = close.filter_map(|tag| Some(output.rfind(tag)? + tag.len())).max()?;
    parse("the output", output.get(output.find("<testsuite")?..end)?)
}

pub fn parse_as(runner: &'static str, dialect: Dialect, name: &str, text: &str) -> Option<Results> {
    if !text.contains("<testsuite") {
        return None;
    }
    let mut results = Results::new(runner);
    // Runners copy terminal escapes into their reports, though XML forbids them.
    let text = text.replace(|c: char| c < ' ' && !c.is_ascii_whitespace(), "");
    let Ok(document) = Document::parse(text.trim_start()) else {
        results.mark_incomplete(format!("is cut short or not valid XML in {name}"));
        return Some(results);
    };
    // PHPUnit's settings have such elements too, further down.
    if !document.root_element().tag_name().name().starts_with("testsuite") {
        return None;
    }
    for node in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let (outcome, output, failed_as_marked) = outcome(node);
        let case = dialect(node, outcome);
        let retried = node.children().any(|child| child.tag_name().name().starts_with("flaky"));
        results.cases.push(Case {
            output: output + &case.output,
            failed_as_marked,
            retried,
            ..case
        });
    }
    let suites = document.descendants().filter(|node| node.has_tag_name("testsuite"));
    for suite in suites.filter(|suite| !suite.children().any(|n| n.has_tag_name("testsuite"))) {
        let claims = |total| suite.attribute(total).and_then(|n| n.parse().ok()).unwrap_or(0usize);
        let cases: Vec<_> = suite.children().filter(|n| n.has_tag_name("testcase")).collect();
        let hides_failure = (claims("failures") > 0 || claims("errors") > 0)
            && cases.iter().all(|case| outcome(*case).0 == Outcome::Passed);
        // pytest counts subtests that it does not list.
        let from_pytest = suite.attribute("name") == Some("pytest");
        if hides_failure || (claims("tests") > cases.len() && !from_pytest) {
            results.mark_incomplete(format!("disagrees with its own totals in {name}"));
        }
    }
    Some(results)
}

/// The outcome, its explanation, and whether the test was marked to fail and did.
fn outcome(case: Node<'_, '_>) -> (Outcome, String, bool) {
    let child = |name| case.children().find(|child| child.has_tag_name(name));
    let skipped = child("skipped");
    let expected = skipped.filter(|node| {
        node.attribute("type").is_some_and(|kind| kind.contains("xfail") || kind == "todo")
    });
    let verdicts = [
        (expected, Outcome::ExpectedFailure),
        (child("failure"), Outcome::Failed),
        (child("error"), Outcome::Error),
        (skipped, Outcome::Skipped),
    ];
    match verdicts.into_iter().find_map(|(node, outcome)| Some((node?, outcome))) {
        Some((node, outcome)) => {
            let text = node.text().filter(|text| !text.trim().is_empty());
            let text = text.or(node.attribute("message")).unwrap_or_default();
            // pytest reports an `xfail` that passes as a plain pass. Node adds a `failure`.
            let ran_and_failed = match node.attribute("type") {
                Some("todo") => child("failure").is_some(),
                _ => outcome == Outcome::ExpectedFailure && !text.contains("[NOTRUN]"),
            };
            (outcome, text.to_owned(), ran_and_failed)
        }
        None => match case.attribute("status") {
            Some("notrun" | "skipped" | "disabled") => (Outcome::Skipped, String::new(), false),
            Some("fail" | "failed") => (Outcome::Failed, String::new(), false),
            _ => (Outcome::Passed, String::new(), false),
        },
    }
}

fn any_case(node: Node<'_, '_>, outcome: Outcome) -> Case {
    let suite = node.parent().and_then(|suite| suite.attribute("name"));
    let class = node.attribute("classname").filter(|class| !class.is_empty());
    let name = node.attribute("name").filter(|name| !name.is_empty()).unwrap_or("unnamed");
    let case = Case {
        file: node.attribute("file").map(str::to_owned),
        line: node.attribute("line").and_then(|line| line.parse().ok()),
        ..Case::new(class.or(suite).unwrap_or_default(), name, outcome)
    };
    if suite == Some("pytest") {
        without_indexes(Case { label: Some(name.to_owned()), ..case })
    } else {
        case
    }
}

/// Turns `test[case12]` into `test[case#]`. pytest numbers the parameters that it cannot print.
pub fn without_indexes(mut case: Case) -> Case {
    static INDEX: Pattern = pattern!(r"([\[-][A-Za-z_]+)([0-9]{1,9})\b");
    if let Some([_, first]) = groups(&INDEX, &case.name) {
        case.rank = first.parse().unwrap_or_default();
        case.name = replace(&INDEX, &case.name, "$1#").into_owned();
    }
    case
}
