//! Telling a command from conversation.

use crate::approval::chat::MessageText;
use crate::approval::slash::{self, Slash, TABLE};
use crate::util::text::words;

/// `None` for conversation, which gets no reply. `on_request` says that the message replies to a
/// request's own, or is in its thread.
pub(super) fn read(said: &MessageText, on_request: bool) -> Option<Result<Slash, String>> {
    let line = unwrapped(&said.words);
    let bare = line.trim_start_matches(['/', '!']);
    let (name, rest) = bare.split_once(char::is_whitespace).unwrap_or((bare, ""));
    let (name, rest) = (name.trim_end_matches(['.', '!', ':', ',']).to_lowercase(), rest.trim());
    // `approve?` is a question, and `status?` is a command.
    let name =
        name.strip_suffix('?').filter(|word| matches!(*word, "status" | "help")).unwrap_or(&name);
    let slashed = bare.len() < line.len();

    let Some(entry) = TABLE.iter().find(|entry| entry.name == name) else {
        let names = TABLE.iter().filter(|entry| entry.in_chat).map(|entry| entry.name);
        let misspelt = words::nearest(name, names).is_some();
        let meant = (slashed && said.addressed) || (misspelt && (slashed || said.addressed));
        return meant.then(|| slash::parse(name));
    };
    if !entry.in_chat {
        let meant = slashed || (said.addressed && rest.is_empty());
        return meant.then(|| Err(format!("`{name}` works in the console, and not in chat.")));
    }
    let first = rest.split_whitespace().next().unwrap_or_default();
    let like_id = first.contains(|c: char| c.is_ascii_digit());
    let fits = match name {
        "approve" | "deny" => on_request || like_id || first == rest,
        "stop" => first == rest && first.len() >= 4 && first.chars().all(|c| c.is_ascii_hexdigit()),
        "help" => TABLE.iter().any(|entry| entry.name.eq_ignore_ascii_case(rest)),
        _ => false,
    };
    let rest = if name == "deny" { rest } else { rest.trim_end_matches(['.', '!']) };
    (slashed || said.addressed || rest.is_empty() || fits)
        .then(|| slash::parse(&format!("{name} {rest}")))
}

/// Without the backticks or asterisks that a copied command comes in.
fn unwrapped(words: &str) -> &str {
    let marks = ['`', '*'];
    let wrapped = words.starts_with(marks) && words.ends_with(marks);
    if wrapped { words.trim_matches(marks).trim() } else { words }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Scope;

    fn said(words: &str) -> MessageText {
        MessageText { words: words.to_owned(), addressed: false }
    }

    #[test]
    fn a_command_comes_in_many_forms() {
        let approve = Slash::Approve { id: Some("7f3a21".into()), scope: Scope::Once };
        for words in ["/approve 7f3a21", "APPROVE 7F3A21!", "`approve 7f3a21`", "!Approve:\n7f3a21"]
        {
            assert_eq!(read(&said(words), false), Some(Ok(approve.clone())), "{words}");
        }
        assert_eq!(read(&said("Status?"), false), Some(Ok(Slash::Status)));
        let deny = Slash::Deny { id: None, reason: Some("too risky.".into()) };
        assert_eq!(read(&said("deny too risky."), true), Some(Ok(deny)));
    }

    #[test]
    fn conversation_is_no_command() {
        for words in [
            "",
            "stop doing that",
            "stop it",
            "help me with this",
            "status of the release?",
            "approve of this plan",
            "approve?",
            "I would approve 7f3a21",
            "`approve 7f3a21` is what you type",
            "continue",
            "/poll Lunch?",
            "/usr/bin/env is missing",
        ] {
            assert_eq!(read(&said(words), false), None, "{words}");
        }
    }

    #[test]
    fn what_is_nearly_a_command_is_told_why_it_is_none() {
        for (words, posted) in [
            ("approve 7f3a21 if it is safe", "Nothing was approved"),
            ("approve 7f3a21?", "Nothing was approved"),
            ("approve all", "Nothing was approved"),
            ("/aprove 7f3a21", "Did you mean `approve`?"),
            ("/yolo", "not in chat"),
        ] {
            assert!(read(&said(words), false).unwrap().unwrap_err().contains(posted), "{words}");
        }
    }
}
