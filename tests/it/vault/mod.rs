//! The vault: actions, resource requests, handlers, and what a kill leaves.

mod actions;
mod files;
mod handlers;
mod kills;
mod pull_request;
mod resources;
mod watching;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Desk, Ran};

/// Each handler adds its action's id and payload to `fired.log`, beside the config.
const TYPES: [(&str, &str); 4] = [
    ("low", "risk = 'low'"),
    ("undoable", "risk = 'medium'\nreversible = true"),
    ("lasting", "risk = 'medium'"),
    ("high", "risk = 'high'"),
];
const RECORD: &str = r#"echo "$PATCH_DESK_ACTION_ID $(cat)" >> fired.log"#;
const ENTRY: &str = "### db\n\n- Reached through `STAGING_URL`\n";

struct Vault {
    desk: Desk,
    dir: PathBuf,
}

impl Vault {
    /// `more` is config, which starts under `[vault]`.
    fn with(more: &str) -> Self {
        let desk = Desk::new();
        let vault = Self { dir: desk.root.join("vault"), desk };
        vault.configure(more);
        vault
    }

    fn configure(&self, more: &str) {
        let types = TYPES.map(|(name, risk)| handler(name, RECORD, risk)).concat();
        self.desk.configure(&format!("[vault]\ndir = '../vault'\n{more}\n{types}"));
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.desk.file(&format!("vault/{path}"), bytes);
    }

    fn file(&self, id: &str, kind: &str, payload: Value) {
        self.put(&format!("pending/{id}.json"), action(id, kind, payload));
    }

    fn shift(&self, name: &str, from: &str, to: &str) {
        fs::rename(self.dir.join(from).join(name), self.dir.join(to).join(name)).unwrap();
    }

    /// Empty if there is no such file.
    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or_default()
    }

    /// The items in a folder.
    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.dir.join(folder)).unwrap().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| !name.ends_with(".reason") && !name.starts_with('.'));
        names.sort();
        names
    }

    #[track_caller]
    fn ok(&self, arguments: &[&str]) -> Ran {
        let ran = self.desk.run(arguments);
        assert_eq!(ran.code, 0, "{ran:?}");
        ran
    }

    #[track_caller]
    fn poll(&self) -> Ran {
        self.ok(&["vault", "poll"])
    }

    fn fired(&self) -> Vec<String> {
        self.text("../desk/fired.log").lines().map(str::to_owned).collect()
    }

    fn asks(&self) -> Vec<Value> {
        self.ok(&["pending"]).lines
    }

    /// The one request that waits for this item.
    #[track_caller]
    fn ask(&self, item: &str) -> Value {
        let mut asks = self.asks();
        asks.retain(|ask| ask["item"] == item);
        assert_eq!(asks.len(), 1, "{item}: {asks:?}");
        asks.remove(0)
    }

    #[track_caller]
    fn was_rejected(&self, name: &str, reason: &str) {
        let given = self.text(&format!("rejected/{name}.reason"));
        assert!(given.contains(reason), "{name}: {given}");
        assert!(self.names("rejected").contains(&name.to_owned()), "{name}");
    }
}

fn handler(name: &str, command: &str, more: &str) -> String {
    format!("[vault.actions.{name}]\ncommand = {}\n{more}\n", json!(command))
}

fn action(id: &str, kind: &str, payload: Value) -> String {
    json!({ "id": id, "type": kind, "source": "tests", "payload": payload }).to_string()
}

fn request(entry: &str) -> String {
    format!(
        "# A database\n\n## What\nA database\n\n## Why\nTests\n\n## Unblocks\nA fix\n\n\
         ## Proposed RESOURCES.md Entry\n\n{entry}"
    )
}

fn field<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap()
}

#[test]
fn the_demo_shows_both_pipelines_and_leaves_nothing() {
    let desk = Desk::new();
    let ran = desk.run(&["vault", "demo"]);
    let files = ran.events("demo").into_iter().map(|line| field(line, "content"));
    let files: Vec<&str> = files.filter(|content| !content.is_empty()).collect();
    assert_eq!(files[..2], ["{\"version\":\"1.4.0\"}\n", "{\"branch\":\"release-1.3\"}\n"]);
    assert!(files[2].starts_with("### staging-db\n"), "{files:?}");
    assert!(ran.code == 0 && desk.leftovers().is_empty() && !desk.home.join("requests").exists());
}
