//! What is said about a verdict, apart from how it is drawn.
//!
//! [`Report::of`] arranges a run's verdict into sections. The console, the plain lines, `review.md`,
//! the feedback for agents and the JSON all draw that one model, so they agree on what is listed,
//! in which order and under which heading. Nothing here judges: it only reads what the judge said.

pub mod annotations;
pub mod markdown;
pub mod results;
pub mod sarif;

use serde_json::{Value, json};

use crate::protocol::{
    Check, Finding, MarkedLines, NewTest, RuleSet, RunState, Status, TestChange, TestResult,
    Verdict, View,
};

/// How many of one check's failing tests have their output shown.
const EXCERPTS_OF_A_CHECK: usize = 3;

const EARLIER_RULES: &str = "Which lines the tests hold: this verdict was made by the `fix-only` rules, \
    under which one fixed test vouched for a whole patch.";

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
    ToRead,
    NewTest,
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

#[derive(Default)]
pub struct Item<'a> {
    /// A sentence, or a test's name.
    pub text: &'a str,
    pub finding: Option<&'a Finding>,
    pub lines: Option<&'a MarkedLines>,
    pub new_test: Option<&'a NewTest>,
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
    /// What a reviewer must look at, the gravest first.
    pub const REASONS: [Self; 5] =
        [Self::Failure, Self::Finding, Self::ToRead, Self::NewTest, Self::Waived];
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
            Self::ToRead => "read",
            Self::NewTest => "new test",
            Self::Waived => "waived",
            Self::Tests(change) => change.into(),
            Self::Grade => "grade",
            Self::Limit => "limit",
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Failure => "Why it did not pass",
            Self::Finding => "Findings",
            Self::ToRead => "Lines to read, which no test holds",
            Self::NewTest => "New tests, which say what the patch claims",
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
            Self::Finding | Self::ToRead | Self::Tests(_) => Bearing::Doubtful,
            Self::NewTest | Self::Waived | Self::Grade | Self::Limit => Bearing::Neutral,
        }
    }
}

impl<'a> From<&'a Finding> for Item<'a> {
    fn from(finding: &'a Finding) -> Self {
        Self { text: &finding.message, finding: Some(finding), ..Self::default() }
    }
}

impl<'a> From<&'a MarkedLines> for Item<'a> {
    fn from(lines: &'a MarkedLines) -> Self {
        Self { text: &lines.why, lines: Some(lines), ..Self::default() }
    }
}

impl<'a> From<&'a NewTest> for Item<'a> {
    fn from(test: &'a NewTest) -> Self {
        Self { text: &test.name, new_test: Some(test), ..Self::default() }
    }
}

impl<'a> From<&'a String> for Item<'a> {
    fn from(text: &'a String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Item<'_> {
    /// The kind of a finding, or the mark of lines.
    pub fn kind(&self) -> Option<&'static str> {
        self.finding.map(|finding| finding.kind.name()).or(self.lines.map(|it| it.mark.name()))
    }

    /// Whether it is an old test that the patch rewrites, and not one that it adds.
    pub fn is_rewritten(&self) -> bool {
        self.new_test.is_some_and(|test| test.is_rewritten)
    }

    pub fn place(&self) -> Option<String> {
        self.finding.and_then(Finding::place).or(self.lines.map(MarkedLines::place))
    }

    /// The item as plain text, with its kind and place first.
    pub fn line(&self) -> String {
        let Some(kind) = self.kind() else { return self.text.to_owned() };
        let place = self.place().map(|place| format!(" at {place}")).unwrap_or_default();
        format!("{kind}{}{place}: {}", self.waiver(), self.text)
    }

    /// What follows the mark of lines that `--allow` waives.
    fn waiver(&self) -> &'static str {
        if self.lines.is_some_and(|lines| lines.allowed) { " (waived)" } else { "" }
    }

    /// The lines of its surviving mutant, each behind a `-` or a `+`.
    pub fn mutant_diff(&self) -> Vec<String> {
        let Some(mutant) = self.lines.and_then(|it| it.mutant.as_ref()) else { return Vec::new() };
        let before = mutant.before.iter().map(|line| format!("- {line}"));
        before.chain(mutant.after.iter().map(|line| format!("+ {line}"))).collect()
    }
}

impl<'a> Report<'a> {
    /// `None` until the run has a verdict.
    pub fn of(state: &'a RunState) -> Option<Self> {
        let verdict = state.verdict.as_ref()?;
        Some(Self { status: verdict.status, headline: &verdict.headline, state, verdict })
    }

    pub fn items(&self, topic: Topic) -> Vec<Item<'a>> {
        fn all<'a, T>(things: &'a [T]) -> Vec<Item<'a>>
        where
            Item<'a>: From<&'a T>,
        {
            things.iter().map(Item::from).collect()
        }
        let verdict = self.verdict;
        let mut items = match topic {
            Topic::Failure => all(&verdict.failures),
            Topic::Finding | Topic::Waived => {
                let findings = verdict.findings.iter();
                findings
                    .filter(|it| it.allowed == (topic == Topic::Waived))
                    .map(Item::from)
                    .collect()
            }
            // No line of a patch that fails was judged, and its failure is what to look at.
            Topic::ToRead if !verdict.failures.is_empty() => Vec::new(),
            Topic::ToRead => all(&verdict.to_read),
            Topic::NewTest => all(&verdict.new_tests),
            Topic::Tests(change) => all(verdict.names_of(change)),
            Topic::Grade => {
                self.state.grade.iter().map(|grade| Item::from(&grade.reason)).collect()
            }
            Topic::Limit => all(&verdict.limits),
        };
        if topic == Topic::Limit && verdict.rules == RuleSet::FixOnly {
            items.push(Item { text: EARLIER_RULES, ..Item::default() });
        }
        for item in items.iter_mut().filter(|_| Topic::REASONS.contains(&topic)) {
            item.in_headline = item.new_test.is_none() && self.headline.starts_with(item.text);
        }
        items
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
