//! A plan as the journal and an evaluation record it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::Earlier;
use super::plan::{Job, Plan};
use crate::change::workspace::Repo;
use crate::config::{CheckCommand, Globs};
use crate::dossier::FORMAT;
use crate::protocol::{AgentInfo, RunKind, Setup};
use crate::util::text;

impl Plan {
    pub fn agent(&self) -> Option<AgentInfo> {
        if let Job::Repair { worker, .. } = &self.job { Some(worker.info()) } else { None }
    }

    /// The settings that bear on how well an agent does, and none that differ between machines.
    pub fn conditions(&self) -> Value {
        let (it, asking) = (&self.settings, &self.settings.approvals);
        let checks = it.all_checks().map(|check| [check.name.clone(), check.line.display()]);
        json!([
            [self.agent(), it.context_tokens, it.shell, it.budgets],
            [Vec::from_iter(checks), it.allow, it.classes.patterns(), it.sandbox.network],
            [
                it.edit.as_ref().map(Globs::patterns),
                it.protected.patterns(),
                it.continue_after_violation
            ],
            [asking.mode, asking.allow, asking.ask, asking.deny, asking.ask_edits.patterns()],
        ])
    }

    pub(super) fn setup(&self, run: &str) -> Setup {
        let Plan { settings, scan, .. } = self;
        let report = match &self.job {
            Job::Verify => String::new(),
            Job::Repair { report, .. } => text::clip(report, 64 << 10).into_owned(),
        };
        let mut versions =
            BTreeMap::from([("patch-desk".to_owned(), env!("CARGO_PKG_VERSION").to_owned())]);
        versions
            .extend(scan.repo.git_version().map(|version| ("git".to_owned(), version.to_owned())));
        Setup {
            format: FORMAT,
            run: run.to_owned(),
            kind: self.kind,
            title: self.title.clone(),
            report,
            repo: text::path_to_text(&scan.repo.root),
            project: match self.kind {
                RunKind::Demo => Repo::open(Path::new(".")).ok().and_then(|here| here.project()),
                _ => scan.repo.project(),
            },
            in_tree: self.in_tree,
            agent: self.agent(),
            sandbox: self.probed.tier(),
            checks: settings.all_checks().map(CheckCommand::info).collect(),
            edit: settings.edit.as_ref().map(|edit| edit.patterns().to_vec()),
            protected: [&[".git".to_owned()], settings.protected.patterns()].concat(),
            expect: self.expect.clone(),
            allow: settings.allow.clone(),
            budgets: settings.budgets.clone(),
            versions,
            prove: self.prove,
            approvals: settings.approvals.mode,
            shell: settings.shell,
            link: self.earlier.as_ref().map(Earlier::link),
            recipe: self.recipe.clone(),
        }
    }
}
