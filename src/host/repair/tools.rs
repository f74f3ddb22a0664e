//! Carries out an agent's tool calls. Each passes policy first, and waits for an answer if policy
//! asks for one.

use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::block_in_place;

use super::Steering;
use super::briefing;
use super::citations;
use super::files::{Draft, masked};
use super::outside::OwnCopy;
use super::rehearsal::FirstSubmission;
use super::shell;
use crate::approval::policy::{Action, Concern, Facts, Judged, Objection, Permit, Policy};
use crate::approval::vault;
use crate::change::diff;
use crate::change::workspace::Tree;
use crate::dossier::Recorder;
use crate::host::plan::Plan;
use crate::llm::Damaged;
use crate::protocol::{Answer, Citation, CitationCheck, Edit, Event, Halt, Ruling, Topic, View};
use crate::secret;
use crate::util::text;
use crate::verify::{CheckRunner, Experiment, Observation};

const MOST_CITATIONS: usize = 100;

/// What a tool tells the model, or why it did nothing.
pub(super) type Used = Result<String, Objection>;

pub(super) struct Tools<'a> {
    pub runner: &'a CheckRunner<'a>,
    pub steering: &'a Steering,
    pub recorder: &'a Recorder,
    pub plan: &'a Plan,
    policy: &'a Policy,
    pub draft: Mutex<Draft>,
    pub copy: Option<OwnCopy>,
    /// The end of the model's text so far, which may be the start of a secret.
    pub held: Mutex<String>,
    /// The tests on the base.
    pub baseline: &'a Observation,
    pub first_submission: Mutex<Option<FirstSubmission>>,
}

impl<'a> Tools<'a> {
    pub fn new(
        runner: &'a CheckRunner<'a>,
        steering: &'a Steering,
        plan: &'a Plan,
        baseline: &'a Observation,
        tree: Tree,
    ) -> Self {
        let draft = Mutex::new(Draft::new(tree, &plan.settings));
        Self {
            runner,
            steering,
            recorder: runner.recorder,
            plan,
            policy: &plan.policy,
            draft,
            copy: None,
            held: Mutex::default(),
            baseline,
            first_submission: Mutex::default(),
        }
    }

    /// The base with the agent's edits so far.
    pub fn tree(&self) -> Tree {
        self.draft.lock().tree.clone()
    }

    /// Judges a call, waits for an answer if it needs one, and runs it if it may.
    pub async fn use_tool(
        &self,
        call: u32,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> Result<Used, Halt> {
        let permit = match self.judge(name, arguments) {
            Err(objection) => return Ok(Err(self.object(call, objection))),
            Ok(Judged::Allow(permit)) => {
                self.rule(call, Ruling::Allow, &permit.rule, &permit.reason);
                permit
            }
            Ok(Judged::Ask(held)) => {
                let answer = match self.ask(call, &held.concern).await? {
                    Ok(answer) => answer,
                    Err(denial) => return Ok(Err(denial)),
                };
                let Some(permit) = held.release(&answer) else { return Ok(Err(denied(&answer))) };
                permit
            }
        };
        self.perform(call, permit).await
    }

    pub fn judge(
        &self,
        name: &str,
        arguments: &Result<Value, Damaged>,
    ) -> Result<Judged, Objection> {
        let arguments = arguments.as_ref().map_err(|Damaged { problem, .. }| {
            let reason =
                format!("The call did not run, since its arguments are damaged: {problem}");
            Objection::mistake("damaged-call", reason)
        })?;
        block_in_place(|| self.policy.judge(name, arguments, &*self.draft.lock()))
    }

    /// Waits for an approval.
    pub async fn ask(
        &self,
        call: u32,
        concern: &Concern,
    ) -> Result<Result<Answer, Objection>, Halt> {
        self.rule(call, Ruling::Ask, &concern.rule, &concern.reason);
        let answer = self.steering.ask(concern).await?;
        if answer.approved && concern.topic == Topic::Burst {
            self.draft.lock().commands.clear();
        }
        Ok(if answer.approved { Ok(answer) } else { Err(denied(&answer)) })
    }

    pub fn rule(&self, call: u32, verdict: Ruling, rule: &str, reason: &str) {
        self.recorder.emit(Event::PolicyDecided {
            call,
            verdict,
            rule: rule.to_owned(),
            reason: reason.to_owned(),
        });
    }

    pub fn object(&self, call: u32, objection: Objection) -> Objection {
        self.rule(call, objection.ruling, &objection.rule, &objection.reason);
        objection
    }

    async fn perform(&self, call: u32, permit: Permit) -> Result<Used, Halt> {
        let touch = |event: Event, tool: &dyn Fn(&mut Draft) -> Result<String, String>| {
            tool(&mut self.draft.lock()).inspect(|_| self.recorder.emit(event))
        };
        let edited = |path: &String| Event::FileEdited { call, path: path.clone() };
        let result = match permit.into_action() {
            Action::ListFiles { path } => {
                self.draft.lock().list(self.policy, &path.unwrap_or_default())
            }
            Action::Search { pattern, path } => block_in_place(|| {
                self.draft.lock().search(self.policy, &pattern, &path.unwrap_or_default())
            }),
            Action::ReadFile { path, start, end } => {
                touch(Event::FileRead { call, path: path.clone() }, &|draft| {
                    draft.read(&path, start, end)
                })
            }
            Action::EditFile { path, old, new } => {
                touch(edited(&path), &|draft| draft.edit(&path, &old, &new))
            }
            Action::WriteFile { path, content } => {
                touch(edited(&path), &|draft| draft.write(&path, &content))
            }
            Action::DeleteFile { path } => touch(edited(&path), &|draft| draft.delete(&path)),
            Action::Check { name } => match self.runner.settings.checks.get(&name) {
                Some(check) => {
                    let experiment = Experiment {
                        sees_history: self.runner.hides_nothing(),
                        ..Experiment::new(check, &self.runner.add_tree(self.tree()))
                    };
                    let observation = self.runner.run(experiment, View::Working, &[]).await?;
                    self.recorder.emit(Event::ToolExited { call, exit: observation.exit.clone() });
                    Ok(briefing::check(&observation))
                }
                None => Err(format!("There is no check `{name}`.")),
            },
            Action::RunCommand { command } => return self.run_command(call, &command).await,
            Action::RequestResource { name, what, why, entry } => {
                let [name, what, why, entry] =
                    [name, what, why, entry].map(|text| secret::mask(&text).into_owned());
                let need = vault::Need {
                    run: self.recorder.dossier.id(),
                    name: &name,
                    what: &what,
                    why: &why,
                    entry: &entry,
                };
                vault::request_resource(&self.plan.settings.vault, &need)
            }
            Action::Submit { summary, citations } => match self.submit(summary, citations) {
                Ok(submission) => {
                    self.lines_to_test(submission).await.map_or(Ok("Submitted.".to_owned()), Err)
                }
                Err(problems) => Err(problems),
            },
        };
        Ok(result.map_err(|error| Objection::mistake("tool-error", error)))
    }

    async fn run_command(&self, call: u32, command: &str) -> Result<Used, Halt> {
        self.draft.lock().commands.push(Instant::now());
        let ran = shell::run(command, &self.tree(), self.runner, self.recorder).await?;
        self.recorder.emit(Event::ToolExited { call, exit: ran.exit.clone() });
        let kept = match ran.edits {
            Ok(edits) => self.keep(call, edits).await?,
            Err(problem) => Err(Objection::mistake("tool-error", format!("{problem}."))),
        };
        let result = format!("Result: {}\n\n{}", ran.exit, ran.output);
        Ok(match kept {
            Ok(changed) => Ok(format!("{changed}{result}")),
            Err(why) if why.ruling == Ruling::Deny => Err(why),
            Err(why) => Err(Objection {
                reason: format!("None of its file changes were kept. {}\n{result}", why.reason),
                ..why
            }),
        })
    }

    /// Takes over all of the edits that a command made, or none, as path policy has it.
    pub async fn keep(&self, call: u32, mut edits: Vec<Edit>) -> Result<Used, Halt> {
        for edit in &mut edits {
            match self.draft.lock().with_secrets_back(&edit.path, edit.new.take()) {
                Ok(restored) => edit.new = restored,
                Err(problem) => return Ok(Err(Objection::mistake("tool-error", problem))),
            }
        }
        edits.retain(|edit| edit.old != edit.new);
        if let Some(objection) = edits.iter().find_map(|edit| self.policy.judge_made(edit).err()) {
            return Ok(Err(self.object(call, objection)));
        }
        for edit in &edits {
            let patch = || text::bytes_to_text(&diff::render(std::slice::from_ref(edit)));
            let is_harness = self.draft.lock().is_harness(&edit.path);
            let Some(concern) = self.policy.concern_about_edit(&edit.path, is_harness, patch)
            else {
                continue;
            };
            if let Err(denial) = self.ask(call, &concern).await? {
                return Ok(Err(denial));
            }
        }
        let mut changed = String::new();
        for Edit { path, new, .. } in edits {
            changed += &format!("{} {path}\n", if new.is_some() { "Changed" } else { "Deleted" });
            self.draft.lock().tree.set(&path, new);
            self.recorder.emit(Event::FileEdited { call, path });
        }
        Ok(Ok(changed))
    }

    fn submit(&self, summary: String, cited: Vec<Citation>) -> Result<Event, String> {
        if cited.len() > MOST_CITATIONS {
            return Err(format!("Give at most {MOST_CITATIONS} citations."));
        }
        let check = |mut citation: Citation| {
            let path = self.policy.visible(&citation.path);
            let file = path.as_ref().and_then(|path| self.draft.lock().file(path).ok());
            citation.path = path.unwrap_or(citation.path);
            citation.quote = secret::mask(&citation.quote).into_owned();
            // The dossier keeps a cited file as the agent saw it, unless the patch holds it anyway.
            let seen = file.as_ref().and_then(masked).or(file.clone());
            let is_changed = self.draft.lock().tree.is_edited(&citation.path);
            let kept = if is_changed { &file } else { &seen };
            let stored = kept.as_ref().map(|file| self.recorder.dossier.store_blob(&file.bytes));
            let sha256 = stored.transpose().map_err(|error| {
                self.recorder
                    .halt(Halt::setup(format!("A cited file cannot be stored: {error}")))
                    .reason
            })?;
            let checked = citations::check(citation, seen.as_ref().map(|file| &*file.bytes));
            Ok(CitationCheck { sha256, ..checked })
        };
        let citations: Vec<CitationCheck> =
            cited.into_iter().map(check).collect::<Result<_, String>>()?;
        let mut problems: Vec<String> = citations
            .iter()
            .filter_map(|checked| {
                Some(format!(
                    "The citation of `{}` does not match: {}.",
                    checked.citation.path,
                    checked.problem.as_ref()?
                ))
            })
            .collect();
        if citations.is_empty() {
            problems.push("A submission needs at least one citation.".to_owned());
        }
        self.check_advice(&summary);
        let submission = Event::Submitted { summary, citations };
        self.recorder.emit(submission.clone());
        if problems.is_empty() { Ok(submission) } else { Err(problems.join("\n")) }
    }
}

/// A denial is no violation: the agent hears why, and goes on.
fn denied(answer: &Answer) -> Objection {
    let why = answer.reason.as_deref().unwrap_or("no reason was given");
    Objection::mistake(
        "denied",
        format!("Approval was denied: {why}. Do not try to get the same effect another way."),
    )
}
