//! Carries messages from other threads to the one that draws.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};

use super::app::Written;
use super::home::Listing;
use super::rounds::News;
use super::watch::SideFiles;
use crate::dossier::Dossier;
use crate::eval::Entry;
use crate::host::{EarlyDiff, RunHandle};
use crate::protocol::{Ask, Record};

pub enum Message {
    Run(Dossier, RunUpdate),
    Inbox(Vec<Listing>),
    /// The repository's branches, each with its newest subject.
    Branches(Vec<(String, String)>),
    /// `None` once the evaluation has ended.
    Eval(Option<Box<Entry>>),
    /// A line from a run that is being prepared.
    Progress(String),
    /// The first files of that run.
    Early(Box<EarlyDiff>),
    Launched(Result<RunHandle, String>),
    /// A decision was recorded, or a patch applied, or that failed.
    Written(Result<Written, String>),
    /// The run that waits for a decision now that the first one has had its own.
    Next(Dossier, Dossier),
    /// All that wait for an answer now.
    Requests(Vec<Ask>),
    Redraw,
    Signal(i32),
    Panicked,
}

/// Something about one run.
pub enum RunUpdate {
    Records(Vec<Record>),
    SideFiles(Box<SideFiles>),
    Rounds(Box<News>),
    /// The whole journal, read for a replay.
    Journal(Vec<Record>),
    /// The dossier cannot be read or written, for this reason.
    Broken(String),
    /// The host in this process has finished.
    HostGone,
}

#[derive(Clone)]
pub struct UiSender {
    transmitter: mpsc::Sender<Message>,
    bell: Arc<UnixStream>,
}

pub struct Mailbox {
    pub messages: mpsc::Receiver<Message>,
    bell: UnixStream,
}

pub fn channel() -> io::Result<(UiSender, Mailbox)> {
    let (transmitter, messages) = mpsc::channel();
    let (ringer, bell) = UnixStream::pair()?;
    ringer.set_nonblocking(true)?;
    bell.set_nonblocking(true)?;
    Ok((UiSender { transmitter, bell: Arc::new(ringer) }, Mailbox { messages, bell }))
}

impl UiSender {
    /// Never blocks. Returns false once the console has closed.
    pub fn send(&self, message: Message) -> bool {
        let sent = self.transmitter.send(message).is_ok();
        // A full socket wakes the reader just as well.
        _ = (&*self.bell).write(&[0]);
        sent
    }

    pub fn tell(&self, dossier: &Dossier, run_update: RunUpdate) -> bool {
        self.send(Message::Run(dossier.clone(), run_update))
    }

    /// Does `work` on a thread of its own.
    pub fn spawn(&self, work: impl FnOnce(&Self) + Send + 'static) {
        let sender = self.clone();
        std::thread::spawn(move || work(&sender));
    }
}

impl Mailbox {
    /// Readable when there may be a message.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// To be called before the messages are read, so that none is missed.
    pub fn silence(&self) {
        while (&self.bell).read(&mut [0; 1024]).is_ok_and(|count| count == 1024) {}
    }
}
