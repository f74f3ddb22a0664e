//! Rooms on one real Synapse, and what only Matrix has.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::vault::{escalated, firings, with_action};
use super::{Chat, Gate, Posted, Who};
use crate::require;
use crate::support::{Desk, wait_for, which};

/// Takes the server and its folder, and ends both when its input ends, as it does with the tests.
const KEEPER: &str = r#"exec 3<&0
"$1" -c hs.yaml --generate-keys || exit
"$1" -c hs.yaml & server=$!
{ read -r _ <&3; kill "$server"; } &
wait "$server" && rm -r "$2""#;

static SYNAPSE: LazyLock<(SocketAddr, Mutex<Child>)> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap().keep();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let generous = json!({ "per_second": 1000, "burst_count": 1000 });
    let listener = json!({
        "port": address.port(), "bind_addresses": ["127.0.0.1"], "type": "http", "tls": false,
        "resources": [{ "names": ["client"] }],
    });
    let config = json!({
        "server_name": "localhost",
        "listeners": [listener],
        "database": { "name": "sqlite3", "args": { "database": ":memory:" } },
        "signing_key_path": "signing.key",
        "macaroon_secret_key": "test-only",
        "form_secret": "test-only",
        "report_stats": false,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": false,
        "push": { "enabled": false },
        "presence": { "enabled": false },
        "enable_registration": true,
        "enable_registration_without_verification": true,
        "bcrypt_rounds": 4,
        "refreshable_access_token_lifetime": "1s",
        "rc_message": { "per_second": 1, "burst_count": 10 },
        "rc_registration": generous,
        "rc_room_creation": generous,
    });
    fs::write(dir.join("hs.yaml"), config.to_string()).unwrap();
    let log = fs::File::create(dir.join("log")).unwrap();
    let mut keeper = Command::new("/bin/sh")
        .args(["-c", KEEPER, "keeper"])
        .args([&which("synapse_homeserver").unwrap(), &dir])
        .env_clear()
        .env("HOME", &dir)
        .current_dir(&dir)
        .stdin(Stdio::piped())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    wait_for("Synapse to start", || {
        assert!(keeper.try_wait().unwrap().is_none(), "Synapse ended; see {}/log", dir.display());
        TcpStream::connect(address).ok()
    });
    (address, Mutex::new(keeper))
});

fn unique() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, SeqCst)
}

struct User {
    id: String,
    token: String,
}

impl User {
    fn new(name: &str) -> Self {
        let nobody = Self { id: String::new(), token: String::new() };
        let name = format!("{name}{}", unique());
        let body = json!({ "username": name, "password": "test-only", "auth": { "type": "m.login.dummy" } });
        let made = nobody.call("POST", "register", &body);
        Self { id: text(&made["user_id"]), token: text(&made["access_token"]) }
    }

    /// Tries again for as long as a rate limit lasts.
    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut head = format!("{method} /_matrix/client/v3/{path} HTTP/1.0\r\n");
        if !self.token.is_empty() {
            head += &format!("Authorization: Bearer {}\r\n", self.token);
        }
        loop {
            let (mut stream, mut answer) = (TcpStream::connect(SYNAPSE.0).unwrap(), String::new());
            write!(stream, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
            stream.read_to_string(&mut answer).unwrap();
            let answer: Value =
                serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
            let Some(wait) = answer["retry_after_ms"].as_u64() else {
                assert!(answer["errcode"].is_null(), "{method} {path}: {answer}");
                return answer;
            };
            std::thread::sleep(Duration::from_millis(wait));
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

pub struct Matrix {
    room: String,
    bot: User,
    ada: User,
    eve: User,
    gate: Gate,
    /// How far Ada has synced, and the bot's events up to there.
    seen: Mutex<(String, Vec<Value>)>,
}

impl Matrix {
    /// The bot is invited, and has yet to join.
    pub fn new() -> Self {
        let [bot, ada, eve] = ["desk", "ada", "eve"].map(User::new);
        let made = ada.call("POST", "createRoom", &json!({ "invite": [bot.id, eve.id] }));
        let room = text(&made["room_id"]);
        eve.call("POST", &format!("rooms/{room}/join"), &json!({}));
        let since = text(&ada.call("GET", "sync", &Value::Null)["next_batch"]);
        Self {
            room,
            bot,
            ada,
            eve,
            gate: Gate::to(SYNAPSE.0),
            seen: Mutex::new((since, Vec::new())),
        }
    }

    fn user(&self, who: Who) -> &User {
        match who {
            Who::Ada => &self.ada,
            Who::Eve => &self.eve,
        }
    }

    fn send(&self, who: Who, mut content: Value) -> String {
        content["msgtype"] = json!("m.text");
        let path = format!("rooms/{}/send/m.room.message/{}", self.room, unique());
        text(&self.user(who).call("PUT", &path, &content)["event_id"])
    }

    /// The bot's messages. With no news it waits a little, to leave the server time for others.
    fn events(&self) -> Vec<Value> {
        let (since, events) = &mut *self.seen.lock().unwrap();
        let all = "%7B%22room%22:%7B%22timeline%22:%7B%22limit%22:100%7D%7D%7D";
        let path = format!("sync?since={since}&timeout=500&filter={all}");
        let synced = self.ada.call("GET", &path, &Value::Null);
        *since = text(&synced["next_batch"]);
        let new = synced["rooms"]["join"][&self.room]["timeline"]["events"].as_array();
        let own = |it: &&Value| it["sender"] == self.bot.id && it["type"] == "m.room.message";
        events.extend(new.into_iter().flatten().filter(own).cloned());
        events.clone()
    }
}

impl Chat for Matrix {
    fn another(&self) -> Self {
        Self::new()
    }

    fn via(&self) -> &'static str {
        "matrix"
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("MATRIX_HOMESERVER", self.gate.url.clone()),
            ("MATRIX_ROOM_ID", self.room.clone()),
            ("MATRIX_TOKEN", self.bot.token.clone()),
            ("MATRIX_ALLOWED_USERS", self.ada.id.clone()),
        ]
    }

    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn name(&self, who: Who) -> String {
        self.user(who).id.clone()
    }

    fn mention(&self) -> String {
        format!("{}:", self.bot.id)
    }

    fn say(&self, who: Who, text: &str) -> String {
        self.send(who, json!({ "body": text }))
    }

    fn reply(&self, to: &Posted, text: &str) {
        let body = format!("> <{}> {}\n\n{text}", self.bot.id, to.text.replace('\n', "\n> "));
        let relation = json!({ "m.in_reply_to": { "event_id": to.id } });
        self.send(Who::Ada, json!({ "body": body, "m.relates_to": relation }));
    }

    /// Without the `*` that clients put first, which alone would keep it from being a command.
    fn edit(&self, id: &str, text: &str) {
        let content = json!({
            "body": text,
            "m.new_content": { "msgtype": "m.text", "body": text },
            "m.relates_to": { "rel_type": "m.replace", "event_id": id },
        });
        self.send(Who::Ada, content);
    }

    fn posted(&self) -> Vec<Posted> {
        let posted =
            |it: &Value| Posted { id: text(&it["event_id"]), text: text(&it["content"]["body"]) };
        self.events().iter().map(posted).collect()
    }
}

#[test]
fn an_answer_in_the_requests_thread_needs_no_id_and_is_replied_to_there() {
    require!("sandbox", "synapse_homeserver");
    let (desk, chat) = (Desk::with_bug(), Matrix::new());
    let (run, _, request) = chat.waiting(&desk);
    let relation = json!({ "rel_type": "m.thread", "event_id": request.id });
    chat.send(Who::Ada, json!({ "body": "Approve", "m.relates_to": relation }));
    run.finish().is("verified");
    chat.poll(&desk);
    chat.until("was approved");
    let events = chat.events();
    assert_eq!(events[1]["content"]["m.relates_to"]["event_id"], request.id);
    assert!(events.iter().all(|it| it["content"]["m.mentions"] == json!({})));
}

#[test]
fn an_encrypted_room_is_named_as_unsupported_and_told_nothing() {
    require!("sandbox", "synapse_homeserver");
    let (desk, chat) = (Desk::with_bug(), Matrix::new());
    let (mut first, id, _) = chat.waiting(&desk);
    let path = format!("rooms/{}/state/m.room.encryption/", chat.room);
    chat.ada.call("PUT", &path, &json!({ "algorithm": "m.megolm.v1.aes-sha2" }));
    let says_so = |it: &Value| text(&it["message"]).contains("encrypted, which is unsupported");
    first.until_that("notice", says_so);
    chat.start_asking(&desk, "rm -r build").until_that("notice", says_so);
    assert_eq!(desk.run(&["approve", &id]).code, 0);
    first.finish().is("verified");
    assert_eq!(chat.posted().len(), 1);
}

#[test]
fn an_expired_token_is_named_with_the_way_to_a_lasting_one() {
    require!("synapse_homeserver");
    let (desk, mut chat) = (Desk::new(), Matrix::new());
    let user = json!({ "type": "m.id.user", "user": chat.bot.id });
    let log_in = |as_a_client: bool| {
        let body = json!({
            "type": "m.login.password", "identifier": user, "password": "test-only",
            "refresh_token": as_a_client,
        });
        text(&chat.bot.call("POST", "login", &body)["access_token"])
    };
    let (lasting, expiring) = (log_in(false), log_in(true));
    chat.bot.token = expiring;
    let warning = wait_for("the token to expire", || {
        chat.poll(&desk).events("warning").pop().map(|it| text(&it["message"]))
    });
    for part in ["401", "To get a lasting one", "/login` and no `refresh_token`", "MATRIX_TOKEN"] {
        assert!(warning.contains(part), "{warning}");
    }
    chat.bot.token = lasting;
    assert!(chat.poll(&desk).events("warning").is_empty());
}

#[test]
fn a_mention_as_element_x_sends_it_is_understood() {
    require!("synapse_homeserver");
    let (desk, chat) = (with_action(), Matrix::new());
    chat.poll(&desk);
    let id = escalated(&chat);
    for (mentioned, expected) in [(&chat.eve.id, 0), (&chat.bot.id, 1)] {
        let link = format!("https://matrix.to/#/{mentioned}");
        let content = json!({
            "body": format!("[{mentioned}]({link}) approve {id}"),
            "format": "org.matrix.custom.html",
            "formatted_body": format!("<a href=\"{link}\">{mentioned}</a> approve {id}"),
            "m.mentions": { "user_ids": [mentioned] },
        });
        chat.send(Who::Ada, content);
        chat.poll(&desk);
        assert_eq!(firings(&desk), expected);
    }
    assert_eq!(chat.count("Nothing was done"), 0);
}

#[test]
fn an_edit_counts_across_a_gap_and_only_from_the_messages_own_sender() {
    require!("synapse_homeserver");
    let (desk, chat) = (with_action(), Matrix::new());
    chat.poll(&desk);
    let id = escalated(&chat);
    let edited = chat.say(Who::Ada, &format!("approve {id}"));
    for who in [Who::Ada, Who::Eve].repeat(11) {
        chat.say(who, "More talk.");
    }
    chat.edit(&edited, &format!("deny {id}"));
    chat.poll(&desk);
    assert_eq!(firings(&desk), 0);

    let kept = chat.say(Who::Ada, &format!("approve {id}"));
    let forged = json!({
        "body": "* no",
        "m.new_content": { "msgtype": "m.text", "body": "no" },
        "m.relates_to": { "rel_type": "m.replace", "event_id": kept },
    });
    chat.send(Who::Eve, forged);
    chat.poll(&desk);
    assert_eq!(firings(&desk), 1);
}

#[test]
fn an_upgraded_room_names_the_new_one_and_a_waiting_request_follows_there() {
    require!("synapse_homeserver");
    let (desk, mut chat) = (with_action(), Matrix::new());
    chat.poll(&desk);
    let id = escalated(&chat);
    let path = format!("rooms/{}/upgrade", chat.room);
    let upgraded = chat.ada.call("POST", &path, &json!({ "new_version": "11" }));
    let new_room = text(&upgraded["replacement_room"]);
    let advice = format!("set MATRIX_ROOM_ID to the new room, {new_room}, and invite the bot");
    assert!(chat.poll(&desk).stderr.contains(&advice));

    chat.ada.call("POST", &format!("rooms/{new_room}/invite"), &json!({ "user_id": chat.bot.id }));
    chat.room = new_room;
    assert!(chat.poll(&desk).events("warning").is_empty());
    wait_for("the request in the new room", || (chat.count("asks to fire") == 2).then_some(()));
    chat.say(Who::Ada, &format!("approve {id}"));
    chat.poll(&desk);
    assert_eq!(firings(&desk), 1);
}

#[test]
fn a_live_run_names_the_room_that_replaces_its_own() {
    require!("sandbox", "synapse_homeserver");
    let (desk, chat) = (Desk::with_bug(), Matrix::new());
    let (mut run, ..) = chat.waiting(&desk);
    let path = format!("rooms/{}/upgrade", chat.room);
    let upgraded = chat.ada.call("POST", &path, &json!({ "new_version": "11" }));
    let notice = run.until_that("notice", |it| text(&it["message"]).starts_with("Matrix"));
    assert!(text(&notice["message"]).contains(&text(&upgraded["replacement_room"])), "{notice}");
}
