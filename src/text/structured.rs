//! TOML that people write, with errors that give the file, the line and a likely fix.

use serde::de::DeserializeOwned;

use super::words;

/// `name` is for messages.
pub fn parse_toml<T: DeserializeOwned>(name: &str, source: &str) -> Result<T, String> {
    toml::from_str(source).map_err(|error| {
        let before = error.span().and_then(|span| source.as_bytes().get(..span.start));
        let line =
            before.map(|before| format!(":{}", memchr::memchr_iter(b'\n', before).count() + 1));
        let message = error.message().trim();
        let hint = match message {
            _ if !message.ends_with("expected a sequence") => "",
            _ if message.contains("map") => "; write the heading with two brackets, as in [[name]]",
            _ => "; put it in brackets, as in [\"one\"]",
        };
        format!("{name}{}: {}{hint}", line.unwrap_or_default(), explain(message))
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
