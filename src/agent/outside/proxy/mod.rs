//! Serves the only model that an outside agent can reach.
//!
//! No request is passed on as it came. The proxy reads the conversation out of it and asks the
//! run's model through the host's own client, so an agent never holds the key, and cannot choose
//! the model, an address, or a tool that runs on the provider's side. It also decides which of the
//! agent's tools the model is shown, and under which names.
//!
//! It speaks as much of HTTP/1.1 as a model's client needs, with one request on each connection.

mod format;
mod history;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use self::format::{Answer, Call, Format, Question, Tool};
use self::history::History;
use super::launch::Listeners;
use super::relay::SERVER;
use super::session::{Asked, MOST_CONNECTIONS, Session, TurnLock};
use super::{OutsideAgentHost, Work};
use crate::agent::Direction;
use crate::agent::builtin::{self, gave_up};
use crate::llm::{Finish, Model, Reply, ToolSpec};
use crate::protocol::{Halt, Usage};
use crate::util::{http, text::words};

const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// What the agent is told of a call that the host has refused, so that it cannot run it.
const NO_TOOL: &str = "unavailable";

struct Proxy {
    model: Model,
    history: History,
    context_tokens: u64,
    in_context: u64,
    has_warned: bool,
}

pub async fn serve(
    session: &Session<'_, impl OutsideAgentHost>,
    listeners: &Listeners,
    work: &Work<'_>,
) {
    let Some(model) = work.model.clone() else { return };
    let (history, context_tokens) = (History::default(), work.context_tokens);
    let proxy =
        Mutex::new(Proxy { model, history, context_tokens, in_context: 0, has_warned: false });
    let serve = |stream| respond(stream, session, &proxy, &listeners.token);
    http::each_connection(&listeners.model, MOST_CONNECTIONS, serve).await
}

async fn respond(
    mut stream: TcpStream,
    session: &Session<'_, impl OutsideAgentHost>,
    proxy: &Mutex<Proxy>,
    token: &str,
) -> io::Result<()> {
    let (format, question) = match understand(read_request(&mut stream, token).await?) {
        Ok(understood) => understood,
        Err(response) => return stream.write_all(response.as_bytes()).await,
    };
    stream.write_all(response_head("200 OK", question.stream).as_bytes()).await?;
    let turn = async {
        session.impatient.fetch_add(1, Relaxed);
        let mut turn_lock = session.turn_lock().await;
        session.impatient.fetch_sub(1, Relaxed);
        proxy.lock().await.turn(session, &mut turn_lock, &question).await
    };
    tokio::pin!(turn);
    let answered = loop {
        match tokio::time::timeout(KEEP_ALIVE, &mut turn).await {
            Ok(answered) => break answered,
            Err(_) => _ = stream.write_all(format.filler(question.stream).as_bytes()).await,
        }
    };
    match answered {
        Ok(answer) => stream.write_all(format.write(&answer, question.stream).as_bytes()).await,
        Err(halt) => {
            session.fail(halt);
            std::future::pending().await
        }
    }
}

/// `Err` is the whole response to a request that needs no model.
fn understand(request: Option<(String, Vec<u8>)>) -> Result<(Format, Question), String> {
    let (path, body) =
        request.ok_or_else(|| error_response("401 Unauthorized", "This is not the run's key."))?;
    if path.ends_with("count_tokens") || path.ends_with("countTokens") {
        let tokens = body.len().div_ceil(4);
        let counted = json!({"input_tokens": tokens, "totalTokens": tokens});
        return Err(response_head("200 OK", false) + &counted.to_string());
    }
    let format = Format::at(&path).ok_or_else(|| {
        error_response("404 Not Found", "Patch Desk serves only a model's turns.")
    })?;
    let body: Value = serde_json::from_slice(&body)
        .map_err(|error| error_response("400 Bad Request", &error.to_string()))?;
    Ok((format, format.read(&body, &path)))
}

impl Proxy {
    async fn turn(
        &mut self,
        session: &Session<'_, impl OutsideAgentHost>,
        turn_lock: &mut TurnLock,
        question: &Question,
    ) -> Result<Answer, Halt> {
        let host = session.host;
        let offer = Offer::new(&question.tools, session.tools, session.agent.definition.gated);
        self.notice(session, &offer)?;
        // Such as a title or a summary, which is no step of the work.
        let aside = offer.tools.is_empty();
        if aside && self.model.is_scripted() {
            let text = "A scripted run.".to_owned();
            return Ok(Answer { turn: 0, text, calls: Vec::new(), usage: Usage::default() });
        }
        if !aside {
            let results = question.results();
            turn_lock.calls.settle(host, |id| results.get(id).copied())?;
            self.take_directions(host, question, turn_lock).await?;
        }
        let turn = host.begin_turn()?;
        let mut conversation = self.history.conversation(question, &turn_lock.calls);
        let (system, specs) = (&question.system, offer.specs());
        let reply =
            builtin::ask(host, &mut self.model, system, &specs, &mut conversation, turn).await?;
        if !aside {
            (turn_lock.turn, turn_lock.said) = (turn, (reply.text.clone(), reply.finish));
            self.in_context = reply.usage.total();
        }
        if conversation.compacted {
            self.history.compact();
        }
        let calls = self.hand_over(host, turn_lock, &reply, &offer, turn)?;
        let answer = Answer { turn, text: reply.text.clone(), calls, usage: reply.usage };
        if !aside {
            if reply.finish == Finish::Refusal {
                return Err(gave_up(&reply.text, reply.finish, None));
            }
            self.history.replies.push(reply);
        }
        Ok(answer)
    }

    fn notice(
        &mut self,
        session: &Session<'_, impl OutsideAgentHost>,
        offer: &Offer,
    ) -> Result<(), Halt> {
        if offer.withheld.is_empty() {
            return Ok(());
        }
        let (name, tools) = (&session.agent.name, words::some_of(&offer.withheld, 8));
        if offer.tools.is_empty() && self.history.replies.is_empty() {
            return Err(session
                .fault(&format!("offered its model none of the host's tools, only {tools}.")));
        }
        if !std::mem::replace(&mut self.has_warned, true) {
            let what = "offered tools that the host did not provide, which the model was not shown";
            session.host.warn(format!("{name} {what}: {tools}."));
        }
        Ok(())
    }

    async fn take_directions(
        &mut self,
        host: &impl OutsideAgentHost,
        question: &Question,
        turn_lock: &TurnLock,
    ) -> Result<(), Halt> {
        let mut compact = builtin::is_nearly_full(self.in_context, self.context_tokens);
        while let Some(direction) = host.direction().await? {
            match direction {
                Direction::Say(words) => self.history.steer(words),
                Direction::Compact => compact = true,
                Direction::Use(other) => self.model.switch(other, self.history.replies.iter_mut()),
            }
        }
        if compact {
            builtin::compact(host, &mut self.history.conversation(question, &turn_lock.calls));
            self.history.compact();
        }
        Ok(())
    }

    /// Records a reply's calls, ends its turn, and gives the calls as the agent is to see them.
    fn hand_over(
        &self,
        host: &impl OutsideAgentHost,
        turn_lock: &mut TurnLock,
        reply: &Reply,
        offer: &Offer,
        turn: u32,
    ) -> Result<Vec<Call>, Halt> {
        let (mut calls, mut expected) = (Vec::new(), Vec::new());
        for (index, call) in reply.calls.iter().enumerate() {
            let (id, tool) = (self.history.next_id(index), offer.find(&call.name));
            let hosts_name = tool.and_then(|tool| tool.host.clone());
            let own = tool.is_some() && hosts_name.is_none();
            let (name, arguments) =
                (hosts_name.unwrap_or_else(|| call.name.clone()), call.arguments.clone());
            let (theirs, sent) = match (tool, &arguments) {
                (Some(tool), Ok(arguments)) => (tool.theirs.clone(), arguments.clone()),
                _ => (format::Tool::named(NO_TOOL), json!({})),
            };
            calls.push(Call { id: id.clone(), tool: theirs, arguments: sent });
            let number = host.request(turn, &name, &arguments);
            expected.push((Asked { id, number, name, arguments, own }, tool.is_some()));
        }
        host.end_turn(turn, reply.usage)?;
        for (asked, is_offered) in expected {
            turn_lock.calls.expect(host, asked, is_offered)?;
        }
        Ok(calls)
    }
}

pub struct Offered {
    shown: ToolSpec,
    pub theirs: Tool,
    /// The host's name for it, unless it is the agent's own.
    pub host: Option<String>,
}

#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Offered>,
    /// What a gated agent offered besides the host's tools.
    pub withheld: Vec<String>,
}

/// The host's tool behind a name such as `desk_check` or `mcp__desk__check`.
pub fn host_tool<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    let joints = ['_', '.', '/', ':', '-'];
    let name = name.strip_prefix("mcp").unwrap_or(name).trim_start_matches(joints);
    let name = name.strip_prefix(SERVER)?.strip_prefix(joints)?.trim_start_matches(joints);
    tools.iter().find(|tool| tool.name == name)
}

impl Offer {
    /// Host tools get their plain names back, so that prompts and scripts suit every agent.
    pub fn new(theirs: &[Tool], hosts: &[ToolSpec], gated: bool) -> Self {
        let mut offer = Self::default();
        let is_taken = |name: &str| theirs.iter().any(|tool| tool.full_name() == name);
        let is_relayed = theirs.iter().any(|tool| host_tool(&tool.full_name(), hosts).is_some());
        for tool in theirs {
            let name = tool.full_name();
            let plain =
                hosts.iter().find(|host| host.name == name && !is_relayed && is_same(host, tool));
            let host = host_tool(&name, hosts).or(plain);
            let shown = match host {
                Some(host) if gated || !is_taken(&host.name) => host.clone(),
                Some(host) => ToolSpec { name, ..host.clone() },
                None if gated => {
                    offer.withheld.push(name);
                    continue;
                }
                None => ToolSpec { name, ..tool.spec.clone() },
            };
            let host = host.map(|host| host.name.clone());
            offer.tools.push(Offered { shown, theirs: tool.clone(), host });
        }
        offer
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.shown.clone()).collect()
    }

    /// The agent's own prompt may have taught the model the longer name.
    pub fn find(&self, name: &str) -> Option<&Offered> {
        let shown = self.tools.iter().find(|tool| tool.shown.name == name);
        shown.or_else(|| self.tools.iter().find(|tool| tool.theirs.full_name() == name))
    }
}

/// An agent's own `read_file` is not the host's.
fn is_same(host: &ToolSpec, tool: &Tool) -> bool {
    tool.spec.description.contains(&host.description)
}

const LONGEST_HEAD: u64 = 64 << 10;
const LONGEST_BODY: u64 = 64 << 20;

/// The path without its query, and the body. `None` unless the request holds `token`, in whichever
/// header its format uses.
async fn read_request(
    stream: &mut TcpStream,
    token: &str,
) -> io::Result<Option<(String, Vec<u8>)>> {
    let mut reader = BufReader::new(stream).take(LONGEST_HEAD);
    let first = read_line(&mut reader).await?;
    let (mut known, mut length, mut chunked) = (first.contains(token), 0, false);
    while let Some((name, value)) = read_line(&mut reader).await?.split_once(':') {
        known |= value.contains(token);
        match name.to_ascii_lowercase().as_str() {
            "content-length" => length = value.trim().parse().map_err(io::Error::other)?,
            "transfer-encoding" => chunked = true,
            _ => {}
        }
    }
    if !known {
        return Ok(None);
    }
    reader.set_limit(LONGEST_BODY);
    let mut body = Vec::new();
    if chunked {
        while let length @ 1.. = chunk_length(&read_line(&mut reader).await?)? {
            (&mut reader).take(length).read_to_end(&mut body).await?;
            read_line(&mut reader).await?;
        }
        read_line(&mut reader).await?;
    } else {
        reader.take(length).read_to_end(&mut body).await?;
    }
    let path = first.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    Ok(Some((path, body)))
}

async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line).await?;
    Ok(line.trim_end().to_owned())
}

fn chunk_length(line: &str) -> io::Result<u64> {
    u64::from_str_radix(line.split(';').next().unwrap_or_default(), 16).map_err(io::Error::other)
}

/// The body that follows ends when the connection does.
pub fn response_head(status: &str, stream: bool) -> String {
    let kind = if stream { "text/event-stream" } else { "application/json" };
    format!("HTTP/1.1 {status}\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n")
}

pub fn error_response(status: &str, message: &str) -> String {
    response_head(status, false) + &json!({"error": {"message": message}}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_own_tool_is_never_taken_for_the_hosts() {
        let hosts = crate::agent::tool_specs(&["read_file", "check"]);
        let theirs = ["read_file", "mcp__desk__read_file", "desk_check", "bash"].map(Tool::named);
        let shown =
            |offer: &Offer| offer.specs().into_iter().map(|spec| spec.name).collect::<Vec<_>>();

        let gated = Offer::new(&theirs, &hosts, true);
        assert_eq!(shown(&gated), ["read_file", "check"]);
        assert_eq!(gated.withheld, ["read_file", "bash"]);
        assert_eq!(gated.find("read_file").unwrap().theirs.spec.name, "mcp__desk__read_file");

        let free = Offer::new(&theirs, &hosts, false);
        assert_eq!(shown(&free), ["read_file", "mcp__desk__read_file", "check", "bash"]);
        assert_eq!(free.find("read_file").unwrap().host, None);
    }
}
