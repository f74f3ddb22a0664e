//! Tells a command in a room from conversation, carries it out if it is about a run or a request of
//! that room and its sender is allowed to give it, and words the reply.

use std::path::Path;

use super::room_state::RoomState;
use super::wording;
use crate::approval::audience::Audiences;
use crate::approval::chat::{IncomingMessage, Message, MessageText, Room};
use crate::approval::queue::{Posted, masked_reason};
use crate::approval::slash::{self, Slash, TABLE};
use crate::approval::{Queue, Requester, Response, send};
use crate::dossier::{Dossier, Store};
use crate::protocol::{Answer, Ask, Command, RunState, Scope};
use crate::util;
use crate::util::text::words;

/// The most runs, and the most requests, that `status` lists.
const LISTED: usize = 8;

/// Why a command was not obeyed.
#[derive(derive_more::From)]
enum Refusal {
    NotAllowed,
    Because(String),
}

/// A run or a request of this room, with the people who may give commands about it.
pub(super) struct Member<T> {
    pub item: T,
    pub approvers: Vec<String>,
}

/// Finds the runs and the requests that belong to one room. The bridge sees no others.
pub(super) struct ChatContext<'a> {
    pub data: &'a Path,
    pub queue: Queue,
    pub room: Room,
}

impl ChatContext<'_> {
    /// The requests that can still be answered, oldest first.
    pub fn waiting(&self) -> Vec<Member<Ask>> {
        self.queue.unanswered().into_iter().filter_map(|posted| self.own(posted)).collect()
    }

    /// The request with this id, whether or not it has been answered.
    pub fn request(&self, id: &str) -> Option<Member<Ask>> {
        self.own(self.queue.posted(id)?)
    }

    pub fn live_runs(&self) -> Vec<Member<RunState>> {
        let member = |dossier: Dossier| {
            let approvers = self.approvers(&Requester::run(dossier.id()))?;
            Some(Member { item: dossier.state().ok()?, approvers })
        };
        let dossiers = Store::new(self.data).list().unwrap_or_default();
        dossiers.into_iter().filter(Dossier::is_live).filter_map(member).collect()
    }

    fn own(&self, posted: Posted) -> Option<Member<Ask>> {
        Some(Member { approvers: self.approvers(&posted.requester?)?, item: posted.ask })
    }

    fn approvers(&self, requester: &Requester) -> Option<Vec<String>> {
        Audiences::new(self.data).approvers(requester, &self.room)
    }

    /// The reply, if `incoming` is a command.
    pub fn execute(&self, incoming: &IncomingMessage, state: &mut RoomState) -> Option<Message> {
        let mut above = incoming.reply_to.iter().chain(&incoming.place.thread);
        let request = above.find_map(|message| state.request_in(message)).map(str::to_owned);
        let command = read_command(&incoming.said, request.is_some())?;
        Some(match self.carry_out(command, request, incoming, state) {
            Ok(reply) => reply,
            Err(Refusal::NotAllowed) => wording::not_allowed(incoming, &self.room),
            Err(Refusal::Because(why)) => wording::refusal(&why),
        })
    }

    /// `request` is the one whose message `incoming` replies to.
    fn carry_out(
        &self,
        command: Result<Slash, String>,
        request: Option<String>,
        incoming: &IncomingMessage,
        state: &mut RoomState,
    ) -> Result<Message, Refusal> {
        if !self.is_on_any_list(incoming) {
            return Err(Refusal::NotAllowed);
        }
        let response = |approved, scope, reason| {
            let (who, via) = (incoming.sender.clone(), self.room.via());
            Response { approved, scope, reason, who, via }
        };
        match command? {
            _ if incoming.edited => {
                Err("an edited message does not count; send a new one".to_owned().into())
            }
            Slash::Approve { id, scope } => {
                self.answer(id.or(request), response(true, scope, None), incoming, state)
            }
            Slash::Deny { id, reason } => {
                let reason = reason.map(|reason| masked_reason(&reason));
                self.answer(id.or(request), response(false, Scope::Once, reason), incoming, state)
            }
            Slash::Stop(run) => self.stop(run, incoming),
            Slash::Status => Ok(self.status()),
            Slash::Help(name) => Ok(help(name.as_deref())),
            _ => Err("that command works only in the console".to_owned().into()),
        }
    }

    /// This is enough for `status` and `help`. To answer or to stop takes a place on the list of
    /// that very request or run.
    fn is_on_any_list(&self, incoming: &IncomingMessage) -> bool {
        let room = &self.room;
        room.is_from(incoming, room.approvers())
            || self.waiting().iter().any(|request| self.may_command(incoming, request))
            || self.live_runs().iter().any(|run| self.may_command(incoming, run))
    }

    fn may_command<T>(&self, incoming: &IncomingMessage, member: &Member<T>) -> bool {
        self.room.is_from(incoming, &member.approvers)
    }

    fn answer(
        &self,
        id: Option<String>,
        response: Response,
        incoming: &IncomingMessage,
        state: &mut RoomState,
    ) -> Result<Message, Refusal> {
        let Self { queue, room, .. } = self;
        let request = self.request_starting(id)?;
        if !self.may_command(incoming, &request) {
            return Err(Refusal::NotAllowed);
        }
        let (ask, id) = (&request.item, &request.item.id);
        // The earlier answer's reason is left out, since it may not have been masked yet.
        let too_late = || {
            let earlier = Answer { reason: None, ..queue.answer_to(ask)? }.describe();
            Some(format!("request {id} was already {earlier}; that answer stands"))
        };
        let announced = state.requests.get(id).and_then(|posted| posted.message.as_deref());
        let answered = if *incoming.sent.start() < ask.asked
            && !announced.is_some_and(|message| room.is_after(incoming, message))
        {
            Err(format!("that message is older than request {id}, which waits"))
        } else {
            queue.answer(Some(id), |_| true, response).map_err(util::message)
        };
        let (_, answer) = answered.map_err(|why| too_late().unwrap_or(why))?;
        state.settle(id);
        Ok(wording::settled(ask, &answer))
    }

    /// The request of this room whose id begins so. An id is needed even if only one request waits,
    /// because that may not be the one that the person was looking at.
    fn request_starting(&self, start: Option<String>) -> Result<Member<Ask>, String> {
        let ids = |requests: &[Member<Ask>]| {
            let ids: Vec<&str> = requests.iter().map(|request| request.item.id.as_str()).collect();
            if ids.is_empty() { "none".to_owned() } else { words::some_of(&ids, LISTED) }
        };
        let start = start.ok_or_else(|| {
            let waiting = ids(&self.waiting());
            format!("give the request's id, or reply to its message. Waiting: {waiting}")
        })?;
        let matching = self.queue.ids_starting(&start);
        let mut own: Vec<_> = matching.iter().filter_map(|id| self.request(id)).collect();
        if own.len() > 1 {
            return Err(format!("`{start}` could be {}; give the whole id", ids(&own)));
        }
        own.pop().ok_or_else(|| {
            format!("there is no request `{start}` in this room; `status` lists those that wait")
        })
    }

    /// A `stop` that nobody was there to hear must not end a run that began after it.
    fn stop(&self, named: Option<String>, incoming: &IncomingMessage) -> Result<Message, Refusal> {
        let start = named.as_deref().unwrap_or_default().trim_matches('`').to_lowercase();
        let mut live = self.live_runs();
        live.retain(|Member { item: run, .. }| {
            run.started.is_some_and(|started| started <= *incoming.sent.end())
                && (named.is_some() || run.verdict.is_none())
                && run.setup.run.starts_with(&start)
        });
        let allowed = live.iter().filter(|run| self.may_command(incoming, run));
        match allowed.map(|run| run.item.setup.run.as_str()).collect::<Vec<&str>>()[..] {
            [run] => {
                let via = self.room.via();
                let reason = format!("The run was stopped by {}, via {via}.", incoming.sender);
                send(self.data, run, &Command::Stop { reason }).map_err(util::message)?;
                Ok(Message::new("Stopping run ").name(run).words("."))
            }
            [] if !live.is_empty() => Err(Refusal::NotAllowed),
            [] if named.is_some() => {
                Err(format!("no live run is named `{start}` in this room").into())
            }
            [] => Err("no run that had begun by then is live in this room".to_owned().into()),
            ref runs => {
                let runs = words::some_of(runs, LISTED);
                Err(format!("several runs are live, so name one: {runs}").into())
            }
        }
    }

    fn status(&self) -> Message {
        let (live, waiting) = (self.live_runs(), self.waiting());
        let counts =
            [words::count(live.len(), "live run"), words::count(waiting.len(), "waiting request")];
        let runs = live.iter().take(LISTED).map(|run| slash::status(&run.item));
        let asks = waiting.iter().take(LISTED);
        let asks =
            asks.map(|Member { item: ask, .. }| format!("Request {}: {}", ask.id, ask.summary));
        let lines: Vec<String> = runs.chain(asks).map(|line| line.replace('\n', " ")).collect();
        let message = Message::new(format!("{}.", counts.join(", ")));
        if lines.is_empty() { message } else { message.block(&wording::shown(&lines.join("\n"))) }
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

/// `None` for conversation, which gets no reply. `on_request` says that the message replies to a
/// request's own, or is in its thread.
fn read_command(said: &MessageText, on_request: bool) -> Option<Result<Slash, String>> {
    let line = unwrapped(&said.words);
    let bare = line.trim_start_matches(['/', '!']);
    let (name, rest) = bare.split_once(char::is_whitespace).unwrap_or((bare, ""));
    let (name, rest) = (name.trim_end_matches(['.', '!', ':', ',']).to_lowercase(), rest.trim());
    // `approve?` is a question, and `status?` is a command.
    let name =
        name.strip_suffix('?').filter(|word| matches!(*word, "status" | "help")).unwrap_or(&name);
    let slashed = bare.len() < line.len();

    let Some(entry) = TABLE.iter().find(|entry| entry.name == name) else {
        let names = TABLE.iter().filter(|entry| entry.in_chat).map(|entry| entry.name);
        let misspelt = words::nearest(name, names).is_some();
        let meant = (slashed && said.addressed) || (misspelt && (slashed || said.addressed));
        return meant.then(|| slash::parse(name));
    };
    if !entry.in_chat {
        let meant = slashed || (said.addressed && rest.is_empty());
        return meant.then(|| Err(format!("`{name}` works in the console, and not in chat.")));
    }
    let first = rest.split_whitespace().next().unwrap_or_default();
    let like_id = first.contains(|c: char| c.is_ascii_digit());
    let fits = match name {
        "approve" | "deny" => on_request || like_id || first == rest,
        "stop" => first == rest && first.len() >= 4 && first.chars().all(|c| c.is_ascii_hexdigit()),
        "help" => TABLE.iter().any(|entry| entry.name.eq_ignore_ascii_case(rest)),
        _ => false,
    };
    let rest = if name == "deny" { rest } else { rest.trim_end_matches(['.', '!']) };
    (slashed || said.addressed || rest.is_empty() || fits)
        .then(|| slash::parse(&format!("{name} {rest}")))
}

/// Without the backticks or asterisks that a copied command comes in.
fn unwrapped(words: &str) -> &str {
    let marks = ['`', '*'];
    let wrapped = words.starts_with(marks) && words.ends_with(marks);
    if wrapped { words.trim_matches(marks).trim() } else { words }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(words: &str, on_request: bool) -> Option<Result<Slash, String>> {
        read_command(&MessageText { words: words.to_owned(), addressed: false }, on_request)
    }

    #[test]
    fn a_command_comes_in_many_forms() {
        let approve = Slash::Approve { id: Some("7f3a21".into()), scope: Scope::Once };
        for words in ["/approve 7f3a21", "APPROVE 7F3A21!", "`approve 7f3a21`", "!Approve:\n7f3a21"]
        {
            assert_eq!(read(words, false), Some(Ok(approve.clone())), "{words}");
        }
        assert_eq!(read("Status?", false), Some(Ok(Slash::Status)));
        let deny = Slash::Deny { id: None, reason: Some("too risky.".into()) };
        assert_eq!(read("deny too risky.", true), Some(Ok(deny)));
    }

    #[test]
    fn conversation_is_no_command() {
        for words in [
            "",
            "stop doing that",
            "stop it",
            "help me with this",
            "status of the release?",
            "approve of this plan",
            "approve?",
            "I would approve 7f3a21",
            "`approve 7f3a21` is what you type",
            "continue",
            "/poll Lunch?",
            "/usr/bin/env is missing",
        ] {
            assert_eq!(read(words, false), None, "{words}");
        }
    }

    #[test]
    fn what_is_nearly_a_command_is_told_why_it_is_none() {
        for (words, posted) in [
            ("approve 7f3a21?", "Nothing was approved"),
            ("/aprove 7f3a21", "Did you mean `approve`?"),
            ("/yolo", "not in chat"),
        ] {
            assert!(read(words, false).unwrap().unwrap_err().contains(posted), "{words}");
        }
    }
}
