//! Reads from an agent's transcript what it was asked, what it said last, and which commands it ran.
//!
//! None of these formats is a stable interface, and the agent can write the file. So each record is
//! read by its shape, anything unknown is passed over, and all of it is only the agent's word. An
//! exit code is given only where the transcript states it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::reason::OPENING;
use super::{Agent, Stop};
use crate::protocol::{Account, CommandRun};
use crate::util::text::json::{items, word};

/// How much is read from the start for the time, and from the end for the last turn.
const HEAD_BYTES: u64 = 256 << 10;
const TAIL_BYTES: u64 = 32 << 20;
/// How long to wait for an agent to write the end of its turn.
const MOST_LAG: Duration = Duration::from_secs(1);
const SHELLS: [&str; 7] =
    ["Bash", "bash", "Shell", "shell", "shell_command", "exec_command", "run_shell_command"];

fn open(path: &Path) -> io::Result<File> {
    // A pipe would never end.
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a plain file"))
    }
}

fn records(bytes: &[u8]) -> impl Iterator<Item = Value> {
    let lines = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes).split(|byte| *byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(line).ok())
}

/// When the session began.
pub fn started(stop: &Stop) -> Option<Timestamp> {
    let mut head = Vec::new();
    open(stop.transcript.as_ref()?).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let time = |record: Value| {
        ["timestamp", "startTime"].iter().find_map(|key| word(&record[key]).parse().ok())
    };
    records(&head)
        .find_map(time)
        .filter(|at| (Timestamp::UNIX_EPOCH..=Timestamp::now()).contains(at))
}

pub fn account(stop: &Stop) -> Account {
    let mut turn = Turn::default();
    let path =
        || stop.transcript.as_deref().ok_or_else(|| io::Error::other("the agent named none"));
    let mut problem = None;
    let deadline = Instant::now() + MOST_LAG;
    while problem.is_none() && !turn.is_whole {
        turn = Turn::default();
        problem = path().and_then(|path| turn.read(path)).err();
        // Copilot writes its records late, and the start of this hook is the last of them.
        turn.is_whole |= stop.agent != Agent::Copilot || Instant::now() > deadline;
        if !turn.is_whole {
            thread::sleep(MOST_LAG / 20);
        }
    }
    // Gemini's event joins all that it has said in the turn, before a hook sent it back too.
    let said = stop.said.clone().filter(|all| {
        stop.agent != Agent::Gemini
            || !turn.said.as_ref().is_some_and(|last| all.trim_end().ends_with(last.trim_end()))
    });
    Account {
        asked: stop.asked.clone().filter(|asked| !asked.contains(OPENING)).or(turn.asked),
        said: said.or(turn.said),
        commands: turn.commands,
        problem: problem.map(|error| format!("Its transcript could not be read: {error}.")),
    }
}

/// All that has happened since the user last spoke.
#[derive(Default)]
struct Turn {
    asked: Option<String>,
    said: Option<String>,
    commands: Vec<CommandRun>,
    /// The index of each command by the id of its call.
    calls: HashMap<String, usize>,
    /// Nothing more of the turn will be written.
    is_whole: bool,
}

impl Turn {
    fn read(&mut self, path: &Path) -> io::Result<()> {
        let (mut file, mut bytes) = (open(path)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        // Gemini once wrote one object with all its messages.
        let whole =
            serde_json::from_slice(&bytes).ok().filter(|it: &Value| it["messages"].is_array());
        let all = whole.map_or_else(|| records(&bytes).collect(), |whole| vec![whole]);
        in_force(all).iter().for_each(|record| self.add(record));
        match self.asked.is_some() || self.said.is_some() || !self.commands.is_empty() {
            true => Ok(()),
            false => Err(io::Error::other("it has no record in a known format")),
        }
    }

    fn add(&mut self, record: &Value) {
        let (message, payload, data) = (&record["message"], &record["payload"], &record["data"]);
        self.is_whole = record["type"] == "hook.start" && data["hookType"] == "agentStop";
        match word(&record["type"]) {
            _ if record["isSidechain"] == true
                || record["isMeta"] == true
                || record["isCompactSummary"] == true => {}
            // Claude Code, Cursor and Pi.
            _ if message.is_object() => {
                let role = [&message["role"], &record["role"], &record["type"]]
                    .into_iter()
                    .find_map(Value::as_str);
                self.message(role.unwrap_or_default(), message);
            }
            // Codex.
            "event_msg" if payload["type"] == "user_message" => self.ask(word(&payload["message"])),
            "event_msg" if payload["item"]["type"] == "UserMessage" => {
                self.ask(&text_of(&payload["item"]["content"]))
            }
            "response_item" => match word(&payload["type"]) {
                "message" if payload["role"] == "assistant" => {
                    self.say(text_of(&payload["content"]))
                }
                "function_call" => {
                    self.call(&payload["call_id"], &payload["name"], &payload["arguments"])
                }
                "function_call_output" => {
                    let output = text_of(&payload["output"]);
                    let mut head =
                        output.lines().take_while(|line| !line.starts_with("Output:")).take(8);
                    let leads = ["Process exited with code ", "Exit code: "];
                    let code =
                        head.find_map(|line| leads.iter().find_map(|lead| line.strip_prefix(lead)));
                    self.ended(&payload["call_id"], code);
                }
                _ => {}
            },
            // Gemini.
            "user" => self.ask(&text_of(&record["content"])),
            "gemini" => {
                self.say(text_of(&record["content"]));
                for call in items(&record["toolCalls"]) {
                    self.call(&call["id"], &call["name"], &call["args"]);
                    let output = word(&call["result"][0]["functionResponse"]["response"]["output"]);
                    self.ended(
                        &call["id"],
                        output.lines().rev().take(5).find_map(|it| it.strip_prefix("Exit Code: ")),
                    );
                }
            }
            // Copilot.
            "user.message" => self.ask(word(&data["content"])),
            "assistant.message" => {
                self.say(text_of(&data["content"]));
                for call in items(&data["toolRequests"]) {
                    self.call(&call["toolCallId"], &call["name"], &call["arguments"]);
                }
            }
            "tool.execution_complete" => {
                let output = text_of(&data["result"]) + word(&data["result"]["content"]);
                let last = output
                    .trim_end()
                    .strip_suffix('>')
                    .and_then(|it| it.rsplit_once("with exit code "));
                self.ended(&data["toolCallId"], last.map(|(_, code)| code));
            }
            _ => {}
        }
    }

    fn message(&mut self, role: &str, message: &Value) {
        let content = &message["content"];
        match role {
            "user" => self.ask(&text_of(content)),
            "assistant" => self.say(text_of(content)),
            "toolResult" if message["isError"] == true => {
                let output = text_of(content);
                let last = output.trim_end().rsplit_once("Command exited with code ");
                self.ended(&message["toolCallId"], last.map(|(_, code)| code));
            }
            _ => {}
        }
        for block in items(content) {
            match word(&block["type"]) {
                "tool_use" => self.call(&block["id"], &block["name"], &block["input"]),
                "toolCall" => self.call(&block["id"], &block["name"], &block["arguments"]),
                "tool_result" if block["is_error"] == true => {
                    let output = text_of(&block["content"]);
                    self.ended(
                        &block["tool_use_id"],
                        output.lines().next().and_then(|it| it.strip_prefix("Exit code ")),
                    );
                }
                _ => {}
            }
        }
    }

    /// Hooks and the agent's own harness speak as the user too.
    fn ask(&mut self, text: &str) {
        let query =
            text.split_once("<user_query>").and_then(|(_, rest)| rest.split_once("</user_query>"));
        let text = query.map_or(text, |(query, _)| query).trim();
        let injected = [
            "Stop hook feedback:",
            "<system-reminder>",
            "<local-command",
            "<task-notification>",
            "[Request interrupted",
        ];
        if text.contains(OPENING) {
            // What it said before it was sent back was about another patch.
            self.said = None;
        } else if !text.is_empty() && !injected.iter().any(|it| text.starts_with(it)) {
            *self = Self { asked: Some(text.to_owned()), ..Self::default() };
        }
    }

    fn say(&mut self, text: String) {
        self.said = Some(text).filter(|text| !text.trim().is_empty()).or(self.said.take());
    }

    fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let parsed = arguments.as_str().and_then(|json| serde_json::from_str::<Value>(json).ok());
        let arguments = parsed.as_ref().unwrap_or(arguments);
        let command = match arguments.get("command").unwrap_or(&arguments["cmd"]) {
            Value::Array(words) => match &Vec::from_iter(words.iter().map(word))[..] {
                [_, "-c" | "-lc", line] => (*line).to_owned(),
                words => words.join(" "),
            },
            line => word(line).to_owned(),
        };
        if SHELLS.contains(&word(name)) && !command.is_empty() {
            self.calls.insert(word(id).to_owned(), self.commands.len());
            self.commands.push(CommandRun { command, exit_code: None });
        }
    }

    fn ended(&mut self, id: &Value, code: Option<&str>) {
        if let Some(index) = id.as_str().and_then(|id| self.calls.get(id)) {
            self.commands[*index].exit_code = code.and_then(|code| code.trim().parse().ok());
        }
    }
}

/// The records that count, once Gemini's rewrites and rewinds and Pi's abandoned branches are applied.
fn in_force(all: Vec<Value>) -> Vec<Value> {
    let (mut kept, mut places) = (Vec::<Value>::new(), HashMap::<String, usize>::new());
    for mut record in all {
        if let Some(place) = record["$rewindTo"].as_str().and_then(|id| places.get(id)) {
            kept.truncate(*place);
            continue;
        }
        let holder = if record.get("$set").is_some() { "/$set/messages" } else { "/messages" };
        let records = match record.pointer_mut(holder).map(Value::take) {
            Some(Value::Array(messages)) => {
                kept.clear();
                messages
            }
            _ => vec![record],
        };
        for record in records {
            let id = word(&record["id"]).to_owned();
            match places.get(&id).and_then(|place| kept.get_mut(*place)) {
                Some(earlier) if !id.is_empty() && earlier["id"] == record["id"] => {
                    *earlier = record
                }
                _ => {
                    places.insert(id, kept.len());
                    kept.push(record);
                }
            }
        }
    }
    if kept.last().is_some_and(|last| last.get("parentId").is_some() && last.get("data").is_none())
    {
        let (mut branch, mut next) = (HashSet::new(), kept.len().checked_sub(1));
        while let Some(place) = next.filter(|place| *place < kept.len() && branch.insert(*place)) {
            next = kept[place]["parentId"].as_str().and_then(|id| places.get(id)).copied();
        }
        let mut places = 0..;
        kept.retain(|_| places.next().is_some_and(|place| branch.contains(&place)));
    }
    kept
}

/// The text of a string or of a list of parts, without thoughts and what the harness has added.
fn text_of(content: &Value) -> String {
    let parts = items(content)
        .iter()
        .filter(|part| part["thought"] != true)
        .filter_map(|part| part["text"].as_str());
    let parts = parts.filter(|text| !text.starts_with("<system-reminder>"));
    Vec::from_iter(content.as_str().into_iter().chain(parts)).join("\n")
}
