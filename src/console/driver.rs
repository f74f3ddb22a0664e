//! Runs the event loop, and restores the terminal on every way out of it.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;

use super::app::App;
use super::editor::Editing;
use super::request::Effect;
use super::sender::{self, Mailbox, Message, UiSender};
use super::term::{Canvas, Keyboard, Tty};
use super::{Closed, Options, Start};
use crate::util::spawning;

/// The shortest time between two draws that no key asked for.
const FRAME: Duration = Duration::from_millis(16);
/// How long messages may keep keys waiting.
const BATCH: Duration = Duration::from_millis(8);
/// How long runs may take to stop before the user is told what the wait is for.
const SILENT_WAIT: Duration = Duration::from_secs(1);

/// Runs the console on this thread, which must be outside any async runtime. It returns only
/// when the terminal is restored and every run that it holds has finished.
pub fn open(options: Options, start: Start) -> io::Result<Closed> {
    let (sender, mailbox) = sender::channel()?;
    let mut app = App::new(options, start, sender.clone());
    let signals = forward_signals(&sender);
    let tty = Tty::open();
    let ended = panic::catch_unwind(AssertUnwindSafe(|| {
        let copy =
            |error: &io::Error| io::Error::other(format!("cannot open the console: {error}"));
        signals.as_ref().map_err(copy)?;
        let tty = tty.as_ref().map_err(copy)?;
        restore_on_panic(tty, &sender);
        let (canvas, keyboard) = (Canvas::new(tty.clone()), Keyboard::new(tty.clone()));
        Driver { app: &mut app, mailbox: &mailbox, tty, canvas, keyboard, end: None }.run()
    }));
    tty.iter().for_each(|tty| tty.give_back());
    let reason = match &ended {
        Ok(Ok(reason)) => reason,
        _ => "The console failed.",
    };
    wind_down(&mut app, &mailbox, reason, tty.as_deref().ok());
    signals.iter().for_each(signal_hook::iterator::Handle::close);
    ended.unwrap_or_else(|panic| panic::resume_unwind(panic)).map(|_| app.close())
}

fn forward_signals(sender: &UiSender) -> io::Result<signal_hook::iterator::Handle> {
    let mut signals =
        Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH, SIGCHLD])?;
    let handle = signals.handle();
    sender.spawn(move |sender| {
        signals.forever().for_each(|signal| _ = sender.send(Message::Signal(signal)))
    });
    Ok(handle)
}

/// Whether a shell could continue this process. None can if it is in the group of the session's
/// leader, as under `ssh -t`, `docker run` or `xterm -e`.
fn has_job_control() -> bool {
    process::getsid(None).is_ok_and(|session| session != process::getpgrp())
}

/// Gives the terminal back before the panic is printed, whichever thread it is on.
fn restore_on_panic(tty: &Arc<Tty>, sender: &UiSender) {
    let (tty, sender, print) = (tty.clone(), sender.clone(), panic::take_hook());
    panic::set_hook(Box::new(move |info| {
        tty.give_back();
        print(info);
        sender.send(Message::Panicked);
    }));
}

/// Stops every run, and waits until each has written its dossier and left no process.
fn wind_down(app: &mut App, mailbox: &Mailbox, reason: &str, mut tty: Option<&Tty>) {
    app.stop_all(reason);
    while app.is_hosting() || app.is_launching() || app.is_writing() {
        match mailbox.messages.recv_timeout(SILENT_WAIT) {
            // A run that is still being prepared has nothing to write, so it can be left.
            Ok(Message::Signal(SIGINT | SIGTERM)) if !app.is_hosting() && !app.is_writing() => {
                return;
            }
            Ok(message) => app.receive_while_closing(message, reason),
            Err(_) => tty.take().iter().for_each(|tty| tty.say("Waiting for the run to stop…")),
        }
    }
}

struct Driver<'a> {
    app: &'a mut App,
    mailbox: &'a Mailbox,
    tty: &'a Tty,
    canvas: Canvas,
    keyboard: Keyboard,
    /// Why the console closes, as the verdict of a run that is still live will say.
    end: Option<io::Result<&'static str>>,
}

impl Driver<'_> {
    fn run(mut self) -> io::Result<&'static str> {
        self.tty.take()?;
        let (mut stale, mut next_frame, mut has_asked) = (true, Instant::now(), false);
        loop {
            let backlog = self.read_messages(&mut stale);
            // Keys come before the clock, so that one that waited cannot find a dialog armed.
            let typed = self.end.is_none() && self.read_keys();
            stale |= self.app.tick(Instant::now());
            self.carry_out();
            if let Some(end) = self.end.take() {
                return end;
            }
            if self.app.wants_background() && !std::mem::replace(&mut has_asked, true) {
                self.tty.ask_background();
            }
            // A new screen never waits, so that nothing is typed at one that is not there yet.
            if typed || self.app.is_unseen() || (stale && Instant::now() >= next_frame) {
                let began = Instant::now();
                self.canvas.draw(|area, buf| self.app.draw(area, buf))?;
                self.app.shown(Instant::now());
                (stale, next_frame) = (false, began + FRAME.max(began.elapsed() * 2));
            }
            let wake = self.app.deadline().into_iter().chain(stale.then_some(next_frame)).min();
            if !backlog {
                let timeout = wake.map(|wake| wake.saturating_duration_since(Instant::now()));
                self.keyboard.wait(self.mailbox.bell(), timeout)?;
            }
        }
    }

    /// Returns whether messages remain.
    fn read_messages(&mut self, stale: &mut bool) -> bool {
        self.mailbox.silence();
        let began = Instant::now();
        while let Ok(message) = self.mailbox.messages.try_recv() {
            *stale |= !matches!(message, Message::Signal(SIGCHLD));
            self.receive(message);
            if began.elapsed() > BATCH {
                return true;
            }
        }
        false
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Signal(SIGCHLD) => {}
            Message::Signal(SIGWINCH) => self.canvas.forget(),
            Message::Signal(SIGTSTP) if !has_job_control() => {}
            Message::Signal(SIGTSTP) => {
                self.give_back();
                _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
            }
            Message::Signal(SIGCONT) => self.take_again(),
            Message::Signal(SIGHUP) => self.end = Some(Ok("The terminal closed.")),
            Message::Signal(SIGINT) => self.end = Some(Ok("Stopped by SIGINT.")),
            Message::Signal(SIGTERM) => self.end = Some(Ok("Stopped by SIGTERM.")),
            Message::Signal(_) => self.end = Some(Ok("Stopped by a signal.")),
            Message::Panicked => self.end = Some(Err(io::Error::other("a thread panicked"))),
            message => self.app.receive(message),
        }
    }

    /// Returns whether there were any.
    fn read_keys(&mut self) -> bool {
        match self.keyboard.read(self.app.is_guarded()) {
            Ok(burst) if burst.inputs.is_empty() => return false,
            Ok(burst) => self.app.input(burst),
            Err(_) => _ = self.end.get_or_insert(Ok("The terminal closed.")),
        }
        true
    }

    fn carry_out(&mut self) {
        for effect in self.app.take_effects() {
            match effect {
                Effect::Copy(text) => self.tty.copy(&text),
                Effect::Bell => self.tty.ring(),
                Effect::Repaint => self.canvas.forget(),
                Effect::Suspend if !has_job_control() => self.app.not_suspended(),
                // The whole job stops, as it would if the terminal had sent the signal.
                Effect::Suspend => {
                    _ = spawning::between_starts(|| {
                        process::kill_current_process_group(Signal::TSTP)
                    })
                }
                Effect::Edit(editing) => {
                    self.give_back();
                    let outcome = self.edit(*editing);
                    self.take_again();
                    self.app.edited(outcome);
                }
                Effect::Quit => self.end = Some(Ok("Stopped by the user, who quit the console.")),
            }
        }
    }

    /// Runs go on meanwhile. Returns whether the editor was given a copy.
    fn edit(&mut self, mut editing: Editing) -> io::Result<bool> {
        let terminal = || self.tty.file().try_clone();
        let mut editor = editing.command.stdin(terminal()?).stdout(terminal()?).spawn()?;
        loop {
            if let Some(status) = editor.try_wait()? {
                return match status.success() {
                    true => Ok(editing.copy.is_some()),
                    false => Err(io::Error::other(format!("it ended with {status}"))),
                };
            }
            match self.mailbox.messages.recv().map_err(io::Error::other)? {
                // These are the editor's, while it has the terminal.
                Message::Signal(SIGINT | SIGQUIT | SIGCONT) => {}
                Message::Signal(SIGTSTP) if has_job_control() => {
                    signal_hook::low_level::emulate_default_handler(SIGTSTP)?
                }
                message => self.receive(message),
            }
            if self.end.is_some() {
                _ = process::kill_process(Pid::from_child(&editor), Signal::TERM);
                return Ok(false);
            }
        }
    }

    fn give_back(&mut self) {
        self.canvas.forget();
        self.tty.give_back();
    }

    fn take_again(&mut self) {
        self.canvas.forget();
        self.app.resumed();
        if self.end.is_none() && self.tty.take().is_err() {
            self.end = Some(Ok("The terminal closed."));
        }
    }
}
