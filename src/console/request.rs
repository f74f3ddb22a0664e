//! Defines what screens and overlays ask for, and what the console asks of its terminal.

use crate::console::Launch;
use crate::console::commands::UiCommand;
use crate::console::editor::Editing;
use crate::console::overlay::{Overlay, Question};
use crate::console::viewer::Place;
use crate::console::widgets::Tone;
use crate::dossier::Dossier;
use crate::protocol::Comment;

/// What a screen or an overlay asks of the console.
#[derive(derive_more::From)]
pub enum Request {
    UiCommand(UiCommand),
    #[from]
    Show(Overlay),
    #[from]
    Say(Notice),
    RunScreen(Dossier),
    /// A run that takes the place of the one on screen, which is stopped if it still goes on.
    NextRound(Launch),
    /// Back to the screen that the run was opened from.
    Leave,
    /// With the note.
    Confirmed(Question, String),
    SaveComment(Comment),
    Search(String),
    /// Words for the agent.
    Steer(String),
    /// The waiting request after the one with this id.
    NextWaiting(Option<String>),
    Edit(Place),
    Effect(Effect),
}

/// What only the owner of the terminal can do.
pub enum Effect {
    Copy(String),
    Edit(Box<Editing>),
    Bell,
    Repaint,
    Suspend,
    Quit,
}

/// A line above the footer, until the next key.
pub struct Notice(pub Tone, pub String);

impl Notice {
    pub fn good(text: impl Into<String>) -> Self {
        Self(Tone::Good, text.into())
    }

    pub fn info(text: impl Into<String>) -> Self {
        Self(Tone::Info, text.into())
    }

    pub fn bad(text: impl Into<String>) -> Self {
        Self(Tone::Bad, text.into())
    }
}
