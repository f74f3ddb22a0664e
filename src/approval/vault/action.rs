//! Parses and checks an action's JSON file, and tells a malformed one from a half-written one.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::item::Flaw;
use super::json;
use crate::util::text::Pasted;
use crate::util::text::{self, words};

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
    use super::super::item::{Flaw, parse};
    use crate::protocol::Topic;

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
