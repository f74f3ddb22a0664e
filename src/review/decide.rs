//! Checks a person's decision against the sealed dossier, and records it.

use std::io;

use jiff::Timestamp;

use super::{Notes, feedback, later_round, open_sealed, presence};
use crate::dossier::{DECISIONS, Dossier, FEEDBACK};
use crate::protocol::{Choice, Decision, Presence, RunState, Setup, Status};
use crate::util;

/// A shorter digest could match by chance.
const SHORTEST_DIGEST: usize = 8;

/// How a decision reached the desk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Via {
    Console,
    /// `decide`, typed in a terminal.
    Terminal,
    /// `decide` with no terminal, so no person was seen.
    Scripted,
}

impl Via {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A decision that is yet to be checked and recorded.
pub struct PendingDecision<'a> {
    pub choice: Choice,
    pub note: &'a str,
    pub who: &'a str,
    pub via: Via,
    /// The digest of the patch that the reviewer saw, or its start.
    pub digest: Option<&'a str>,
}

/// Whether approving this run takes a note. Lines that are only left to read take none.
pub fn needs_note(state: &RunState) -> bool {
    state.verdict.as_ref().is_none_or(|verdict| {
        let has_open_finding = verdict.findings.iter().any(|finding| !finding.allowed);
        has_open_finding || ![Status::Verified, Status::NeedsReview].contains(&verdict.status)
    })
}

#[derive(Debug, thiserror::Error)]
pub enum DecideError {
    /// The decision does not meet the rules.
    #[error("{0}")]
    Refused(String),
    #[error("the decision was not recorded: {0}")]
    NotRecorded(#[from] io::Error),
}

/// Appends the decision, with the comments as they stand. A rejection also writes `feedback.md`.
pub fn decide(dossier: &Dossier, pending: &PendingDecision<'_>) -> Result<Decision, DecideError> {
    let _kept = dossier.keep()?;
    let state = open_sealed(dossier).map_err(util::message).map_err(DecideError::Refused)?;
    let digests = dossier.digests()?;
    check(pending, &state, &digests.patch).map_err(DecideError::Refused)?;
    if pending.choice == Choice::Approved
        && let Some(refusal) =
            was_cut(dossier, &state.setup, later_round(dossier, &state.setup).as_ref())
    {
        return Err(DecideError::Refused(refusal));
    }
    let note = pending.note.trim();
    let now = state.setup.in_tree.then(|| presence(dossier)).flatten();
    let decision = Decision {
        decision: pending.choice,
        who: pending.who.to_owned(),
        at: Timestamp::now(),
        via: pending.via.name().to_owned(),
        note: Some(note.to_owned()).filter(|note| !note.is_empty()),
        comments: Notes::load(dossier)?.open_comments().cloned().collect(),
        digests,
        changed_files: now.iter().flat_map(Presence::differing_files).cloned().collect(),
    };
    // Lines after a damaged one could never be read back.
    dossier.decisions()?;
    dossier.sync()?;
    if pending.choice == Choice::Rejected {
        let markdown = feedback(dossier, &state, Some(&decision), &decision.comments);
        dossier.write(FEEDBACK, markdown.as_bytes())?;
    }
    dossier.append_side(DECISIONS, &decision)?;
    Ok(decision)
}

/// Says that this run cannot be approved, if its `later` round is this patch with parts dropped.
pub fn was_cut(
    dossier: &Dossier,
    setup: &Setup,
    later: Option<&(Dossier, Setup)>,
) -> Option<String> {
    let (_, later) = later?;
    let dropped = |setup: &Setup| setup.work.part.as_ref().map_or(0, |part| part.dropped.len());
    let is_source = later.work.part.as_ref()?.sources.iter().any(|it| it == dossier.folder());
    (is_source && dropped(later) > dropped(setup)).then(|| {
        format!(
            "parts of this patch were dropped, so only what is left can be approved, in run {}; \
             `verify --from {}` brings all of it back",
            later.run, setup.run
        )
    })
}

/// Says why this decision cannot be taken on the patch with this digest.
fn check(
    pending: &PendingDecision<'_>,
    state: &RunState,
    patch_digest: &str,
) -> Result<(), String> {
    let approving = pending.choice == Choice::Approved;
    match pending.digest.map(|digest| digest.trim().trim_start_matches("sha256:").to_lowercase()) {
        Some(given) if given.len() < SHORTEST_DIGEST => {
            return Err(format!("give at least {SHORTEST_DIGEST} digits of the patch's digest"));
        }
        Some(given) if !patch_digest.starts_with(&given) => {
            return Err("that is not the digest of this run's patch; `show` prints it".to_owned());
        }
        None if approving && pending.via == Via::Scripted => {
            return Err("with no terminal, approving needs --digest with the SHA-256 of \
                        patch.diff, which `show` prints"
                .to_owned());
        }
        _ => {}
    }
    if approving && pending.note.trim().is_empty() && needs_note(state) {
        return Err(
            "this patch has a failure or an open finding, so approving it needs a note (--note)"
                .to_owned(),
        );
    }
    Ok(())
}
