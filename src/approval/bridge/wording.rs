//! Words the messages that Patch Desk sends to a room, and bounds all outside text in them.
//!
//! A request arrives masked by its own run or vault. The secrets of the process that serves the
//! room are masked as well.

use jiff::Timestamp;

use crate::approval::chat::{IncomingMessage, Message, Room};
use crate::dossier::Summary;
use crate::protocol::{Answer, Ask, Origin, RunState, Scope, Topic};
use crate::secret;
use crate::util::text::{self, base_name, words};

/// With the longest fence that it could need, a block still fits Zulip's 10,000 characters.
const BLOCK_BYTES: usize = 2400;

/// Masked before it is cut, so that no half of a secret is left.
pub(super) fn shown(outside: &str) -> String {
    text::clip(&text::visible_block(&secret::mask(outside)), BLOCK_BYTES).into_owned()
}

pub(super) fn request(ask: &Ask, takes_commands: bool) -> Message {
    let id = &ask.id;
    let wanted = match ask.topic {
        Topic::Command | Topic::Burst => "run a command",
        Topic::Edit => "make an edit",
        Topic::Instruction => "follow an instruction",
        Topic::Action => "fire an action",
        Topic::Resource => "be given a resource",
    };
    let message = Message::new("Request ").name(id);
    let message = match &ask.origin {
        Origin::Run { run, repo, .. } => {
            message.words(": run ").name(run).words(" in ").code(&secret::mask(base_name(repo)))
        }
        Origin::Vault { item, .. } => message.words(": the vault's ").code(&secret::mask(item)),
    };
    let mut message = message.words(format!(" asks to {wanted}."));
    if !ask.summary.is_empty() && !ask.action.contains(&ask.summary) {
        message = message.words("\nWhat: ").code(&secret::mask(&ask.summary));
    }
    let shown = shown(&ask.action);
    message = message.words("\nWhy it waits: ").code(&secret::mask(&ask.reason)).block(&shown);
    if shown != text::visible_block(&ask.action) {
        message = message
            .words("That is masked or shortened. Before you approve, read the rest with ")
            .code("patch-desk pending")
            .words(".\n");
    } else if shown.contains("[masked]") {
        message = message.words("What looks like a secret is masked there.\n");
    }
    message = if takes_commands {
        message
            .words("Answer ")
            .code(&format!("approve {id}"))
            .words(" or ")
            .code(&format!("deny {id} REASON"))
    } else {
        message
            .words("Nobody is allowed to answer here, so use ")
            .code(&format!("patch-desk approve {id}"))
    };
    message.words(format!(". {}", deadline(ask.deadline)))
}

pub(super) fn settled(ask: &Ask, answer: &Answer) -> Message {
    let word = if answer.approved { "approved" } else { "denied" };
    let mut message = Message::new("Request ").name(&ask.id).words(format!(" was {word}"));
    if answer.scope != Scope::Once {
        message = message.words(format!(" ({})", answer.scope.name()));
    }
    message = match answer.via.as_str() {
        "timeout" | "withdrawn" => message,
        via => message.words(" by ").name(&answer.who).words(", via ").name(via),
    };
    if let Some(reason) = &answer.reason {
        message = message.words(": ").code(&secret::mask(reason));
    }
    message.words(".\nIt was for ").code(&secret::mask(&ask.summary)).words(".")
}

pub(super) fn ready(state: &RunState) -> Message {
    let summary = Summary::of(state);
    let status = summary.status.map_or("unfinished", |status| status.name());
    let size = format!(
        "{}, +{} -{}",
        words::count(summary.files as usize, "file"),
        summary.added,
        summary.removed
    );
    let outcome = match summary.files {
        0 => format!(" has ended with no patch: {status}."),
        _ => format!(" is ready for review: {status} ({size})."),
    };
    Message::new("Run ")
        .name(&summary.run)
        .words(" in ")
        .code(&secret::mask(base_name(&summary.repo)))
        .words(outcome)
        .block(&shown(format!("{}\n{}", summary.title, summary.headline).trim()))
        .words("Open it with ")
        .code(&format!("patch-desk review {}", summary.run))
        .words(".")
}

pub(super) fn notice(text: &str) -> Message {
    Message::new("Notice:").block(&shown(text))
}

pub(super) fn not_allowed(incoming: &IncomingMessage, room: &Room) -> Message {
    Message::new("Nothing was done: ")
        .name(&incoming.sender)
        .words(" is not allowed to give that command. Each run and vault lists who is, in ")
        .code(&format!("{}_ALLOWED_USERS", room.via().to_uppercase()))
        .words(" or its config.")
}

/// `why` may repeat what the person typed.
pub(super) fn refusal(why: &str) -> Message {
    Message::new("Nothing was done:").block(&shown(why))
}

/// A time as well as a span, since the message may be sent or read much later.
fn deadline(deadline: Timestamp) -> String {
    let left = Timestamp::now().duration_until(deadline).as_secs_f64().round().max(1.0);
    let left = words::duration((left * 1000.0) as u64).replace(".0 s", " s");
    format!("With no answer in {left} (by {} UTC), it is denied.", deadline.strftime("%F %T"))
}
