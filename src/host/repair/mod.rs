//! Lets an agent work on a report.
//!
//! The tests run once on the base, and the agent is briefed with their result. Each of its calls
//! passes policy, and its edits stay in memory. What it leaves is frozen as the patch, which is then
//! judged like any other. In an evaluation, hidden tests also grade it.

mod briefing;
mod citations;
mod files;
mod grader;
mod outside;
mod rehearsal;
mod shell;
mod steering;
mod tools;
mod turns;

use color_eyre::eyre::{Result, eyre};
use tokio::task::block_in_place;

use self::tools::Tools;
use super::plan::{Job, Plan};
use crate::agent;
use crate::agent::outside::{Agent, Work};
use crate::change::classify::ClassifiedEdit;
use crate::change::diff;
use crate::change::workspace::Tree;
use crate::config::Settings;
use crate::llm::{Model, Script};
use crate::protocol::{
    AgentInfo, BUILT_IN, ChangeKind, Event, Halt, Level, LinkKind, Outcome, Phase, Status,
    TestResult, Turn, Verdict,
};
use crate::sandbox::Env;
use crate::util::{self, text::words};
use crate::verify::grade::Expected;
use crate::verify::{self, CheckRunner, Observation};

pub use briefing::Earlier;
pub use grader::Grader;
pub use steering::Steering;
pub use turns::Allowance;

/// How many of the tests that a report names are expected to pass.
const MOST_NAMED: usize = 100;

pub struct Repair<'a> {
    plan: &'a Plan,
    report: &'a str,
    worker: &'a Worker,
    steering: &'a Steering,
    runner: &'a CheckRunner<'a>,
    /// What a trial's hidden tests ask of the patch, once the task has been checked.
    expected: Option<Expected>,
}

impl<'a> Repair<'a> {
    /// `None` if the patch was made elsewhere.
    pub fn new(
        plan: &'a Plan,
        steering: Option<&'a Steering>,
        runner: &'a CheckRunner<'a>,
    ) -> Option<Self> {
        let Job::Repair { report, worker } = &plan.job else { return None };
        Some(Self { plan, report, worker, steering: steering?, runner, expected: None })
    }

    /// Lets the agent work, and returns the tests' result on the base. However that ends, what the
    /// agent has proposed is frozen into `changes`.
    pub async fn work(&mut self, changes: &mut Vec<ClassifiedEdit>) -> Result<Observation, Halt> {
        let (Plan { settings, judging, earlier, .. }, recorder) = (self.plan, self.runner.recorder);
        if !self.steering.confirms(self.report).await? {
            let reason = "The report asks for something dangerous, and that was not confirmed.";
            return Err(Halt::new(Status::Aborted, reason));
        }
        recorder.emit(Event::Phase { phase: Phase::Baseline });
        let baseline = verify::run_baseline(self.runner).await?;
        self.expected = self.check_task(&baseline).await?;
        let before = briefing::check(&baseline);
        let task = briefing::task(self.report, settings, judging, &before, earlier.as_ref());

        recorder.emit(Event::Phase { phase: Phase::Agent });
        let base = &self.runner.workspace.base;
        let mut tools =
            Tools::new(self.runner, self.steering, self.plan, &baseline, self.starting_tree(base)?);
        let mut worked = self.worker.work(&mut tools, task).await;
        let has_given_up = worked.as_ref().is_err_and(|halt| halt.status == Status::Failed)
            && recorder.go_on().is_ok();
        if let Some(first) = tools.first_submission.get_mut().take().filter(|_| has_given_up) {
            recorder.notice(
                Level::Info,
                "The agent did not submit again, so its first submission stands.",
            );
            recorder.emit(first.event);
            (tools.draft.get_mut().tree, worked) = (first.tree, Ok(()));
        }
        let frozen = block_in_place(|| {
            let earlier_paths = &self.plan.earlier_paths;
            verify::freeze(tools.tree().changes(), earlier_paths, base, settings, recorder)
        });
        worked.and(frozen.map(|frozen| *changes = frozen))?;

        // Policy judged each call, and now judges the finished patch.
        match changes.iter().find_map(|file| self.plan.policy.judge_change(&file.edit.path).err()) {
            Some(objection) => Err(Halt::new(
                Status::Refused,
                format!("Policy refused the patch ({}): {}", objection.rule, objection.reason),
            )),
            None => Ok(baseline),
        }
    }

    /// The failing tests that a bug report names, which its fix is then expected to pass.
    pub fn tests_in_report(&self, baseline: &Observation) -> Vec<String> {
        let is_named = |test: &&TestResult| {
            let name = test.name().split('[').next().unwrap_or_default();
            let own =
                name.rsplit("::").next().and_then(|it| it.rsplit(" > ").next()).unwrap_or(name);
            let own =
                if own.contains(' ') { own } else { own.rsplit(['.', '#']).next().unwrap_or(own) };
            // A title of one plain word could be in any sentence.
            let is_telling = own.contains(['_', ' ']) || own.starts_with("Test");
            let mut places = self.report.match_indices(own);
            is_telling
                && test.outcome == Outcome::Failed
                && places.any(|(at, _)| words::is_whole_word(self.report.as_bytes(), at, own.len()))
        };
        let judging = &self.plan.judging;
        let named =
            baseline.failures().filter(is_named).filter(|_| judging.kind == Some(ChangeKind::Fix));
        let names = named.map(|test| test.name().to_owned()).filter(|_| judging.expect.is_empty());
        names.take(MOST_NAMED).collect()
    }

    /// Finds out what a trial's patch must achieve, before its agent has spent anything.
    async fn check_task(&self, baseline: &Observation) -> Result<Option<Expected>, Halt> {
        let (Some(grader), recorder) = (&self.plan.grader, self.runner.recorder) else {
            return Ok(None);
        };
        let checking = grader.check_task(self.runner, self.report, baseline, &recorder.cancel);
        let checked = self.steering.control.off_the_clock(checking).await;
        recorder.go_on()?;
        checked.map(Some).map_err(util::message).map_err(Halt::setup)
    }

    /// The base, with the partial patch of a run that is being continued.
    fn starting_tree(&self, base: &Tree) -> Result<Tree, Halt> {
        let earlier =
            self.plan.earlier.as_ref().filter(|earlier| earlier.kind == LinkKind::Continue);
        let Some(earlier) = earlier else { return Ok(base.clone()) };
        let edits = diff::apply("its patch", &earlier.patch, &|path| base.get(path));
        edits.map(|edits| base.patched(&edits)).map_err(|problem| {
            Halt::setup(format!("The earlier run cannot be continued on these files: {problem}"))
        })
    }

    /// Grades whatever a trial's agent left, unless it was stopped through no fault of its own.
    /// `judged` is how the run has ended so far.
    pub async fn conclude(
        &self,
        changes: &[ClassifiedEdit],
        judged: Result<Verdict, Halt>,
    ) -> Result<Verdict, Halt> {
        let (recorder, stopped) = (self.runner.recorder, &self.steering.control.stopped);
        let judged = judged.map_err(|mut halt| {
            // Time or requests that run out while the provider fails are an outage too.
            let is_unanswered = |turn: &Turn| turn.was_retried && !turn.ended;
            halt.outage |= matches!(halt.status, Status::Timeout | Status::BudgetExhausted)
                && recorder.state(|state| state.turns.last().is_some_and(is_unanswered));
            halt
        });
        let lost_its_turn = stopped.is_cancelled()
            || judged.as_ref().is_err_and(|halt| halt.status == Status::Aborted || halt.outage);
        if let Some((grader, expected)) = self.plan.grader.as_ref().zip(self.expected.as_ref())
            && !lost_its_turn
        {
            let grade = grader.grade(self.runner, changes, expected, stopped).await;
            let grade = grade.map_err(util::message).map_err(Halt::setup)?;
            if !stopped.is_cancelled() {
                recorder.emit(Event::Graded(grade));
            }
        }
        judged
    }
}

pub enum Worker {
    BuiltIn(Model),
    /// With no model when its own login is lent.
    Outside(Box<Agent>, Option<Model>),
}

impl Worker {
    pub fn choose(script: Option<Script>, settings: &Settings, env: &Env) -> Result<Self> {
        let agent = Agent::find(settings, env, script.is_some())?.map(Box::new);
        let model = || match (script, &settings.model) {
            (Some(script), _) => Ok(Model::scripted(script)),
            (None, Some(name)) => Model::named(name, settings.base_url.as_deref(), env),
            (None, None) => Err(eyre!(
                "no model is named, and none is contacted unasked; pass --model PROVIDER/NAME \
                                 or --script FILE, or set `name` under [model] in your config"
            )),
        };
        Ok(match agent {
            Some(agent) if agent.lent_login => Self::Outside(agent, None),
            Some(agent) => Self::Outside(agent, Some(model()?)),
            None => Self::BuiltIn(model()?),
        })
    }

    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::BuiltIn(model) => Some(model),
            Self::Outside(_, model) => model.as_ref(),
        }
    }

    fn outside(&self) -> Option<&Agent> {
        match self {
            Self::BuiltIn(_) => None,
            Self::Outside(agent, _) => Some(agent),
        }
    }

    /// What the host will not see of its work, each as a notice and as a limit of the verdict.
    pub fn caveats(&self) -> Vec<(String, String)> {
        self.outside().map(outside::caveats).unwrap_or_default()
    }

    pub fn info(&self) -> AgentInfo {
        let agent = self.outside();
        AgentInfo {
            name: agent.map_or(BUILT_IN, |agent| &agent.name).to_owned(),
            model: self.model().map_or_else(|| "its own model".to_owned(), Model::name),
            scripted: self.model().is_some_and(Model::is_scripted),
            version: agent.and_then(|agent| agent.version.clone()),
            own_tools: agent.is_some_and(|agent| !agent.definition.gated),
            lent_login: agent.is_some_and(|agent| agent.lent_login),
        }
    }

    /// Returns once the agent has made a valid submission.
    async fn work(&self, tools: &mut Tools<'_>, task: String) -> Result<(), Halt> {
        let specs = agent::tool_specs(tools.plan.policy.tools());
        let context_tokens = tools.plan.settings.context_tokens;
        match self {
            Self::BuiltIn(model) => {
                agent::work(tools, model.clone(), &specs, task, context_tokens).await
            }
            Self::Outside(agent, model) => {
                let work = Work { agent, model: model.clone(), tools: specs, task, context_tokens };
                outside::work(tools, work).await
            }
        }
    }
}
