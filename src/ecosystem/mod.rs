//! Finds a project's test command, and reads the results of its tests.

mod data;
pub mod detect;
pub mod failure;
pub mod runners;

use std::sync::LazyLock;

use crate::change::classify::names::split;

const REGISTRY: &[&str] = &[
    include_str!("cargo/ecosystem.toml"),
    include_str!("go/ecosystem.toml"),
    include_str!("python/ecosystem.toml"),
    include_str!("node/ecosystem.toml"),
    include_str!("ruby/ecosystem.toml"),
    include_str!("jvm/ecosystem.toml"),
    include_str!("common/ecosystem.toml"),
];

/// Whether a project names the packages that it needs in the file at `path`.
pub fn lists_requirements(path: &str) -> bool {
    data::names(|data| &data.files.requirements).any(|name| name == split(path).1)
        || path.contains("requirements") && path.ends_with(".txt")
}

/// If `line` imports a package, returns its name and a statement that does nothing but import it.
pub fn import_probe(line: &str) -> Option<(&str, String)> {
    static PROBES: LazyLock<data::Rewrites> =
        LazyLock::new(|| data::Rewrites::of(|data| &data.imports.probes));
    PROBES.apply(line).filter(|(package, _)| !package.is_empty())
}
