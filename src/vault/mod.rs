//! The queue of outside actions and resource requests.

use crate::config::vault::VaultSettings;

/// What an agent asks a person to get.
pub struct Need<'a> {
    pub run: &'a str,
    pub name: &'a str,
    pub what: &'a str,
    pub why: &'a str,
    pub entry: &'a str,
}

/// Files the request. Either result is for the agent.
pub fn request_resource(settings: &VaultSettings, need: &Need<'_>) -> Result<String, String> {
    let _ = (settings, need.run, need.name, need.what, need.why, need.entry);
    Err(String::new())
}

/// What RESOURCES.md holds, for an agent's first message.
pub fn resources(settings: &VaultSettings) -> Option<String> {
    let _ = settings;
    None
}
