//! Matrix, against a real Synapse, and Zulip, against a mock.

mod faults;
mod matrix;
mod requests;
mod vault;
mod wire;
mod zulip;

use serde_json::json;

use crate::support::{Desk, Ran, Running, TEST, call, repair, wait_for};
use wire::Gate;

const POLL: [&str; 4] = ["vault", "poll", "--dir", "../vault"];

/// Ada is allowed to answer, and Eve is not.
#[derive(Clone, Copy)]
enum Who {
    Ada,
    Eve,
}

/// One message of the bot's.
#[derive(Clone, Debug)]
struct Posted {
    id: String,
    text: String,
}

/// A room of a test's own, as the people in it see it.
trait Chat {
    /// `matrix` or `zulip`.
    fn via(&self) -> &'static str;
    /// What sets Patch Desk up to reach the room, through [`Self::gate`].
    fn env(&self) -> Vec<(&'static str, String)>;
    fn gate(&self) -> &Gate;
    fn name(&self, who: Who) -> String;
    /// How a message that is meant for the bot begins.
    fn mention(&self) -> String;
    /// Returns the message's id.
    fn say(&self, who: Who, text: &str) -> String;
    /// Ada replies as the service's own client does, with a quotation.
    fn reply(&self, to: &Posted, text: &str);
    /// Ada edits a message of hers.
    fn edit(&self, id: &str, text: &str);
    /// Oldest first.
    fn posted(&self) -> Vec<Posted>;

    fn count(&self, text: &str) -> usize {
        self.posted().iter().filter(|it| it.text.contains(text)).count()
    }

    /// Waits for the bot to say this.
    fn until(&self, text: &str) -> Posted {
        wait_for(&format!("the bot to say `{text}`"), || {
            self.posted().into_iter().find(|it| it.text.contains(text))
        })
    }

    fn start(&self, desk: &Desk, arguments: &[&str]) -> Running {
        Running::spawn(desk.command(&["--json"]).args(arguments).envs(self.env()))
    }

    /// One round, as under cron. It also sends what a run had no time for as it ended.
    fn poll(&self, desk: &Desk) -> Ran {
        std::fs::create_dir_all(desk.root.join("vault/pending")).unwrap();
        self.start(desk, &POLL).finish()
    }

    /// Starts a run that asks to run `command`, and then repairs the bug.
    fn start_asking(&self, desk: &Desk, command: &str) -> Running {
        let turns = [vec![call("run_command", json!({ "command": command }))], repair()].concat();
        let script = desk.file("script.json", json!(turns).to_string());
        let run = ["run", "It says goodbye.", "--script", &script, "--test", TEST];
        self.start(desk, &[&run[..], &["--shell", "--approval-timeout", "10m"]].concat())
    }

    /// A run that waits to remove a folder, its request's id, and the request's message.
    fn waiting(&self, desk: &Desk) -> (Running, String, Posted) {
        let mut run = self.start_asking(desk, "rm -r build");
        let id = run.until("approval_requested")["id"].as_str().unwrap().to_owned();
        let posted = self.until(&format!("Request {id}:"));
        (run, id, posted)
    }
}

/// Makes two tests of each function that takes a [`Chat`].
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            #[test]
            fn on_matrix() {
                $crate::require!("sandbox", "synapse_homeserver");
                super::$test(&$crate::chat::matrix::Matrix::new());
            }

            #[test]
            fn on_zulip() {
                $crate::require!("sandbox");
                super::$test(&$crate::chat::zulip::Zulip::new());
            }
        })+
    };
}
use on_both;
