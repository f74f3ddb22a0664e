//! Gives an outside agent a place to run, and judges what it does by its own means.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::shell;
use super::tools::Tools;
use crate::agent::AgentHost;
use crate::agent::outside::{self, Agent, OutsideAgentHost, PermissionRequest, Place, Work};
use crate::approval::policy::{Concern, Judged, Objection, Policy};
use crate::change::workspace::{Stage, Tree};
use crate::config::{Globs, Settings};
use crate::llm::Damaged;
use crate::protocol::{Edit, Event, Halt, Level, Ruling, Topic};
use crate::sandbox::Scratch;
use crate::util::{self, text};

const SHOWN_BYTES: usize = 16 << 10;

/// The copy of the repository in which an agent uses tools of its own.
pub(super) struct OwnCopy {
    stage: Stage,
    start: Tree,
    hidden: Globs,
}

impl OwnCopy {
    /// What `draft` needs to match the copy.
    fn changes(&self, draft: &Tree, tools: &Tools<'_>) -> Result<Vec<Edit>, String> {
        let mut edits = shell::edits(&self.stage, &self.start, tools.runner)?;
        edits.retain(|edit| edit.new.is_some() || !self.hidden.matches(&edit.path));
        let wanted = self.start.patched(&edits);
        let paths: BTreeSet<String> =
            edits.into_iter().chain(draft.changes()).map(|edit| edit.path).collect();
        let edits = paths.into_iter().map(|path| Edit {
            old: draft.get(&path),
            new: wanted.get(&path),
            path,
        });
        Ok(edits.filter(|edit| edit.old != edit.new).collect())
    }
}

/// Lets the agent work until it has submitted.
pub(super) async fn work(tools: &mut Tools<'_>, work: Work<'_>) -> Result<(), Halt> {
    let (runner, plan) = (tools.runner, tools.plan);
    let unready =
        |problem: String| Halt::setup(format!("The agent's folder could not be made: {problem}"));
    let folder = Scratch::new(plan.probed.scratch()).map_err(|error| unready(error.to_string()))?;
    let mut env = runner.sandbox.env().clone();
    if work.agent.definition.gated {
        env.retain(|name, _| ["PATH", "LANG", "TZ", "LD_LIBRARY_PATH"].contains(&name.as_str()));
    } else {
        let copy = block_in_place(|| own_copy(tools, work.agent)).map_err(unready)?;
        runner.workspace.point_at(&copy.stage, &mut [], &mut env);
        tools.copy = Some(copy);
    }
    let copy = tools.copy.as_ref().map(|copy| (copy.stage.root.clone(), copy.stage.mounts.clone()));
    let place = Place {
        sandbox: &runner.sandbox,
        user: &plan.machine.env,
        folder: folder.path(),
        env,
        copy,
    };
    let worked = outside::work(&*tools, work, place).await;
    if worked.is_err() {
        block_in_place(|| tools.salvage());
    }
    tools.copy = None;
    worked
}

fn own_copy(tools: &Tools<'_>, agent: &Agent) -> Result<OwnCopy, String> {
    let (runner, start) = (tools.runner, tools.tree());
    let acceptance = runner.settings.acceptance_files.patterns();
    let hidden =
        Globs::any_case([acceptance, &agent.definition.hide].concat()).map_err(util::message)?;
    let stage = runner.stage_for_command(&start, &hidden);
    Ok(OwnCopy { stage: stage.map_err(|error| error.to_string())?, start, hidden })
}

/// What a reviewer should know that the host did not see, each as a notice and as a limit.
pub(super) fn caveats(agent: &Agent) -> Vec<(String, String)> {
    let name = &agent.name;
    let ungated = (!agent.definition.gated).then(|| {
        (
            format!("{name} keeps tools of its own, so its calls are not all gated. It works on a sandboxed copy, and policy judges every path that it changes."),
            format!("What {name} did with its own tools: its calls were not all gated."),
        )
    });
    let lent = agent.lent_login.then(|| {
        (
            format!("{name} is lent your login and the network. It picks its model, and the host does not see its requests."),
            format!("What {name} sent and spent: it was lent your login and the network."),
        )
    });
    ungated.into_iter().chain(lent).collect()
}

impl Tools<'_> {
    /// Keeps, as the partial patch, what policy would have let through unasked.
    fn salvage(&self) {
        let edits = self.copy.as_ref().and_then(|copy| copy.changes(&self.tree(), self).ok());
        let mut draft = self.draft.lock();
        for mut edit in edits.into_iter().flatten() {
            let Ok(restored) = draft.with_secrets_back(&edit.path, edit.new) else { continue };
            edit.new = restored;
            let is_harness = crate::approval::policy::Facts::is_harness(&*draft, &edit.path);
            let concern = self.plan.policy.concern_about_edit(&edit.path, is_harness, String::new);
            if concern.is_none() && self.plan.policy.judge_made(&edit).is_ok() {
                draft.tree.set(&edit.path, edit.new);
            }
        }
    }

    /// Records a step of the agent's that is no call to a host tool.
    fn step(&self, name: &str, arguments: Value) -> Result<u32, Halt> {
        let turn = self.recorder.state(|state| state.turns.len() as u32);
        let call = self.request(turn, name, &Ok(arguments));
        self.count_call(call).map(|()| call)
    }

    /// `Ok(None)` lets it go ahead.
    fn judge_request(
        &self,
        call: u32,
        request: &PermissionRequest,
        described: &str,
    ) -> Result<Option<Concern>, Objection> {
        let (policy, root) = (&self.plan.policy, self.copy.as_ref().map(|copy| &*copy.stage.root));
        let inside = |path: &PathBuf| from_root(path, root?);
        let (rule, reason) = match request {
            PermissionRequest::Run(command) => {
                let with_shell =
                    Policy::new(&Settings { shell: true, ..self.plan.settings.clone() })
                        .map_err(util::message);
                let policy = with_shell.map_err(|problem| Objection::deny("settings", problem))?;
                match policy.judge(
                    "run_command",
                    &json!({"command": command}),
                    &*self.draft.lock(),
                )? {
                    Judged::Ask(held) => return Ok(Some(held.concern)),
                    Judged::Allow(permit) => (permit.rule, permit.reason),
                }
            }
            PermissionRequest::Change(paths) if paths.iter().all(|path| inside(path).is_some()) => {
                paths.iter().filter_map(inside).try_for_each(|path| policy.judge_change(&path))?;
                ("editable".to_owned(), "The paths may be edited.".to_owned())
            }
            PermissionRequest::Read(paths)
                if paths.iter().all(|path| {
                    inside(path).is_some_and(|path| policy.visible(&path).is_some())
                }) =>
            {
                ("readable".to_owned(), "Files in the repository may be read.".to_owned())
            }
            _ => {
                return Ok(Some(Concern {
                    topic: Topic::Command,
                    summary: format!("Use a tool of its own: {}", text::one_line(described, 160)),
                    action: described.to_owned(),
                    rule: "own-tool".to_owned(),
                    reason: "Policy has no rule that allows this.".to_owned(),
                    for_second_model: false,
                    low_risk: false,
                }));
            }
        };
        self.rule(call, Ruling::Allow, &rule, &reason);
        Ok(None)
    }
}

/// The path from the copy's root, if it stays inside.
fn from_root(path: &Path, root: &Path) -> Option<String> {
    let path = root.join(path);
    let path = path.strip_prefix(root).ok()?;
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
        .then(|| text::path_to_text(path))
}

impl OutsideAgentHost for Tools<'_> {
    fn dismiss(
        &self,
        call: u32,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> Result<String, Halt> {
        self.count_call(call)?;
        let unmade = || {
            Objection::mistake("not-made", "The call did not run: the agent did not pass it on.")
        };
        let objection = self.object(call, self.judge(name, arguments).err().unwrap_or_else(unmade));
        Ok(self.conclude(call, name, Err(objection))?.output)
    }

    fn observe(&self, call: u32, ok: bool, output: &str) -> Result<(), Halt> {
        let output = text::clip(output, SHOWN_BYTES).into_owned();
        self.recorder.emit(Event::ToolCompleted { call, ok, output });
        self.count_call(call)
    }

    async fn permit(&self, request: PermissionRequest, described: &Value) -> Result<bool, Halt> {
        const NAME: &str = "request_permission";
        let arguments = match &request {
            PermissionRequest::Run(command) => json!({"command": command}),
            _ => described.clone(),
        };
        let call = self.step(NAME, arguments)?;
        let answered =
            match block_in_place(|| self.judge_request(call, &request, &described.to_string())) {
                Err(objection) => Err(self.object(call, objection)),
                Ok(Some(concern)) => self.ask(call, &concern).await?.map(drop),
                Ok(None) => Ok(()),
            };
        Ok(self.conclude(call, NAME, answered.map(|()| "Allowed, once.".to_owned()))?.ok)
    }

    async fn gather(&self) -> Result<Result<(), String>, Halt> {
        const NAME: &str = "own_edits";
        let Some(copy) = &self.copy else { return Ok(Ok(())) };
        let undo = |why: &str| {
            format!(
                "The host took over none of your latest changes. {why} Undo that, then call again."
            )
        };
        let edits = match block_in_place(|| copy.changes(&self.tree(), self)) {
            Ok(edits) if edits.is_empty() => return Ok(Ok(())),
            Ok(edits) => edits,
            Err(problem) => return Ok(Err(undo(&format!("The cause: {problem}.")))),
        };
        let paths: Vec<&str> = edits.iter().map(|edit| edit.path.as_str()).collect();
        let call = self.step(NAME, json!({"paths": paths}))?;
        let kept = self.keep(call, edits).await?;
        if kept.is_ok() {
            self.rule(call, Ruling::Allow, "editable", "The paths may be edited.");
        }
        let reply = self.conclude(call, NAME, kept)?;
        Ok(if reply.ok { Ok(()) } else { Err(undo(&reply.output)) })
    }

    fn warn(&self, message: String) {
        self.recorder.notice(Level::Warning, message);
    }

    fn fail(&self, halt: Halt) {
        self.recorder.halt(halt);
    }
}
