//! What is said about a verdict, apart from how it is drawn.
//!
//! [`Report::of`] arranges a run's verdict into sections. The console, the plain lines, `review.md`,
//! the feedback for agents and the JSON all draw that one model, so they agree on what is listed,
//! in which order and under which heading. Nothing here judges: it only reads what the judge said.

pub mod markdown;
pub mod results;

use serde_json::{Value, json};

use crate::protocol::{Check, Finding, RunState, Status, TestChange, TestResult, Verdict, View};

/// How many of one check's failing tests have their output shown.
const EXCERPTS_OF_A_CHECK: usize = 3;

pub struct Report<'a> {
    pub status: Status,
    pub headline: &'a str,
    state: &'a RunState,
    verdict: &'a Verdict,
}

/// What the items of a section are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Failure,
    Finding,
    Waived,
    Tests(TestChange),
    Grade,
    Limit,
}

/// Whether something speaks for a patch or against it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    Good,
    Bad,
    Doubtful,
    Neutral,
}

pub struct Item<'a> {
    /// A sentence, or under [`Topic::Tests`] a test's name.
    pub text: &'a str,
    pub finding: Option<&'a Finding>,
    /// The headline starts with this item, so a front end that is short of room can leave it out.
    pub in_headline: bool,
}

/// What a failing test or check printed.
pub struct Excerpt<'a> {
    pub name: &'a str,
    pub output: &'a str,
    /// Whether this is one test's own output, and not a whole command's.
    pub is_test: bool,
}

impl Topic {
    /// The reasons for a status, the gravest first.
    pub const REASONS: [Self; 3] = [Self::Failure, Self::Finding, Self::Waived];
    pub const TESTS: [Self; 4] = [
        Self::Tests(TestChange::Fixed),
        Self::Tests(TestChange::Broken),
        Self::Tests(TestChange::Failing),
        Self::Tests(TestChange::Flaky),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::REASONS.into_iter().chain(Self::TESTS).chain([Self::Grade, Self::Limit])
    }

    /// One word, to stand before each item.
    pub fn label(self) -> &'static str {
        match self {
            Self::Failure => "failure",
            Self::Finding => "finding",
            Self::Waived => "waived",
            Self::Tests(change) => change.into(),
            Self::Grade => "grade",
            Self::Limit => "unknown",
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Failure => "Why it did not pass",
            Self::Finding => "Findings",
            Self::Waived => "Findings waived with --allow",
            Self::Tests(TestChange::Fixed) => "Tests that the patch fixes",
            Self::Tests(TestChange::Broken) => "Tests that fail with the patch",
            Self::Tests(TestChange::Failing) => "Tests that failed before, and still fail",
            Self::Tests(TestChange::Flaky) => "Flaky tests, which prove nothing",
            Self::Tests(TestChange::Altered) => "Tests that pass only as the patch rewrote them",
            Self::Tests(TestChange::Removed) => "Tests that no longer run",
            Self::Grade => "Hidden tests of the evaluation",
            Self::Limit => "Not measured",
        }
    }

    pub fn bearing(self) -> Bearing {
        match self {
            Self::Tests(TestChange::Fixed) => Bearing::Good,
            Self::Failure | Self::Tests(TestChange::Broken) => Bearing::Bad,
            Self::Finding | Self::Tests(_) => Bearing::Doubtful,
            Self::Waived | Self::Grade | Self::Limit => Bearing::Neutral,
        }
    }
}

impl Item<'_> {
    pub fn place(&self) -> Option<String> {
        self.finding.and_then(Finding::place)
    }

    /// The item as plain text, where a finding has its kind and place first.
    pub fn line(&self) -> String {
        let Some(finding) = self.finding else { return self.text.to_owned() };
        let place = self.place().map(|place| format!(" at {place}")).unwrap_or_default();
        format!("{}{place}: {}", finding.kind, self.text)
    }
}

impl<'a> Report<'a> {
    /// `None` until the run has a verdict.
    pub fn of(state: &'a RunState) -> Option<Self> {
        let verdict = state.verdict.as_ref()?;
        Some(Self { status: verdict.status, headline: &verdict.headline, state, verdict })
    }

    pub fn items(&self, topic: Topic) -> Vec<Item<'a>> {
        let item = |text: &'a String, finding: Option<&'a Finding>| Item {
            text,
            finding,
            in_headline: Topic::REASONS.contains(&topic) && self.headline.starts_with(text),
        };
        let texts = match topic {
            Topic::Finding | Topic::Waived => {
                let findings = self.verdict.findings.iter();
                let findings =
                    findings.filter(|finding| finding.allowed == (topic == Topic::Waived));
                return findings.map(|finding| item(&finding.message, Some(finding))).collect();
            }
            Topic::Grade => {
                return self.state.grade.iter().map(|grade| item(&grade.reason, None)).collect();
            }
            Topic::Failure => &self.verdict.failures,
            Topic::Tests(change) => self.verdict.names_of(change),
            Topic::Limit => &self.verdict.limits,
        };
        texts.iter().map(|text| item(text, None)).collect()
    }

    /// Why the checks failed or could not start, in their own words. Where the patch broke tests,
    /// these are those tests' outputs, and never an old failure's.
    pub fn excerpts(&self) -> Vec<Excerpt<'a>> {
        let view = match self.status {
            _ if self.verdict.setup_error => View::Base,
            Status::Failed => View::Patched,
            _ => return Vec::new(),
        };
        let changes = results::Changes::of(self.verdict);
        let tells_why = |test: &&TestResult| {
            let is_cause = view == View::Base || changes.get(test) == Some(TestChange::Broken);
            test.outcome.is_failure() && is_cause && !test.output.trim().is_empty()
        };
        let of_check = |check: &'a Check| {
            let tests = check.end.iter().flat_map(|end| &end.tests).filter(tells_why);
            let own = tests.map(|test| Excerpt {
                name: test.name(),
                output: &test.output,
                is_test: true,
            });
            let mut excerpts: Vec<Excerpt> = own.take(EXCERPTS_OF_A_CHECK).collect();
            if excerpts.is_empty() && !check.output.trim().is_empty() {
                excerpts.push(Excerpt {
                    name: &check.start.name,
                    output: &check.output,
                    is_test: false,
                });
            }
            excerpts
        };
        let failed = self.state.checks.iter().filter(|check| {
            let is_final = check.start.shows(view) && !check.start.rerun;
            is_final && check.end.as_ref().is_some_and(|end| !end.exit.success())
        });
        failed.flat_map(of_check).collect()
    }

    /// The verdict's fields, as `show --json` and `run.json` have them.
    pub fn json(&self) -> Value {
        json!(self.verdict)
    }
}
