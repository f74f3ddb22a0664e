//! The `[chat]` section.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChatSection {}

#[derive(Clone, Debug, Default)]
pub struct ChatSettings {}

impl ChatSettings {
    /// Returns the keys that did not count, because only a trusted file may loosen.
    pub(super) fn add(
        &mut self,
        given: ChatSection,
        trusted: bool,
    ) -> Result<Vec<&'static str>, String> {
        let _ = (given, trusted);
        Ok(Vec::new())
    }
}
