//! TOML that people write, with errors that give the file, the line and a likely fix.

use color_eyre::eyre::{Result, eyre};
use serde::de::DeserializeOwned;

use super::{pasted, words};

/// `name` is for messages.
pub fn parse_toml<T: DeserializeOwned>(name: &str, source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let before = error.span().and_then(|span| source.as_bytes().get(..span.start));
        let index = before.map(|before| memchr::memchr_iter(b'\n', before).count());
        let message = error.message().trim();
        let line = index.and_then(|index| source.lines().nth(index));
        let pasted =
            line.filter(|_| source.parse::<toml::Table>().is_err()).and_then(pasted::toml_hint);
        let hint = pasted.as_deref().unwrap_or(match message {
            _ if !message.ends_with("expected a sequence") => "",
            _ if message.contains("map") => "; write the heading with two brackets, as in [[name]]",
            _ => "; put it in brackets, as in [\"one\"]",
        });
        let place = index.map(|index| format!(":{}", index + 1)).unwrap_or_default();
        eyre!("{name}{place}: {}{hint}", explain(message))
    })
}

/// Puts serde's "unknown field `x`, expected one of `a`, `b`" in a user's words.
pub fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown ")) {
        Some(word) => {
            let message = message.replacen("unknown field", "unknown key", 1);
            let message = message.replacen("unknown variant", "unknown value", 1);
            format!("{message}.{}", words::did_you_mean(word, quoted))
        }
        None => {
            message.replacen("missing field", "missing key", 1).replacen("a sequence", "a list", 1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_pasting_brought_along_is_named() {
        let error = |source: &str| {
            parse_toml::<std::collections::BTreeMap<String, u32>>("f", source)
                .unwrap_err()
                .to_string()
        };
        assert!(error("a = 1\nb =\u{a0}2").starts_with("f:2: "));
        assert!(error("a = 1\nb =\u{a0}2").contains("holds <U+00A0>"));
        assert!(error("a = “x”").contains("holds <U+201C>"));
        assert!(error("```toml\na = 1\n```").ends_with("fence lines"));
        assert!(!error("a = \"“x”\"").contains("holds"));
    }
}
