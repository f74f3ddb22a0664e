//! Parses and completes the commands that follow `/` or `:`.

use super::Launch;
use crate::approval::slash::{self, Slash};

/// A command as it was understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UiCommand {
    Launch(Launch),
    Open(String),
    Inbox,
    Grid,
    Filter(String),
    Replay,
    Apply(Option<String>),
    Export,
    Theme(String),
    Slash(Slash),
    Quit,
}

#[derive(Clone, Copy)]
pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// In brackets if it may be left out; empty if there is none.
    pub argument: &'static str,
    pub help: &'static str,
    /// `None` for a command of the table that chat shares, which reads it itself.
    order: Option<fn(String) -> UiCommand>,
}

macro_rules! commands {
    ($($name:literal $($alias:literal)*, $argument:literal, $help:literal, $order:expr;)*) => {
        const OWN: &[Command] = &[$(Command {
            name: $name, aliases: &[$($alias),*], argument: $argument, help: $help, order: Some($order),
        },)*];
    };
}

commands! {
    "patch-desk" "demo", "[SCENARIO]", "Run a demo; needs no key or model",
        |name| UiCommand::Launch(Launch::Demo(given(name).unwrap_or_else(|| "success".to_owned())));
    "verify", "[TARGET]", "Judge the working tree, or a branch, --pr N or the like",
        |words| UiCommand::Launch(Launch::Verify(words));
    "run", "REPORT", "Have the agent repair a bug", |report| UiCommand::Launch(Launch::Run { report, kind: None });
    "review" "open", "RUN", "Open a run by its id, `last` or a path", UiCommand::Open;
    "inbox" "home", "", "Go to the inbox; runs go on", |_| UiCommand::Inbox;
    "grid", "", "Go to the trials of the evaluation", |_| UiCommand::Grid;
    "filter", "[WORDS]", "Filter the inbox", UiCommand::Filter;
    "replay", "", "Replay the run", |_| UiCommand::Replay;
    "apply", "[RUN]", "Apply an approved patch to your tree", |run| UiCommand::Apply(given(run));
    "export", "", "Export the comments without deciding", |_| UiCommand::Export;
    "theme", "NAME", "Change the theme until you quit", UiCommand::Theme;
    "quit" "q" "exit", "", "Quit", |_| UiCommand::Quit;
}

fn given(argument: String) -> Option<String> {
    Some(argument).filter(|argument| !argument.is_empty())
}

impl Command {
    pub fn usage(&self) -> String {
        format!("{} {}", self.name, self.argument).trim_end().to_owned()
    }
}

pub fn all() -> impl Iterator<Item = Command> {
    let shared = |entry: &slash::Entry| Command {
        name: entry.name,
        aliases: &[],
        argument: entry.arguments,
        help: entry.help,
        order: None,
    };
    OWN.iter().copied().chain(slash::TABLE.iter().map(shared))
}

pub fn find(name: &str) -> Result<Command, String> {
    let name = name.to_lowercase();
    all()
        .find(|command| command.name == name || command.aliases.contains(&name.as_str()))
        .ok_or_else(|| slash::unknown(&name, all().map(|command| command.name)))
}

/// `line` comes without its `/` or `:`.
pub fn parse(line: &str) -> Result<UiCommand, String> {
    let line = line.trim();
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let command = find(name)?;
    let Some(order) = command.order else { return slash::parse(line).map(UiCommand::Slash) };
    match (command.argument, argument.trim()) {
        ("", extra) if !extra.is_empty() => Err(format!("`{name}` takes nothing after it.")),
        (wanted, "") if wanted.starts_with(char::is_alphabetic) => {
            Err(format!("`{name}` needs more: {}", command.usage()))
        }
        (_, argument) => Ok(order(argument.to_owned())),
    }
}

/// What the arguments of commands can be, each with a description.
#[derive(Default)]
pub struct Vocabulary {
    pub scenarios: Vec<(String, String)>,
    pub themes: Vec<(String, String)>,
    pub requests: Vec<(String, String)>,
    pub branches: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    /// The whole line, were the suggestion taken.
    pub line: String,
    pub shown: String,
    pub help: String,
}

/// What can follow the words `done` after `verify`. `start` is the word that is being typed.
fn targets(done: &str, start: &str, branches: &[(String, String)]) -> Vec<(String, String)> {
    const FLAGS: [(&str, &str); 6] = [
        ("--staged", "The index against HEAD"),
        ("--unstaged", "The working tree against the index"),
        ("--pr", "A pull request, by its number"),
        ("--base", "Everything since the merge base with a branch"),
        ("--patch", "A patch file"),
        ("--", "Only the changes under some paths"),
    ];
    let range = start.rfind("..").map_or("", |at| &start[..at + 2]);
    let branches =
        branches.iter().map(|(name, subject)| (format!("{range}{name}"), subject.clone()));
    let flags = FLAGS.iter().map(|(flag, help)| ((*flag).to_owned(), (*help).to_owned()));
    match done.split_whitespace().next_back() {
        None => branches.chain(flags).collect(),
        Some("--base") => branches.collect(),
        Some("--pr" | "--patch") => Vec::new(),
        _ if done.split_whitespace().any(|word| word == "--") => Vec::new(),
        _ => flags.filter(|(flag, _)| ["--base", "--"].contains(&flag.as_str())).collect(),
    }
}

/// Whether words that were typed as a report are more likely a command that lacks its slash.
pub fn looks_like_command(words: &str) -> bool {
    let is_short = words.split_whitespace().count() <= 2 || words.contains(" --");
    is_short && !words.contains('\n') && parse(words).is_ok()
}

pub fn suggest(line: &str, vocabulary: &Vocabulary) -> Vec<Suggestion> {
    let Some((name, start)) = line.split_once(' ') else {
        let fits = |command: &Command| {
            command.aliases.iter().chain([&command.name]).any(|n| n.starts_with(line))
        };
        let suggestion = |command: Command| Suggestion {
            line: format!("{}{}", command.name, if command.argument.is_empty() { "" } else { " " }),
            shown: command.usage(),
            help: command.help.to_owned(),
        };
        return all().filter(fits).map(suggestion).collect();
    };
    let (done, start) = start.rsplit_once(' ').unwrap_or(("", start));
    let described = |word: &str, help: &str| (word.to_owned(), help.to_owned());
    let scopes = [
        described("session", "For the rest of the run"),
        described("always", "In this repository, until revoked"),
    ];
    let known = match (find(name).map(|command| command.name), done.trim().is_empty()) {
        (Ok("patch-desk"), true) => vocabulary.scenarios.clone(),
        (Ok("verify"), _) => targets(done, start, &vocabulary.branches),
        (Ok("theme"), true) => vocabulary.themes.clone(),
        (Ok("help"), true) => all().map(|command| described(command.name, command.help)).collect(),
        (Ok("deny"), true) => vocabulary.requests.clone(),
        (Ok("approve"), true) => [&vocabulary.requests[..], &scopes].concat(),
        (Ok("approve"), false) => scopes.to_vec(),
        _ => Vec::new(),
    };
    let before = format!("{name} {}", done.trim());
    let suggestion = |(word, help): (String, String)| Suggestion {
        line: format!("{} {word}", before.trim_end()),
        shown: word,
        help,
    };
    known.into_iter().filter(|(word, _)| word.starts_with(start)).map(suggestion).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_understood_or_refused_with_a_reason() {
        let demo = |name: &str| Ok(UiCommand::Launch(Launch::Demo(name.to_owned())));
        assert_eq!(parse("patch-desk"), demo("success"));
        assert_eq!(parse("demo  injection "), demo("injection"));
        assert!(parse("verfy").unwrap_err().contains("Did you mean `verify`?"));
        assert!(parse("theme").unwrap_err().contains("theme NAME"));
        assert!(parse("replay it").unwrap_err().contains("takes nothing"));
    }

    #[test]
    fn names_and_arguments_complete() {
        let scenarios =
            ["success", "injection"].map(|name| (name.to_owned(), String::new())).into();
        let vocabulary = Vocabulary { scenarios, ..Vocabulary::default() };
        let lines = |line| {
            suggest(line, &vocabulary)
                .into_iter()
                .map(|suggestion| suggestion.line)
                .collect::<Vec<_>>()
        };
        assert_eq!(lines("re"), ["review ", "replay", "retry"]);
        assert_eq!(lines("approve 7f3a21 s"), ["approve 7f3a21 session"]);
        assert_eq!(lines("patch-desk in"), ["patch-desk injection"]);
    }
}
