//! Sends to one Zulip topic and reads it, through the REST API.
//!
//! Messages always come from the topic's history, after the id of the last one read. The event
//! queue only says when to look, so nothing is lost with it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, Url};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::http::{Api, Reply, Server, optional};
use super::{Entry, Error, IncomingMessage, Message, MessageText, Page, Place, message};
use crate::util::text::json::items;

pub(super) const TITLE: &str = "Zulip";
const API: Api = Api { path: "api/v1", variables: "ZULIP_EMAIL and ZULIP_API_KEY", advice: None };
/// The server sends a heartbeat sooner than this.
const LONG_POLL: Duration = Duration::from_secs(90);

pub(super) struct Zulip {
    server: Server,
    email: String,
    stream: String,
    topic: String,
    /// What people may call the bot.
    names: OnceCell<Vec<String>>,
    events: Mutex<Option<Events>>,
}

struct Events {
    queue: String,
    last: i64,
    /// Whether the server has ever answered a poll of this queue.
    has_worked: bool,
}

impl Zulip {
    pub fn new(mut url: Url, email: String, key: String, stream: String, topic: String) -> Self {
        let path = url.path().trim_end_matches('/').trim_end_matches("/api/v1");
        let path = path.trim_end_matches("/api").to_owned();
        url.set_path(&path);
        let server = Server::new(url, API, Some(email.clone()), key);
        Self { server, email, stream, topic, names: OnceCell::new(), events: Mutex::default() }
    }

    pub fn address(&self) -> String {
        format!("{} {} > {}", self.server.url, self.stream, self.topic)
    }

    pub async fn send(&self, message: &Message) -> Result<String, Error> {
        let content = message.markdown();
        let fields = [
            ("type", "stream"),
            ("to", &self.stream),
            ("topic", &self.topic),
            ("content", &content),
        ];
        let id = self.post("messages", &fields).await?["id"].as_u64();
        id.map(|id| id.to_string()).ok_or_else(|| self.server.unexpected())
    }

    pub async fn read(&self, cursor: Option<&str>, wait: bool) -> Result<Page, Error> {
        let names = self.names.get_or_try_init(|| self.introduce()).await?;
        let Some(last) = cursor.and_then(|cursor| cursor.parse::<u64>().ok()) else {
            let reply = self.history("newest", "1", "0").await?;
            let newest =
                items(&reply.body["messages"]).iter().filter_map(|message| message["id"].as_u64());
            return Ok(Page { entries: Vec::new(), cursor: newest.max().unwrap_or(0).to_string() });
        };
        if !wait {
            return self.after(last, names).await;
        }
        // A failure gives the queue up, since it may have told of news that was then not read.
        let mut kept = self.events.lock().await;
        let events = self.wait_for_news(kept.take()).await?;
        let page = self.after(last, names).await?;
        *kept = Some(events);
        Ok(page)
    }

    async fn after(&self, mut last: u64, names: &[String]) -> Result<Page, Error> {
        let mut entries = Vec::new();
        loop {
            let (anchor, reply) = (last, self.history(&last.to_string(), "0", "200").await?);
            for message in items(&reply.body["messages"]) {
                let Some(id) = message["id"].as_u64().filter(|id| *id > last) else { continue };
                entries.extend(self.entry(id, message, reply.skew, names));
                last = id;
            }
            if last == anchor || reply.body["found_newest"] != false {
                return Ok(Page { entries, cursor: last.to_string() });
            }
        }
    }

    /// Returns when the history may have grown, as it may have while there was no queue.
    async fn wait_for_news(&self, events: Option<Events>) -> Result<Events, Error> {
        let Some(Events { queue, last, has_worked }) = events else { return self.register().await };
        let query = [("queue_id", queue.as_str()), ("last_event_id", &last.to_string())];
        let poll = self.server.request(Method::GET, &["events"], &query)?.timeout(LONG_POLL);
        let body = match self.server.call(poll).await {
            // An old queue expires. A new one that is unknown is a failure, which must back off.
            Err(error) if error.code == "BAD_EVENT_QUEUE_ID" && has_worked => {
                return self.register().await;
            }
            reply => reply?.body,
        };
        let ids = items(&body["events"]).iter().filter_map(|event| event["id"].as_i64());
        Ok(Events { queue, last: ids.fold(last, i64::max), has_worked: true })
    }

    /// The queue covers the channels that the bot is subscribed to. A guest may not ask for more.
    async fn register(&self) -> Result<Events, Error> {
        let narrow = json!([["stream", self.stream], ["topic", self.topic]]).to_string();
        let fields =
            [("event_types", r#"["message"]"#), ("narrow", &narrow), ("apply_markdown", "false")];
        let body = self.post("register", &fields).await?;
        let queue = body["queue_id"].as_str().ok_or_else(|| self.server.unexpected())?;
        let last = body["last_event_id"].as_i64().unwrap_or(-1);
        Ok(Events { queue: queue.to_owned(), last, has_worked: false })
    }

    async fn history(&self, anchor: &str, before: &str, after: &str) -> Result<Reply, Error> {
        let narrow = json!([
            { "operator": "stream", "operand": self.stream },
            { "operator": "topic", "operand": self.topic },
        ]);
        let query = [
            ("anchor", anchor),
            ("num_before", before),
            ("num_after", after),
            ("narrow", &narrow.to_string()),
            ("apply_markdown", "false"),
        ];
        let reply = self.server.get(&["messages"], &query).await?;
        if reply.body["messages"].is_array() { Ok(reply) } else { Err(self.server.unexpected()) }
    }

    async fn introduce(&self) -> Result<Vec<String>, Error> {
        let me = optional(self.server.get(&["users", "me"], &[]).await)?;
        let Some(name) = me["full_name"].as_str() else { return Ok(Vec::new()) };
        let number = format!("|{}", me["user_id"]);
        Ok(vec![name.to_owned(), format!("{name}{number}"), number])
    }

    fn entry(
        &self,
        id: u64,
        message: &Value,
        skew: SignedDuration,
        names: &[String],
    ) -> Option<Entry> {
        let (sender, content) = (message["sender_email"].as_str()?, message["content"].as_str()?);
        if sender.eq_ignore_ascii_case(&self.email) {
            return Some(Entry::Echo { id: id.to_string(), text: content.trim().to_owned() });
        }
        let second = Timestamp::from_second(message["timestamp"].as_i64()?).ok()?;
        let earliest = second.checked_add(skew).ok()?;
        Some(Entry::IncomingMessage(IncomingMessage {
            place: Place { message: id.to_string(), thread: None },
            sender: sender.to_owned(),
            number: message["sender_id"].as_u64().map(|number| number.to_string()),
            said: MessageText::read(content, names),
            reply_to: message::quoted_message(content),
            sent: earliest..=earliest.checked_add(SignedDuration::from_secs(1)).ok()?,
            edited: !message["last_edit_timestamp"].is_null(),
        }))
    }

    async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Result<Value, Error> {
        let post = self.server.request(Method::POST, &[path], &[])?.form(fields);
        Ok(self.server.call(post).await?.body)
    }
}
