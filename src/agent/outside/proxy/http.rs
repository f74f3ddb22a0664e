//! Speaks as much of HTTP/1.1 as a model's client needs, with one request on each connection.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpStream;

const LONGEST_HEAD: u64 = 64 << 10;
const LONGEST_BODY: u64 = 64 << 20;

pub struct Request {
    /// Without its query.
    pub path: String,
    pub body: Vec<u8>,
}

/// `None` unless the request holds `token`, in whichever header its format uses.
pub async fn read(stream: &mut TcpStream, token: &str) -> io::Result<Option<Request>> {
    let mut reader = BufReader::new(stream).take(LONGEST_HEAD);
    let first = line(&mut reader).await?;
    let (mut known, mut length, mut chunked) = (first.contains(token), 0, false);
    while let Some((name, value)) = line(&mut reader).await?.split_once(':') {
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
        while let length @ 1.. = chunk_length(&line(&mut reader).await?)? {
            (&mut reader).take(length).read_to_end(&mut body).await?;
            line(&mut reader).await?;
        }
        line(&mut reader).await?;
    } else {
        reader.take(length).read_to_end(&mut body).await?;
    }
    let path = first.split([' ', '?']).nth(1).unwrap_or_default().to_owned();
    Ok(Some(Request { path, body }))
}

async fn line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<String> {
    let mut line = String::new();
    reader.read_line(&mut line).await?;
    Ok(line.trim_end().to_owned())
}

fn chunk_length(line: &str) -> io::Result<u64> {
    u64::from_str_radix(line.split(';').next().unwrap_or_default(), 16).map_err(io::Error::other)
}

/// The body that follows ends when the connection does.
pub fn head(status: &str, stream: bool) -> String {
    let kind = if stream { "text/event-stream" } else { "application/json" };
    format!("HTTP/1.1 {status}\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n")
}

pub fn whole(status: &str, body: &Value) -> String {
    format!("{}{body}", head(status, false))
}

pub fn error(status: &str, message: &str) -> String {
    whole(status, &json!({"error": {"message": message}}))
}
