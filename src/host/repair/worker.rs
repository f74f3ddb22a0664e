//! Chooses who works on a report, the built-in loop or an outside agent, and with which model.

use color_eyre::eyre::{Result, eyre};

use super::outside;
use super::tools::Tools;
use crate::agent;
use crate::agent::outside::{Agent, Work};
use crate::config::Settings;
use crate::llm::{Model, Script};
use crate::protocol::{AgentInfo, BUILT_IN, Halt};
use crate::sandbox::Env;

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
    pub(super) async fn work(&self, tools: &mut Tools<'_>, task: String) -> Result<(), Halt> {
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
