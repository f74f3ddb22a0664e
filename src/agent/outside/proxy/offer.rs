//! Decides which of the tools that an agent offers are shown to the model, and under which names.

use super::format::Tool;
use crate::agent::outside::relay::SERVER;
use crate::llm::ToolSpec;

pub struct Offered {
    shown: ToolSpec,
    pub theirs: Tool,
    /// The host's name for it, unless it is the agent's own.
    pub host: Option<String>,
}

#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Offered>,
    /// What a gated agent offered besides the host's tools.
    pub withheld: Vec<String>,
}

/// The host's tool behind a name such as `desk_check` or `mcp__desk__check`.
pub fn host_tool<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    let joints = ['_', '.', '/', ':', '-'];
    let name = name.strip_prefix("mcp").unwrap_or(name).trim_start_matches(joints);
    let name = name.strip_prefix(SERVER)?.strip_prefix(joints)?.trim_start_matches(joints);
    tools.iter().find(|tool| tool.name == name)
}

impl Offer {
    /// Host tools get their plain names back, so that prompts and scripts suit every agent.
    pub fn new(theirs: &[Tool], hosts: &[ToolSpec], gated: bool) -> Self {
        let mut offer = Self::default();
        let is_taken = |name: &str| theirs.iter().any(|tool| tool.full_name() == name);
        let is_relayed = theirs.iter().any(|tool| host_tool(&tool.full_name(), hosts).is_some());
        for tool in theirs {
            let name = tool.full_name();
            let plain =
                hosts.iter().find(|host| host.name == name && !is_relayed && is_same(host, tool));
            let host = host_tool(&name, hosts).or(plain);
            let shown = match host {
                Some(host) if gated || !is_taken(&host.name) => host.clone(),
                Some(host) => ToolSpec { name, ..host.clone() },
                None if gated => {
                    offer.withheld.push(name);
                    continue;
                }
                None => ToolSpec { name, ..tool.spec.clone() },
            };
            let host = host.map(|host| host.name.clone());
            offer.tools.push(Offered { shown, theirs: tool.clone(), host });
        }
        offer
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.shown.clone()).collect()
    }

    /// The agent's own prompt may have taught the model the longer name.
    pub fn find(&self, name: &str) -> Option<&Offered> {
        let shown = self.tools.iter().find(|tool| tool.shown.name == name);
        shown.or_else(|| self.tools.iter().find(|tool| tool.theirs.full_name() == name))
    }
}

/// An agent's own `read_file` is not the host's.
fn is_same(host: &ToolSpec, tool: &Tool) -> bool {
    tool.spec.description.contains(&host.description)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_own_tool_is_never_taken_for_the_hosts() {
        let hosts = crate::agent::tool_specs(&["read_file", "check"]);
        let theirs = ["read_file", "mcp__desk__read_file", "desk_check", "bash"].map(Tool::named);
        let shown =
            |offer: &Offer| offer.specs().into_iter().map(|spec| spec.name).collect::<Vec<_>>();

        let gated = Offer::new(&theirs, &hosts, true);
        assert_eq!(shown(&gated), ["read_file", "check"]);
        assert_eq!(gated.withheld, ["read_file", "bash"]);
        assert_eq!(gated.find("read_file").unwrap().theirs.spec.name, "mcp__desk__read_file");

        let free = Offer::new(&theirs, &hosts, false);
        assert_eq!(shown(&free), ["read_file", "mcp__desk__read_file", "check", "bash"]);
        assert_eq!(free.find("read_file").unwrap().host, None);
    }
}
