//! Binds keys to actions. One table serves the keys, the help, the footer and the manual.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use self::Action::*;
use self::Scope::{Grid, Home, Live, Replay, Review};
use super::viewer::Move;
use crate::util::text::{self, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Go(Move),
    Open,
    Back,
    NextPane,
    PreviousPane,
    /// From 0: the place of the pressed key among the action's keys.
    Pane(usize),
    Zoom,
    Switch,
    Approve,
    Reject,
    Allow,
    Refuse,
    Requests,
    Steer,
    Comment,
    CommentFile,
    DeleteComment,
    CloseComment,
    Reviewed,
    ReviewedHunk,
    Since,
    Again,
    DropHunk,
    DropFile,
    Apply,
    Rounds,
    NextToRead,
    PreviousToRead,
    Verdict,
    Editor,
    Copy,
    Search,
    Filter,
    NextStage,
    PreviousStage,
    StartReplay,
    Pause,
    Step,
    StepBack,
    Faster,
    Slower,
    Command,
    Repaint,
    Suspend,
    Help,
    Quit,
}

/// The screen on which a key is pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Home,
    Live,
    Replay,
    Review,
    Grid,
}

/// Stops a run wherever it is pressed, so it cannot be bound.
pub const INTERRUPT: KeyEvent = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);

/// A key's name in the config, and how it is shown.
const NAMED: [(&str, &str, KeyCode); 15] = [
    ("enter", "Enter", KeyCode::Enter),
    ("esc", "Esc", KeyCode::Esc),
    ("tab", "Tab", KeyCode::Tab),
    ("shift-tab", "Shift-Tab", KeyCode::BackTab),
    ("space", "Space", KeyCode::Char(' ')),
    ("backspace", "Backspace", KeyCode::Backspace),
    ("delete", "Delete", KeyCode::Delete),
    ("up", "↑", KeyCode::Up),
    ("down", "↓", KeyCode::Down),
    ("left", "←", KeyCode::Left),
    ("right", "→", KeyCode::Right),
    ("home", "Home", KeyCode::Home),
    ("end", "End", KeyCode::End),
    ("pageup", "PgUp", KeyCode::PageUp),
    ("pagedown", "PgDn", KeyCode::PageDown),
];

pub struct Keymap {
    bound: Vec<(&'static Binding, Vec<KeyEvent>)>,
}

impl Keymap {
    /// A key that the user binds is taken from the action that has it by default.
    pub fn new(own: &BTreeMap<String, Vec<String>>) -> Result<Self, String> {
        let mut chosen: Vec<(&Binding, Vec<KeyEvent>)> = Vec::new();
        for (name, keys) in own {
            let binding = find(name)?;
            let keys: Result<Vec<KeyEvent>, String> = keys.iter().map(|key| parse(key)).collect();
            let keys = keys.map_err(|error| format!("[console.keys] {name}: {error}"))?;
            if let Some((key, other)) =
                keys.iter().find_map(|key| Some((key, holder(&chosen, binding, key)?)))
            {
                return Err(format!(
                    "[console.keys] gives `{}` to both `{other}` and `{name}`; take it from one",
                    label(key)
                ));
            }
            chosen.push((binding, keys));
        }
        let defaults =
            bindings().filter(|binding| !own.contains_key(binding.name)).map(|binding| {
                let keys = binding.keys.split(' ').filter_map(|key| parse(key).ok());
                (binding, keys.filter(|key| holder(&chosen, binding, key).is_none()).collect())
            });
        let mut bound: Vec<_> = defaults.collect();
        bound.append(&mut chosen);
        Ok(Self { bound })
    }

    pub fn action(&self, scope: Scope, key: &KeyEvent) -> Option<Action> {
        let mut here = self.bound.iter().filter(|(binding, _)| binding.scopes.contains(&scope));
        here.find_map(|(binding, keys)| {
            let place = keys.iter().position(|bound| bound == key)?;
            Some(if let Action::Pane(_) = binding.action {
                Action::Pane(place)
            } else {
                binding.action
            })
        })
    }

    /// Every key of an action, as it is shown.
    pub fn labels(&self, action: Action) -> Vec<String> {
        let found = self.bound.iter().filter(|(binding, _)| binding.action == action);
        found.flat_map(|(_, keys)| keys).map(label).collect()
    }

    /// The first key of an action, for a sentence.
    pub fn label(&self, action: Action) -> String {
        self.labels(action).into_iter().next().unwrap_or_else(|| "(unbound)".to_owned())
    }

    /// The first key of each of `actions`, and the word for them; `None` if they have no key.
    pub fn hint(&self, actions: &[Action]) -> Option<(String, &'static str)> {
        let keys = actions.iter().filter_map(|action| self.labels(*action).into_iter().next());
        let keys = keys.collect::<Vec<String>>().join(" ");
        let binding = bindings().find(|binding| Some(&binding.action) == actions.first())?;
        (!keys.is_empty()).then_some((keys, binding.short))
    }
}

fn bindings() -> impl Iterator<Item = &'static Binding> {
    GROUPS.iter().flat_map(|(_, bindings)| *bindings)
}

fn find(name: &str) -> Result<&'static Binding, String> {
    bindings().find(|binding| binding.name == name).ok_or_else(|| {
        let near = words::did_you_mean(name, bindings().map(|binding| binding.name));
        let name = text::visible(name);
        format!("[console.keys] has no action `{name}`.{near} See docs/reference/console.md")
    })
}

/// The name of the action that has `key` on a screen where `binding` applies.
fn holder(
    bound: &[(&Binding, Vec<KeyEvent>)],
    binding: &Binding,
    key: &KeyEvent,
) -> Option<&'static str> {
    let meets = |other: &Binding| other.scopes.iter().any(|scope| binding.scopes.contains(scope));
    bound
        .iter()
        .find(|(other, keys)| meets(other) && keys.contains(key))
        .map(|(binding, _)| binding.name)
}

fn parse(name: &str) -> Result<KeyEvent, String> {
    let single = |text: &str| text.parse::<char>().ok().filter(|c| !text::is_hidden(*c));
    let lower = name.to_lowercase();
    if let Some(c) = single(name) {
        return Ok(KeyCode::Char(c).into());
    }
    if let Some((.., code)) = NAMED.iter().find(|(known, ..)| *known == lower) {
        return Ok((*code).into());
    }
    match lower.strip_prefix("ctrl-").and_then(single) {
        Some('c') => Err("`ctrl-c` always stops the run; choose another key".to_owned()),
        Some('h' | 'i' | 'j' | 'm') => {
            Err(format!("terminals send `{name}` as Backspace, Tab or Enter; choose another key"))
        }
        Some(c @ 'a'..='z') => Ok(KeyEvent::new(KeyCode::Char(c), KeyModifiers::CONTROL)),
        _ => Err(format!(
            "`{}` is no key; use one character, `ctrl-` and a letter, or one of {}",
            text::visible(name),
            NAMED.map(|(name, ..)| name).join(", ")
        )),
    }
}

fn label(key: &KeyEvent) -> String {
    match (NAMED.iter().find(|(.., code)| *code == key.code), key.code) {
        (Some((_, shown, _)), _) => (*shown).to_owned(),
        (_, KeyCode::Char(c)) if key.modifiers == KeyModifiers::CONTROL => format!("Ctrl-{c}"),
        (_, code) => code.to_string(),
    }
}

pub struct Binding {
    pub action: Action,
    pub name: &'static str,
    /// Separated by spaces.
    pub keys: &'static str,
    pub scopes: &'static [Scope],
    /// For the footer.
    pub short: &'static str,
    pub help: &'static str,
}

const ALL: &[Scope] = &[Home, Live, Replay, Review, Grid];
const PANES: &[Scope] = &[Home, Live, Replay, Review];
const SIDEWAYS: &[Scope] = &[Review, Grid];
const RUN: &[Scope] = &[Live, Replay, Review];
const REVIEW: &[Scope] = &[Review];

macro_rules! groups {
    ($($title:literal { $($action:expr, $name:literal, $keys:literal, $scopes:expr, $short:literal, $help:literal;)* })*) => {
        pub const GROUPS: &[(&str, &[Binding])] = &[$(($title, &[$(Binding {
            action: $action, name: $name, keys: $keys, scopes: $scopes, short: $short, help: $help,
        },)*]),)*];
    };
}

groups! {
    "Decide" {
        Approve, "approve", "a", REVIEW, "approve", "Approve the patch, after a dialog";
        Reject, "reject", "x", REVIEW, "reject", "Reject it, and export the comments";
        Apply, "apply", "p", REVIEW, "apply", "Apply the approved patch, after a dialog";
        Comment, "comment", "c", REVIEW, "comment", "Comment on the line or the selection, or edit a comment";
        CommentFile, "comment-file", "C", REVIEW, "comment", "Comment on the whole file";
        DeleteComment, "delete-comment", "d", REVIEW, "delete", "Delete the comment";
        Reviewed, "reviewed", "r", REVIEW, "reviewed", "Mark the file as reviewed, or unmark it";
        ReviewedHunk, "reviewed-hunk", "m", REVIEW, "hunk read", "Mark the hunk as reviewed, or unmark it";
        NextToRead, "next-finding", "f", REVIEW, "next", "Go to the next thing to read";
        PreviousToRead, "previous-finding", "b", REVIEW, "back", "Go back to the one before";
        Verdict, "verdict", "i", &[Live, Replay, Review, Grid], "details", "Show the verdict or the figures in full";
        Editor, "editor", "e", REVIEW, "editor", "Open the line in your editor";
        Copy, "copy", "y", REVIEW, "copy", "Copy the line or the selection";
    }
    "Rounds" {
        Since, "since", "S", REVIEW, "new/all", "Between what is new and the whole patch";
        Again, "again", "R", REVIEW, "again", "Judge it again, or open its newest round";
        CloseComment, "close-comment", "t", REVIEW, "close", "Close the comment, or open it again";
        DropHunk, "drop-hunk", "D", REVIEW, "drop", "Drop the hunk or the selection, and judge the rest";
        DropFile, "drop-file", "X", REVIEW, "drop file", "Drop the file, and judge the rest";
    }
    "Answer" {
        Allow, "approve-request", "a", &[Live], "approve", "Approve the run's request, after a dialog";
        Refuse, "deny-request", "x", &[Live], "deny", "Deny it, with a reason";
        Requests, "requests", "ctrl-p", ALL, "requests", "Read and answer any waiting request";
        Steer, "tell", "t", &[Live], "tell", "Tell the agent something";
    }
    "Replay" {
        Pause, "pause", "space", &[Replay], "pause", "Pause or play";
        Step, "step", ". right", &[Replay], "step", "One step on";
        StepBack, "step-back", ", left", &[Replay], "back", "One step back";
        Faster, "faster", "+ =", &[Replay], "faster", "Play faster";
        Slower, "slower", "-", &[Replay], "slower", "Play slower";
    }
    "Inbox" {
        Filter, "filter", "ctrl-f", &[Home], "filter", "Filter by any words of a row";
        Rounds, "rounds", "space", &[Home], "rounds", "Show the earlier rounds of a row, or hide them";
        NextStage, "next-stage", "right", &[Home], "stage", "Show the next stage alone";
        PreviousStage, "previous-stage", "left", &[Home], "stage", "Show the stage before";
    }
    "Move" {
        Go(Move::Down), "down", "j down", ALL, "move", "Down";
        Go(Move::Up), "up", "k up", ALL, "move", "Up";
        Go(Move::HalfPageDown), "half-page-down", "ctrl-d", ALL, "page", "Half a page down";
        Go(Move::HalfPageUp), "half-page-up", "ctrl-u", ALL, "page", "Half a page up";
        Go(Move::PageDown), "page-down", "pagedown", ALL, "page", "A page down";
        Go(Move::PageUp), "page-up", "pageup", ALL, "page", "A page up";
        Go(Move::Top), "top", "g home", ALL, "top", "To the top";
        Go(Move::Bottom), "bottom", "G end", ALL, "follow", "To the end; a live pane then follows";
        Go(Move::Left), "left", "h left", SIDEWAYS, "left", "Left";
        Go(Move::Right), "right", "l right", SIDEWAYS, "right", "Right";
        Go(Move::LineStart), "line-start", "0 ^", SIDEWAYS, "start", "To the start of the line";
        Go(Move::LineEnd), "line-end", "$", SIDEWAYS, "end", "To the end of the line";
        Open, "open", "enter", ALL, "open", "Open the selected row";
        Back, "back", "esc", ALL, "back", "Back, and at last to the inbox or the grid";
    }
    "Diff" {
        Go(Move::NextHunk), "next-hunk", "]", REVIEW, "hunk", "Next hunk";
        Go(Move::PreviousHunk), "previous-hunk", "[", REVIEW, "hunk", "Previous hunk";
        Go(Move::NextFile), "next-file", "}", REVIEW, "file", "Next file";
        Go(Move::PreviousFile), "previous-file", "{", REVIEW, "file", "Previous file";
        Search, "search", "/", REVIEW, "search", "Search the diff";
        Go(Move::NextMatch), "next-match", "n", REVIEW, "match", "Next match";
        Go(Move::PreviousMatch), "previous-match", "N", REVIEW, "match", "Previous match";
        Go(Move::ToggleWrap), "wrap", "w", REVIEW, "wrap", "Wrap long lines, or not";
        Go(Move::ToggleSideBySide), "side-by-side", "s", REVIEW, "split", "Side by side, or unified";
        Go(Move::OtherSide), "other-side", "o", REVIEW, "side", "To the other side";
        Go(Move::MoreContext), "more-context", "+ =", REVIEW, "context", "More context";
        Go(Move::WholeFile), "whole-file", "F", REVIEW, "whole file", "The whole file, or its hunks";
        Go(Move::Fold), "fold", "space", REVIEW, "fold", "Fold or unfold the file";
        Go(Move::FoldHeld), "fold-held", "H", REVIEW, "fold held", "Fold or unfold what is held or inert";
        Go(Move::Select), "select", "V", REVIEW, "select", "Select lines";
    }
    "Console" {
        NextPane, "next-pane", "tab", PANES, "pane", "Next pane";
        PreviousPane, "previous-pane", "shift-tab", PANES, "pane", "Previous pane";
        Pane(0), "pane", "1 2 3 4 5 6", RUN, "pane", "The pane with that number";
        Zoom, "zoom", "z", RUN, "zoom", "Zoom the pane, or unzoom it";
        Switch, "switch", "v", RUN, "review", "Between the review and the run's panes";
        StartReplay, "replay", "ctrl-r", ALL, "replay", "Replay the run";
        Command, "command", ":", ALL, "command", "Type a command";
        Repaint, "repaint", "ctrl-l", ALL, "repaint", "Repaint the screen";
        Suspend, "suspend", "ctrl-z", ALL, "suspend", "Suspend to the shell";
        Help, "help", "?", ALL, "help", "This help";
        Quit, "quit", "q", ALL, "quit", "Quit; asks first during a run";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keymap(own: &[(&str, &str)]) -> Result<Keymap, String> {
        let own = own.iter().map(|(name, key)| ((*name).to_owned(), vec![(*key).to_owned()]));
        Keymap::new(&own.collect())
    }

    #[test]
    fn the_defaults_are_keys_and_never_collide() {
        let keys = |binding: &Binding| binding.keys.split(' ').map(str::to_owned).collect();
        let all = bindings().map(|binding| (binding.name.to_owned(), keys(binding))).collect();
        assert_eq!(Keymap::new(&all).err(), None);
    }

    #[test]
    fn a_chosen_key_replaces_the_default_and_leaves_its_old_action() {
        let keys = keymap(&[("approve", "j")]).unwrap();
        let press = |scope, c| keys.action(scope, &KeyCode::Char(c).into());
        assert_eq!(press(Scope::Review, 'j'), Some(Action::Approve));
        assert_eq!(press(Scope::Review, 'a'), None);
        assert_eq!(press(Scope::Review, '3'), Some(Action::Pane(2)));
        assert_eq!(keys.labels(Action::Go(Move::Down)), ["↓"]);
    }

    #[test]
    fn a_bad_binding_says_what_is_wrong() {
        let error = |own| keymap(own).err().unwrap();
        assert!(error(&[("aprove", "A")]).contains("Did you mean `approve`?"));
        assert!(error(&[("quit", "hyper-q")]).contains("`hyper-q` is no key"));
        assert!(error(&[("quit", "ctrl-c")]).contains("always stops"));
        assert!(error(&[("approve", "A"), ("reject", "A")]).contains("`approve` and `reject`"));
    }
}
