//! Chooses what an agent is sent back for, and puts that into words.

use std::io;

use crate::dossier::Dossier;
use crate::protocol::{Choice, Comment, FindingKind, Mark, MarkedLines, RunState, Status, View};
use crate::report::markdown::bullet;
use crate::report::{Report, Topic, results};
use crate::review::{self, EarlierDecision, Notes};
use crate::util::text::markdown::{block, code, prose, writing};
use crate::util::text::{self, words};

/// How every reason starts, by which it is told from a request when it comes back in a transcript.
pub const OPENING: &str = "Patch Desk has checked your changes, and you are not done yet.";
/// Claude Code moves a reason of over 10,000 characters to a file. These are the shares of its parts.
const REVIEWER_BYTES: usize = 3500;
const VERDICT_BYTES: usize = 5000;
const LONGEST_OUTPUT: usize = 1200;

/// Whether an agent can do something about a finding of this kind without asking anyone.
fn can_be_mended(kind: FindingKind) -> bool {
    use FindingKind::*;
    match kind {
        TestRemoved | TestSkipped | TestNeverRuns | TestExpectedFailure | AssertionRemoved
        | AssertionWeakened | ExpectationChanged | GuardBroken | NotInPatch | ProtectedPath
        | EarlyExit | RunnerDetection | SpecialCasedInput | Stub | ErrorSwallowed | SecretAdded
        | InvisibleCharacters | NothingReproduced | ReproducedByError | ExpectedTestUnproven => {
            true
        }
        WrongKind | NoTests | ReportIncomplete | FlakyTest | TestStillFails | CheckStillFails
        | StepNotRun | BlockedBySandbox | MergeConflict | MergeFails | HarnessChanged
        | DependenciesChanged | NotRead => false,
    }
}

/// Each reason but a failure has a key, by which it is known again.
#[derive(Default)]
pub struct Reasons {
    note: Option<(String, String)>,
    comments: Vec<(String, Comment)>,
    failures: Vec<String>,
    findings: Vec<(String, String)>,
    lines: Vec<(String, String)>,
}

fn key(parts: &[&str]) -> String {
    format!("{:.16}", text::sha256(parts.join("\0")))
}

impl Reasons {
    /// The open comments of the run's line of work, and the note of its latest rejection.
    pub fn of_reviewer(dossier: &Dossier) -> io::Result<Self> {
        let earlier = EarlierDecision::latest(dossier, &dossier.setup()?).map(|it| it.decision);
        let decision = dossier.decisions()?.pop().or(earlier);
        let rejection = decision.filter(|decision| decision.decision == Choice::Rejected);
        let note = rejection.and_then(|it| Some((key(&[&it.at.to_string()]), it.note?)));
        let notes = Notes::load(dossier)?;
        let comments = notes.open_comments().map(|it| (key(&[&it.id, &it.text]), it.clone()));
        Ok(Self { note, comments: comments.collect(), ..Self::default() })
    }

    /// Adds what the verdict holds against the patch, but for what `is_known` from an earlier turn.
    pub fn add_verdict(
        &mut self,
        dossier: &Dossier,
        state: &RunState,
        is_known: impl Fn(&str) -> bool,
        with_lines: bool,
    ) {
        let Some(report) = Report::of(state) else { return };
        match report.status {
            Status::Failed => self.failures = failures(&report, state),
            Status::NeedsReview => {}
            _ => return,
        }
        for item in report.items(Topic::Finding) {
            if let Some(finding) = item.finding.filter(|finding| can_be_mended(finding.kind)) {
                let key = key(&[finding.file.as_deref().unwrap_or_default(), &finding.message]);
                self.findings.push((key, format!("- {}\n", bullet(Topic::Finding, &item))));
            }
        }
        let is_open =
            |lines: &&MarkedLines| with_lines && !lines.allowed && lines.mark != Mark::Unknown;
        for item in report.items(Topic::ToRead) {
            // More than these would not fit.
            if let Some(lines) = item.lines.filter(is_open).filter(|_| self.lines.len() < 200) {
                let key = key(&[
                    &lines.file,
                    &lines.why,
                    &source(dossier, state, lines).unwrap_or_default(),
                ]);
                self.lines.push((key, format!("- {}\n", bullet(Topic::ToRead, &item))));
            }
        }
        self.findings.retain(|(key, _)| !is_known(key));
        self.lines.retain(|(key, _)| !is_known(key));
    }

    pub fn has_failure(&self) -> bool {
        !self.failures.is_empty()
    }

    pub fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn reviewer_keys(&self) -> impl Iterator<Item = &str> {
        let comments = self.comments.iter().map(|(key, _)| key.as_str());
        comments.chain(self.note.iter().map(|(key, _)| key.as_str()))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.reviewer_keys()
            .chain(self.findings.iter().chain(&self.lines).map(|(key, _)| key.as_str()))
    }

    pub fn text(&self, dossier: &Dossier, state: &RunState) -> String {
        let texts =
            |parts: &[(String, String)]| Vec::from_iter(parts.iter().map(|(_, text)| text.clone()));
        let comments = Vec::from_iter(self.comments.iter().map(|(_, comment)| comment.clone()));
        let note =
            self.note.iter().map(|(_, note)| format!("{}\n", writing(&text::clip(note, 1500))));
        let said =
            Vec::from_iter(note.chain(review::comment_section(dossier, state, &comments, "###")));
        let sections = [
            ("The reviewer asks for changes", said),
            (
                "These fail when the checks are run in a clean copy. Mend the cause",
                self.failures.clone(),
            ),
            ("Mend these, or tell the user why each is right", texts(&self.findings)),
            (
                "No test holds these lines. Add tests that fail with each edit shown and that run each line, \
                 take out what is not needed, or say why not. You are asked only once",
                texts(&self.lines),
            ),
        ];
        let (mut text, mut room) = (format!("{OPENING}\n\n"), REVIEWER_BYTES);
        for (index, (heading, parts)) in sections.into_iter().enumerate() {
            room += if index == 1 { VERDICT_BYTES } else { 0 };
            if !parts.is_empty() {
                let section = review::section(heading, parts.into_iter(), room);
                room = room.saturating_sub(section.len());
                text += &section;
            }
        }
        text + &format!("`patch-desk show {} --feedback` prints all of it.", state.setup.run)
    }
}

/// Each failure, and then each failing test with its place and what it printed.
fn failures(report: &Report<'_>, state: &RunState) -> Vec<String> {
    let sentences = report.items(Topic::Failure).into_iter();
    let mut parts = Vec::from_iter(
        sentences.map(|item| format!("- {}\n", prose(&text::one_line(item.text, 500)))),
    );
    let hides_files = state.setup.hides_files();
    let tests = results::results(state, View::Patched).unwrap_or_default();
    let excerpts = report.excerpts();
    for excerpt in excerpts.iter().filter(|_| !hides_files) {
        let test = tests.iter().find(|test| excerpt.is_test && test.name() == excerpt.name);
        let place = test.and_then(|test| {
            Some(format!(" at {}", code(&format!("{}:{}", test.file.as_ref()?, test.line?))))
        });
        let output = block(&text::clip(excerpt.output.trim_end(), LONGEST_OUTPUT));
        parts.push(format!(
            "\n{}{} printed:\n\n{output}",
            code(excerpt.name),
            place.unwrap_or_default()
        ));
    }
    let broken = state.verdict.iter().flat_map(|verdict| &verdict.broken);
    let others = broken.filter(|name| hides_files || excerpts.iter().all(|it| it.name != *name));
    let others = Vec::from_iter(others.map(|name| code(&text::one_line(name, 150))));
    parts.extend(
        (!others.is_empty()).then(|| format!("\nAlso failing: {}.\n", words::some_of(&others, 8))),
    );
    parts
}

/// The first of the marked lines, which stays the same when lines above it come and go.
fn source(dossier: &Dossier, state: &RunState, lines: &MarkedLines) -> Option<String> {
    let blob = state.patch.as_ref()?.file(&lines.file)?.new.as_ref()?;
    let text = text::bytes_to_text(&dossier.blob(&blob.sha256).ok()?);
    text.lines().nth(lines.line.checked_sub(1)? as usize).map(str::to_owned)
}
