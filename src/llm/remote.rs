//! Gets one turn over HTTP, with timeouts, and with a bounded number of attempts and waits. The
//! body is split into payloads: server-sent events, or all of it if it is JSON.

use std::mem::take;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Client, RequestBuilder, Response};
use tokio::time::{sleep, timeout};

use super::endpoint::WORKSPACE_HEADER;
use super::failure::{Failure, Kind};
use super::wire::{Dialect, Format, Reader};
use super::{Draft, Endpoint, Error, Ids, Observer, Progress, Reply, Request, tell};
use crate::util::http;
use crate::util::text::words;

const ATTEMPTS: u32 = 5;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How much of a body is kept to explain a failure.
const EXCERPT: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The longest silence, before the first byte or between two.
    pub idle: Duration,
    /// Doubles with each attempt.
    pub first_wait: Duration,
    pub body_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Remote {
    pub(super) endpoint: Endpoint,
    pub(super) limits: Limits,
    /// Built on first use, so that naming a model costs nothing.
    client: Option<Client>,
    dialect: Dialect,
    pub(super) ids: Ids,
}

impl Remote {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        // A model on this machine's CPU is silent for as long as it reads the prompt.
        let idle = Duration::from_mins(if http::is_loopback(&endpoint.url) { 15 } else { 5 });
        let limits = Limits { idle, first_wait: Duration::from_millis(250), body_bytes: 64 << 20 };
        Self { endpoint, limits, client: None, dialect: Dialect::default(), ids: Ids::default() }
    }

    pub(super) async fn complete(
        &mut self,
        request: &Request<'_>,
        observer: &mut Observer<'_>,
    ) -> Result<Reply, Error> {
        let (mut attempts, mut has_forgotten) = (0, false);
        loop {
            tell(observer, Progress::Request)?;
            let mut failure = match self.attempt(request, observer).await {
                Ok(draft) => return Ok(self.seal(draft, request)),
                Err(failure) => failure,
            };
            attempts += 1;
            let Some(wait) = self.wait_after(&failure, attempts, &mut has_forgotten) else {
                return Err(failure.into_error());
            };
            if attempts == ATTEMPTS {
                failure.message = format!("after {ATTEMPTS} attempts, {}", failure.message);
                return Err(failure.into_error());
            }
            tell(observer, Progress::Retry { wait, reason: &failure.line() })?;
            sleep(wait).await;
        }
    }

    fn seal(&mut self, draft: Draft, request: &Request<'_>) -> Reply {
        let (reply, endpoint) = (draft.seal(request, &mut self.ids), &self.endpoint);
        Reply {
            binding: endpoint.format().binding(&endpoint.model, request, &reply, self.dialect),
            ..reply
        }
    }

    /// `None` when another attempt would end the same way. Reasoning is given up once in a turn.
    fn wait_after(
        &mut self,
        failure: &Failure,
        attempts: u32,
        has_forgotten: &mut bool,
    ) -> Option<Duration> {
        let backoff = self.limits.first_wait * (1 << (attempts - 1));
        let wait = match failure.kind {
            Kind::Passing => failure.wait.unwrap_or(backoff),
            Kind::Busy => failure.wait.unwrap_or(backoff * 8),
            Kind::Rejected if self.dialect.learn(&failure.message) => Duration::ZERO,
            // OpenAI's newer models take tools only there, and a gateway passes that refusal on.
            Kind::Rejected
                if failure.message.contains("v1/responses")
                    && self.endpoint.turn_to_responses() =>
            {
                Duration::ZERO
            }
            Kind::Rejected
                if !*has_forgotten && self.dialect.forget_reasoning(&failure.message) =>
            {
                *has_forgotten = true;
                Duration::ZERO
            }
            _ => return None,
        };
        Some(wait.min(LONGEST_WAIT))
    }

    async fn attempt(
        &mut self,
        request: &Request<'_>,
        observer: &mut Observer<'_>,
    ) -> Result<Draft, Failure> {
        let post = self.post(request)?;
        let response = self.patiently(post.send()).await?;
        if !response.status().is_success() {
            return Err(self.read_failure(response).await);
        }
        self.read_reply(response, Reader::new(self.endpoint.format(), request.tools), observer)
            .await
    }

    fn post(&mut self, request: &Request<'_>) -> Result<RequestBuilder, Failure> {
        let client = match &self.client {
            Some(client) => client,
            None => self.client.insert(build_client(&self.endpoint)?),
        };
        let format = self.endpoint.format();
        let body = format.body(&self.endpoint.model, request, self.dialect);
        let mut post = client.post(self.endpoint.url.clone()).json(&body);
        if format == Format::Anthropic {
            post = post.header("anthropic-version", "2023-06-01");
        }
        if let Some(workspace) = &self.endpoint.workspace {
            post = post.header(WORKSPACE_HEADER, workspace);
        }
        let Some(key) = &self.endpoint.key else { return Ok(post) };
        let mut secret = HeaderValue::from_str(key)
            .map_err(|_| Failure::new(Kind::Rejected, "the key cannot be sent in a header"))?;
        secret.set_sensitive(true);
        Ok(match format {
            Format::Chat | Format::Responses => post.bearer_auth(key),
            Format::Anthropic => post.header("x-api-key", secret),
            Format::Gemini => post.header("x-goog-api-key", secret),
        })
    }

    async fn read_failure(&self, mut response: Response) -> Failure {
        let mut body = Vec::new();
        // The status says enough, so a body that stalls or breaks is not worth waiting for.
        let _ = timeout(self.limits.idle.min(http::CONNECT_TIMEOUT), async {
            while body.len() < EXCERPT
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
        })
        .await;
        let status = response.status().as_u16();
        let mut failure = Failure::reported(Some(status), &String::from_utf8_lossy(&body));
        failure.wait = http::retry_after(response.headers()).or(failure.wait);
        failure.advice = self
            .endpoint
            .advice(status, &failure.message)
            .filter(|_| failure.kind == Kind::Rejected);
        failure
    }

    async fn read_reply(
        &self,
        mut response: Response,
        mut reader: Reader<'_>,
        observer: &mut Observer<'_>,
    ) -> Result<Draft, Failure> {
        let (mut splitter, mut head, mut size) = (Splitter::default(), Vec::new(), 0);
        while !reader.draft.closed {
            let Some(chunk) = self.patiently(response.chunk()).await? else {
                reader.read(splitter.finish(), observer)?;
                break;
            };
            size += chunk.len();
            if size > self.limits.body_bytes {
                let limit = words::size(self.limits.body_bytes as u64);
                return Err(Failure::new(Kind::Rejected, format!("the reply is over {limit}")));
            }
            head.extend(chunk.iter().take(EXCERPT - head.len()));
            reader.read(splitter.push(&chunk), observer)?;
        }
        match reader.draft.finish {
            Some(_) => Ok(reader.draft),
            None => Err(self.unfinished(&response, String::from_utf8_lossy(&head).trim())),
        }
    }

    /// Tells a stream that was cut from a page that never was a model's reply.
    fn unfinished(&self, response: &Response, head: &str) -> Failure {
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if kind.is_some_and(|kind| kind.contains("event-stream"))
            || head.is_empty()
            || head.lines().any(|line| line.starts_with("data:"))
        {
            return Failure::new(Kind::Passing, "the stream was cut before its end");
        }
        let advice = format!("Check the provider and the address {}.", self.endpoint.address());
        let message = format!("the server's answer is not a model's reply: {head}");
        Failure { advice: Some(advice), ..Failure::new(Kind::Rejected, message) }
    }

    /// One step of network I/O under the idle timeout.
    async fn patiently<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Failure> {
        match timeout(self.limits.idle, step).await {
            Ok(result) => result.map_err(|error| self.network_failure(error)),
            Err(_) => {
                let idle = words::duration(self.limits.idle.as_millis() as u64);
                Err(Failure::new(Kind::Passing, format!("the server sent nothing for {idle}")))
            }
        }
    }

    fn network_failure(&self, error: reqwest::Error) -> Failure {
        let (connecting, cause) = (error.is_connect(), http::cause(error));
        // The TLS error lies inside I/O errors that give only its text.
        let (kind, advice) = match cause.as_str() {
            _ if !connecting => {
                return Failure::new(Kind::Passing, format!("the connection broke: {cause}"));
            }
            cause if cause.contains("certificate") => {
                (Kind::Rejected, "If the server has a private CA, name its file in SSL_CERT_FILE.")
            }
            cause if cause.contains("corrupt message") => {
                (Kind::Rejected, "The server does not speak TLS: its address may need http://.")
            }
            _ => (Kind::Passing, "Check that the server is running and that the address is right."),
        };
        let message = format!("cannot connect to {}: {cause}", self.endpoint.address());
        Failure { advice: Some(advice.to_owned()), ..Failure::new(kind, message) }
    }
}

fn build_client(endpoint: &Endpoint) -> Result<Client, Failure> {
    http::client(&endpoint.url).map_err(|error| Failure {
        advice: Some("Install the system's CA certificates, or set SSL_CERT_FILE.".to_owned()),
        ..Failure::new(Kind::Rejected, format!("cannot set up HTTPS: {}", http::cause(error)))
    })
}

/// How chat completions end a stream.
pub const DONE: &[u8] = b"[DONE]";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Payload {
    pub data: Vec<u8>,
    /// The event was named `error`.
    pub error: bool,
}

#[derive(Default)]
pub struct Splitter {
    /// Servers mislabel their bodies, so the first byte decides and not `Content-Type`.
    is_json: Option<bool>,
    line: Vec<u8>,
    after_return: bool,
    open: Payload,
    ready: Vec<Payload>,
}

impl Splitter {
    /// The payloads that `bytes` complete. The body may be split anywhere.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Payload> {
        if self.is_json.is_none() {
            let starts = |byte: &u8| !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(byte);
            let Some(start) = bytes.iter().position(starts) else { return Vec::new() };
            bytes = &bytes[start..];
        }
        if *self.is_json.get_or_insert_with(|| starts_as_json(bytes)) {
            self.open.data.extend_from_slice(bytes);
            return Vec::new();
        }
        for &byte in bytes {
            match byte {
                b'\n' if self.after_return => {}
                b'\n' | b'\r' => self.end_line(),
                _ => self.line.push(byte),
            }
            self.after_return = byte == b'\r';
        }
        take(&mut self.ready)
    }

    /// What was still open at the end of the body. Many servers leave out the last blank line.
    pub fn finish(&mut self) -> Vec<Payload> {
        self.end_line();
        self.end_event();
        take(&mut self.ready)
    }

    fn end_line(&mut self) {
        let line = take(&mut self.line);
        let mut halves = line.splitn(2, |byte| *byte == b':');
        let field = halves.next().unwrap_or_default();
        let value = halves.next().unwrap_or_default().trim_ascii();
        match field {
            _ if line.is_empty() => self.end_event(),
            b"data" if value == DONE => {
                self.end_event();
                self.ready.push(Payload { data: DONE.to_vec(), error: false });
            }
            b"data" => {
                self.open.data.extend_from_slice(value);
                self.open.data.push(b'\n');
            }
            b"event" => self.open.error |= value == b"error",
            _ => {}
        }
    }

    fn end_event(&mut self) {
        let payload = take(&mut self.open);
        if payload.error || !payload.data.trim_ascii().is_empty() {
            self.ready.push(payload);
        }
    }
}

pub fn starts_as_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['))
}
