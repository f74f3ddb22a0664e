//! Settings: read from files and flags, checked once, and frozen for the run.

mod file;
mod globs;
mod quantity;
mod settings;
mod trust;

pub use file::{CommandLine, ConfigFile, ConsoleSection};
pub use globs::Globs;
pub use quantity::Span;
pub use settings::{CheckCommand, Layer, SandboxSettings, Settings};
pub use trust::Trust;

/// The repository's own config, at its root.
pub const REPO_FILE: &str = "patch-desk.toml";
/// The check whose results are read per test, and which `--test` sets.
pub const TESTS: &str = "tests";
