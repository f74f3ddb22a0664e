//! Decides what may happen unasked, and keeps the requests that wait for a person.
//! `docs/reference/approvals.md` describes the rules.
//!
//! The queue is a folder, so a request can be answered from any process: the console, another
//! terminal, or whichever one listens to chat. Runs and the vault share it.

mod audience;
pub mod bridge;
pub mod chat;
mod gate;
mod grants;
mod mailbox;
pub mod policy;
mod queue;
pub mod slash;
mod stored;
pub mod vault;

pub use audience::Requester;
pub use gate::Gate;
pub use grants::Grants;
pub use mailbox::{Mailbox, send};
pub use queue::{Queue, Response};
