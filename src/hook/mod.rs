//! Puts the desk at the end of a coding agent's turn.
//!
//! `settings` installs the hook. When the agent is about to stop, `event` reads what it sends, and
//! [`on_stop`] judges what it has changed like any other patch. `memory` knows what the agent has
//! been told before, so that it is never kept in a loop, and `reason` words why it must go on.
//! Nothing in an event or a transcript can choose a setting, or bear on the verdict.

mod event;
mod memory;
mod reason;
mod settings;
mod transcript;

use std::time::{Duration, Instant};

use color_eyre::eyre::Result;
use jiff::Timestamp;
use serde_json::json;

pub use event::{Agent, Answer, Stop};
pub use settings::{Hook, Installed};

use self::memory::{Memory, Session};
use self::reason::Reasons;
use crate::change::workspace::Repo;
use crate::dossier::{Dossier, HOOK};
use crate::host::{CannotJudge, Machine};
use crate::protocol::{Account, RunState, Status, Target};
use crate::review;
use crate::util::text;

/// How often an agent is sent back in one turn.
const MOST_TRIES: u32 = 3;
/// What was written this shortly before a session's first record may still be the agent's.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// Decides whether the agent may stop. `judge` makes a run, and waits for it.
pub fn on_stop(
    stop: &Stop,
    machine: &Machine,
    deadline: Instant,
    judge: impl FnOnce(&Repo, Target, Account) -> Result<Dossier>,
) -> Result<Answer> {
    let Some(repo) = Repo::open(&stop.folder).ok().filter(|repo| repo.head().is_some()) else {
        return Ok(Answer::LetStop(None));
    };
    let mut memory = Memory::open(&machine.data, &repo.root, deadline)?;
    let glance = repo.glance()?;
    let mut session = memory.take_session(&stop.session).unwrap_or_else(|| start(stop, &repo));
    session.begin_stop(stop.was_sent_back);

    let is_new = memory.fingerprint != glance.fingerprint;
    if is_new {
        let base = repo.before_own_commits(session.started, &session.head, session.base.as_deref());
        let has_committed = Some(base.as_str()) != repo.head();
        let is_written = |written: Timestamp| {
            !session.is_start_known || written + CLOCK_SLACK >= session.started
        };
        let is_unjudged = has_committed || glance.last_written.is_some_and(is_written);
        if is_unjudged {
            let target = Target::WorkingTree { since: has_committed.then_some(base) };
            memory.run = match judge(&repo, target, transcript::account(stop)) {
                // A run that was interrupted has judged nothing, so the next stop tries again.
                Ok(dossier) if dossier.summary()?.status == Some(Status::Aborted) => {
                    return memory.save(session).map(|()| Answer::LetStop(None));
                }
                Ok(dossier) => Some(dossier.folder().to_owned()),
                Err(error) => match error.downcast_ref::<CannotJudge>() {
                    Some(CannotJudge::NoChange(_)) => None,
                    Some(CannotJudge::NoTestCommand(_)) => {
                        return memory.save(session).map(|()| Answer::LetStop(None));
                    }
                    None => return memory.save(session).and(Err(error)),
                },
            };
        } else {
            memory.run = None;
        }
        memory.fingerprint = glance.fingerprint;
    }
    let run =
        memory.run.as_ref().map(|folder| machine.store.runs_dir().map(|runs| runs.join(folder)));
    let answer = match run.transpose()?.filter(|dir| dir.exists()) {
        Some(dir) => answer(&Dossier::at(dir), is_new, &mut memory, &mut session)?,
        None => Answer::LetStop(None),
    };
    session.was_sent_back = matches!(answer, Answer::SendBack(_));
    // An answer that is not remembered could be given for ever.
    memory.save(session).map(|()| answer)
}

/// What is known of a session at its first stop.
fn start(stop: &Stop, repo: &Repo) -> Session {
    let started = transcript::started(stop).filter(|at| repo.has_log_before(*at));
    let mut session = Session {
        id: stop.session.clone(),
        is_start_known: started.is_some(),
        ..Session::default()
    };
    match started {
        Some(started) => {
            let branch_point =
                repo.default_beside_current().and_then(|_| repo.last_shared_commit());
            session.started = if branch_point.is_some() { started - CLOCK_SLACK } else { started };
            session.head = branch_point.unwrap_or_default();
        }
        // Nothing says when it began, so all that has not been merged or pushed may be its work.
        None => {
            (session.started, session.base) =
                (Timestamp::now() - Duration::from_secs(1), repo.last_shared_commit());
            session.head = repo.head().unwrap_or_default().to_owned();
        }
    }
    session
}

fn answer(
    judged: &Dossier,
    is_new: bool,
    memory: &mut Memory,
    session: &mut Session,
) -> Result<Answer> {
    // The person may have gone on from it, by dropping a part or by judging it again.
    let later = review::later_round(judged, &judged.setup()?).map(|(later, _)| later);
    let dossier = later.as_ref().filter(|later| !later.is_live()).unwrap_or(judged);
    let mut reasons = Reasons::of_reviewer(dossier)?;
    if !is_new && !session.was_sent_back && reasons.keys().all(|key| memory.has_told(key)) {
        return Ok(Answer::LetStop(None));
    }
    let state = dossier.state()?;
    let digest = state.patch_digest();
    if !memory.has_told(&digest) {
        reasons.add_verdict(dossier, &state, |key| memory.has_told(key), !session.was_given_lines);
    }
    let is_due = reasons.has_failure() || reasons.keys().any(|key| !memory.has_told(key));
    let is_sent_back = is_due && session.tries < MOST_TRIES;
    if is_new || session.was_sent_back || is_sent_back {
        // The inbox reads this, to ring once a round is ready for a person.
        _ = dossier
            .append_side(HOOK, &json!({ "at": Timestamp::now(), "sent_back": is_sent_back }));
    }
    if !is_sent_back {
        memory.told.append(&mut session.told);
        return Ok(Answer::LetStop(for_the_user(&state)));
    }
    session.tries += 1;
    session.was_given_lines |= reasons.has_lines();
    session.told.extend(reasons.keys().map(str::to_owned));
    memory.told.extend(reasons.reviewer_keys().map(str::to_owned).chain([digest]));
    Ok(Answer::SendBack(reasons.text(dossier, &state)))
}

/// What to show beside an agent's last words, unless the verdict bears them out.
fn for_the_user(state: &RunState) -> Option<String> {
    let verdict = state.verdict.as_ref().filter(|verdict| verdict.status != Status::Verified)?;
    let headline = text::one_line(&verdict.headline, 400);
    Some(format!(
        "Patch Desk: {}. {headline} See `patch-desk review {}`.",
        verdict.status, state.setup.run
    ))
}
