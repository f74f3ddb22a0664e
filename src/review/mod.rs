//! Lets a person comment on a sealed dossier, decide on it and apply its patch.
//!
//! Deciding and applying first check that the sealed files are as the host wrote them. What they add
//! goes to side files, so the verdict never changes. The runs of one line of work are its rounds,
//! and what a person said of one round follows the code into the next.

mod apply;
mod compare;
mod decide;
mod feedback;
mod find;
mod line_of_work;
mod notes;
mod part;
mod presence;
mod rounds;
mod share;
mod swap;
mod unreviewed;

pub use apply::{Applied, apply, apply_command};
pub use compare::Stored;
pub use decide::{DecideError, PendingDecision, Via, decide, needs_note, was_cut};
pub use feedback::{comment_section, feedback, stored_feedback};
pub use find::{awaiting, find, find_from, next_to_review};
pub use line_of_work::{continues, is_same_place, later_round, newest_rounds, round_after};
pub use notes::{Notes, Reviewed};
pub use part::{Part, hunk_at};
pub use presence::{presence, summary, with_presence};
pub use rounds::{EarlierDecision, EarlierRound};
pub use share::{markdown, section};
pub use swap::{GUARD, guard};
pub use unreviewed::{Moved, Unreviewed, has_moved, next_selection, unreviewed};

use color_eyre::eyre::{Result, bail};

use crate::dossier::Dossier;
use crate::protocol::RunState;
use crate::util::text::words;

/// The run, provided that it has ended and its sealed files are as the host wrote them.
pub fn open_sealed(dossier: &Dossier) -> Result<RunState> {
    let state = dossier.state()?;
    if state.completion.is_none() && dossier.is_live() {
        bail!("run {} has not ended yet; wait for its verdict", state.setup.run);
    }
    let problems: Vec<String> = dossier.check_seal().iter().map(ToString::to_string).collect();
    if !problems.is_empty() {
        let problems = words::some_of(&problems, 3);
        bail!("the dossier is not as the host sealed it: {problems}; make a new run");
    }
    Ok(state)
}
