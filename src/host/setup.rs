//! A plan as the journal's first line records it.

use std::collections::BTreeMap;

use super::Earlier;
use super::plan::{Job, Plan};
use crate::config::CheckCommand;
use crate::dossier::FORMAT;
use crate::protocol::Setup;
use crate::text;

impl Plan {
    pub fn setup(&self, run: &str) -> Setup {
        let Plan { settings, scan, .. } = self;
        let (report, agent) = match &self.job {
            Job::Verify => (String::new(), None),
            Job::Repair { report, worker } => {
                (text::clip(report, 64 << 10).into_owned(), Some(worker.info()))
            }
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
            agent,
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
