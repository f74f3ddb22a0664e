//! The commands that follow `/` or `:`, with their help and completion.

use super::Launch;
use crate::text::{self, words};

/// A command as it was understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Launch(Launch),
    Open(String),
    Inbox,
    Filter(String),
    Replay,
    Stop,
    Apply(Option<String>),
    Export,
    Theme(String),
    Help,
    Quit,
}

pub struct Command {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// In brackets if it may be left out; empty if there is none.
    pub argument: &'static str,
    pub help: &'static str,
    order: fn(String) -> Order,
}

macro_rules! commands {
    ($($name:literal $($alias:literal)*, $argument:literal, $help:literal, $order:expr;)*) => {
        pub const COMMANDS: &[Command] = &[$(Command {
            name: $name, aliases: &[$($alias),*], argument: $argument, help: $help, order: $order,
        },)*];
    };
}

commands! {
    "patch-desk" "demo", "[SCENARIO]", "Run a demo; needs no key or model",
        |name| Order::Launch(Launch::Demo(given(name).unwrap_or_else(|| "success".to_owned())));
    "verify", "", "Judge the changes in the working tree", |_| Order::Launch(Launch::Verify);
    "run", "REPORT", "Have the agent repair a bug", |report| Order::Launch(Launch::Run { report });
    "review" "open", "RUN", "Open a run by its id, `last` or a path", Order::Open;
    "inbox" "home", "", "Go to the inbox; runs go on", |_| Order::Inbox;
    "filter", "[WORDS]", "Filter the inbox", Order::Filter;
    "replay", "", "Replay the run", |_| Order::Replay;
    "stop", "", "Stop the live run", |_| Order::Stop;
    "apply", "[RUN]", "Apply an approved patch to your tree", |run| Order::Apply(given(run));
    "export", "", "Export the comments without deciding", |_| Order::Export;
    "theme", "NAME", "Change the theme until you quit", Order::Theme;
    "help", "", "Show the keys and the commands", |_| Order::Help;
    "quit" "q" "exit", "", "Quit", |_| Order::Quit;
}

fn given(argument: String) -> Option<String> {
    Some(argument).filter(|argument| !argument.is_empty())
}

impl Command {
    pub fn usage(&self) -> String {
        format!("{} {}", self.name, self.argument).trim_end().to_owned()
    }
}

fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name || command.aliases.contains(&name))
}

/// `line` comes without its `/` or `:`.
pub fn parse(line: &str) -> Result<Order, String> {
    let line = line.trim();
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let Some(command) = find(name) else {
        let near = words::did_you_mean(name, COMMANDS.iter().map(|command| command.name));
        let name = text::one_line(name, 40);
        return Err(format!("Unknown command `{name}`.{near} `help` lists the commands."));
    };
    match (command.argument, argument.trim()) {
        ("", extra) if !extra.is_empty() => Err(format!("`{name}` takes nothing after it.")),
        (wanted, "") if wanted.starts_with(char::is_alphabetic) => {
            Err(format!("`{name}` needs more: {}", command.usage()))
        }
        (_, argument) => Ok((command.order)(argument.to_owned())),
    }
}

/// What the arguments of commands can be, each with a description.
#[derive(Default)]
pub struct Vocabulary {
    pub scenarios: Vec<(String, String)>,
    pub themes: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    /// The whole line, were the suggestion taken.
    pub line: String,
    pub shown: String,
    pub help: String,
}

pub fn suggest(line: &str, vocabulary: &Vocabulary) -> Vec<Suggestion> {
    let Some((name, start)) = line.split_once(' ') else {
        let fits = |it: &&Command| it.aliases.iter().chain([&it.name]).any(|n| n.starts_with(line));
        let suggestion = |command: &Command| Suggestion {
            line: format!("{}{}", command.name, if command.argument.is_empty() { "" } else { " " }),
            shown: command.usage(),
            help: command.help.to_owned(),
        };
        return COMMANDS.iter().filter(fits).map(suggestion).collect();
    };
    let known = match find(name).map(|command| command.argument) {
        Some("[SCENARIO]") => vocabulary.scenarios.as_slice(),
        Some("NAME") => vocabulary.themes.as_slice(),
        _ => &[],
    };
    let suggestion = |(word, help): &(String, String)| Suggestion {
        line: format!("{name} {word}"),
        shown: word.clone(),
        help: help.clone(),
    };
    known.iter().filter(|(word, _)| word.starts_with(start.trim_start())).map(suggestion).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_understood_or_refused_with_a_reason() {
        let demo = |name: &str| Ok(Order::Launch(Launch::Demo(name.to_owned())));
        assert_eq!(parse("patch-desk"), demo("success"));
        assert_eq!(parse("demo  injection "), demo("injection"));
        assert!(parse("verfy").unwrap_err().contains("Did you mean `verify`?"));
        assert!(parse("theme").unwrap_err().contains("theme NAME"));
        assert!(parse("stop it").unwrap_err().contains("takes nothing"));
    }

    #[test]
    fn names_and_arguments_complete() {
        let scenarios =
            ["success", "injection"].map(|name| (name.to_owned(), String::new())).into();
        let vocabulary = Vocabulary { scenarios, ..Vocabulary::default() };
        let lines =
            |line| suggest(line, &vocabulary).into_iter().map(|it| it.line).collect::<Vec<_>>();
        assert_eq!(lines("re"), ["review ", "replay"]);
        assert_eq!(lines("patch-desk in"), ["patch-desk injection"]);
    }
}
