//! Reads and writes JSON values one to a line, and JSON-RPC 2.0 messages on top of them.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::util::text::{self, words};

pub const NOT_JSON: i64 = -32700;
pub const NOT_A_REQUEST: i64 = -32600;
pub const BAD_PARAMS: i64 = -32602;
const LONGEST_LINE: usize = 64 << 20;

pub struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// The rest of a line that was too long is still to be passed over.
    skipping: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::new(reader), line: Vec::new(), skipping: false }
    }

    /// The next line that is not blank, or `None` at the end. Safe to cancel. The error is a line
    /// that is not JSON, or what is wrong with it, fit for a message.
    pub async fn next(&mut self) -> Option<Result<Value, String>> {
        loop {
            let room = (LONGEST_LINE + 1).saturating_sub(self.line.len()) as u64;
            let mut reader = (&mut self.reader).take(room);
            let read = reader.read_until(b'\n', &mut self.line).await.unwrap_or(0);
            let line = std::mem::take(&mut self.line);
            let too_long = line.len() > LONGEST_LINE && !line.ends_with(b"\n");
            let skipped = std::mem::replace(&mut self.skipping, too_long);
            if skipped || line.trim_ascii().is_empty() {
                if read == 0 {
                    return None;
                }
            } else if too_long {
                let limit = words::size(LONGEST_LINE as u64);
                return Some(Err(format!("a line of more than {limit}")));
            } else {
                let shown = || text::one_line(&String::from_utf8_lossy(&line), 200);
                return Some(serde_json::from_slice(&line).map_err(|_| shown()));
            }
        }
    }
}

pub async fn send(output: &mut (impl AsyncWrite + Unpin), value: &Value) -> io::Result<()> {
    output.write_all(format!("{value}\n").as_bytes()).await?;
    output.flush().await
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: i64,
    pub message: String,
}

impl Error {
    pub fn new(code: i64, message: &str) -> Self {
        Self { code, message: message.to_owned() }
    }

    pub fn no_method(method: &str) -> Self {
        Self { code: -32601, message: format!("Unknown method: {}", text::one_line(method, 80)) }
    }

    /// Agents put the cause in `data`, under a general message.
    fn read(error: &Value) -> Self {
        let message = error["message"].as_str().unwrap_or("an error with no message");
        let message = match &error["data"] {
            Value::Null => message.to_owned(),
            data => format!("{message}: {data}"),
        };
        Self { code: error["code"].as_i64().unwrap_or_default(), message }
    }
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, result: Result<Value, Error> },
}

impl Message {
    pub fn read(value: Value) -> Option<Self> {
        let Value::Object(mut fields) = value else { return None };
        let params = fields.remove("params").unwrap_or_default();
        Some(match (fields.remove("id"), fields.remove("method")) {
            (Some(id), Some(Value::String(method))) => Self::Request { id, method, params },
            (None, Some(Value::String(method))) => Self::Notification { method, params },
            (Some(id), None) => match fields.get("error").filter(|error| !error.is_null()) {
                Some(error) => Self::Response { id, result: Err(Error::read(error)) },
                None => Self::Response { id, result: Ok(fields.remove("result")?) },
            },
            _ => return None,
        })
    }
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn response(id: &Value, result: Result<Value, Error>) -> Value {
    match result {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(Error { code, message }) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn reading_goes_on_after_a_bad_line() {
        let input = [b"\n1\r\nhello\n", &vec![b'x'; LONGEST_LINE + 9][..], b"\n2"].concat();
        let mut lines = Lines::new(&input[..]);
        assert_eq!(lines.next().await, Some(Ok(json!(1))));
        assert_eq!(lines.next().await, Some(Err("hello".to_owned())));
        assert!(lines.next().await.unwrap().unwrap_err().contains("more than"));
        assert_eq!(lines.next().await, Some(Ok(json!(2))));
        assert_eq!(lines.next().await, None);
    }
}
