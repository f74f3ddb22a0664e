//! Implements `pending`, `approve`, `deny`, `grants` and `tell`, which reach runs in other
//! processes.

use color_eyre::eyre::WrapErr;
use serde_json::json;

use super::context::Context;
use super::{Code, Failure, Outcome, plain};
use crate::approval::slash::{self, Slash};
use crate::approval::{self, Grants, Queue, Response};
use crate::protocol::{Command, Origin, Scope};
use crate::secret;
use crate::util::text::visible;

pub fn pending(context: &Context) -> Outcome {
    let (output, asks) = (context.output, Queue::new(&context.machine.data).pending());
    if asks.is_empty() {
        output.line("No request is waiting.");
    }
    for ask in asks {
        let place = match &ask.origin {
            Origin::Run { run, repo, .. } => format!("run {run} in {repo}"),
            Origin::Vault { vault, item } => format!("{item} in the vault {vault}"),
        };
        let left = plain::time_until(ask.deadline);
        output.labelled(&ask.id, &format!("{}, {left} left", visible(&place)));
        plain::request(output, &ask);
        output.json(&ask);
    }
    Ok(Code::Success)
}

/// `run` narrows down an answer that gives no id.
pub fn answer(
    context: &Context,
    id: Option<&str>,
    run: Option<&str>,
    approved: Option<Scope>,
    reason: Option<String>,
) -> Outcome {
    let response = Response {
        approved: approved.is_some(),
        scope: approved.unwrap_or_default(),
        reason: reason.map(|reason| secret::mask(&reason).into_owned()),
        who: context.who(),
        via: context.via().name(),
    };
    let answered =
        Queue::new(&context.machine.data).answer(id, |ask| ask.origin.run() == run, response);
    let (ask, answer) = answered.map_err(Failure::no)?;
    let mut line = json!(answer);
    (line["type"], line["summary"]) = ("answered".into(), ask.summary.clone().into());
    let said = format!("Request {} ({}) is {}", ask.id, ask.summary, answer.describe());
    context.output.say(&visible(&said), &line);
    Ok(Code::Success)
}

pub fn grants(context: &Context, revoke: Option<&str>) -> Outcome {
    let (output, grants) = (context.output, Grants::new(&context.machine.data));
    if let Some(id) = revoke {
        let grant = grants.revoke(id).map_err(Failure::no)?;
        let line = json!({ "type": "revoked", "id": grant.id });
        output.say(&visible(&format!("Revoked: {}", grant.summary)), &line);
        return Ok(Code::Success);
    }
    let grants = grants.list();
    if grants.is_empty() {
        output.line("There are no grants.");
    }
    for grant in grants {
        let Origin::Run { repo, .. } = &grant.origin else { continue };
        let (id, scope, summary, who) = (&grant.id, grant.scope.name(), &grant.summary, &grant.who);
        let line = format!("{id}  {scope:<7}  {summary}  (by {who}, in {repo})");
        output.say(&visible(&line), &grant);
    }
    Ok(Code::Success)
}

/// Steers a run from another terminal, with the commands that the console's prompt takes.
pub fn tell(context: &Context, run: &str, words: &[String]) -> Outcome {
    let dossier = crate::review::find(&context.machine.store, run)?;
    let (run, line, who) = (dossier.id(), words.join(" "), context.who());
    let state = || dossier.state().wrap_err(super::dossiers::UNREADABLE);
    let reply = |message: String| {
        context.output.say(&message, &json!({ "type": "told", "run": run, "message": message }));
        Ok(Code::Success)
    };
    let command = match line.trim().strip_prefix('/').map(slash::parse).transpose()? {
        None if line.trim().is_empty() => return Err("there is nothing to tell".to_owned().into()),
        None => Command::Steer { text: line, who },
        Some(Slash::Approve { id, scope }) => {
            return answer(context, id.as_deref(), Some(run), Some(scope), None);
        }
        Some(Slash::Deny { id, reason }) => {
            return answer(context, id.as_deref(), Some(run), None, reason);
        }
        Some(Slash::Status) => return reply(visible(&slash::status(&state()?)).into_owned()),
        Some(Slash::Model(None)) => {
            let model = state()?.setup.agent.map(|agent| agent.model);
            return reply(model.unwrap_or_else(|| "This run has no model.".to_owned()));
        }
        Some(Slash::Help(name)) => {
            let entries = slash::TABLE.iter().filter(|entry| {
                name.as_ref().is_none_or(|name| name.trim_start_matches('/') == entry.name)
            });
            let lines = entries.map(|entry| format!("/{:<30} {}", entry.usage(), entry.help));
            return reply(lines.collect::<Vec<String>>().join("\n"));
        }
        Some(Slash::Stop(_)) => Command::Stop { reason: format!("The run was stopped by {who}.") },
        Some(Slash::Yolo) => Command::Yolo { who },
        Some(Slash::Compact) => Command::Compact,
        Some(Slash::Model(Some(name))) => Command::Model { name },
        Some(Slash::Retry | Slash::Continue | Slash::New(_) | Slash::Verbose) => {
            let instead =
                format!("`patch-desk run --retry {run}` and `--continue {run}` start a linked run");
            let refusal = format!("that command works in the console only; from here, {instead}");
            return Err(refusal.into());
        }
    };
    approval::send(&context.machine.data, run, &command).map_err(Failure::no)?;
    reply(format!("Run {run} has been told."))
}
