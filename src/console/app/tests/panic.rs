//! A panic restores the terminal and ends the run. Nothing that a user can do causes one, so the
//! test runs a console of its own, as a child of the test binary.

use std::io::{Read, Write};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use tokio::sync::mpsc;

use super::options;
use crate::console::{self, Launch, Launcher, Start};
use crate::host::{RunHandle, ShowEarly};
use crate::protocol::Command;

const CHILD: &str = "PATCH_DESK_TEST_CHILD";

struct Panics;

impl Launcher for Panics {
    fn model(&self, _: Option<String>) -> Result<String, String> {
        Err("no model here".to_owned())
    }

    fn scenarios(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn start(&self, _: Launch, _: &dyn Fn(&str), _: ShowEarly) -> Result<RunHandle, String> {
        panic!("on purpose")
    }
}

fn console_that_will_panic() {
    let folder = tempfile::tempdir().unwrap();
    let ((sender, updates), (commands, mut orders)) =
        (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    std::thread::spawn(move || {
        if let Some(Command::Stop { reason }) = orders.blocking_recv() {
            println!("the host heard: {reason}");
        }
        drop(sender);
    });
    let handle =
        RunHandle { dossier: crate::dossier::Dossier::at(folder.path()), updates, commands };
    assert!(console::open(options(&folder, Panics), Start::Run(handle)).is_err());
}

#[test]
fn a_panic_restores_the_terminal_and_stops_the_run() {
    if std::env::var_os(CHILD).is_some() {
        return console_that_will_panic();
    }
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let cooked = pty.master.get_termios().unwrap().local_flags;
    let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "a_panic_restores_the_terminal_and_stops_the_run"]);
    command.env(CHILD, "1");
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let (mut output, mut keys) =
        (pty.master.try_clone_reader().unwrap(), pty.master.take_writer().unwrap());
    let (mut seen, mut byte) = (Vec::new(), [0]);
    while output.read(&mut byte).is_ok_and(|count| count == 1) {
        seen.push(byte[0]);
        if seen.ends_with(b"Opening") {
            keys.write_all(b":verify\r").unwrap();
        }
    }
    let seen = String::from_utf8_lossy(&seen);
    assert!(child.wait().unwrap().success(), "{seen}");
    let (_, restored) = seen.rsplit_once("\x1b[?1049l").unwrap();
    assert!(
        restored.contains("on purpose") && restored.contains("the host heard: The console failed."),
        "{restored}"
    );
    assert_eq!(pty.master.get_termios().unwrap().local_flags, cooked);
}
