//! Splits a response body into payloads: server-sent events, or the whole body if that is JSON.

use std::mem::take;

/// How chat completions end a stream.
pub const DONE: &[u8] = b"[DONE]";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Payload {
    pub data: Vec<u8>,
    /// The event was named `error`.
    pub error: bool,
}

/// Servers mislabel their bodies, so the first byte decides and not `Content-Type`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Shape {
    #[default]
    Unknown,
    Events,
    Json,
}

#[derive(Default)]
pub struct Splitter {
    shape: Shape,
    line: Vec<u8>,
    after_return: bool,
    open: Payload,
    ready: Vec<Payload>,
}

impl Splitter {
    /// The payloads that `bytes` complete. The body may be split anywhere.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Payload> {
        if self.shape == Shape::Unknown {
            let starts = |byte: &u8| !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(byte);
            let Some(start) = bytes.iter().position(starts) else { return Vec::new() };
            bytes = &bytes[start..];
            self.shape = if starts_as_json(bytes) { Shape::Json } else { Shape::Events };
        }
        if self.shape == Shape::Json {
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
