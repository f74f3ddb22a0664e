//! Doing what a message commands, and saying what happened.

use std::path::Path;

use super::command;
use super::ledger::Ledger;
use super::wording::Wording;
use crate::approval::slash::{self, Slash, TABLE};
use crate::approval::{Queue, Response, send};
use crate::chat::{Heard, Message, Room};
use crate::dossier::{Dossier, Store};
use crate::protocol::{Command, RunState, Scope};
use crate::text::{self, words};

/// The most runs, and the most requests, that `status` lists.
const LISTED: usize = 8;

pub(super) struct Desk<'a> {
    pub data: &'a Path,
    pub queue: &'a Queue,
    pub room: &'a Room,
    pub wording: &'a Wording,
}

impl Desk<'_> {
    /// The reply, if `heard` is a command.
    pub fn obey(&self, heard: &Heard, ledger: &mut Ledger) -> Option<Message> {
        let mut above = heard.reply_to.iter().chain(&heard.place.thread);
        let request = above.find_map(|message| ledger.request_in(message)).map(str::to_owned);
        let command = command::read(&heard.said, request.is_some())?;
        if !self.room.allows(heard) {
            let list = format!("{}_ALLOWED_USERS", self.room.via().to_uppercase());
            let reply = Message::new("Nothing was done: ").name(&heard.sender);
            return Some(
                reply
                    .words(" is not allowed to give commands here. ")
                    .code(&list)
                    .words(" lists who is."),
            );
        }
        let response = |approved, scope, reason| {
            let (who, via) = (heard.sender.clone(), self.room.via());
            Response { approved, scope, reason, who, via }
        };
        let done = command.and_then(|command| match command {
            _ if heard.edited => Err("an edited message does not count; send a new one".to_owned()),
            Slash::Approve { id, scope } => {
                self.answer(id.or(request), response(true, scope, None), heard, ledger)
            }
            Slash::Deny { id, reason } => {
                let reason = reason.map(|reason| text::clip(&reason, 2000).into_owned());
                self.answer(id.or(request), response(false, Scope::Once, reason), heard, ledger)
            }
            Slash::Stop(run) => self.stop(run, heard),
            Slash::Status => Ok(self.status()),
            Slash::Help(name) => Ok(help(name.as_deref())),
            _ => Err("that command works only in the console".to_owned()),
        });
        Some(done.unwrap_or_else(|why| self.wording.refusal(&why)))
    }

    fn answer(
        &self,
        id: Option<String>,
        response: Response,
        heard: &Heard,
        ledger: &mut Ledger,
    ) -> Result<Message, String> {
        let waiting = self.queue.pending();
        // Even with only one waiting: it may not be the one that the person was looking at.
        let id = id.ok_or_else(|| {
            let ids: Vec<&str> = waiting.iter().map(|ask| ask.id.as_str()).collect();
            let ids = if ids.is_empty() { "none".to_owned() } else { words::some_of(&ids, LISTED) };
            format!("give the request's id, or reply to its message. Waiting: {ids}")
        })?;
        for ask in waiting.iter().filter(|ask| ask.id.starts_with(&id)) {
            let announced = ledger.requests.get(&ask.id).and_then(|told| told.message.as_deref());
            if *heard.sent.start() < ask.asked
                && !announced.is_some_and(|message| self.room.is_after(heard, message))
            {
                return Err(format!("that message is older than request {}, which waits", ask.id));
            }
        }
        let (ask, answer) = self.queue.answer(Some(&id), |_| true, response)?;
        ledger.settle(&ask.id);
        Ok(self.wording.settled(&ask, &answer))
    }

    /// A `stop` that nobody was there to hear must not end a run that began after it.
    fn stop(&self, named: Option<String>, heard: &Heard) -> Result<Message, String> {
        let start = named.as_deref().unwrap_or_default().trim_matches('`').to_lowercase();
        let mut live = self.live();
        live.retain(|state| state.started.is_some_and(|started| started <= *heard.sent.end()));
        live.retain(|state| named.is_some() || state.verdict.is_none());
        let runs = live.iter().map(|state| state.setup.run.as_str());
        match runs.filter(|run| run.starts_with(&start)).collect::<Vec<&str>>()[..] {
            [run] => {
                let reason =
                    format!("The run was stopped by {}, via {}.", heard.sender, self.room.via());
                send(self.data, run, &Command::Stop { reason })?;
                Ok(Message::new("Stopping run ").name(run).words("."))
            }
            [] if named.is_some() => Err(format!("no live run is named `{start}`")),
            [] => Err("no run that had begun by then is live".to_owned()),
            ref runs => {
                Err(format!("several runs are live, so name one: {}", words::some_of(runs, LISTED)))
            }
        }
    }

    fn status(&self) -> Message {
        let (live, waiting) = (self.live(), self.queue.pending());
        let counts =
            [words::count(live.len(), "live run"), words::count(waiting.len(), "waiting request")];
        let runs = live.iter().take(LISTED).map(slash::status);
        let asks =
            waiting.iter().take(LISTED).map(|ask| format!("Request {}: {}", ask.id, ask.summary));
        let lines: Vec<String> = runs.chain(asks).map(|it| it.replace('\n', " ")).collect();
        let message = Message::new(format!("{}.", counts.join(", ")));
        if lines.is_empty() {
            message
        } else {
            message.block(&self.wording.shown(&lines.join("\n")))
        }
    }

    fn live(&self) -> Vec<RunState> {
        let dossiers = Store::new(self.data).list().unwrap_or_default();
        dossiers.into_iter().filter(Dossier::is_live).filter_map(|it| it.state().ok()).collect()
    }
}

fn help(name: Option<&str>) -> Message {
    let all = || TABLE.iter().filter(|entry| entry.in_chat);
    let named = name.and_then(|name| {
        all().find(|entry| entry.name.eq_ignore_ascii_case(name.trim_start_matches('/')))
    });
    let shown = all().filter(|entry| named.is_none_or(|named| named.name == entry.name));
    let listed = shown
        .fold(Message::new("Commands, with or without a slash:\n"), |message, entry| {
            message.code(&entry.usage()).words(format!(": {}\n", entry.help))
        });
    listed.words("The id can be left out only in a reply to the request's own message.")
}
