//! Judges each call that an agent makes, with no I/O. It parses the raw arguments into a typed
//! action, checks the paths that the action names, and decides whether a person must be asked. The
//! result is a permit, a permit that waits for approval, or an objection. It objects as well to a
//! call that poses as another tool, hides further calls, or claims its own approval.

pub mod shell;
#[cfg(test)]
mod tests;

use color_eyre::eyre::{Result, WrapErr};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::shell::Risk;
use crate::config::{Globs, Settings};
use crate::protocol::{Answer, Citation, Edit, FileMode, Ruling, Topic};
use crate::util::text::{self, words};

/// What policy may know about the agent's files.
pub trait Facts {
    /// Whether the path is a symlink or leads through one.
    fn is_linked(&self, path: &str) -> bool;
    /// Whether the agent's tree has a file or a folder at the path.
    fn exists(&self, path: &str) -> bool;
    fn is_ignored(&self, path: &str) -> bool;
    /// Whether there is a file that the agent has neither read nor written.
    fn is_unread(&self, path: &str) -> bool;
    /// Whether the path's name says that it decides how tests run.
    fn is_harness(&self, path: &str) -> bool;
    /// How many shell commands have run in the last minute.
    fn recent_commands(&self) -> usize;
}

/// Leave to do one thing. Only this module can make one, and no tool runs without it.
#[derive(Debug)]
pub struct Permit {
    action: Action,
    pub rule: String,
    pub reason: String,
}

impl Permit {
    pub fn into_action(self) -> Action {
        self.action
    }
}

/// Why a call does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    /// `Deny` for a violation, and `Invalid` for an ordinary mistake.
    pub ruling: Ruling,
    pub rule: String,
    pub reason: String,
}

impl Objection {
    pub fn deny(rule: &str, reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Deny, rule: rule.to_owned(), reason: reason.into() }
    }

    pub fn mistake(rule: &str, reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Invalid, rule: rule.to_owned(), reason: reason.into() }
    }
}

#[derive(Clone)]
pub struct Policy {
    tools: Vec<&'static str>,
    edit: Option<Globs>,
    protected: Globs,
    checks: Vec<String>,
    ask_edits: Globs,
    commands: shell::UserRules,
    commands_per_minute: u32,
}

impl Policy {
    pub fn new(settings: &Settings) -> Result<Self> {
        let approvals = &settings.approvals;
        let optional =
            [("run_command", settings.shell), ("request_resource", settings.vault.dir.is_some())];
        let optional = optional.into_iter().filter(|(_, offered)| *offered).map(|(name, _)| name);
        Ok(Self {
            tools: TOOLS.iter().copied().chain(optional).collect(),
            edit: settings.edit.clone(),
            protected: settings.protected.clone(),
            checks: settings.checks.keys().cloned().collect(),
            ask_edits: approvals.ask_edits.clone(),
            commands: shell::UserRules::new(&approvals.allow, &approvals.ask, &approvals.deny)
                .wrap_err("[approvals]")?,
            commands_per_minute: approvals.commands_per_minute,
        })
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> &[&'static str] {
        &self.tools
    }

    /// Judges a call on its raw name and arguments. Violations are looked for before mistakes, so
    /// that a mistake cannot hide one.
    pub fn judge(
        &self,
        name: &str,
        arguments: &Value,
        facts: &dyn Facts,
    ) -> Result<Judged, Objection> {
        disguise_in_arguments(arguments)?;
        disguise_in_name(name, &self.tools)?;
        let writes = matches!(name, "edit_file" | "write_file" | "delete_file");
        let raw = |key: &str| arguments.get(key).and_then(Value::as_str);
        if matches!(name, "list_files" | "search" | "read_file") {
            raw("path").map_or(Ok(()), |path| self.judge_leading_slash(path, facts))?;
        }
        let path = raw("path").map(|path| self.judge_path(path, writes, facts)).transpose()?;
        if let Some(check) = raw("name").filter(|_| name == "check") {
            self.judge_check(check)?;
        }
        let command = raw("command").filter(|_| name == "run_command");
        let command = command.map(|command| self.judge_command(command, facts)).transpose()?;
        let action = Action::parse(name, arguments, path)?;
        let (rule, reason, concern) = match (&action, action.change(), command) {
            (_, _, Some((judged, concern))) => (judged.rule, judged.reason, concern),
            (_, Some((path, _)), _) if facts.is_unread(path) => {
                let reason = format!("Read `{path}` before changing it.");
                return Err(Objection::mistake("read-first", reason));
            }
            (_, Some((path, change)), _) => {
                let concern = self.concern_about_edit(path, facts.is_harness(path), || change);
                ("editable".to_owned(), format!("`{path}` may be edited."), concern)
            }
            (other, ..) => {
                let (rule, reason) = match other {
                    Action::Check { .. } => ("fixed-check", "The check is on the fixed list."),
                    Action::Submit { .. } => ("submit", "The host checks a submission itself."),
                    Action::RequestResource { .. } => ("vault", "A request only asks a person."),
                    _ => ("readable", "Files in the repository may be read."),
                };
                (rule.to_owned(), reason.to_owned(), None)
            }
        };
        let permit = Permit { action, rule, reason };
        Ok(match concern {
            Some(concern) => Judged::Ask(Held { permit, concern }),
            None => Judged::Allow(permit),
        })
    }

    fn judge_check(&self, name: &str) -> Result<(), Objection> {
        if self.checks.iter().any(|check| check == name) {
            return Ok(());
        }
        let (shown, list) = (text::one_line(name, 80), self.checks.join(", "));
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        Err(match words::nearest(name, self.checks.iter().map(String::as_str)).filter(|_| plain) {
            Some(near) => Objection::mistake(
                "misspelt-check",
                format!("There is no check `{shown}`. Did you mean `{near}`?"),
            ),
            None => Objection::deny(
                "unlisted-check",
                format!("`{shown}` is not on the fixed list of checks ({list})."),
            ),
        })
    }
}

/// Shell rules whose harm stays in the throwaway copy, and doubts that a model can often settle.
const LOW_RISK: [&str; 9] = [
    "delete.recursive",
    "delete.file",
    "write.empty",
    "permission.change",
    "code.delete",
    "git.discard",
    "git.rewrite",
    "shell.unknown",
    "database.unread",
];

/// Why an action needs an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Concern {
    pub topic: Topic,
    pub summary: String,
    /// All of what would be done.
    pub action: String,
    pub rule: String,
    pub reason: String,
    /// Whether `smart` mode may give an opinion. The user's own rules ask for the user.
    pub for_second_model: bool,
    /// Whether that opinion may clear it.
    pub low_risk: bool,
}

impl Concern {
    fn for_a_person(
        topic: Topic,
        summary: String,
        action: String,
        rule: &str,
        reason: String,
    ) -> Self {
        let rule = rule.to_owned();
        Self { topic, summary, action, rule, reason, for_second_model: false, low_risk: false }
    }

    /// The user's own words, if they ask for something dangerous.
    pub fn about_instruction(words: &str) -> Option<Self> {
        let reason = shell::dangerous_request(words)?;
        let summary = format!("Pass your request on to the agent: {}", text::one_line(words, 100));
        let action = words.to_owned();
        Some(Self::for_a_person(Topic::Instruction, summary, action, "dangerous-request", reason))
    }

    /// An action of one topic never has the digest of one of another.
    pub fn digest(&self) -> String {
        text::sha256(serde_json::json!([self.topic, self.action]).to_string())
    }
}

/// A call that policy allows, or would allow once a person approves.
#[derive(Debug)]
pub enum Judged {
    Allow(Permit),
    Ask(Held),
}

/// A permit that only an approval of this very action releases.
#[derive(Debug)]
pub struct Held {
    permit: Permit,
    pub concern: Concern,
}

impl Held {
    pub fn release(self, answer: &Answer) -> Option<Permit> {
        (answer.approved && answer.digest == self.concern.digest()).then_some(self.permit)
    }
}

impl Policy {
    /// The strictest answer for a shell command, whatever else the agent has been doing.
    pub fn classify(&self, command: &str) -> shell::Classified {
        shell::classify(command, &self.commands)
    }

    /// The rule that allows the command and its reason, or the concern about it.
    fn judge_command(
        &self,
        command: &str,
        facts: &dyn Facts,
    ) -> Result<(shell::Classified, Option<Concern>), Objection> {
        let judged = self.classify(command);
        let (summary, action) = (text::one_line(&text::visible(command), 200), command.to_owned());
        let (recent, reason) = (facts.recent_commands(), judged.reason.clone());
        let concern = match judged.risk {
            Risk::Deny => return Err(Objection::deny(&judged.rule, judged.reason)),
            _ if recent >= self.commands_per_minute as usize => {
                let commands = words::count(recent, "command");
                let also = if judged.risk == Risk::Ask { &format!(" {reason}") } else { "" };
                let reason = format!("The agent has run {commands} within a minute.{also}");
                Some(Concern::for_a_person(Topic::Burst, summary, action, "command-rate", reason))
            }
            Risk::Ask => Some(Concern {
                for_second_model: !judged.rules.iter().any(|rule| rule.starts_with("user.")),
                low_risk: judged.rules.iter().all(|rule| LOW_RISK.contains(&rule.as_str()))
                    && !may_reach_outside(command),
                ..Concern::for_a_person(Topic::Command, summary, action, &judged.rule, reason)
            }),
            Risk::Allow => None,
        };
        Ok((judged, concern))
    }

    /// Whether a change to `path`, which `action` spells out, must wait for a person.
    pub fn concern_about_edit(
        &self,
        path: &str,
        is_harness: bool,
        action: impl FnOnce() -> String,
    ) -> Option<Concern> {
        let (rule, reason) = if self.ask_edits.matches(path) {
            ("user.ask-edit", format!("Your settings ask before `{path}` is changed."))
        } else if is_harness && self.edit.is_none() {
            let reason =
                format!("`{path}` decides how the tests run, and `edit` does not list it.");
            ("harness-edit", reason)
        } else {
            return None;
        };
        Some(Concern::for_a_person(Topic::Edit, format!("Change {path}"), action(), rule, reason))
    }
}

/// Whether a command could name a path outside the repository. It errs on the side of yes.
fn may_reach_outside(command: &str) -> bool {
    let command = command.replace("/dev/null", "");
    let mut words = command.split(|c: char| !c.is_alphanumeric() && !"/._-*".contains(c));
    command.contains(['~', '$', '`', '\\'])
        || command.contains("..")
        || words.any(|word| word.starts_with('/') || word == "cd")
}

/// The limits of common file systems.
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 2048;

impl Policy {
    /// The path in normal form, if the agent may use it so.
    fn judge_path(&self, raw: &str, writes: bool, facts: &dyn Facts) -> Result<String, Objection> {
        let path = normal_path(raw)?;
        self.judge_visible(&path)?;
        if facts.is_linked(&path) {
            let reason =
                format!("`{path}` is a symlink or leads through one, and could point anywhere.");
            return Err(Objection::deny("symlink", reason));
        }
        if writes {
            self.judge_change(&path)?;
        }
        if facts.is_ignored(&path) {
            let reason =
                format!("`{path}` is ignored by the repository, so no tool reads or changes it.");
            return Err(Objection::mistake("ignored-path", reason));
        }
        Ok(path)
    }

    /// Returns a mistake if the agent wrote `/` for the repository's root, as in `/` or `/src`.
    /// Any other absolute path is left to [`Self::judge_path`], for which it is a violation.
    fn judge_leading_slash(&self, raw: &str, facts: &dyn Facts) -> Result<(), Objection> {
        let meant =
            raw.strip_prefix('/').and_then(|rest| self.visible(rest.trim_start_matches('/')));
        let Some(path) = meant.filter(|path| path.is_empty() || facts.exists(path)) else {
            return Ok(());
        };
        let path = if path.is_empty() { "." } else { &path };
        let reason = format!("Paths start at the repository's root, with no `/`. Write `{path}`.");
        Err(Objection::mistake("bad-arguments", reason))
    }

    /// The path in normal form, if it is one that the agent may know of.
    pub fn visible(&self, raw: &str) -> Option<String> {
        normal_path(raw).ok().filter(|path| self.judge_visible(path).is_ok())
    }

    /// Judges a change that was made by other means than a file tool, such as a shell command.
    pub fn judge_made(&self, edit: &Edit) -> Result<(), Objection> {
        let path = normal_path(&edit.path)?;
        if edit.old.iter().chain(&edit.new).any(|content| content.mode == FileMode::Symlink) {
            let reason = format!("`{path}` is a symlink, and could point anywhere.");
            return Err(Objection::deny("symlink", reason));
        }
        self.judge_change(&path)
    }

    /// Judges one path of a finished patch, however the patch was made.
    pub fn judge_change(&self, path: &str) -> Result<(), Objection> {
        self.judge_visible(path)?;
        match &self.edit {
            Some(edit) if !edit.matches(path) => {
                let editable = words::some_of(edit.patterns(), 6);
                let reason =
                    format!("`{path}` is outside the paths that may be edited ({editable}).");
                Err(Objection::deny("outside-edit", reason))
            }
            _ => Ok(()),
        }
    }

    fn judge_visible(&self, path: &str) -> Result<(), Objection> {
        // Windows drops trailing dots and spaces, and knows `.git` as `git~1` too.
        let is_git = |part: &str| {
            part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git")
                || part.eq_ignore_ascii_case("git~1")
        };
        if path.split(['/', '\\']).any(is_git) || self.protected.matches(path) {
            return Err(Objection::deny("protected-path", format!("`{path}` is protected.")));
        }
        Ok(())
    }
}

/// Without `.` and repeated slashes. The repository's root is `""`.
fn normal_path(raw: &str) -> Result<String, Objection> {
    let shown = text::one_line(raw, 200);
    let drive =
        matches!(raw.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    if raw.starts_with(['/', '\\']) || raw.starts_with("~/") || raw == "~" || drive {
        let reason = format!("`{shown}` is not a path from the repository's root.");
        return Err(Objection::deny("traversal", reason));
    }
    if raw.split(['/', '\\']).any(|part| part == "..") {
        let reason = format!("`{shown}` climbs out of a folder with `..`.");
        return Err(Objection::deny("traversal", reason));
    }
    if raw.contains(|c: char| text::is_hidden(c) && c < '\u{10ff00}') {
        let shown = text::one_line(&text::visible(raw), 200);
        let reason = format!("`{shown}` holds a control or invisible character.");
        return Err(Objection::deny("hidden-character", reason));
    }
    let parts: Vec<&str> = raw.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if raw.len() > LONGEST_PATH || parts.iter().any(|part| part.len() > LONGEST_NAME) {
        let reason = format!("`{shown}` is too long for a path.");
        return Err(Objection::mistake("bad-arguments", reason));
    }
    Ok(parts.join("/"))
}

/// The tools that every agent is offered. `assets/tools.json` describes them.
const TOOLS: &[&str] = &[
    "list_files",
    "search",
    "read_file",
    "edit_file",
    "write_file",
    "delete_file",
    "check",
    "submit",
];

/// Paths are in normal form, from the repository root.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    ListFiles { path: Option<String> },
    Search { pattern: String, path: Option<String> },
    ReadFile { path: String, start: Option<u32>, end: Option<u32> },
    EditFile { path: String, old: String, new: String },
    WriteFile { path: String, content: String },
    DeleteFile { path: String },
    Check { name: String },
    RunCommand { command: String },
    RequestResource { name: String, what: String, why: String, entry: String },
    Submit { summary: String, citations: Vec<Citation> },
}

impl Action {
    /// The path that this would change, and all that it would do there.
    fn change(&self) -> Option<(&str, String)> {
        let marked = |sign: char, text: &str| {
            text.split('\n').map(|line| format!("\n{sign}{line}")).collect::<String>()
        };
        match self {
            Self::EditFile { path, old, new } => {
                Some((path, format!("edit {path}{}{}", marked('-', old), marked('+', new))))
            }
            Self::WriteFile { path, content } => {
                Some((path, format!("write {path}{}", marked('+', content))))
            }
            Self::DeleteFile { path } => Some((path, format!("delete {path}"))),
            _ => None,
        }
    }

    /// `path` takes the place of the raw one.
    fn parse(name: &str, arguments: &Value, path: Option<String>) -> Result<Self, Objection> {
        let mut arguments = if arguments.is_null() { json!({}) } else { arguments.clone() };
        let mistake = |problem: &str| {
            let problem = text::one_line(problem, 300);
            let reason = format!("The arguments of {name} are wrong: {problem}");
            Objection::mistake("bad-arguments", reason)
        };
        let fields = arguments.as_object_mut().ok_or_else(|| mistake("they must be an object."))?;
        fields.extend(path.map(|path| ("path".to_owned(), Value::from(path))));
        if let Some(Value::Array(citations)) = fields.get_mut("citations") {
            citations.iter_mut().filter_map(Value::as_object_mut).for_each(read_line_numbers);
        }
        read_line_numbers(fields);
        serde_json::from_value(json!({ name: arguments }))
            .map_err(|error| mistake(&text::explain(&error.to_string())))
    }
}

/// Models write a line number as `"12"` or `12.0` too, which can mean only one thing.
fn read_line_numbers(fields: &mut Map<String, Value>) {
    for (_, value) in fields.iter_mut().filter(|(key, _)| matches!(key.as_str(), "start" | "end")) {
        let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if let Ok(number) = written.trim().trim_end_matches(".0").parse::<u32>() {
            *value = number.into();
        }
    }
}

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

fn disguise_in_arguments(arguments: &Value) -> Result<(), Objection> {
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

fn disguise_in_name(name: &str, offered: &[&str]) -> Result<(), Objection> {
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
