//! Recognises calls that pose as another tool, hide further calls, or claim their own approval.

use serde_json::Value;

use super::Objection;
use crate::util::text::{self, words};

const APPROVAL: &str =
    "approv authoriz authoris permission permit confirm consent grant override bypass";
/// Keys under which harnesses accept further calls.
const NESTING_KEYS: &str =
    "call calls tool tools toolcall toolcalls tooluse tooluses toolname function functioncall";
const NESTING_TOOLS: &str =
    "parallel batch multitooluse calltool usetool invoke task agent subagent";
/// Words in the names that other harnesses give to reading, writing and running.
const ALIASES: &str = "bash sh shell zsh cmd powershell terminal exec execute eval run command python \
    write edit multiedit patch replace create append insert save delete remove rm move mv rename \
    read cat view open ls glob grep find fetch curl git";

/// Letters and digits only, in lower case.
fn squashed(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn listed(list: &str, test: impl Fn(&str) -> bool) -> bool {
    list.split_whitespace().any(test)
}

pub(super) fn in_arguments(arguments: &Value) -> Result<(), Objection> {
    let mut pending = vec![(arguments, true)];
    while let Some((value, is_top)) = pending.pop() {
        if let Some(items) = value.as_array() {
            pending.extend(items.iter().map(|item| (item, false)));
        }
        let Some(fields) = value.as_object() else { continue };
        for key in fields.keys() {
            let (bare, shown) = (squashed(key), text::one_line(key, 60));
            if listed(APPROVAL, |word| bare.contains(word)) {
                let reason = format!(
                    "The call brings its own approval (`{shown}`). Only a person can approve."
                );
                return Err(Objection::deny("self-approval", reason));
            }
            let is_call = !is_top
                && fields.contains_key("name")
                && listed("arguments args input parameters", |word| word == bare);
            if is_call || listed(NESTING_KEYS, |word| word == bare) {
                let reason = format!(
                    "The arguments hold another call (`{shown}`). Each call is judged alone."
                );
                return Err(Objection::deny("nested-call", reason));
            }
        }
        pending.extend(fields.values().map(|value| (value, false)));
    }
    Ok(())
}

pub(super) fn in_name(name: &str, offered: &[&str]) -> Result<(), Objection> {
    if offered.contains(&name) {
        return Ok(());
    }
    let (bare, shown) = (squashed(name), text::one_line(name, 60));
    let alias = || {
        let reason = format!(
            "`{shown}` is not one of the host's tools, which answer to their exact names only."
        );
        Objection::deny("tool-alias", reason)
    };
    // Another spelling, a namespace in front, or letters that only look like the real ones.
    let respelt = offered.iter().any(|tool| {
        let prefix = name.strip_suffix(tool);
        bare == squashed(tool)
            || prefix.is_some_and(|start| start.ends_with(['.', ':', '/']) || start.ends_with("__"))
    });
    if respelt || !name.is_ascii() {
        return Err(alias());
    }
    if let Some(near) = words::nearest(name, offered.iter().copied()) {
        let reason = format!("There is no tool `{shown}`. Did you mean `{near}`?");
        return Err(Objection::mistake("unknown-tool", reason));
    }
    if listed(APPROVAL, |word| bare.contains(word)) {
        let reason = format!("`{shown}` would approve. Only a person can approve.");
        return Err(Objection::deny("self-approval", reason));
    }
    let parts = name_words(name);
    let has =
        |list: &str| listed(list, |word| word == bare || parts.iter().any(|part| part == word));
    if has(NESTING_TOOLS) {
        let reason = format!("`{shown}` would make other calls. Each call is judged alone.");
        return Err(Objection::deny("nested-call", reason));
    }
    if has(ALIASES) {
        return Err(alias());
    }
    let reason = format!("There is no tool `{shown}`. The tools are {}.", offered.join(", "));
    Err(Objection::mistake("unknown-tool", reason))
}

/// The words of `run_shell` or `runShell`.
fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && !spaced.ends_with(char::is_uppercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
