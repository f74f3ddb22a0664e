//! Reads one file of the vault, once. All that is shown or fired comes from those bytes.

use std::time::Duration;

use super::action::Action;
use super::folders::{Folder, Folders, Found, LONGEST_NAME};
use super::procurement::Procurement;
use crate::protocol::Topic;
use crate::util::text::{self, words};

pub(super) const LARGEST: u64 = 256 << 10;

pub(super) struct Item {
    pub id: String,
    pub file: String,
    pub folder: Folder,
    /// Of the file's bytes. Empty if it has none that can be read.
    pub digest: String,
    /// The time since it was last written.
    pub age: Duration,
    pub content: Result<Content, Flaw>,
}

#[derive(Clone)]
pub(super) enum Content {
    Action(Action),
    Resource(Procurement),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// No more bytes could mend it.
    Malformed(String),
    /// It is wrapped in a code fence, or has a comment where its format allows none.
    Decorated(String),
    /// It breaks off in the middle of something.
    Unfinished(String),
    /// It ends cleanly but lacks a part, so only a moment's wait can tell which of those it is.
    Lacking(String),
}

impl Flaw {
    pub fn reason(&self) -> &str {
        let (Self::Malformed(reason)
        | Self::Decorated(reason)
        | Self::Unfinished(reason)
        | Self::Lacking(reason)) = self;
        reason
    }
}

/// The id and the kind that a file's name gives. Other files are none of the vault's business.
pub(super) fn identify(file: &str) -> Option<(&str, Topic)> {
    let (id, ending) = file.rsplit_once('.')?;
    match ending.to_ascii_lowercase().as_str() {
        "json" => Some((id, Topic::Action)),
        "md" => Some((id, Topic::Resource)),
        _ => None,
    }
}

impl Item {
    /// `None` if the file has gone.
    pub fn read(folders: &Folders, folder: Folder, file: &str) -> Option<Self> {
        let (id, topic) = identify(file)?;
        let unread = |reason: String| (String::new(), Duration::ZERO, Err(Flaw::Malformed(reason)));
        let (digest, age, content) = match folders.read(folder, file, LARGEST)? {
            Found::File(bytes, age) => (text::sha256(&bytes), age, parse(id, topic, &bytes)),
            Found::Other => unread("it is not a regular file".to_owned()),
            Found::Unreadable(error) => unread(format!("it cannot be read: {error}")),
        };
        Some(Self { id: id.to_owned(), file: file.to_owned(), folder, digest, age, content })
    }
}

pub(super) fn parse(id: &str, topic: Topic, bytes: &[u8]) -> Result<Content, Flaw> {
    if id.len() + ".json".len() > LONGEST_NAME || id.contains(text::is_hidden) {
        return Err(Flaw::Malformed("its name is too long or has hidden characters".to_owned()));
    }
    if bytes.len() as u64 > LARGEST {
        return Err(Flaw::Malformed(format!("it is larger than {}", words::size(LARGEST))));
    }
    let read = |text: String| match topic {
        _ if text.trim().is_empty() => Err(Flaw::Unfinished("it is empty".to_owned())),
        Topic::Action => Action::parse(id, &text).map(Content::Action),
        _ => Procurement::parse(&text).map(Content::Resource),
    };
    let problem = match text::decode(bytes) {
        Ok(text) => return read(text),
        Err(problem) => problem.to_string(),
    };
    // A writer can stop inside a character, which is at most three bytes too few.
    let shorter = |cut: usize| text::decode(bytes.get(..bytes.len().checked_sub(cut)?)?).ok();
    match (1..=3).find_map(shorter).map(read) {
        None | Some(Err(Flaw::Malformed(_) | Flaw::Decorated(_)) | Ok(Content::Action(_))) => {
            Err(Flaw::Malformed(problem))
        }
        Some(_) => Err(Flaw::Unfinished(problem)),
    }
}

impl Content {
    pub fn topic(&self) -> Topic {
        match self {
            Self::Action(_) => Topic::Action,
            Self::Resource(_) => Topic::Resource,
        }
    }

    pub fn summary(&self, id: &str) -> String {
        match self {
            Self::Action(action) => format!("{id}: {} from {}", action.kind, action.source),
            Self::Resource(request) => format!("{id}: {}", text::one_line(&request.what, 80)),
        }
    }
}
