//! Finds the rooms that the environment and the config name, and gives Matrix and Zulip one
//! interface, which sends a message to a room and reads on from a cursor.

mod http;
mod matrix;
mod message;
mod zulip;

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Url;
use serde::{Deserialize, Serialize};

use self::matrix::Matrix;
use self::zulip::Zulip;
use crate::config::chat::{ChatSettings, MatrixSection, ZulipSection};
use crate::sandbox::Env;

pub use message::{Message, MessageText};

/// A Matrix room or a Zulip topic. Making one touches no network.
pub struct Room {
    service: Service,
    approvers: Vec<String>,
}

#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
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
        (&self.service).into()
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

/// Each room that is set up, or else what is wrong with a set-up that was begun. A variable
/// wins over its key in the config.
pub fn rooms(settings: &ChatSettings, env: &Env) -> Vec<Result<Room, String>> {
    let found = [
        (matrix::TITLE, matrix_room(&settings.matrix, env)),
        (zulip::TITLE, zulip_room(&settings.zulip, env)),
    ];
    let named = |(title, room): (&str, Result<Option<Room>, String>)| {
        room.map_err(|problem| format!("{title} is not used: {problem}.")).transpose()
    };
    found.into_iter().filter_map(named).collect()
}

fn matrix_room(config: &MatrixSection, env: &Env) -> Result<Option<Room>, String> {
    let needed = [
        ("MATRIX_HOMESERVER", &config.homeserver),
        ("MATRIX_ROOM_ID", &config.room_id),
        ("MATRIX_TOKEN", &None),
    ];
    let Some([server, room, token]) = all_settings(env, needed)? else { return Ok(None) };
    if !room.starts_with('!') {
        return Err("MATRIX_ROOM_ID must be the room's internal id, which starts with `!` \
                        and is in its advanced settings"
            .to_owned());
    }
    let allowed = list_setting(env, "MATRIX_ALLOWED_USERS", &config.allowed_users);
    if let Some(odd) = allowed.iter().find(|id| !(id.starts_with('@') && id.contains(':'))) {
        return Err(format!("the allowed user `{odd}` must be a whole id, as in `@ada:x.org`"));
    }
    let matrix = Matrix::new(server_url("MATRIX_HOMESERVER", &server)?, room, token);
    Ok(Some(Room { service: Service::Matrix(matrix), approvers: allowed }))
}

fn zulip_room(config: &ZulipSection, env: &Env) -> Result<Option<Room>, String> {
    let needed = [
        ("ZULIP_SITE", &config.site),
        ("ZULIP_EMAIL", &config.email),
        ("ZULIP_API_KEY", &None),
        ("ZULIP_STREAM", &config.stream),
    ];
    let Some([site, email, key, stream]) = all_settings(env, needed)? else { return Ok(None) };
    let topic = setting(env, "ZULIP_TOPIC", &config.topic).unwrap_or("Patch Desk".to_owned());
    // The server would cut it, and then nothing would be found under the name given.
    if topic.chars().count() > 60 {
        return Err("ZULIP_TOPIC can have at most 60 characters".to_owned());
    }
    let zulip = Zulip::new(server_url("ZULIP_SITE", &site)?, email, key, stream, topic);
    let allowed = list_setting(env, "ZULIP_ALLOWED_USERS", &config.allowed_users);
    Ok(Some(Room { service: Service::Zulip(zulip), approvers: allowed }))
}

fn setting(env: &Env, variable: &str, config: &Option<String>) -> Option<String> {
    let values = env.get(variable).into_iter().chain(config);
    values.map(|value| value.trim()).find(|value| !value.is_empty()).map(str::to_owned)
}

/// `None` if not one of them is given.
fn all_settings<const N: usize>(
    env: &Env,
    needed: [(&str, &Option<String>); N],
) -> Result<Option<[String; N]>, String> {
    let values = needed.map(|(variable, config)| (variable, setting(env, variable, config)));
    let missing: Vec<&str> =
        values.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| *name).collect();
    match missing.len() {
        0 => Ok(Some(values.map(|(_, value)| value.unwrap_or_default()))),
        count if count == N => Ok(None),
        _ => Err(format!("set {} too", missing.join(" and "))),
    }
}

fn list_setting(env: &Env, variable: &str, config: &Option<Vec<String>>) -> Vec<String> {
    let Some(list) = setting(env, variable, &None) else {
        return config.clone().unwrap_or_default();
    };
    list.replace(',', " ").split_whitespace().map(str::to_owned).collect()
}

fn server_url(variable: &str, given: &str) -> Result<Url, String> {
    let whole = if given.contains("://") { given.to_owned() } else { format!("https://{given}") };
    crate::util::http::plain_url(&whole).filter(|url| url.query().is_none()).ok_or_else(|| {
        format!("{variable} must be an address like https://chat.example.org, with no password")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(settings: &ChatSettings, env: &[(&str, &str)]) -> Vec<Result<String, String>> {
        let env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        rooms(settings, &env).into_iter().map(|room| room.map(|room| room.address())).collect()
    }

    #[test]
    fn half_a_set_up_is_named_and_the_environment_overrides_the_config() {
        let mut settings = ChatSettings::default();
        assert_eq!(found(&settings, &[("MATRIX_TOKEN", " ")]), []);
        settings.matrix.homeserver = Some("matrix.example.org/".to_owned());
        settings.matrix.room_id = Some("!config".to_owned());
        assert_eq!(
            found(&settings, &[]),
            [Err("Matrix is not used: set MATRIX_TOKEN too.".into())]
        );
        assert_eq!(
            found(&settings, &[("MATRIX_TOKEN", "t"), ("MATRIX_ROOM_ID", "!env")]),
            [Ok("https://matrix.example.org/ !env".into())]
        );
    }

    #[test]
    fn a_bad_value_is_named_without_showing_a_password() {
        let good =
            [("MATRIX_HOMESERVER", "x.org"), ("MATRIX_ROOM_ID", "!a"), ("MATRIX_TOKEN", "t")];
        for (bad, posted) in [
            (("MATRIX_HOMESERVER", "https://a:hunter2@x.org"), "must be an address"),
            (("MATRIX_ROOM_ID", "#desk:x.org"), "internal id"),
            (("MATRIX_ALLOWED_USERS", "@ada:x.org, bob"), "`bob` must be a whole id"),
        ] {
            let env = [&good[..], &[bad]].concat();
            let problem = found(&ChatSettings::default(), &env).remove(0).unwrap_err();
            assert!(problem.contains(posted) && !problem.contains("hunter2"), "{problem}");
        }
    }
}
