//! An HTTP server on loopback that plays back given bytes.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::llm::remote::Remote;
use crate::llm::{Endpoint, Model};

pub const KEY: &str = "dummy-key-for-tests";

#[derive(Clone, Default)]
pub struct Answer {
    bytes: String,
    stalls: bool,
}

impl Answer {
    pub fn new(status: u16, content_type: &str, body: &str) -> Self {
        let head =
            format!("HTTP/1.1 {status} X\r\ncontent-type: {content_type}\r\nconnection: close");
        Self { bytes: format!("{head}\r\n\r\n{body}"), stalls: false }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", &body.to_string())
    }

    pub fn stream(body: &str) -> Self {
        Self::new(200, "text/event-stream", body)
    }

    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let lines: Vec<_> = events.into_iter().map(|event| format!("data: {event}\n\n")).collect();
        Self::stream(&lines.concat())
    }

    pub fn header(self, line: &str) -> Self {
        Self { bytes: self.bytes.replacen("\r\n", &format!("\r\n{line}\r\n"), 1), ..self }
    }

    /// Keeps the connection open and silent after its bytes.
    pub fn stalling(self) -> Self {
        Self { stalls: true, ..self }
    }
}

#[derive(Clone)]
pub struct Seen {
    pub head: String,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// Gives the answers in order, and then the last one again.
    pub async fn start(answers: impl Into<Vec<Answer>>) -> Self {
        let answers: Vec<Answer> = answers.into();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        tokio::spawn(async move {
            for answer in answers.iter().chain(std::iter::repeat(answers.last().unwrap())) {
                let (stream, _) = listener.accept().await.unwrap();
                tokio::spawn(serve(stream, answer.clone(), Arc::clone(&log)));
            }
        });
        Self { url, seen }
    }

    /// A client that backs off in milliseconds.
    pub fn remote(&self, provider: &str) -> Box<Remote> {
        let name = format!("{provider}/stub");
        let endpoint = Endpoint::parse(&name, Some(&self.url), &|_| Some(KEY.into())).unwrap();
        let mut remote = Box::new(Remote::new(endpoint));
        remote.limits.first_wait = Duration::from_millis(1);
        remote
    }

    pub fn model(&self, provider: &str) -> Model {
        Model::Remote(self.remote(provider))
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }
}

async fn serve(
    stream: TcpStream,
    answer: Answer,
    log: Arc<Mutex<Vec<Seen>>>,
) -> std::io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    log.lock().push(Seen { head, body: serde_json::from_slice(&body).unwrap_or_default() });
    stream.write_all(answer.bytes.as_bytes()).await?;
    if answer.stalls {
        stream.read_to_end(&mut body).await?;
    }
    Ok(())
}
