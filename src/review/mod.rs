//! Lets a person comment on a sealed dossier, decide on it and apply its patch.
//!
//! Deciding and applying first check that the sealed files are as the host wrote them. What they add
//! goes to side files, so the verdict never changes.

mod apply;
mod decide;
mod feedback;
mod find;
mod notes;
mod presence;
mod swap;

pub use apply::{Applied, apply, apply_command};
pub use decide::{DecideError, PendingDecision, Via, decide, needs_note};
pub use feedback::{feedback, stored_feedback};
pub use find::{find, find_from, next_to_review};
pub use notes::Notes;
pub use presence::{presence, summary, with_presence};
pub use swap::{GUARD, guard};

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
