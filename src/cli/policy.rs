//! Implements `policy check`, which classifies shell commands without running them.

use std::io::{self, BufRead};

use color_eyre::eyre::WrapErr;
use serde_json::{Value, json};

use super::context::Context;
use super::{Code, Outcome, args};
use crate::approval::policy::Policy;
use crate::host;
use crate::util::text;

/// Classifies commands, and runs none of them. The verdict is in the output, not the exit code.
pub fn check(context: &Context, arguments: &args::PolicyCheck) -> Outcome {
    let common = args::Common::with_config(arguments.config.clone());
    let settings = host::settings_in(&arguments.repo, context.layers(&common)?, &context.machine)?;
    let policy = Policy::new(&settings)?;
    let judge = |command: &str| {
        let judged = policy.classify(command);
        json!({ "command": command, "verdict": judged.risk, "rule": judged.rule, "reason": judged.reason })
    };
    if let Some(command) = &arguments.command {
        let line = judge(command);
        let field = |key: &str| line[key].as_str().unwrap_or_default();
        let said = format!("{} ({}): {}", field("verdict"), field("rule"), field("reason"));
        context.output.say(&said, &line);
        return Ok(Code::Success);
    }
    // JSON comes in, so JSON goes out, with one answer for each line whatever is on it.
    let (output, mut code) = (super::Output::new(true), Code::Success);
    for (line, number) in io::stdin().lock().split(b'\n').zip(1..) {
        let line = text::decode(&line.wrap_err("cannot read standard input")?)
            .unwrap_or_else(|problem| problem.to_string());
        if line.trim().is_empty() {
            continue;
        }
        let object = serde_json::from_str::<Value>(&line).unwrap_or_default();
        match object["command"].as_str() {
            Some(command) => output.json(&judge(command)),
            None => {
                let reason = format!(r#"Line {number} is not an object like {{"command": "ls"}}."#);
                output.aside(&format!("error: {reason}"));
                output.json(&json!({ "verdict": "ask", "rule": "bad-input", "reason": reason }));
                code = Code::CouldNotStart;
            }
        }
    }
    Ok(code)
}
