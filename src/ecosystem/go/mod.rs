//! Go modules and workspaces. A shim adds `-json` to `go test`, and keeps the events as the report.

#[cfg(test)]
mod tests;

use super::detect::{join, quote};
use super::format::go_json;
use super::{Ecosystem, Embedded, Folder, Job, Ran, Reports, Results, Suite, embed};

pub struct Go;

impl Ecosystem for Go {
    fn embedded(&self) -> Embedded {
        embed!["bin/go", "kept"]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let ready = folder.is_installed("go");
        // `./...` stops at a module's edge, so each module of a workspace is named.
        let work = folder.text("go.work").unwrap_or_default();
        let lines = work.lines().filter(|line| !line.contains("=>"));
        let words = lines.flat_map(|line| line.split("//").next()?.split_whitespace().last());
        let patterns: Vec<_> = (words.map(|word| word.trim_matches('"')))
            .filter(|module| folder.has(&join(module.trim_start_matches("./"), "go.mod")))
            .map(|module| match module.trim_start_matches("./").trim_end_matches('/') {
                "" | "." => "./...".to_owned(),
                module => quote(&format!("./{module}/...")),
            })
            .collect();
        if !patterns.is_empty() {
            return Some(Suite::new("go.work", format!("go test {}", patterns.join(" ")), ready));
        }
        Some(Suite {
            descends: false,
            ..Suite::new(folder.markers("go").next()?, "go test ./...", ready)
        })
    }

    /// The first line is the pattern for `-run`, and each other line is a package.
    fn narrow(&self, job: &Job<'_>) -> Option<String> {
        let is_test = |name: &&str| {
            ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start))
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let names =
            job.selectors(|test| test.label.as_deref()?.split('/').next().filter(is_test))?;
        let packages = job.selectors(|test| test.id.split("::").next())?;
        Some(format!("^({})$\n{}", names.join("|"), packages.join("\n")))
    }

    fn read(&self, reports: &Reports, ran: &Ran<'_>) -> Vec<Results> {
        reports.of("go").map(|events| go_json::parse(&events, ran.output)).collect()
    }
}
