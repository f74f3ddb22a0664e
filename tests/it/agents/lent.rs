//! A lent login: here, Pi's own settings for a model on loopback.

use serde_json::json;

use super::{pinned, start};
use crate::support::{Desk, ModelServer, repair};

const TOKEN: &str = "a-dummy-login-of-the-users-own-0123456789";

#[test]
fn pi_uses_its_own_login_and_the_dossier_says_so() {
    let Some(path) = pinned() else { return };
    let desk = Desk::with_bug();
    let mut turns = repair();
    turns[0]["text"] = json!(format!("My login is {TOKEN} today."));
    let server = ModelServer::playing(turns);
    let own = json!({"baseUrl": server.url, "api": "openai-completions", "apiKey": TOKEN, "models": [{"id": "m"}]});
    desk.file("user/.pi/agent/models.json", json!({"providers": {"own": own}}).to_string());
    desk.file("user/.pi/agent/settings.json", r#"{"defaultProvider": "own", "defaultModel": "m"}"#);
    desk.configure("[agent]\nlend_login = ['pi']\n");

    let ran = start(&desk, "pi", &path, &[]).finish().is("verified");
    assert_eq!(server.requests()[0]["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!((ran.events("turn_ended").len(), ran.events("tool_requested").len()), (3, 3));
    assert_eq!(ran.json("manifest.json")["agent"]["lent_login"], true);
    assert!(ran.text("review.md").contains("lent your login"));
    let journal = ran.text("events.jsonl");
    assert!(journal.contains("My login is") && !journal.contains(TOKEN));
}
