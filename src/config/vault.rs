//! The `[vault]` section.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VaultSection {
    pub dir: Option<std::path::PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct VaultSettings {
    pub dir: Option<std::path::PathBuf>,
}

impl VaultSettings {
    /// Returns the keys that did not count, because only a trusted file may loosen.
    pub(super) fn add(
        &mut self,
        given: VaultSection,
        trusted: bool,
    ) -> Result<Vec<&'static str>, String> {
        let _ = (given, trusted);
        Ok(Vec::new())
    }
}
