//! What a person does with a sealed dossier: comment, decide and apply.

mod apply;
mod attributes;
mod decide;
mod edits;
mod feedback;
mod find;
mod guard;
mod notes;
mod presence;
mod swap;

pub use apply::{Applied, apply, apply_command};
pub use decide::{Ballot, DecideError, Via, decide, needs_note};
pub use feedback::{feedback, stored_feedback};
pub use find::{find, find_from, next_to_review};
pub use guard::{GUARD, guard};
pub use notes::Notes;
pub use presence::{presence, summary, with_presence};

use crate::dossier::Dossier;
use crate::protocol::RunState;
use crate::util::text::words;

/// The run, provided that it has ended and its sealed files are as the host wrote them.
pub fn open_sealed(dossier: &Dossier) -> Result<RunState, String> {
    let state = dossier.state().map_err(|error| error.to_string())?;
    if state.completion.is_none() && dossier.is_live() {
        return Err(format!("run {} has not ended yet; wait for its verdict", state.setup.run));
    }
    let problems: Vec<String> = dossier.check_seal().iter().map(ToString::to_string).collect();
    if !problems.is_empty() {
        let problems = words::some_of(&problems, 3);
        return Err(format!(
            "the dossier is not as the host sealed it: {problems}; make a new run"
        ));
    }
    Ok(state)
}
