//! Defines the dialogs that Enter confirms, and keeps keys that were typed ahead or pasted from
//! confirming one.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};

use super::Outcome;
use crate::console::describe::{self, fact};
use crate::console::request::Request;
use crate::console::requests;
use crate::console::run::Run;
use crate::console::viewer::Reading;
use crate::console::widgets::{Field, Para, Tone};
use crate::dossier::{Dossier, Summary};
use crate::protocol::{Ask, Choice, Comment, Scope, Setup, run_id};
use crate::review;
use crate::util::text::{self, words};

pub const IGNORED: &str = "That Enter came too soon, or with other keys. Press it again.";

#[derive(Clone)]
pub enum Question {
    /// `digest` is that of the patch on screen.
    Decide {
        choice: Choice,
        digest: String,
        needs_note: bool,
    },
    Apply(Dossier, Box<Summary>),
    /// With the scope of an approval, or `None` to deny.
    Answer(Box<Ask>, Option<Scope>),
    DeleteComment(Comment),
    /// With the number of runs that quitting would stop.
    Quit(usize),
}

pub struct Dialog {
    pub question: Question,
    pub title: &'static str,
    pub tone: Tone,
    pub body: Vec<Para<'static>>,
    pub note: Option<Field>,
    pub guard: Guard,
    /// Why the last Enter did nothing.
    pub complaint: Option<String>,
}

impl Dialog {
    pub fn new(question: Question) -> Self {
        let line = |text: String| Para::new(Tone::Text, text);
        let (title, tone, body) = match &question {
            Question::Decide { choice: Choice::Approved, .. } => {
                ("Approve this patch?", Tone::Good, Vec::new())
            }
            Question::Decide { .. } => ("Reject this patch?", Tone::Bad, Vec::new()),
            Question::Apply(dossier, summary) => {
                let mut body = vec![
                    fact("Run", Tone::Title, format!("{} ({})", summary.title, summary.run)),
                    fact("Patch", Tone::Text, patch_line(summary)),
                    fact("Into", Tone::Text, summary.repo.clone()),
                    Para::blank(),
                    line("This writes to your working tree: all of the patch or none. Nothing is committed.".to_owned()),
                ];
                if let Some(part) = dossier
                    .setup()
                    .ok()
                    .filter(Setup::takes_out_of_tree)
                    .and_then(|it| it.work.part)
                {
                    let kept = run_id(part.sources.first().map_or("", String::as_str));
                    let dropped =
                        format!("{}. Run {kept} keeps them.", words::some_of(&part.dropped, 4));
                    body.insert(3, fact("Takes out", Tone::Warning, dropped));
                }
                ("Apply this patch?", Tone::Warning, body)
            }
            Question::Answer(ask, scope) => {
                let whole = requests::is_brief(ask);
                let what = if whole {
                    ask.action.clone()
                } else {
                    format!("{} (and more: see the request)", ask.summary)
                };
                let mut body = vec![fact(&ask.id, Tone::Title, what)];
                body.extend(requests::facts(ask));
                let (title, tone, lasts) = match scope {
                    None => {
                        ("Deny this request?", Tone::Bad, "Your note goes back with the denial.")
                    }
                    Some(Scope::Once) => {
                        ("Approve this request?", Tone::Good, "It goes ahead once.")
                    }
                    Some(Scope::Session) => (
                        "Approve this request?",
                        Tone::Warning,
                        "Exactly this goes ahead for the rest of the run.",
                    ),
                    Some(Scope::Always) => (
                        "Approve this request?",
                        Tone::Warning,
                        "Exactly this goes ahead in this repository, until you revoke it.",
                    ),
                };
                body.extend([Para::blank(), Para::new(Tone::Muted, lasts)]);
                (title, tone, body)
            }
            Question::DeleteComment(comment) => (
                "Delete this comment?",
                Tone::Warning,
                vec![line(text::one_line(&comment.text, 200))],
            ),
            Question::Quit(runs) => {
                let body = format!(
                    "Quitting stops {}. The dossier is still written.",
                    words::count(*runs, "live run")
                );
                ("Stop and quit?", Tone::Warning, vec![line(body)])
            }
        };
        // Quitting loses nothing that cannot be run again, so it needs no pause.
        let guard =
            if matches!(question, Question::Quit(_)) { Guard::Armed } else { Guard::Unseen };
        let note = matches!(question, Question::Decide { .. } | Question::Answer(_, None))
            .then(Field::line);
        Self { question, title, tone, body, note, guard, complaint: None }
    }

    pub fn decision(choice: Choice, run: &Run, reading: Reading) -> Self {
        let mut summary = Summary { decision: None, ..run.summary() };
        if choice == Choice::Approved {
            summary.set_presence(review::presence(&run.dossier));
        }
        let needs_note = choice == Choice::Approved && review::needs_note(&run.state);
        let mut body = vec![
            fact("Run", Tone::Title, summary.title.clone()),
            fact("Repo", Tone::Text, summary.repo.clone()),
            fact("Patch", Tone::Text, patch_line(&summary)),
        ];
        if let Some(status) = summary.status {
            let (mark, tone) = describe::verdict_mark(
                status,
                run.state.verdict.as_ref().is_some_and(|it| it.is_only_to_read()),
            );
            body.push(fact("Verdict", tone, format!("{mark} {status}")));
        }
        body.extend(to_read(reading).filter(|_| choice == Choice::Approved));
        if choice == Choice::Approved {
            body.extend(rounds(run, reading));
        }
        if let Some(earlier) = &run.side_files.decision {
            body.push(fact(
                "Replaces",
                Tone::Warning,
                format!("{} by {}", earlier.decision.name(), earlier.who),
            ));
        }
        body.push(Para::blank());
        if let Some(warning) = summary.tree_warning().filter(|_| choice == Choice::Approved) {
            body.extend([Para::new(Tone::Warning, warning), Para::blank()]);
        }
        body.push(match (choice, run.side_files.notes.open_comments().count()) {
            _ if needs_note => Para::new(
                Tone::Warning,
                "A failure or a finding is open, so approving needs a note.",
            ),
            (Choice::Approved, _) => {
                Para::new(Tone::Muted, "This records your decision. It does not apply the patch.")
            }
            (Choice::Rejected, 0) => {
                Para::new(Tone::Muted, "Your note and the findings are exported as Markdown.")
            }
            (Choice::Rejected, count) => {
                let comments = words::count(count, "comment");
                Para::new(
                    Tone::Muted,
                    format!("Your note, {comments} and the findings are exported as Markdown."),
                )
            }
        });
        Self { body, ..Self::new(Question::Decide { choice, digest: summary.digest, needs_note }) }
    }

    pub fn is_quit(&self) -> bool {
        matches!(self.question, Question::Quit(_))
    }

    pub fn needs_note(&self) -> bool {
        matches!(self.question, Question::Decide { needs_note: true, .. })
    }

    pub fn key(&mut self, key: KeyEvent, stroke: Stroke) -> Outcome {
        let quitting = self.is_quit();
        let deliberate = self.guard.admits(stroke) || quitting;
        let note = self.note.as_ref().map(Field::text).unwrap_or_default();
        let lacks_note = self.needs_note() && note.trim().is_empty();
        match (key.code, &mut self.note) {
            (KeyCode::Esc, _) | (KeyCode::Char('n'), None) => return Outcome::Close(None),
            (KeyCode::Enter, _) if !deliberate => self.complaint = Some(IGNORED.to_owned()),
            (KeyCode::Enter, _) if lacks_note => {
                self.complaint =
                    Some("Type a note first: why is this patch good enough?".to_owned());
            }
            (KeyCode::Enter, _) => {
                return Outcome::Try(Request::Confirmed(self.question.clone(), note));
            }
            // The key that opened this dialog may still be held down.
            (KeyCode::Char('q'), _) if quitting => {}
            (_, Some(field)) => field.key(key),
            // A sentence that began with the dialog's key must not end by confirming it.
            (KeyCode::Char(_), None)
                if quitting || matches!(self.question, Question::Answer(..)) =>
            {
                return Outcome::Close(None);
            }
            _ => {}
        }
        Outcome::Stay
    }
}

/// What the rest of the line of work should tell someone who is about to approve.
fn rounds(run: &Run, reading: Reading) -> impl Iterator<Item = Para<'static>> {
    let (rounds, open) = (&run.rounds, run.side_files.notes.open_comments().count());
    let earlier = rounds.earlier.as_ref().filter(|_| reading.before > 0).map(|earlier| {
        let (name, noun) = if reading.lines == 0 { ("To read", "line") } else { ("", "more line") };
        let lines = words::count(reading.before as usize, noun);
        fact(name, Tone::Text, format!("{lines}, unchanged since round {}", earlier.number))
    });
    let warning = |name: &str, text: String| fact(name, Tone::Warning, text);
    let comments = (open > 0).then(|| warning("Comments", format!("{open} still open")));
    let rejection = rounds
        .rejection
        .as_ref()
        .map(|it| warning("Before", format!("This very patch was {}", it.words())));
    let later = rounds.later.as_ref().map(|(_, it)| {
        warning("Outdated", format!("Round {} has replaced this one", it.round.number()))
    });
    [earlier, comments, rejection, later].into_iter().flatten()
}

fn to_read(Reading { lines, unseen, .. }: Reading) -> Option<Para<'static>> {
    let (tone, seen) = match unseen {
        _ if lines == 0 => return None,
        0 if lines == 1 => (Tone::Good, "which has been on screen".to_owned()),
        0 => (Tone::Good, "which have all been on screen".to_owned()),
        1 if lines == 1 => (Tone::Warning, "which has not been on screen yet".to_owned()),
        1 => (Tone::Warning, "of which 1 has not been on screen yet".to_owned()),
        _ => (Tone::Warning, format!("of which {unseen} have not been on screen yet")),
    };
    Some(fact("To read", tone, format!("{}, {seen}", words::count(lines as usize, "line"))))
}

fn patch_line(summary: &Summary) -> String {
    let (files, digest) = (words::count(summary.files as usize, "file"), summary.digest.get(..12));
    format!(
        "{files}, +{} -{}, sha256 {}",
        summary.added,
        summary.removed,
        digest.unwrap_or_default()
    )
}

/// How a key arrived.
#[derive(Clone, Copy)]
pub struct Stroke {
    pub at: Instant,
    /// No other key came with it.
    pub alone: bool,
    /// No other key came right behind it.
    pub last: bool,
}

/// How long a dialog is on screen before Enter counts.
const ARMING: Duration = Duration::from_millis(150);
/// Keys that were already on their way hold the arming off until they pause for this long.
const SETTLING: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guard {
    #[default]
    Unseen,
    Until(Instant),
    Armed,
}

impl Guard {
    pub fn shown(&mut self, now: Instant) {
        if *self == Self::Unseen {
            *self = Self::Until(now + ARMING);
        }
    }

    pub fn deadline(self) -> Option<Instant> {
        if let Self::Until(deadline) = self { Some(deadline) } else { None }
    }

    /// Returns whether it armed just now.
    pub fn tick(&mut self, now: Instant) -> bool {
        let due = self.deadline().is_some_and(|deadline| deadline <= now);
        if due {
            *self = Self::Armed;
        }
        due
    }

    /// To be told of every key. Returns whether this one is deliberate.
    pub fn admits(&mut self, stroke: Stroke) -> bool {
        if let Self::Until(deadline) = self {
            *deadline = (*deadline).max(stroke.at + SETTLING);
        }
        *self == Self::Armed && stroke.alone
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_key_at_a_dialog_that_has_been_seen_counts() {
        let start = Instant::now();
        let at = |ms| start + Duration::from_millis(ms);
        let press = |guard: &mut Guard, ms, alone| {
            guard.tick(at(ms));
            guard.admits(Stroke { at: at(ms), alone, last: true })
        };
        let mut guard = Guard::default();
        assert!(!press(&mut guard, 500, true));
        guard.shown(at(500));
        for held_down in (530..1500).step_by(30) {
            assert!(!press(&mut guard, held_down, true));
        }
        assert!(!press(&mut guard, 2000, false));
        assert!(press(&mut guard, 2100, true));
    }
}
