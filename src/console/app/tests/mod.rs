//! The console on fixed data, drawn without a terminal.

mod behaviour;
mod manual;
mod panic;
mod reading;
mod rounds;
mod screens;
mod story;

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::App;
use crate::console::sender::{self, Message, RunUpdate};
use crate::console::term::{Burst, Input, Mouse};
use crate::console::{Appearance, Launch, Launcher, Options, Start};
use crate::dossier::{BLOBS, Dossier, Store};
use crate::host::{EarlyDiff, RunHandle, ShowEarly};
use crate::protocol::{Blob, Command, FileChange};

struct NoRuns;

impl Launcher for NoRuns {
    fn model(&self, _: Option<String>) -> Result<String, String> {
        Err("no model here".to_owned())
    }

    fn scenarios(&self) -> Vec<(String, String)> {
        let named = [("success", "A fix with its proof"), ("injection", "A poisoned README")];
        named.map(|(name, about)| (name.to_owned(), about.to_owned())).into()
    }

    fn start(&self, _: Launch, _: &dyn Fn(&str), _: ShowEarly) -> Result<RunHandle, String> {
        Err("no runs here".to_owned())
    }
}

fn options(folder: &TempDir, launcher: impl Launcher + 'static) -> Options {
    let env = BTreeMap::from([("NO_COLOR".to_owned(), "1".to_owned())]);
    let appearance = Appearance::new(None, folder.path(), &BTreeMap::new(), &env).unwrap();
    let (store, who) = (Store::new(folder.path()), "dev".to_owned());
    Options {
        data: folder.path().to_owned(),
        folder: folder.path().to_owned(),
        own_folders: Vec::new(),
        store,
        who,
        launcher: Arc::new(launcher),
        appearance,
        env,
    }
}

/// A console that hears only what the test tells it.
struct Bench {
    app: App,
    dossier: Dossier,
    /// What the console asked of the host.
    commands: mpsc::UnboundedReceiver<Command>,
    mailbox: sender::Mailbox,
    _folder: TempDir,
}

impl Bench {
    fn new(start: impl FnOnce(RunHandle) -> Start) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let dossier = Dossier::at(folder.path().join(story::RUN));
        fs::create_dir_all(dossier.dir().join(BLOBS)).unwrap();
        let ((_, updates), (transmitter, commands)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let start = start(RunHandle { dossier: dossier.clone(), updates, commands: transmitter });
        let (sender, mailbox) = sender::channel().unwrap();
        let app = App::new(options(&folder, NoRuns), start, sender);
        Self { app, dossier, commands, mailbox, _folder: folder }
    }

    fn run(story: impl FnOnce(&Dossier) -> Vec<Value>) -> Self {
        let mut bench = Self::new(Start::Run);
        bench.hear(story(&bench.dossier));
        bench
    }

    /// Shows the files of [`story::frozen`], after `change`, while their run is starting.
    fn early(change: fn(&mut Vec<FileChange>)) -> Self {
        Self::new(|handle| {
            let frozen = story::frozen(&handle.dossier);
            let mut files: Vec<FileChange> =
                serde_json::from_value(frozen["files"].clone()).unwrap();
            change(&mut files);
            let hashes = files.iter().flat_map(|file| file.old.iter().chain(&file.new));
            let read = |blob: &Blob| {
                (blob.sha256.clone(), handle.dossier.blob(&blob.sha256).unwrap().into())
            };
            let (title, blobs) =
                ("blank-lines: src/records.ts".to_owned(), hashes.map(read).collect());
            Start::Early(
                Box::new(EarlyDiff { title, work: Default::default(), files, blobs }),
                Box::new(|| Ok(handle)),
            )
        })
    }

    /// `events` is the run from its start; what has been heard before is skipped.
    fn hear(&mut self, events: Vec<Value>) {
        self.app.receive(Message::Run(
            self.dossier.clone(),
            RunUpdate::Records(story::records(events)),
        ));
        if self.app.run_screen.as_ref().is_some_and(|run_screen| run_screen.run.is_sealed()) {
            self.app.tick(Instant::now());
        }
        self.screen(80, 24);
    }

    fn awaits_writes(&mut self) -> &mut Self {
        while self.app.is_writing() {
            if let written @ Message::Written(_) = self.mailbox.messages.recv().unwrap() {
                self.app.receive(written);
            }
        }
        self
    }

    fn screen(&mut self, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| self.app.draw(frame.area(), frame.buffer_mut())).unwrap();
        self.app.shown(Instant::now());
        let row = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n"
        };
        terminal.backend().buffer().content.chunks(width.into()).map(row).collect()
    }

    /// All at once, as a paste without brackets comes.
    fn burst(&mut self, keys: &str) {
        let code = |c| match c {
            '\r' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            c => KeyCode::Char(c),
        };
        let inputs = keys.chars().map(|c| Input::Key(code(c).into())).collect();
        self.app.input(Burst { inputs, at: Instant::now(), after_pause: true });
    }

    /// One by one, as a person types, with time for a dialog to arm.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.burst(&key.to_string());
            self.screen(80, 24);
            if let Some(dialog) = self.app.dialog() {
                dialog.guard.tick(Instant::now() + Duration::from_secs(1));
            }
        }
        self
    }

    fn send(&mut self, input: Input) -> &mut Self {
        self.app.input(Burst { inputs: vec![input], at: Instant::now(), after_pause: true });
        self
    }

    fn control(&mut self, letter: char) -> &mut Self {
        self.send(Input::Key(KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)))
    }

    fn click(&mut self, column: usize, row: usize) -> &mut Self {
        self.send(Input::Mouse(Mouse::Click, column.try_into().unwrap(), row.try_into().unwrap()))
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(200, 50);
        assert!(screen.contains(text), "no {text:?} in\n{screen}");
        self
    }
}
