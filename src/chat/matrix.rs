//! One room, through Matrix's client-server API.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::http::{PROMPT, Reply, Server, optional};
use super::{Entry, Error, Heard, Message, Page, Place, Said, said};
use crate::text::json::items;

pub(super) const TITLE: &str = "Matrix";
const LONG_POLL: Duration = Duration::from_secs(30);
/// A sync holds this many events, and the rest are fetched as a gap.
const TIMELINE: usize = 20;
const MOST_PAGES: usize = 1000;

pub(super) struct Matrix {
    server: Server,
    room: String,
    token: String,
    bot: OnceCell<Bot>,
    encrypted: AtomicBool,
}

struct Bot {
    id: String,
    /// What people may call it.
    names: Vec<String>,
}

impl Matrix {
    pub fn new(url: Url, room: String, token: String) -> Self {
        let server = Server::new(url, &token, "MATRIX_TOKEN");
        Self { server, room, token, bot: OnceCell::new(), encrypted: AtomicBool::new(false) }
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
        let put =
            self.request(Method::PUT, &["rooms", &self.room, "send", "m.room.message", key], &[]);
        self.text(&self.server.call(put?.json(&content)).await?.body["event_id"])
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
        if ["leave", "invite"].iter().any(|it| reply.body["rooms"][it][&self.room].is_object()) {
            self.join(&bot.id).await?;
        }
        let timeline = &reply.body["rooms"]["join"][&self.room]["timeline"];
        let latest = self.entries(&timeline["events"], reply.skew, bot);
        let mut entries = match timeline["prev_batch"].as_str() {
            Some(end) if timeline["limited"] == true => self.gap(since, end, bot).await?,
            _ => Vec::new(),
        };
        entries.extend(latest);
        self.refuse_if_encrypted()?;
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
        self.server.call(self.request(Method::GET, &["sync"], &query)?.timeout(wait + PROMPT)).await
    }

    /// What a `limited` timeline left out, oldest first.
    async fn gap(&self, start: &str, end: &str, bot: &Bot) -> Result<Vec<Entry>, Error> {
        let (mut entries, mut from) = (Vec::new(), end.to_owned());
        for _ in 0..MOST_PAGES {
            let query = [("dir", "b"), ("from", &from), ("to", start), ("limit", "100")];
            let reply = self.get(&["rooms", &self.room, "messages"], &query).await?;
            entries.extend(self.entries(&reply.body["chunk"], reply.skew, bot));
            match reply.body["end"].as_str() {
                Some(next) if next != from && next != start => from = next.to_owned(),
                _ => break,
            }
        }
        entries.reverse();
        Ok(entries)
    }

    fn entries(&self, events: &Value, skew: SignedDuration, bot: &Bot) -> Vec<Entry> {
        let encrypts = |it: &Value| it["type"] == "m.room.encryption" && it["state_key"] == "";
        self.encrypted.fetch_or(items(events).iter().any(encrypts), SeqCst);
        items(events).iter().filter_map(|event| entry(event, skew, bot)).collect()
    }

    /// Learns who the bot is, and that it is in a room that it can read.
    async fn enter(&self) -> Result<&Bot, Error> {
        let bot = self.bot.get_or_try_init(|| self.introduce()).await?;
        self.refuse_if_encrypted().map(|()| bot)
    }

    async fn introduce(&self) -> Result<Bot, Error> {
        let id = self.text(&self.get(&["account", "whoami"], &[]).await?.body["user_id"])?;
        let member = match self.state("m.room.member", &id).await {
            Ok(member) if member["membership"] == "join" || member.is_null() => member,
            Err(error) if error.status != Some(403) => return Err(error),
            _ => {
                self.join(&id).await?;
                self.state("m.room.member", &id).await?
            }
        };
        let encryption = self.state("m.room.encryption", "").await?;
        self.encrypted.fetch_or(encryption["algorithm"].is_string(), SeqCst);
        let short = id.trim_start_matches('@').split(':').next();
        let names = [Some(id.as_str()), short, member["displayname"].as_str()];
        Ok(Bot { names: names.into_iter().flatten().map(str::to_owned).collect(), id })
    }

    async fn state(&self, kind: &str, key: &str) -> Result<Value, Error> {
        optional(self.get(&["rooms", &self.room, "state", kind, key], &[]).await)
    }

    async fn join(&self, bot: &str) -> Result<(), Error> {
        let join = self.request(Method::POST, &["rooms", &self.room, "join"], &[])?;
        self.server.call(join.json(&json!({}))).await.map(drop).map_err(|error| {
            match error.status {
                Some(403 | 404) => Error {
                    message: format!("{error}; invite {bot} to the room {}", self.room),
                    ..error
                },
                _ => error,
            }
        })
    }

    fn refuse_if_encrypted(&self) -> Result<(), Error> {
        if !self.encrypted.load(SeqCst) {
            return Ok(());
        }
        Err(Error::new(
            "the room is encrypted, which is unsupported; set MATRIX_ROOM_ID to one that is not",
        ))
    }

    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Reply, Error> {
        self.server.call(self.request(Method::GET, path, query)?).await
    }

    fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<RequestBuilder, Error> {
        let path = ["_matrix", "client", "v3"].into_iter().chain(path.iter().copied());
        Ok(self.server.request(method, path, query)?.bearer_auth(&self.token))
    }

    fn text(&self, value: &Value) -> Result<String, Error> {
        value.as_str().map(str::to_owned).ok_or_else(|| self.server.unexpected())
    }
}

fn entry(event: &Value, skew: SignedDuration, bot: &Bot) -> Option<Entry> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let (content, relation) = (&event["content"], &event["content"]["m.relates_to"]);
    // Other bots speak in `m.notice`. An edit could turn a denial into an approval.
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
    names.extend(content["formatted_body"].as_str().and_then(|html| said::pill(html, &bot.id)));
    // An age needs no agreement between two clocks.
    let sent = match event["unsigned"]["age"].as_i64() {
        Some(age) => Timestamp::now().checked_sub(SignedDuration::from_millis(age)),
        None => {
            Timestamp::from_millisecond(event["origin_server_ts"].as_i64()?).ok()?.checked_add(skew)
        }
    };
    let sent = sent.ok()?;
    let thread = text(&relation["event_id"]).filter(|_| relation["rel_type"] == "m.thread");
    Some(Entry::Heard(Heard {
        place: Place { message: id, thread },
        sender,
        number: None,
        said: Said::read(&body, &names),
        reply_to: text(&relation["m.in_reply_to"]["event_id"])
            .filter(|_| relation["is_falling_back"] != true),
        sent: sent..=sent,
        edited: false,
    }))
}
