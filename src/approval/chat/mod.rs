//! Gives Matrix and Zulip one interface, which sends a message to a room and reads on from a
//! cursor.

mod http;
mod matrix;
mod message;
mod message_text;
mod setup;
mod zulip;

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use message::Message;
pub use message_text::MessageText;
pub use setup::rooms;

/// A Matrix room or a Zulip topic. Making one touches no network.
pub struct Room {
    service: Service,
    approvers: Vec<String>,
}

enum Service {
    Matrix(matrix::Matrix),
    Zulip(zulip::Zulip),
}

/// A message that a reply goes under.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub message: String,
    /// The first message of its thread, if it is in one.
    pub thread: Option<String>,
}

/// A message from someone other than the bot.
#[derive(Debug)]
pub struct IncomingMessage {
    pub place: Place,
    pub sender: String,
    /// The sender's other name, on a service that has two.
    number: Option<String>,
    pub said: MessageText,
    /// The message that it replies to.
    pub reply_to: Option<String>,
    /// The earliest and the latest that it can have been sent, by this machine's clock.
    pub sent: RangeInclusive<Timestamp>,
    /// Its text is no longer the one that was sent.
    pub edited: bool,
}

#[derive(Debug)]
pub enum Entry {
    IncomingMessage(IncomingMessage),
    /// One of the bot's own messages, with the text that [`Room::text_of`] gives.
    Echo {
        id: String,
        text: String,
    },
}

/// Everything after a cursor, oldest first, and the cursor after that.
#[derive(Debug)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub cursor: String,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// `None` if the server did not answer.
    pub status: Option<u16>,
    /// The service's name for the error.
    pub code: String,
    /// How long a rate limit lasts.
    pub wait: Option<Duration>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: None, code: String::new(), wait: None }
    }

    /// Whether the server is known to have done nothing.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, Some(300..500))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(format!("its place in the data folder cannot be kept: {error}"))
    }
}

impl Room {
    /// `matrix` or `zulip`.
    pub fn via(&self) -> &'static str {
        match self.service {
            Service::Matrix(_) => "matrix",
            Service::Zulip(_) => "zulip",
        }
    }

    pub fn title(&self) -> &'static str {
        match self.service {
            Service::Matrix(_) => matrix::TITLE,
            Service::Zulip(_) => zulip::TITLE,
        }
    }

    /// A short name for this room alone, which is fit for a file's name.
    pub fn key(&self) -> String {
        format!("{}-{:.16}", self.via(), crate::util::text::sha256(self.address()))
    }

    /// Tells this room from every other, and holds no secret.
    fn address(&self) -> String {
        match &self.service {
            Service::Matrix(matrix) => matrix.address(),
            Service::Zulip(zulip) => zulip.address(),
        }
    }

    /// The people who may give commands, by the settings of this process.
    pub fn approvers(&self) -> &[String] {
        &self.approvers
    }

    /// Whether the message was sent by one of these people.
    pub fn is_from(&self, incoming: &IncomingMessage, people: &[String]) -> bool {
        people.iter().any(|listed| match self.service {
            Service::Matrix(_) => *listed == incoming.sender,
            Service::Zulip(_) => {
                listed.eq_ignore_ascii_case(&incoming.sender)
                    || incoming.number.as_ref() == Some(listed)
            }
        })
    }

    /// Whether ids alone show that `incoming` came after that message. Zulip's do, which makes up
    /// for its times being whole seconds.
    pub fn is_after(&self, incoming: &IncomingMessage, message: &str) -> bool {
        let numbers = [incoming.place.message.as_str(), message].map(str::parse::<u64>);
        matches!((&self.service, numbers), (Service::Zulip(_), [Ok(own), Ok(other)]) if own > other)
    }

    /// The text that this message will have when it is read back.
    pub fn text_of(&self, message: &Message) -> String {
        match self.service {
            Service::Matrix(_) => message.plain(),
            Service::Zulip(_) => message.markdown(),
        }
    }

    /// Returns the message's id. Matrix sends only once for each `key`; Zulip has no such thing.
    pub async fn send(
        &self,
        key: &str,
        message: &Message,
        under: Option<&Place>,
    ) -> Result<String, Error> {
        match &self.service {
            Service::Matrix(matrix) => matrix.send(key, message, under).await,
            Service::Zulip(zulip) => zulip.send(message).await,
        }
    }

    /// With no cursor, gives only the cursor for now. With `wait`, it may wait a minute for news.
    pub async fn read(&self, cursor: Option<&str>, wait: bool) -> Result<Page, Error> {
        match &self.service {
            Service::Matrix(matrix) => matrix.read(cursor, wait).await,
            Service::Zulip(zulip) => zulip.read(cursor, wait).await,
        }
    }
}
