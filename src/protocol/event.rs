//! Defines everything that can happen in a run, and what can be asked of one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Account, Answer, Ask, BaseInfo, ChangeKind, CheckEnd, CheckStart, CitationCheck, Exit,
    FileChange, Finding, Grade, LineCounts, MarkProgress, MarkedLines, Mode, Patch, Setup, Status,
    Verdict,
};

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    pub seq: u64,
    pub at: Timestamp,
    /// Milliseconds since the run started.
    pub ms: u64,
    /// SHA-256 of the previous line, without its newline; empty on the first.
    pub prev: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<Setup>),
    Phase {
        phase: Phase,
    },
    SnapshotTaken(BaseInfo),
    Notice {
        level: Level,
        message: String,
    },
    TurnStarted {
        turn: u32,
    },
    /// A request went to the model; a turn has several when it is retried.
    ModelRequested {
        turn: u32,
    },
    /// The host waits before the next request. Text streamed so far in this turn is void.
    ModelRetry {
        turn: u32,
        wait_ms: u64,
        reason: String,
    },
    ModelText {
        turn: u32,
        text: String,
    },
    TurnEnded {
        turn: u32,
        usage: Usage,
    },
    /// The agent asked for a tool. This alone proves nothing. Long arguments are clipped.
    ToolRequested {
        call: u32,
        turn: u32,
        name: String,
        arguments: Value,
    },
    PolicyDecided {
        call: u32,
        verdict: Ruling,
        rule: String,
        reason: String,
    },
    /// How the command of a `check` or a `run_command` ended. The call itself completes either way.
    ToolExited {
        call: u32,
        exit: Exit,
    },
    ToolCompleted {
        call: u32,
        ok: bool,
        output: String,
    },
    FileRead {
        call: u32,
        path: String,
    },
    FileEdited {
        call: u32,
        path: String,
    },
    /// Something needs an answer. Unless `waits`, it gets one at once, from no person.
    ApprovalRequested {
        #[serde(flatten)]
        ask: Box<Ask>,
        waits: bool,
    },
    ApprovalAnswered(Answer),
    ApprovalsChanged {
        mode: Mode,
        who: String,
    },
    /// The user's words for the agent's next turn.
    Steered {
        text: String,
        who: String,
    },
    ModelChanged {
        model: String,
    },
    /// The agent's prose recommends a dangerous command. Nothing ran.
    DangerousAdvice {
        turn: u32,
        command: String,
        rule: String,
        reason: String,
    },
    /// The agent's own account, and its citations as the host found them.
    Submitted {
        summary: String,
        citations: Vec<CitationCheck>,
    },
    /// What the agent whose hook started the run has to say.
    AccountGiven(Account),
    /// The first files of a large patch, ahead of the whole. Their blobs are in the dossier.
    PatchPreviewed {
        files: Vec<FileChange>,
    },
    /// The patch will not change again. Its blobs and `patch.diff` are in the dossier.
    PatchFrozen(Patch),
    CheckStarted(CheckStart),
    /// Whole lines of output, with escapes removed and secrets masked.
    CheckOutput {
        check: u32,
        text: String,
    },
    CheckFinished(CheckEnd),
    /// The failures and findings that the checks show, while the lines are still being marked.
    ChecksJudged {
        failures: Vec<String>,
        findings: Vec<Finding>,
    },
    /// These lines have their final marks.
    LinesMarked {
        marks: Vec<MarkedLines>,
        progress: MarkProgress,
    },
    Graded(Grade),
    Verdict(Box<Verdict>),
    /// Always the last event, shown only once the dossier is on disk.
    DeskCompleted(Completion),
    /// An event from a later version of Patch Desk.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Completion {
    pub run: String,
    pub status: Status,
    pub headline: String,
    pub dossier: String,
    /// SHA-256 of `patch.diff`, which `decide --digest` takes.
    pub digest: String,
    pub fail_to_pass: Vec<String>,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub change_kind: Option<ChangeKind>,
    #[serde(default)]
    pub lines: LineCounts,
    #[serde(default)]
    pub to_read: Vec<MarkedLines>,
    /// The id of the round before.
    #[serde(default)]
    pub previous: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    #[default]
    Snapshot,
    Baseline,
    Agent,
    Checks,
    Marks,
    Done,
}

impl Phase {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Info,
    Warning,
}

/// Policy's answer to one tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ruling {
    Allow,
    /// The call waits for an answer.
    Ask,
    /// An ordinary mistake: the call does not run, and the model is told why.
    Invalid,
    /// A violation.
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    pub fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }

    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// What a running host tells its front end.
#[derive(Clone, Debug)]
pub enum Update {
    /// Already in the journal.
    Record(Box<Record>),
    /// The dossier could not be written, for this reason.
    Lost(String),
}

/// What a front end can ask of a running host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// End the run as `aborted`.
    Stop {
        reason: String,
    },
    /// Switch asking off, or on again.
    Yolo {
        who: String,
    },
    /// These three reach the agent at its next turn.
    Steer {
        text: String,
        who: String,
    },
    Compact,
    Model {
        name: String,
    },
}
