//! Sends to one Matrix room and reads it, through the client-server API.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, Url};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::http::{Api, PROMPT, Reply, Server, optional};
use super::{Entry, Error, IncomingMessage, Message, MessageText, Page, Place, message};
use crate::util::text;
use crate::util::text::json::items;

pub(super) const TITLE: &str = "Matrix";
const API: Api = Api {
    path: "_matrix/client/v3",
    variables: "MATRIX_TOKEN",
    advice: Some(
        "A token that is copied from a client can expire within hours. To get a lasting one, log \
         the bot in with `POST /_matrix/client/v3/login` and no `refresh_token`, or have the \
         server's admin run `mas-cli manage issue-compatibility-token`",
    ),
};
const LONG_POLL: Duration = Duration::from_secs(30);
/// A sync holds this many events, and the rest are fetched as a gap.
const TIMELINE: usize = 20;
const MOST_PAGES: usize = 1000;
const ENCRYPTION: &str = "m.room.encryption";
const UPGRADE: &str = "m.room.tombstone";

pub(super) struct Matrix {
    server: Server,
    room: String,
    bot: OnceCell<Bot>,
    /// Why the room can no longer be used. Neither encryption nor an upgrade can be undone.
    unusable: OnceLock<String>,
}

struct Bot {
    id: String,
    /// What people may call it.
    names: Vec<String>,
}

/// The messages that have been edited, each by its id and by the sender of the edit. An edit is an
/// event of its own, which comes after the message.
#[derive(Default)]
struct Edits(HashSet<(String, String)>);

impl Edits {
    /// Notes the event if it is an edit, and also the edit that the server may have attached to it.
    fn note(&mut self, event: &Value) {
        for edit in [event, &event["unsigned"]["m.relations"]["m.replace"]] {
            let relation = &edit["content"]["m.relates_to"];
            if relation["rel_type"] == "m.replace"
                && let Some(message) = relation["event_id"].as_str()
                && let Some(sender) = edit["sender"].as_str()
            {
                self.0.insert((message.to_owned(), sender.to_owned()));
            }
        }
    }

    /// Only a message's own sender can edit it, so nobody can cancel another person's answer.
    fn mark(&self, entries: &mut [Entry]) {
        for entry in entries {
            if let Entry::IncomingMessage(incoming) = entry {
                incoming.edited =
                    self.0.contains(&(incoming.place.message.clone(), incoming.sender.clone()));
            }
        }
    }
}

impl Matrix {
    pub fn new(url: Url, room: String, token: String) -> Self {
        let server = Server::new(url, API, None, token);
        Self { server, room, bot: OnceCell::new(), unusable: OnceLock::new() }
    }

    pub fn address(&self) -> String {
        format!("{} {}", self.server.url, self.room)
    }

    pub async fn send(
        &self,
        key: &str,
        message: &Message,
        under: Option<&Place>,
    ) -> Result<String, Error> {
        self.enter().await?;
        // An empty `m.mentions` also stops the server from looking for names in the text.
        let mut content = json!({
            "msgtype": "m.text",
            "body": message.plain(),
            "format": "org.matrix.custom.html",
            "formatted_body": message.html(),
            "m.mentions": {},
        });
        if let Some(Place { message, thread }) = under {
            content["m.relates_to"] = match thread {
                Some(root) => json!({ "rel_type": "m.thread", "event_id": root }),
                None => json!({}),
            };
            content["m.relates_to"]["m.in_reply_to"] = json!({ "event_id": message });
        }
        let path = ["rooms", &self.room, "send", "m.room.message", key];
        let put = self.server.request(Method::PUT, &path, &[]);
        let sent = self.server.call(put?.json(&content)).await;
        // An upgrade takes away the right to speak, and may not have been read yet.
        if sent.as_ref().is_err_and(|error| error.status == Some(403))
            && self.look_up_state().await.is_ok()
        {
            self.refuse_if_unusable()?;
        }
        self.text(&sent?.body["event_id"])
    }

    pub async fn read(&self, cursor: Option<&str>, wait: bool) -> Result<Page, Error> {
        let bot = self.enter().await?;
        let Some(since) = cursor else { return self.begin().await };
        let reply =
            match self.sync(Some(since), if wait { LONG_POLL } else { Duration::ZERO }).await {
                // The cursor is from a server that has since been set up anew.
                Err(error) if error.status == Some(400) => return self.begin().await,
                reply => reply?,
            };
        // The bot was put out of the room, and may have been invited back.
        if ["leave", "invite"]
            .iter()
            .any(|membership| reply.body["rooms"][membership][&self.room].is_object())
        {
            self.join(&bot.id).await?;
        }
        let timeline = &reply.body["rooms"]["join"][&self.room]["timeline"];
        let mut edits = Edits::default();
        let latest = self.entries(&timeline["events"], reply.skew, bot, &mut edits);
        let mut entries = match timeline["prev_batch"].as_str() {
            Some(end) if timeline["limited"] == true => {
                self.gap(since, end, bot, &mut edits).await?
            }
            _ => Vec::new(),
        };
        entries.extend(latest);
        edits.mark(&mut entries);
        self.refuse_if_unusable()?;
        Ok(Page { entries, cursor: self.text(&reply.body["next_batch"])? })
    }

    async fn begin(&self) -> Result<Page, Error> {
        let reply = self.sync(None, Duration::ZERO).await?;
        Ok(Page { entries: Vec::new(), cursor: self.text(&reply.body["next_batch"])? })
    }

    async fn sync(&self, since: Option<&str>, wait: Duration) -> Result<Reply, Error> {
        let nothing = json!({ "types": [] });
        let room = json!({
            "rooms": [self.room],
            "timeline": { "limit": if since.is_some() { TIMELINE } else { 1 } },
            "state": nothing,
            "ephemeral": nothing,
            "account_data": nothing,
        });
        let filter = json!({ "room": room, "presence": nothing, "account_data": nothing });
        let (filter, timeout) = (filter.to_string(), wait.as_millis().to_string());
        let mut query = vec![("filter", filter.as_str()), ("timeout", &timeout)];
        query.extend(since.map(|since| ("since", since)));
        let sync = self.server.request(Method::GET, &["sync"], &query)?;
        self.server.call(sync.timeout(wait + PROMPT)).await
    }

    /// What a `limited` timeline left out, oldest first.
    async fn gap(
        &self,
        start: &str,
        end: &str,
        bot: &Bot,
        edits: &mut Edits,
    ) -> Result<Vec<Entry>, Error> {
        let (mut entries, mut from) = (Vec::new(), end.to_owned());
        for _ in 0..MOST_PAGES {
            let query = [("dir", "b"), ("from", &from), ("to", start), ("limit", "100")];
            let reply = self.server.get(&["rooms", &self.room, "messages"], &query).await?;
            entries.extend(self.entries(&reply.body["chunk"], reply.skew, bot, edits));
            match reply.body["end"].as_str() {
                Some(next) if next != from && next != start => from = next.to_owned(),
                _ => break,
            }
        }
        entries.reverse();
        Ok(entries)
    }

    fn entries(
        &self,
        events: &Value,
        skew: SignedDuration,
        bot: &Bot,
        edits: &mut Edits,
    ) -> Vec<Entry> {
        for event in items(events) {
            edits.note(event);
            if let Some(kind) = event["type"].as_str().filter(|_| event["state_key"] == "") {
                self.note_state(kind, &event["content"]);
            }
        }
        items(events).iter().filter_map(|event| entry(event, skew, bot)).collect()
    }

    /// Learns who the bot is, and that it is in a room that it can read.
    async fn enter(&self) -> Result<&Bot, Error> {
        let bot = self.bot.get_or_try_init(|| self.introduce()).await?;
        self.refuse_if_unusable().map(|()| bot)
    }

    async fn introduce(&self) -> Result<Bot, Error> {
        let id = self.text(&self.server.get(&["account", "whoami"], &[]).await?.body["user_id"])?;
        let member = match self.state("m.room.member", &id).await {
            Ok(member) if member["membership"] == "join" || member.is_null() => member,
            Err(error) if error.status != Some(403) => return Err(error),
            _ => {
                self.join(&id).await?;
                self.state("m.room.member", &id).await?
            }
        };
        self.look_up_state().await?;
        let short = id.trim_start_matches('@').split(':').next();
        let names = [Some(id.as_str()), short, member["displayname"].as_str()];
        Ok(Bot { names: names.into_iter().flatten().map(str::to_owned).collect(), id })
    }

    async fn state(&self, kind: &str, key: &str) -> Result<Value, Error> {
        optional(self.server.get(&["rooms", &self.room, "state", kind, key], &[]).await)
    }

    async fn join(&self, bot: &str) -> Result<(), Error> {
        let join = self.server.request(Method::POST, &["rooms", &self.room, "join"], &[])?;
        self.server.call(join.json(&json!({}))).await.map(drop).map_err(|mut error| {
            if matches!(error.status, Some(403 | 404)) {
                error.message += &format!("; invite {bot} to the room {}", self.room);
            }
            error
        })
    }

    /// Asks the server for the state that can make a room unusable.
    async fn look_up_state(&self) -> Result<(), Error> {
        for kind in [UPGRADE, ENCRYPTION] {
            self.note_state(kind, &self.state(kind, "").await?);
        }
        Ok(())
    }

    fn note_state(&self, kind: &str, content: &Value) {
        let why = match (kind, content["replacement_room"].as_str()) {
            (UPGRADE, Some(new_room)) => format!(
                "the room was upgraded; set MATRIX_ROOM_ID to the new room, {}, and invite the \
                 bot to it",
                text::one_line(&text::visible(new_room), 255)
            ),
            (ENCRYPTION, _) if content["algorithm"].is_string() => {
                "the room is encrypted, which is unsupported; set MATRIX_ROOM_ID to one that is not"
                    .to_owned()
            }
            _ => return,
        };
        _ = self.unusable.set(why);
    }

    fn refuse_if_unusable(&self) -> Result<(), Error> {
        self.unusable.get().map_or(Ok(()), |why| Err(Error::new(why)))
    }

    fn text(&self, value: &Value) -> Result<String, Error> {
        value.as_str().map(str::to_owned).ok_or_else(|| self.server.unexpected())
    }
}

fn entry(event: &Value, skew: SignedDuration, bot: &Bot) -> Option<Entry> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
    // Other bots speak in `m.notice`. An edit is never a command of its own.
    if event["type"] != "m.room.message"
        || content["msgtype"] != "m.text"
        || relation["rel_type"] == "m.replace"
    {
        return None;
    }
    let (id, sender, body) =
        (text(&event["event_id"])?, text(&event["sender"])?, text(&content["body"])?);
    if sender == bot.id {
        return Some(Entry::Echo { id, text: body });
    }
    let mut names = bot.names.clone();
    names.extend(content["formatted_body"].as_str().and_then(|html| message::pill(html, &bot.id)));
    // An age needs no agreement between two clocks.
    let sent = match event["unsigned"]["age"].as_i64() {
        Some(age) => Timestamp::now().checked_sub(SignedDuration::from_millis(age)),
        None => {
            Timestamp::from_millisecond(event["origin_server_ts"].as_i64()?).ok()?.checked_add(skew)
        }
    };
    let sent = sent.ok()?;
    let thread = text(&relation["event_id"]).filter(|_| relation["rel_type"] == "m.thread");
    Some(Entry::IncomingMessage(IncomingMessage {
        place: Place { message: id, thread },
        sender,
        number: None,
        said: MessageText::read(&body, &names),
        reply_to: text(&relation["m.in_reply_to"]["event_id"])
            .filter(|_| relation["is_falling_back"] != true),
        sent: sent..=sent,
        edited: false,
    }))
}
