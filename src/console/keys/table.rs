//! Lists every action, with its name in the config, its default keys and its words in the help.

use super::Action::{self, *};
use super::Scope::{self, Grid, Home, Live, Replay, Review};
use crate::console::viewer::Move;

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
        Comment, "comment", "c", REVIEW, "comment", "Comment on the line, or edit a comment";
        CommentFile, "comment-file", "C", REVIEW, "comment", "Comment on the whole file";
        DeleteComment, "delete-comment", "d", REVIEW, "delete", "Delete the comment";
        Reviewed, "reviewed", "r", REVIEW, "reviewed", "Mark the file as reviewed, or unmark it";
        NextFinding, "next-finding", "f", REVIEW, "finding", "Go to the next finding";
        Verdict, "verdict", "i", &[Live, Replay, Review, Grid], "details", "Show the verdict or the figures in full";
        Editor, "editor", "e", REVIEW, "editor", "Open the line in your editor";
        Copy, "copy", "y", REVIEW, "copy", "Copy the line or the selection";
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
