//! Rust projects, which are tested with `cargo test` or nextest.
//!
//! A shim makes both run every test and name each. The results are read from their output.

pub mod config;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::format::{libtest, nextest};
use super::runners::Purpose;
use super::{Ecosystem, Embedded, Folder, Job, Ran, Reports, Results, Suite, embed};

pub(super) struct Cargo;

impl Ecosystem for Cargo {
    fn embedded(&self) -> Embedded {
        embed!["bin/cargo"]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let manifest: toml::Table = folder.text("Cargo.toml")?.parse().unwrap_or_default();
        // Without the flag, a root package or `default-members` leaves the other members out.
        let descends = manifest.contains_key("workspace");
        let command = if descends { "cargo test --workspace" } else { "cargo test" };
        Some(Suite { descends, ..Suite::new("Cargo.toml", command, folder.is_installed("cargo")) })
    }

    fn may_miss(&self, folder: &Folder<'_, '_>, inner: &str) -> bool {
        let workspace =
            |path: &str| folder.text(path)?.parse::<toml::Table>().ok()?.remove("workspace");
        let excluded =
            workspace("Cargo.toml").and_then(|it| it.get("exclude")?.as_array().cloned());
        let holds_it =
            |path: &toml::Value| path.as_str().is_some_and(|it| Path::new(inner).starts_with(it));
        excluded.iter().flatten().any(holds_it)
            || workspace(&format!("{inner}/Cargo.toml")).is_some()
    }

    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        let is_path = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
        let names = job.selectors(|test| test.label.as_deref().filter(is_path))?;
        // A test binary with its own `main` might not take filters.
        let manifests = job.files.paths().into_iter().filter(|path| path.ends_with("Cargo.toml"));
        let has_own_main = (manifests.filter_map(|path| job.files.read(path)))
            .any(|manifest| memchr::memmem::find(&manifest, b"harness").is_some());
        // When lines are marked, a control shows whether the narrowed run works.
        (!has_own_main || matches!(job.purpose, Purpose::Marking { .. })).then(|| names.join("\n"))
    }

    fn read(&self, reports: &Reports, ran: &Ran<'_>) -> Vec<Results> {
        let [by_cargo, by_nextest] = ["cargo", "nextest"].map(|runner| reports.of(runner).count());
        // Beside another runner, what looks like cargo's results is the output of its tests.
        if by_cargo + by_nextest == 0 && !reports.is_empty() {
            return Vec::new();
        }
        let (from_nextest, rest) = nextest::parse(ran.output, by_nextest);
        libtest::parse(&rest, by_cargo).into_iter().chain(from_nextest).collect()
    }
}
