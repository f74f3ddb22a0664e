//! Reformats JSON as text, since a parsed value would round its numbers and reorder its keys.
//!
//! Everything here takes text that is known to be valid JSON.

use std::borrow::Cow;

/// Each string is spelt the plain way, so that escapes hide nothing from a reader.
fn tokens(mut json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    std::iter::from_fn(move || {
        json = json.trim_start();
        if json.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(json).into_iter::<String>();
            let plain = serde_json::to_string(&strings.next()?.ok()?).ok()?;
            json = json.get(strings.byte_offset()..)?;
            return Some(Cow::Owned(plain));
        }
        let end = json.find(|c: char| "{}[]:,".contains(c) || c.is_whitespace());
        let (token, rest) = json.split_at_checked(end.unwrap_or(json.len()).max(1))?;
        json = rest;
        Some(Cow::Borrowed(token))
    })
}

/// Each token, with the number of brackets around it.
fn nested(json: &str) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    tokens(json).scan(0_usize, |open, token| {
        *open = open.saturating_sub(usize::from(matches!(&*token, "}" | "]")));
        let depth = *open;
        *open += usize::from(matches!(&*token, "{" | "["));
        Some((depth, token))
    })
}

pub(super) fn depth(json: &str) -> usize {
    nested(json).map(|(depth, _)| depth).max().unwrap_or(0)
}

/// The value of one key of an object, on one line.
pub(super) fn member(object: &str, key: &str) -> Option<String> {
    let (key, mut tokens) = (format!("\"{key}\""), nested(object).peekable());
    while let Some((depth, token)) = tokens.next() {
        if depth == 1 && token == key && tokens.next_if(|(_, next)| next == ":").is_some() {
            let value = tokens.take_while(|(depth, token)| (*depth, &**token) != (1, ","));
            return Some(value.filter(|(depth, _)| *depth > 0).map(|(_, token)| token).collect());
        }
    }
    None
}

/// The same JSON on one line, with `change` applied to the text of each string, key and number.
pub(super) fn map_text(json: &str, change: impl Fn(&str) -> String) -> String {
    let changed = |token: Cow<'_, str>| {
        let text = serde_json::from_str::<String>(&token).unwrap_or_else(|_| token.to_string());
        let new = change(&text);
        if new == text { token.into_owned() } else { serde_json::Value::from(new).to_string() }
    };
    tokens(json).map(changed).collect()
}

pub(super) fn pretty(json: &str) -> String {
    let (mut text, mut last) = (String::new(), Cow::Borrowed(""));
    for (depth, token) in nested(json) {
        let (opened, closes) = (matches!(&*last, "{" | "["), matches!(&*token, "}" | "]"));
        if last == "," || opened != closes {
            text.push('\n');
            text.extend(std::iter::repeat_n("  ", depth));
        } else if last == ":" {
            text.push(' ');
        }
        text += &token;
        last = token;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_keeps_its_numbers_and_its_order_and_loses_its_disguises() {
        let object = r#"{"a": "payload", "b": {"payload": 1}, "p\u0061yload":
            {"z": 123456789012345678901234567890, "y": [0.10, {}, "\u0072m \"}"]}, "c": 2}"#;
        let payload = member(object, "payload").unwrap();
        assert_eq!(payload, r#"{"z":123456789012345678901234567890,"y":[0.10,{},"rm \"}"]}"#);
        assert_eq!(member(object, "c").as_deref(), Some("2"));
        assert_eq!(member(object, "z"), None);
        assert_eq!(depth(object), 3);
    }

    #[test]
    fn pretty_text_is_laid_out_as_usual() {
        let json = r#"{"a":[1,{"b":null},[]],"c":{},"d":"é, :"}"#;
        let value: serde_json::Value = serde_json::from_str(json).unwrap();
        assert_eq!(pretty(json), format!("{value:#}"));
    }
}
