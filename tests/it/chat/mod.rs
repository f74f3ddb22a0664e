//! Matrix, against a real Synapse, and Zulip, against a mock.

mod faults;
mod leaks;
mod matrix;
mod requests;
mod rooms;
mod secrets;
mod upgrade;
mod vault;
mod wire;
mod zulip;

use std::process::Command;

use serde_json::json;

use crate::support::{Desk, Ran, Running, TEST, call, repair, wait_for};
use wire::Gate;

const POLL: [&str; 4] = ["vault", "poll", "--dir", "../vault"];

/// A run with no chat that asks to run `command`, and then repairs the bug.
fn asking(desk: &Desk, command: &str) -> Command {
    let turns = [vec![call("run_command", json!({ "command": command }))], repair()].concat();
    let script = desk.file("script.json", json!(turns).to_string());
    let mut run = desk.command(&["--json", "run", "It says goodbye.", "--script", &script]);
    run.args(["--test", TEST, "--shell", "--approval-timeout", "10m"]);
    run
}

/// The id of the run's next request.
fn request_id(run: &mut Running) -> String {
    run.until("approval_requested")["id"].as_str().unwrap().to_owned()
}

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
    /// Another room on the same service, with a bot and people of its own.
    fn another(&self) -> Self;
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

    /// Writes a config file that names this room and one approver, and returns the file's path.
    fn config(&self, desk: &Desk, name: &str, approver: Who) -> String {
        let mut config =
            format!("[chat.{}]\nallowed_users = [{:?}]\n", self.via(), self.name(approver));
        for (variable, value) in self.env() {
            let key = variable.split_once('_').unwrap().1.to_lowercase();
            if key != "allowed_users" && variable != self.token().0 {
                config += &format!("{key} = {value:?}\n");
            }
        }
        desk.file(name, config)
    }

    /// The one variable that a config file cannot hold, and its value.
    fn token(&self) -> (&'static str, String) {
        let is_secret = |name: &str| name.ends_with("TOKEN") || name.ends_with("KEY");
        self.env().into_iter().find(|(name, _)| is_secret(name)).unwrap()
    }

    /// One round with a file from [`Self::config`].
    fn poll_with(&self, desk: &Desk, config: &str) {
        let mut poll = desk.command(&["--json"]);
        let ran = Running::spawn(poll.args(POLL).args(["--config", config]).envs([self.token()]));
        let ran = ran.finish();
        assert!(ran.code == 0 && ran.events("warning").is_empty(), "{ran:?}");
    }

    /// One round, as under cron. It also sends what a run had no time for as it ended.
    fn poll(&self, desk: &Desk) -> Ran {
        std::fs::create_dir_all(desk.root.join("vault/pending")).unwrap();
        self.start(desk, &POLL).finish()
    }

    /// Starts a run that asks to run `command`, and then repairs the bug.
    fn start_asking(&self, desk: &Desk, command: &str) -> Running {
        Running::spawn(asking(desk, command).envs(self.env()))
    }

    /// A run that waits to remove a folder, its request's id, and the request's message.
    fn waiting(&self, desk: &Desk) -> (Running, String, Posted) {
        let mut run = self.start_asking(desk, "rm -r build");
        let id = request_id(&mut run);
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
