//! A mock of Zulip, from its API documentation, and what only Zulip has.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use reqwest::Url;
use serde_json::{Value, json};

use super::vault::{escalated, firings, with_action};
use super::{Chat, Gate, POLL, Posted, Who};
use crate::require;
use crate::support::{Desk, wait_for};

const BOT: &str = "desk-bot@example.com";
const KEY: &str = "0123456789abcdefghijklmnopqrstuv";
const STREAM: &str = "patches & fixes";
const TOPIC: &str = "review desk";
/// Fewer than a client asks for, so that it has to page.
const PAGE: usize = 8;
/// One in this many of the bot's messages meets a rate limit.
const LIMITED: usize = 9;

type Fields = BTreeMap<String, String>;

#[derive(Default)]
struct Realm {
    messages: Vec<Value>,
    /// For each event queue, how many messages there were when it was registered.
    queues: BTreeMap<String, usize>,
    registered: usize,
    tried: usize,
    /// A path that always fails, with the status and the code of its failure.
    broken: Option<(&'static str, u16, &'static str)>,
    /// When each of those failures was.
    failures: Vec<Instant>,
}

#[derive(Default)]
struct Server {
    realm: Mutex<Realm>,
    changed: Condvar,
}

impl Server {
    fn add(&self, (email, user): (&str, u64), topic: &str, content: &str) -> usize {
        let mut realm = self.realm.lock().unwrap();
        let id = 100 + realm.messages.len();
        realm.messages.push(json!({
            "id": id, "type": "stream", "display_recipient": STREAM, "subject": topic,
            "sender_email": email, "sender_id": user, "content": content.trim_end(),
            "timestamp": jiff::Timestamp::now().as_second(),
        }));
        self.changed.notify_all();
        id
    }

    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|it| it.strip_prefix(&format!("{name}: ")));
        let mut body = String::new();
        let length = header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut body).ok()?;
        let [method, target, _] = head.first()?.split(' ').collect::<Vec<&str>>()[..] else {
            return None;
        };
        let mut url = Url::parse(&format!("http://zulip{target}")).unwrap();
        if header("content-type") == Some("application/x-www-form-urlencoded") {
            url.set_query(Some(&body));
        }
        let fields: Fields = url.query_pairs().into_owned().collect();
        let credentials = base64::engine::general_purpose::STANDARD.encode(format!("{BOT}:{KEY}"));
        let (status, mut answer) = match (method, url.path()) {
            _ if header("authorization") != Some(format!("Basic {credentials}").as_str()) => {
                (401, json!({ "code": "UNAUTHORIZED" }))
            }
            (_, path) if let Some(failure) = self.failure(path) => failure,
            // The bot is a guest, whom the real server refuses in `events_register.py`.
            ("POST", "/api/v1/register") if fields.contains_key("all_public_streams") => {
                (400, json!({ "code": "BAD_REQUEST" }))
            }
            ("GET", "/api/v1/users/me") => {
                (200, json!({ "user_id": 7, "full_name": "Patch Desk" }))
            }
            ("POST", "/api/v1/messages") => self.send(&fields),
            ("GET", "/api/v1/messages") => (200, self.history(&fields)),
            ("POST", "/api/v1/register") => (200, self.register()),
            ("GET", "/api/v1/events") => self.events(&fields),
            _ => (404, json!({ "code": "BAD_REQUEST" })),
        };
        answer["result"] = json!(if status == 200 { "success" } else { "error" });
        answer["msg"] = json!("");
        write!(stream, "HTTP/1.1 {status} Status\r\nconnection: close\r\n\r\n{answer}").ok()
    }

    fn failure(&self, path: &str) -> Option<(u16, Value)> {
        let mut realm = self.realm.lock().unwrap();
        let (_, status, code) = realm.broken.filter(|broken| path.ends_with(broken.0))?;
        realm.failures.push(Instant::now());
        Some((status, json!({ "code": code, "retry-after": 0.01 })))
    }

    fn send(&self, fields: &Fields) -> (u16, Value) {
        if fields["type"] != "stream" || fields["to"] != STREAM {
            return (400, json!({ "code": "STREAM_DOES_NOT_EXIST" }));
        }
        let mut realm = self.realm.lock().unwrap();
        realm.tried += 1;
        if realm.tried.is_multiple_of(LIMITED) {
            return (429, json!({ "code": "RATE_LIMIT_HIT", "retry-after": 0.25 }));
        }
        drop(realm);
        let content: String = fields["content"].chars().take(10_000).collect();
        (200, json!({ "id": self.add((BOT, 7), &fields["topic"], &content) }))
    }

    fn history(&self, fields: &Fields) -> Value {
        let narrow: Vec<Value> = serde_json::from_str(&fields["narrow"]).unwrap();
        let mut found = self.realm.lock().unwrap().messages.clone();
        for term in narrow {
            let key = if term["operator"] == "topic" { "subject" } else { "display_recipient" };
            found.retain(|message| message[key] == term["operand"]);
        }
        let number = |name: &str| fields[name].parse::<usize>().unwrap();
        let anchor = if fields["anchor"] == "newest" { usize::MAX } else { number("anchor") };
        let id = |message: &Value| message["id"].as_u64().unwrap() as usize;
        let start =
            found.partition_point(|it| id(it) < anchor).saturating_sub(number("num_before"));
        let end = found.partition_point(|it| id(it) <= anchor) + number("num_after").min(PAGE);
        let mut page = found[start..end.min(found.len())].to_vec();
        if fields.get("apply_markdown").is_none_or(|it| it == "true") {
            for message in &mut page {
                message["content"] =
                    json!(format!("<p>{}</p>", message["content"].as_str().unwrap()));
            }
        }
        json!({ "messages": page, "found_newest": end >= found.len() })
    }

    fn register(&self) -> Value {
        let mut realm = self.realm.lock().unwrap();
        realm.registered += 1;
        let (queue, start) = (format!("queue-{}", realm.registered), realm.messages.len());
        realm.queues.insert(queue.clone(), start);
        json!({ "queue_id": queue, "last_event_id": -1 })
    }

    fn events(&self, fields: &Fields) -> (u16, Value) {
        let next = (fields["last_event_id"].parse::<i64>().unwrap() + 1) as usize;
        let mut realm = self.realm.lock().unwrap();
        loop {
            let Some(start) = realm.queues.get(&fields["queue_id"]) else {
                return (400, json!({ "code": "BAD_EVENT_QUEUE_ID" }));
            };
            let event = |(id, message)| json!({ "id": id, "type": "message", "message": message });
            let events: Vec<Value> =
                realm.messages[*start..].iter().enumerate().skip(next).map(event).collect();
            if !events.is_empty() {
                return (200, json!({ "events": events }));
            }
            realm = self.changed.wait(realm).unwrap();
        }
    }
}

pub struct Zulip {
    server: Arc<Server>,
    gate: Gate,
    allowed: &'static str,
}

impl Zulip {
    pub fn new() -> Self {
        let (listener, server) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Server>::default());
        let (gate, shared) = (Gate::to(listener.local_addr().unwrap()), Arc::clone(&server));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = Arc::clone(&shared);
                std::thread::spawn(move || server.serve(stream));
            }
        });
        Self { server, gate, allowed: "bob@example.com, Ada@Example.com" }
    }
}

fn person(who: Who) -> (&'static str, u64) {
    match who {
        Who::Ada => ("ada@example.com", 11),
        Who::Eve => ("eve@example.com", 12),
    }
}

impl Chat for Zulip {
    fn another(&self) -> Self {
        Self::new()
    }

    fn via(&self) -> &'static str {
        "zulip"
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        let env = [
            ("ZULIP_SITE", self.gate.url.as_str()),
            ("ZULIP_EMAIL", BOT),
            ("ZULIP_API_KEY", KEY),
            ("ZULIP_STREAM", STREAM),
            ("ZULIP_TOPIC", TOPIC),
            ("ZULIP_ALLOWED_USERS", self.allowed),
        ];
        env.map(|(name, value)| (name, value.to_owned())).to_vec()
    }

    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn name(&self, who: Who) -> String {
        person(who).0.to_owned()
    }

    fn mention(&self) -> String {
        "@**Patch Desk|7**".to_owned()
    }

    fn say(&self, who: Who, text: &str) -> String {
        self.server.add(person(who), TOPIC, text).to_string()
    }

    fn reply(&self, to: &Posted, text: &str) {
        let link = format!("{}/#narrow/channel/1-patches/topic/desk/near/{}", self.gate.url, to.id);
        let quote = format!("@_**Patch Desk|7** [said]({link}):\n````quote\n{}\n````", to.text);
        self.say(Who::Ada, &format!("{quote}\n\n{text}"));
    }

    fn edit(&self, id: &str, text: &str) {
        let message =
            &mut self.server.realm.lock().unwrap().messages[id.parse::<usize>().unwrap() - 100];
        message["content"] = json!(text);
        message["last_edit_timestamp"] = json!(jiff::Timestamp::now().as_second());
    }

    fn posted(&self) -> Vec<Posted> {
        let realm = self.server.realm.lock().unwrap();
        let own =
            realm.messages.iter().filter(|it| it["sender_email"] == BOT && it["subject"] == TOPIC);
        own.map(|it| Posted {
            id: it["id"].to_string(),
            text: it["content"].as_str().unwrap().into(),
        })
        .collect()
    }
}

#[test]
fn an_expired_event_queue_is_replaced_and_another_topic_is_not_heard() {
    require!("sandbox");
    let (desk, chat) = (Desk::with_bug(), Zulip { allowed: "11", ..Zulip::new() });
    let (run, id, _) = chat.waiting(&desk);
    wait_for("an event queue", || chat.server.realm.lock().unwrap().queues.pop_first());
    chat.server.add(person(Who::Ada), "lunch", &format!("deny {id}"));
    wait_for("another", || (chat.server.realm.lock().unwrap().registered == 2).then_some(()));
    chat.say(Who::Ada, &format!("<p>/approve {id}</p>"));
    assert_eq!(run.finish().is("verified").events("approval_answered")[0]["approved"], true);
}

#[test]
fn with_no_list_nobody_can_answer_and_the_room_hears_what_the_terminal_said() {
    require!("sandbox");
    let (desk, chat) = (Desk::with_bug(), Zulip { allowed: "", ..Zulip::new() });
    let (run, id, request) = chat.waiting(&desk);
    assert!(request.text.contains("Nobody is allowed to answer here"), "{request:?}");
    chat.say(Who::Ada, &format!("approve {id}"));
    chat.until("ada@example.com is not allowed");
    assert_eq!(desk.run(&["deny", &id]).code, 0);
    run.finish().is("verified");
    assert_eq!(chat.count(&format!("Request {id} was denied by dev, via scripted")), 1);
    assert_eq!(chat.count("ready for review"), 1);
}

#[test]
fn a_guest_bot_gets_an_event_queue_and_no_warning() {
    let (desk, chat) = (with_action(), Zulip::new());
    let watch = chat.start(&desk, &[&POLL[..], &["--watch"]].concat());
    wait_for("an event queue", || (chat.server.realm.lock().unwrap().registered > 0).then_some(()));
    chat.say(Who::Ada, &format!("approve {}", escalated(&chat)));
    wait_for("the action to fire", || (firings(&desk) == 1).then_some(()));
    watch.signal(rustix::process::Signal::TERM);
    assert_eq!(watch.finish().stderr, "");
}

/// Only the least time is asserted, which a slow machine cannot make fail.
#[test]
fn an_error_that_repeats_between_successes_is_met_with_growing_pauses() {
    let faults = [
        ("register", 400, "BAD_REQUEST"),
        ("register", 429, "RATE_LIMIT_HIT"),
        ("events", 500, "INTERNAL"),
        ("events", 400, "BAD_EVENT_QUEUE_ID"),
    ];
    let watches = faults.map(|fault| {
        let (desk, chat) = (with_action(), Zulip::new());
        chat.server.realm.lock().unwrap().broken = Some(fault);
        let watch = chat.start(&desk, &[&POLL[..], &["--watch"]].concat());
        (fault, watch, desk, chat)
    });
    for (fault, _watch, desk, chat) in &watches {
        // The topic's history is still read between the failures.
        chat.say(Who::Ada, &format!("approve {}", escalated(chat)));
        wait_for("the action to fire", || (firings(desk) == 1).then_some(()));
        let pause = wait_for("a fourth failure", || {
            let failures = &chat.server.realm.lock().unwrap().failures;
            Some(*failures.get(3)? - failures[2])
        });
        assert!(pause >= Duration::from_secs(2), "{fault:?}: {pause:?}");
    }
}
