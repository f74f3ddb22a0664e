//! Reads the event that an agent sends when it is about to stop, and writes the answer.
//!
//! Some agents also run another's hooks, so the caller is told by its event and by nothing else.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::secret;
use crate::util::text;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Copilot,
    Cursor,
    Pi,
}

impl Agent {
    /// How long it waits for a hook whose settings name no limit. Cursor's is not documented.
    pub fn default_patience(self) -> Duration {
        Duration::from_secs(match self {
            Self::Copilot | Self::Cursor => 30,
            Self::Gemini => 60,
            Self::Claude | Self::Codex | Self::Pi => 600,
        })
    }
}

/// An agent has ended its turn.
pub struct Stop {
    pub agent: Agent,
    pub session: String,
    pub folder: PathBuf,
    pub transcript: Option<PathBuf>,
    /// A hook kept this turn going.
    pub was_sent_back: bool,
    /// The request and the last words, if the event has them. A transcript can lag behind.
    pub asked: Option<String>,
    pub said: Option<String>,
}

pub enum Answer {
    /// With words for the user.
    LetStop(Option<String>),
    /// With words for the agent.
    SendBack(String),
}

impl Stop {
    /// `None` if the event is not the end of a turn.
    pub fn read(event: &Value) -> Option<Self> {
        let field = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| event[name].as_str().filter(|it| !it.is_empty()))
                .map(str::to_owned)
        };
        let has = |name: &str| event.get(name).is_some();
        let transcript = field(&["transcript_path", "transcriptPath"]);
        let in_transcript =
            |part: &str| transcript.as_ref().is_some_and(|path| path.contains(part));
        let name = field(&["hook_event_name"]);
        let agent = match name.as_deref() {
            _ if has("conversation_id") || has("workspace_roots") => Agent::Cursor,
            Some("AfterAgent") => Agent::Gemini,
            Some("agent_before_settle") => Agent::Pi,
            _ if has("sessionId") || has("stop_reason") || in_transcript("/session-state/") => {
                Agent::Copilot
            }
            _ if has("turn_id") || in_transcript("/rollout-") => Agent::Codex,
            _ => Agent::Claude,
        };
        let ends = ["Stop", "stop", "agentStop", "AfterAgent", "agent_before_settle"];
        let is_end = name.is_none_or(|name| ends.contains(&name.as_str()))
            && field(&["status"]).is_none_or(|status| status == "completed")
            // Claude Code only pauses while it has work in the background.
            && event["background_tasks"].as_array().is_none_or(Vec::is_empty);
        let folder = field(&["cwd"]).or(event["workspace_roots"][0].as_str().map(str::to_owned));
        Some(Self {
            agent,
            session: field(&["session_id", "sessionId", "conversation_id"]).unwrap_or_default(),
            folder: folder.filter(|_| is_end)?.into(),
            transcript: transcript.map(PathBuf::from),
            was_sent_back: event["stop_hook_active"] == true
                || event["loop_count"].as_u64() > Some(0),
            asked: field(&["prompt"]),
            said: field(&["last_assistant_message", "prompt_response"]),
        })
    }
}

impl Answer {
    /// Codex fails a hook whose answer has a key that it does not know, so each gets only its own.
    pub fn json(&self, agent: Agent) -> Value {
        let safe = |words: &str| text::visible_block(&secret::mask(words)).into_owned();
        match (self, agent) {
            (Self::SendBack(reason), Agent::Cursor) => json!({ "followup_message": safe(reason) }),
            (Self::SendBack(reason), _) => json!({ "decision": "block", "reason": safe(reason) }),
            (Self::LetStop(None), _) | (_, Agent::Cursor | Agent::Copilot) => json!({}),
            (Self::LetStop(Some(words)), _) => json!({ "systemMessage": safe(words) }),
        }
    }
}
