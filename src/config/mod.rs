//! Reads settings from files and flags, checks them once, and freezes them for the run.

pub mod agents;
pub mod approvals;
pub mod chat;
mod file;
mod globs;
mod quantity;
mod sandbox;
mod settings;
mod trust;
pub mod vault;

use color_eyre::eyre::{Result, bail};

pub use file::{CommandLine, ConfigFile};
pub use globs::Globs;
pub use quantity::{Size, Span};
pub use sandbox::SandboxSettings;
pub use settings::{CheckCommand, Classes, Layer, Settings};
pub use trust::Trust;

/// The repository's own config, at its root.
pub const REPO_FILE: &str = "patch-desk.toml";
/// The check whose results are read per test, and which `--test` sets.
pub const TESTS: &str = "tests";

/// The keys whose condition holds.
fn named_if(keys: &[(&'static str, bool)]) -> Vec<&'static str> {
    keys.iter().filter(|(_, holds)| *holds).map(|(key, _)| *key).collect()
}

/// The model that a section names, with its address.
fn named_model(
    section: &str,
    name: Option<String>,
    address: Option<String>,
) -> Result<Option<(String, Option<String>)>> {
    if name.is_none() && address.is_some() {
        bail!("`base_url` under [{section}] needs `model` beside it");
    }
    Ok(name.map(|name| (name, address)))
}
