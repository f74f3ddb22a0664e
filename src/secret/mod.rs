//! Says what is secret, and is the one gate that masks it. See `docs/reference/secrets.md`.
//!
//! [`files`] says which files are secret, whether they are ignored, untracked or mounted. [`values`]
//! finds the credentials in a file or a variable, and [`learn_file`] adds them to a list that the
//! whole process shares. [`mask`] replaces those values, and anything shaped like a credential.
//!
//! Text passes [`mask`] on its way into a journal, to a model, to a chat room and to an MCP client.
//! The functions in `text` that shorten text pass it too, before they cut, since half of a secret
//! could no longer be recognised. The list is shared so that no caller can forget to hand it on.

mod files;
mod gate;
mod shapes;
mod values;

pub use files::{Sign, is_config, is_secret_file, sign_of};
pub use gate::{MASK, learn, learn_environment, learn_file, mask, mask_part, maskable, restore};
pub use shapes::{find_credential, without_login};
pub use values::{Reach, holds_credential, is_secret_name};
