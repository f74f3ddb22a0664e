//! Holds an evaluation as the user asked for it, checks it, and makes each trial's request for a
//! run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use serde_json::json;

use super::Shard;
use super::entry::{Design, FORMAT, MOST_TRIALS};
use super::results::check_k;
use super::suite::{Suite, Task};
use crate::config::{CheckCommand, CommandLine, ConfigFile, Layer, Span, TESTS};
use crate::host::{Allowance, Grader, Layers, Machine, Plan, Request, Source};
use crate::llm::Script;
use crate::protocol::{AgentInfo, RunKind};
use crate::util::text;

pub struct EvalOptions {
    pub suite: Suite,
    pub trials: u32,
    pub k: u32,
    pub jobs: usize,
    pub shard: Shard,
    /// For all shares together.
    pub max_tokens: Option<u64>,
    pub out: Option<PathBuf>,
    /// Start anew, although an earlier evaluation has trials left.
    pub fresh: bool,
    /// Played in every trial.
    pub script: Option<Script>,
    /// No flag says who works, so a task that has scripts plays them.
    pub plays_own_scripts: bool,
    /// The last of those that win over a repository's file is the command line.
    pub layers: Layers,
}

impl EvalOptions {
    /// Plans every task once, so that a mistake in any costs no token.
    pub(super) fn design(&self, machine: &Machine) -> Result<Design> {
        if !(1..=MOST_TRIALS).contains(&self.trials) {
            bail!("--trials must be from 1 to {MOST_TRIALS}");
        }
        check_k(self.k, self.trials)?;
        if let Some(out) = self.out.as_ref().filter(|out| out.exists() && !out.is_dir()) {
            bail!("--out {} is a file; name a folder", out.display());
        }
        let (mut agents, mut identity): (Vec<AgentInfo>, _) = (Vec::new(), Vec::new());
        for task in &self.suite.tasks {
            let plan = Plan::new(self.request(task, 1, None), machine);
            let plan = plan
                .map_err(color_eyre::Report::msg)
                .wrap_err_with(|| format!("{} cannot start", task.place))?;
            if let Some(out) = self.out.as_ref().filter(|out| lies_in(out, &task.repo)) {
                bail!(
                    "{}: its repository holds --out {}, where the agent could read about the hidden tests; name a folder outside it",
                    task.place,
                    out.display()
                );
            }
            let scripts: Vec<&str> =
                self.scripts(task).iter().map(|script| script.sha256.as_str()).collect();
            let grader = text::sha256(&task.grade.1);
            identity.push(json!([
                task.id,
                task.report,
                task.test,
                grader,
                task.injection,
                scripts,
                plan.conditions()
            ]));
            agents.extend(plan.agent());
        }
        let agent = agents.first().ok_or_eyre("the suite has no task")?;
        if let Some((other, task)) =
            agents.iter().zip(&self.suite.tasks).find(|(other, _)| *other != agent)
        {
            bail!(
                "{}: it would run with {}, and the first task with {}; name one for all with --model or --script",
                task.place,
                other.model,
                agent.model
            );
        }
        Ok(Design {
            format: FORMAT,
            key: text::sha256(json!(identity).to_string()),
            suite: self.suite.name.clone(),
            tasks: self.suite.tasks.iter().map(|task| task.id.clone()).collect(),
            agent: agent.clone(),
            trials: self.trials,
            k: self.k,
            shard: self.shard,
        })
    }

    fn scripts<'a>(&'a self, task: &'a Task) -> &'a [Script] {
        if self.plays_own_scripts { &task.scripts } else { self.script.as_slice() }
    }

    pub(super) fn request(
        &self,
        task: &Task,
        trial: u32,
        allowance: Option<Arc<Allowance>>,
    ) -> Request {
        let script = self.scripts(task).iter().cycle().nth(trial as usize - 1);
        let source = Source::Agent { report: task.report.clone(), script: script.cloned() };
        // Nobody watches a trial, so what would ask is denied at once.
        let mut file = ConfigFile::default();
        file.approvals.timeout = Some(Span { ms: 0 });
        let mut layers = self.layers.clone();
        let below_flags = layers.over.len().saturating_sub(1);
        layers
            .over
            .insert(below_flags, Layer { origin: "the suite".to_owned(), file, trusted: true });
        let (name, patch) = task.grade.clone();
        let test = task
            .test
            .clone()
            .map(|line| CheckCommand::new(TESTS, CommandLine::Shell(line), "the suite", true));
        Request {
            kind: RunKind::Trial,
            title: Some(format!("{} #{trial}: {}", task.id, text::one_line(&task.report, 80))),
            grader: Some(Grader { name, patch, test, hidden: Arc::clone(&self.suite.files) }),
            allowance,

            ..Request::new(source, task.repo.clone(), layers)
        }
    }
}

/// `path` need not exist yet.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let existing = path.ancestors().find_map(|above| above.canonicalize().ok());
    existing.zip(folder.canonicalize().ok()).is_some_and(|(path, folder)| path.starts_with(folder))
}
