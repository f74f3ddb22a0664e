//! Reads one file of the vault, once, and tells a malformed one from a half-written one. All that
//! is shown or fired comes from those bytes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::folders::{Folder, Folders, LONGEST_NAME};
use super::json;
use super::procurement::Procurement;
use crate::protocol::Topic;
use crate::util::text::{self, Pasted, words};

pub(super) const LARGEST: u64 = 256 << 10;

pub(super) struct Item {
    pub id: String,
    pub file: String,
    pub folder: Folder,
    /// Of the file's bytes. Empty if it has none that can be read.
    pub digest: String,
    /// The time since it was last written.
    pub age: Duration,
    pub content: Result<Content, Flaw>,
}

#[derive(Clone)]
pub(super) enum Content {
    Action(Action),
    Resource(Procurement),
}

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub(super) enum Flaw {
    /// No more bytes could mend it.
    Malformed(String),
    /// It is wrapped in a code fence, or has a comment where its format allows none.
    Decorated(String),
    /// It breaks off in the middle of something.
    Unfinished(String),
    /// It ends cleanly but lacks a part, so only a moment's wait can tell which of those it is.
    Lacking(String),
}

/// The id and the kind that a file's name gives. Other files are none of the vault's business.
pub(super) fn identify(file: &str) -> Option<(&str, Topic)> {
    let (id, ending) = file.rsplit_once('.')?;
    match ending.to_ascii_lowercase().as_str() {
        "json" => Some((id, Topic::Action)),
        "md" => Some((id, Topic::Resource)),
        _ => None,
    }
}

impl Item {
    /// `None` if the file has gone.
    pub fn read(folders: &Folders, folder: Folder, file: &str) -> Option<Self> {
        let (id, topic) = identify(file)?;
        let (digest, age, content) = match folders.read(folder, file, LARGEST)? {
            Ok((bytes, age)) => (text::sha256(&bytes), age, parse(id, topic, &bytes)),
            Err(reason) => (String::new(), Duration::ZERO, Err(Flaw::Malformed(reason))),
        };
        Some(Self { id: id.to_owned(), file: file.to_owned(), folder, digest, age, content })
    }
}

pub(super) fn parse(id: &str, topic: Topic, bytes: &[u8]) -> Result<Content, Flaw> {
    if id.len() + ".json".len() > LONGEST_NAME || id.contains(text::is_hidden) {
        return Err(Flaw::Malformed("its name is too long or has hidden characters".to_owned()));
    }
    if bytes.len() as u64 > LARGEST {
        return Err(Flaw::Malformed(format!("it is larger than {}", words::size(LARGEST))));
    }
    let read = |text: String| match topic {
        _ if text.trim().is_empty() => Err(Flaw::Unfinished("it is empty".to_owned())),
        Topic::Action => Action::parse(id, &text).map(Content::Action),
        _ => Procurement::parse(&text).map(Content::Resource),
    };
    let problem = match text::decode(bytes) {
        Ok(text) => return read(text),
        Err(problem) => problem.to_string(),
    };
    // A writer can stop inside a character, which is at most three bytes too few.
    let shorter = |cut: usize| text::decode(bytes.get(..bytes.len().checked_sub(cut)?)?).ok();
    match (1..=3).find_map(shorter).map(read) {
        None | Some(Err(Flaw::Malformed(_) | Flaw::Decorated(_)) | Ok(Content::Action(_))) => {
            Err(Flaw::Malformed(problem))
        }
        Some(_) => Err(Flaw::Unfinished(problem)),
    }
}

impl Content {
    pub fn summary(&self, id: &str) -> String {
        match self {
            Self::Action(action) => format!("{id}: {} from {}", action.kind, action.source),
            Self::Resource(request) => format!("{id}: {}", text::one_line(&request.what, 80)),
        }
    }
}

const FORMAT: u32 = 1;
const DEEPEST: usize = 32;
const LONGEST_LABEL: usize = 200;

#[derive(Clone, Debug)]
pub(super) struct Action {
    pub kind: String,
    pub source: String,
    /// JSON on one line.
    pub payload: String,
    pub requires_human: bool,
}

#[derive(Deserialize)]
struct Written {
    format: Option<u32>,
    id: String,
    #[serde(rename = "type")]
    kind: String,
    source: String,
    /// Named so that it must be there, and only once. Its text is taken from the file.
    #[serde(rename = "payload")]
    _payload: Value,
    requires_human: Option<bool>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl Action {
    pub fn parse(id: &str, source: &str) -> Result<Self, Flaw> {
        let parsed = serde_json::from_str::<Value>(source);
        if let Some(pasted) = parsed.as_ref().err().and_then(|error| Pasted::in_json(source, error))
        {
            let reason = pasted.explain("the JSON object");
            return Err(match pasted {
                Pasted::Fence(_) => Flaw::Decorated(reason),
                Pasted::Comment(_) => {
                    Flaw::Decorated(reason + ", or move it to a key of its own such as \"note\"")
                }
                Pasted::Character(..) => Flaw::Malformed(reason),
            });
        }
        if !source.trim_start().starts_with('{') {
            return Err(Flaw::Malformed("it is not a JSON object".to_owned()));
        }
        match parsed {
            Ok(_) => Self::check(id, source).map_err(Flaw::Malformed),
            Err(error) if error.is_eof() => {
                Err(Flaw::Unfinished(format!("its JSON breaks off at line {}", error.line())))
            }
            Err(error) => Err(Flaw::Malformed(format!("it is not valid JSON: {error}"))),
        }
    }

    fn check(id: &str, source: &str) -> Result<Self, String> {
        let written: Written =
            serde_json::from_str(source).map_err(|error| text::explain(&error.to_string()))?;
        if written.format.is_some_and(|format| format > FORMAT) {
            return Err(format!("its `format` is later than {FORMAT}; update Patch Desk"));
        }
        if written.id != id {
            let given = written.id;
            return Err(format!("its `id` is `{given}`, and must be the file's name, `{id}`"));
        }
        for (key, label) in [("type", &written.kind), ("source", &written.source)] {
            if label.len() > LONGEST_LABEL || label.contains(text::is_hidden) {
                return Err(format!("`{key}` must be one line of at most {LONGEST_LABEL} bytes"));
            }
        }
        // Other keys are the writer's own, but a slip in this one would fire an action unasked.
        let slip = |key: &&String| words::nearest(key, ["requires_human"]).is_some();
        if let Some(key) = written.others.keys().find(slip) {
            return Err(format!("unknown key `{key}`. Did you mean `requires_human`?"));
        }
        if json::depth(source) > DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} deep"));
        }
        Ok(Self {
            kind: written.kind,
            source: written.source,
            payload: json::member(source, "payload").ok_or("missing key `payload`")?,
            requires_human: written.requires_human.unwrap_or(false),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_start_of_an_action_is_unfinished_in_every_encoding() {
        let whole = r#"{"id":"a","type":"t","source":"é","payload":[-1.5e3,true,null,"\u00e9😀"]}"#;
        let wide = format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [whole.into(), format!("\u{feff}{whole}").into_bytes(), wide] {
            assert!(parse("a", Topic::Action, &bytes).is_ok());
            for end in 0..bytes.len() {
                let flaw = parse("a", Topic::Action, &bytes[..end]).err();
                assert!(matches!(flaw, Some(Flaw::Unfinished(_))), "{end}: {flaw:?}");
            }
        }
    }
}
