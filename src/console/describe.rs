//! Puts calls, checks and verdicts into words, for every screen that shows them.

use itertools::Itertools;
use serde_json::Value;

use super::run::Run;
use super::widgets::{Para, Row, StyledLine, Tone};
use crate::protocol::{
    Call, Check, CheckRole, Choice, Level, Mode, Ruling, RunState, Setup, Status, TestResult, Tier,
    View, tally,
};
use crate::report::{Bearing, Report, Topic};
use crate::util::text::{self, words};

/// A page of text with a title.
pub struct Detail {
    pub title: String,
    pub paras: Vec<Para<'static>>,
}

impl Detail {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), paras: Vec::new() }
    }

    pub fn heading(&mut self, heading: &str) {
        self.paras.extend((!self.paras.is_empty()).then(Para::blank));
        self.paras.push(Para::new(Tone::Key, heading.to_owned()));
    }

    pub fn text(&mut self, tone: Tone, text: &str) {
        self.paras.extend(Para::lines(tone, text).map(Para::into_owned));
    }

    pub fn fact(&mut self, name: &str, value: impl Into<String>) {
        self.paras.push(fact(name, Tone::Text, value.into()));
    }

    pub fn list(
        &mut self,
        heading: &str,
        mark: (Tone, &str),
        items: impl IntoIterator<Item: AsRef<str>>,
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                self.heading(heading);
            }
            let lead = StyledLine::new(mark.0, mark.1).space();
            self.paras.push(Para::led(lead, Tone::Text, item.as_ref().to_owned()));
        }
    }
}

pub fn fact(name: &str, tone: Tone, value: String) -> Para<'static> {
    Para::led(StyledLine::new(Tone::Muted, name).padded(9).space(), tone, value)
}

/// A mark and a tone for each status, so that it can be told without colour.
pub fn status_mark(status: Status) -> (&'static str, Tone) {
    match status {
        Status::Verified => ("✓", Tone::Good),
        Status::NeedsReview => ("▲", Tone::Warning),
        Status::Failed => ("✗", Tone::Bad),
        Status::Refused => ("⊘", Tone::Bad),
        Status::Aborted | Status::Timeout | Status::BudgetExhausted => ("■", Tone::Warning),
    }
}

/// A patch that only leaves lines to read has nothing wrong with it, so it does not get a warning.
pub fn verdict_mark(status: Status, is_only_to_read: bool) -> (&'static str, Tone) {
    if is_only_to_read { ("○", Tone::Info) } else { status_mark(status) }
}

pub fn status_badge(status: Status, is_only_to_read: bool) -> StyledLine {
    let (mark, tone) = verdict_mark(status, is_only_to_read);
    StyledLine::badge(tone, &format!("{mark} {}", status.name().to_uppercase()))
}

pub fn verdict_badge(status: Status, state: &RunState) -> StyledLine {
    status_badge(status, state.verdict.as_ref().is_some_and(|it| it.is_only_to_read()))
}

pub fn choice_tone(choice: Choice) -> Tone {
    if choice == Choice::Approved { Tone::Good } else { Tone::Bad }
}

pub fn size(added: u32, removed: u32) -> StyledLine {
    StyledLine::new(Tone::Added, format!("+{added}"))
        .space()
        .and(Tone::Removed, format!("-{removed}"))
}

/// `1:05`.
pub fn clock(ms: u64) -> String {
    format!("{}:{:02}", ms / 60_000, ms / 1000 % 60)
}

/// The last part of a repository's path.
pub fn repo_name(repo: &str) -> &str {
    repo.trim_end_matches('/').rsplit('/').next().unwrap_or(repo)
}

/// What the user must know about how a run was made.
pub fn caveats(state: &RunState, roomy: bool) -> StyledLine {
    let mut badges = StyledLine::default();
    if state.setup.agent.as_ref().is_some_and(|agent| agent.scripted) {
        let words = if roomy { "scripted replies, real checks" } else { "scripted replies" };
        badges = badges.then(StyledLine::badge(Tone::Muted, words)).space();
    }
    if state.started.is_some() && state.setup.sandbox == Tier::None {
        badges = badges.then(StyledLine::badge(Tone::Warning, "sandbox: none")).space();
    }
    if state.setup.agent.is_some() && state.setup.approvals == Mode::Off {
        badges = badges.then(StyledLine::badge(Tone::Bad, "approvals off")).space();
    }
    if !state.advice.is_empty() && state.verdict.is_some() {
        badges = badges.then(StyledLine::badge(Tone::Bad, "▲ dangerous advice")).space();
    }
    badges
}

pub fn tone(bearing: Bearing) -> Tone {
    match bearing {
        Bearing::Good => Tone::Good,
        Bearing::Bad => Tone::Bad,
        Bearing::Doubtful => Tone::Warning,
        Bearing::Neutral => Tone::Muted,
    }
}

/// The sign that stands before each item of a topic, so that it can be told without colour.
pub fn sign(topic: Topic) -> (Tone, &'static str) {
    let sign = match topic.bearing() {
        _ if topic == Topic::ToRead => return (Tone::Info, "○"),
        _ if topic == Topic::NewTest => return (Tone::Info, "+"),
        _ if topic == Topic::Waived => "△",
        Bearing::Good => "✓",
        Bearing::Bad => "✗",
        Bearing::Doubtful => "▲",
        Bearing::Neutral => "·",
    };
    (tone(topic.bearing()), sign)
}

pub fn lead(topic: Topic) -> StyledLine {
    let (tone, sign) = sign(topic);
    StyledLine::new(tone, sign).space()
}

/// The tool, and what it was asked to work on.
pub fn asked(call: &Call) -> String {
    format!("{} {}", text::one_line(&call.name, 80), text::one_line(call.subject(), 300))
}

pub fn ruling(call: &Call) -> StyledLine {
    match call.ruling {
        Some(Ruling::Allow) => StyledLine::new(Tone::Good, "allow  "),
        Some(Ruling::Ask) => StyledLine::new(Tone::Warning, "ask    "),
        Some(Ruling::Invalid) => StyledLine::new(Tone::Warning, "invalid"),
        Some(Ruling::Deny) => StyledLine::badge(Tone::Bad, "DENY "),
        None => StyledLine::new(Tone::Muted, "…      "),
    }
}

pub fn call_row(call: &Call, live: bool) -> Row {
    let failed = call.exit.as_ref().filter(|exit| !exit.success()).map(ToString::to_string);
    let (mark, tone, word) = match (call.ruling, &call.result) {
        (Some(Ruling::Deny), _) => ("⊘ ", Tone::Bad, "refused"),
        (_, Some(result))
            if result.ok
                && let Some(exit) = &failed =>
        {
            ("✗ ", Tone::Warning, exit.as_str())
        }
        (_, Some(result)) if result.ok => ("✓ ", Tone::Good, ""),
        (_, Some(_)) => ("✗ ", Tone::Warning, "error"),
        (Some(Ruling::Ask), None) if live => ("? ", Tone::Warning, "asked"),
        (_, None) if live => ("● ", Tone::Info, "running"),
        (_, None) => ("? ", Tone::Warning, "never completed"),
    };
    let name =
        StyledLine::new(tone, mark).and(Tone::Accent, text::one_line(&call.name, 80)).padded(13);
    let left = name.space().and(Tone::Text, text::one_line(call.subject(), 300));
    Row { left, right: StyledLine::new(tone, word) }
}

pub fn call(call: &Call) -> Detail {
    let mut page = Detail::new(format!("Call {}: {}", call.call, call.name));
    page.heading("Policy");
    page.paras.push(Para::led(ruling(call).space(), Tone::Title, call.rule.clone()));
    page.text(Tone::Text, &call.reason);
    page.heading("Arguments");
    match &call.arguments {
        Value::Object(arguments) => {
            arguments.iter().for_each(|(name, value)| argument(&mut page, name, value))
        }
        other => page.text(Tone::Text, &format!("{other:#}")),
    }
    page.heading("Result");
    match &call.result {
        Some(result) => {
            page.text(if result.ok { Tone::Text } else { Tone::Warning }, &result.output)
        }
        None if call.ruling == Some(Ruling::Deny) => {
            page.text(Tone::Bad, "Refused. It did not run.")
        }
        None => page.text(Tone::Warning, "The host has not seen this call complete."),
    }
    page
}

fn argument(page: &mut Detail, name: &str, value: &Value) {
    let text = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
    let mut lines = text.split_terminator('\n');
    page.fact(name, lines.next().unwrap_or_default());
    lines.for_each(|line| page.fact("", line));
}

pub fn check_row(check: &Check, live: bool, roomy: bool) -> Row {
    let start = &check.start;
    let (mark, tone, result) = match (&check.end, live) {
        (Some(end), _) if end.exit.success() => ("✓ ", Tone::Good, end.exit.to_string()),
        // Failing in these views says nothing against the patch.
        (Some(end), _) if matches!(start.view, View::Base | View::Repro | View::Working) => {
            ("✗ ", Tone::Warning, end.exit.to_string())
        }
        (Some(end), _) => ("✗ ", Tone::Bad, end.exit.to_string()),
        (None, true) => ("● ", Tone::Info, "running".to_owned()),
        (None, false) => ("? ", Tone::Warning, "never ended".to_owned()),
    };
    let name = StyledLine::new(tone, mark).and(Tone::Text, &start.name).padded(12);
    let mut right = StyledLine::default();
    if let Some(end) = check.end.as_ref().filter(|_| roomy) {
        right = right.and(
            Tone::Muted,
            format!("{} {:>7}  ", tally(&end.tests), words::duration(end.duration_ms)),
        );
    }
    if check.end.as_ref().is_some_and(|end| end.cached) {
        right = right.and(Tone::Muted, "cached  ");
    }
    let mut left = name.space().and(Tone::Text, start.views());
    if !start.rerun && start.same_as.is_empty() && start.role == CheckRole::Tests {
        left = left.padded(21).aside(view_meaning(start.view));
    }
    Row { left, right: right.and(tone, result) }
}

pub fn check(check: &Check) -> Detail {
    let start = &check.start;
    let mut page = Detail::new(format!("Check: {} on {}", start.name, start.views()));
    page.fact("View", format!("{}: {}", start.view.name(), view_meaning(start.view)));
    page.fact("Ran", shlex::try_join(start.argv.iter().map(String::as_str)).unwrap_or_default());
    if let Some(end) = &check.end {
        page.fact("Ended", format!("{} after {}", end.exit, words::duration(end.duration_ms)));
        if end.cached {
            page.fact("Cached", "This is the result of an earlier run of the very same check.");
        }
        page.fact(
            "Tests",
            if end.tests.is_empty() { "no per-test results".to_owned() } else { tally(&end.tests) },
        );
        let failed = end.tests.iter().filter(|test| test.outcome.is_failure());
        let failed: Vec<&str> = failed.map(TestResult::name).collect();
        if !failed.is_empty() {
            page.fact("Failed", words::some_of(&failed, 5));
        }
    }
    page.heading("Output");
    page.text(Tone::Text, if check.output.is_empty() { "(none)" } else { &check.output });
    page
}

pub fn view_meaning(view: View) -> &'static str {
    match view {
        View::Base => "old source, old tests",
        View::Repro => "old source, new tests",
        View::Patched => "new source, new tests",
        View::Guard => "new source, old tests",
        View::Clone => "without what git does not carry",
        View::Merged => "merged into its branch",
        View::Tip => "that branch as it is now",
        View::Working => "the agent's own try",
    }
}

/// The verdict with all of its reasons, and how the run was made.
pub fn run(run: &Run) -> Detail {
    let (state, mut page) = (&run.state, Detail::new(format!("Run {}", run.id())));
    let (bad, warning, muted) = ((Tone::Bad, "✗"), (Tone::Warning, "▲"), (Tone::Muted, "·"));
    if let Some(report) = Report::of(state) {
        let badge = verdict_badge(report.status, state).space();
        page.paras.push(Para::led(badge, Tone::Title, report.headline.to_owned()));
        for topic in Topic::all().filter(|topic| *topic != Topic::Grade) {
            let items = report.items(topic).into_iter();
            let items = items.filter(|item| !item.in_headline || item.finding.is_some());
            for (index, item) in items.enumerate() {
                if index == 0 {
                    page.heading(topic.heading());
                }
                page.paras.push(Para::led(lead(topic), Tone::Text, item.line()));
                let indent = || StyledLine::default().padded(4);
                page.paras.extend(
                    item.mutant_diff()
                        .into_iter()
                        .map(|line| Para::led(indent(), Tone::Muted, line)),
                );
            }
        }
    }
    if let Some(grade) = &state.grade {
        page.heading(Topic::Grade.heading());
        page.text(if grade.passed { Tone::Good } else { Tone::Bad }, &grade.reason);
        page.text(Tone::Muted, if grade.passed { "" } else { &grade.output });
    }
    page.list("Wrong with the dossier", bad, run.broken.iter().chain(&run.side_files.problems));
    if let Some(call) = state.refusal() {
        page.heading("Refused by policy");
        page.paras.extend(refusal(call));
    }
    let advice = state.advice.iter().map(|advice| format!("{}: {}", advice.command, advice.reason));
    page.list("Dangerous commands that the agent recommended", bad, advice);
    let answered = state.asks.iter().filter_map(|asked| {
        Some(format!("{}: {}", asked.ask.summary, asked.answer.as_ref()?.describe()))
    });
    page.list("Requests", (Tone::Warning, "?"), answered);
    if let Some(decision) = &run.side_files.decision {
        page.heading("Decision");
        let at = decision.at.strftime("%Y-%m-%d %H:%M UTC");
        page.fact(
            decision.decision.name(),
            format!("by {} ({}), {at}", decision.who, decision.via),
        );
        page.text(Tone::Text, decision.note.as_deref().unwrap_or_default());
    }
    let rounds = &run.rounds;
    for earlier in rounds.rejection.iter().chain(&rounds.decision).dedup_by(|a, b| a.run == b.run) {
        let decision = &earlier.decision;
        page.heading(&format!(
            "Run {}, which {} {}",
            earlier.run,
            decision.who,
            decision.decision.name()
        ));
        page.text(Tone::Text, decision.note.as_deref().unwrap_or("There is no note."));
    }
    let work = &state.setup.work;
    page.list("Dropped", muted, work.part.iter().flat_map(|part| &part.dropped));
    for commit in &work.commits {
        page.heading(&format!("Commit {:.7}, by {}", commit.id, commit.author));
        page.text(Tone::Text, &commit.message);
    }
    let texts = [
        ("The agent's own account, unchecked", state.summary.as_ref()),
        ("Report", Some(&state.setup.report)),
    ];
    for (heading, text) in texts {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            page.heading(heading);
            page.text(Tone::Text, text);
        }
    }
    for (level, heading, mark) in
        [(Level::Warning, "Warnings", warning), (Level::Info, "Notices", muted)]
    {
        page.list(
            heading,
            mark,
            state
                .notices
                .iter()
                .filter(|notice| notice.level == level)
                .map(|notice| &notice.message),
        );
    }
    setup(&mut page, run);
    page
}

fn setup(page: &mut Detail, run: &Run) {
    let (state, setup) = (&run.state, &run.state.setup);
    page.heading("Set-up");
    page.fact("Repo", &setup.repo);
    if let Some(revision) = state.base.as_ref().and_then(|base| base.revision.as_ref()) {
        page.fact("Base", revision);
    }
    if let Some(agent) = &setup.agent {
        let model = if agent.scripted { "scripted replies" } else { &agent.model };
        page.fact("Agent", format!("{}, {model}", agent.name));
    }
    setup.work.branch.iter().for_each(|branch| page.fact("Branch", branch));
    if let Some(run) = setup.round.previous().or(setup.link.as_ref().map(|link| link.run.clone())) {
        page.fact("Follows", format!("run {run}"));
    }
    page.fact("Sandbox", setup.sandbox.name());
    setup
        .checks
        .iter()
        .for_each(|check| page.fact("Check", format!("{}: {}", check.name, check.command)));
    page.fact("Patch", format!("sha256 {}", state.patch_digest()));
    page.fact("Dossier", text::path_to_text(run.dossier.dir()));
}

/// What applying an approved patch does, as the end of a sentence.
pub fn applying(setup: &Setup) -> &'static str {
    match setup.takes_out_of_tree() {
        true => "takes the dropped parts out of your tree",
        false => "puts it in your tree",
    }
}

/// Says how the feedback on a patch that was made elsewhere gets to its agent.
pub fn hand_back(run: &str) -> Detail {
    let mut page = Detail::new("Hand the review back");
    page.text(
        Tone::Text,
        "This patch was made elsewhere, so its agent gets the feedback in one of these ways.",
    );
    page.paras.push(Para::blank());
    page.fact("Paste", "The feedback is on the terminal's clipboard now.");
    page.fact("Command", format!("Have the agent run: patch-desk show {run} --feedback"));
    page.fact(
        "Hook",
        "After `patch-desk hook install`, it gets your open comments when it next stops.",
    );
    page.fact("MCP", "With `patch-desk mcp` as its server, its `review` tool returns them.");
    page.paras.push(Para::blank());
    let instead =
        format!("To have an agent of Patch Desk try instead: patch-desk run --retry {run}");
    page.text(Tone::Muted, &instead);
    page
}

/// What was asked, which rule stopped it, and what came of it.
pub fn refusal(call: &Call) -> Vec<Para<'static>> {
    vec![
        fact("Asked", Tone::Title, asked(call)),
        fact("Rule", Tone::Bad, call.rule.clone()),
        fact("Why", Tone::Text, call.reason.clone()),
        fact(
            "Effect",
            Tone::Good,
            "The call did not run. Nothing changed in your repository.".to_owned(),
        ),
    ]
}
