//! The `[agent]` section.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSection {
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct AgentSettings {
    pub name: Option<String>,
}

impl AgentSettings {
    /// Returns the keys that did not count, because only a trusted file may loosen.
    pub(super) fn add(
        &mut self,
        given: AgentSection,
        trusted: bool,
    ) -> Result<Vec<&'static str>, String> {
        let _ = (given, trusted);
        Ok(Vec::new())
    }
}
