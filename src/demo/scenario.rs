//! Loads the scenarios, and puts each one's script together from named turns.

use std::collections::BTreeMap;

use color_eyre::eyre::{Result, eyre};
use serde::Deserialize;
use serde_json::Value;

use crate::config::ConfigFile;
use crate::llm::Script;
use crate::protocol::Status;
use crate::util::pattern::valid;
use crate::util::text::words;

#[derive(Deserialize)]
pub struct Catalogue {
    pub(super) report: String,
    #[serde(rename = "scenario")]
    pub scenarios: Vec<Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    /// How it ends. Only shown in the list: the host reaches its own verdict.
    pub status: Status,
    pub about: String,
    turns: Vec<String>,
    #[serde(default)]
    pub(super) config: ConfigFile,
    pub(super) stop_at_turn: Option<u32>,
}

impl Catalogue {
    pub fn load() -> Self {
        valid(toml::from_str(include_str!("../../fixtures/scenarios.toml")))
    }

    pub(super) fn find(&self, name: &str) -> Result<&Scenario> {
        self.scenarios.iter().find(|scenario| scenario.name == name).ok_or_else(|| {
            let hint =
                words::did_you_mean(name, self.scenarios.iter().map(|known| known.name.as_str()));
            eyre!("there is no scenario `{name}`; `patch-desk demo --list` shows them.{hint}")
        })
    }
}

impl Scenario {
    /// `words` says what each `$name` in a turn is in one fixture.
    pub(super) fn script(&self, words: &str) -> Script {
        let [turns, words]: [BTreeMap<String, Value>; 2] =
            [include_str!("../../fixtures/turns.toml"), words]
                .map(|text| valid(toml::from_str(text)));
        let mut script: Value = self.turns.iter().map(|name| turns[name].clone()).collect();
        let mut pending = vec![&mut script];
        while let Some(value) = pending.pop() {
            if let Some(name) = value.as_str().and_then(|text| text.strip_prefix('$')) {
                *value = words[name].clone();
                continue;
            }
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        valid(Script::parse(&script.to_string()))
    }
}
