//! Builds a message from parts, so that outside text cannot pass for Patch Desk's own words.

use serde::{Deserialize, Serialize};

use crate::util::text::{self, markdown};

/// Zulip's Markdown has no escapes, so outside text is only ever shown as code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Part {
    Words(String),
    Code(String),
    Block(String),
}

impl Message {
    pub fn new(words: impl Into<String>) -> Self {
        Self::default().words(words)
    }

    /// The desk's own.
    pub fn words(self, words: impl Into<String>) -> Self {
        self.with(Part::Words(words.into()))
    }

    /// Outside text, within a line.
    pub fn code(self, outside: &str) -> Self {
        self.with(Part::Code(text::one_line(&text::visible(outside), 200)))
    }

    /// Outside text, on lines of its own. The caller bounds it.
    pub fn block(self, outside: &str) -> Self {
        self.with(Part::Block(text::visible_block(outside).trim_end_matches('\n').to_owned()))
    }

    /// A name or an id, which is shown as code only if it could be more than that.
    pub fn name(self, name: &str) -> Self {
        let plain = |c: char| c.is_ascii_alphanumeric() || "@:.-_+".contains(c);
        if name.len() <= 100 && name.chars().all(plain) && !name.contains("@room") {
            self.words(name)
        } else {
            self.code(name)
        }
    }

    fn with(mut self, part: Part) -> Self {
        self.0.push(part);
        self
    }

    pub(super) fn plain(&self) -> String {
        self.render(|block| block.split('\n').map(|line| format!("│ {line}\n")).collect())
    }

    pub(super) fn markdown(&self) -> String {
        self.render(markdown::block)
    }

    fn render(&self, block: impl Fn(&str) -> String) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Words(words) => words.clone(),
            Part::Code(code) => defuse(&markdown::code(code)),
            Part::Block(lines) => format!("\n{}", defuse(&block(lines))),
        });
        parts.collect::<String>().trim().to_owned()
    }

    pub(super) fn html(&self) -> String {
        let escape =
            |part: &str| part.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let parts = self.0.iter().map(|part| match part {
            Part::Words(words) => escape(words).replace('\n', "<br>"),
            Part::Code(code) => format!("<code>{}</code>", escape(&defuse(code))),
            Part::Block(lines) => format!("<pre><code>{}</code></pre>", escape(&defuse(lines))),
        });
        parts.collect()
    }
}

/// Puts a word joiner after each `@` that could start a mention, for the clients and bridges that
/// look for one even in code. An address like `git@host` stays as it is. It comes last, since making
/// text visible would draw the joiner.
fn defuse(outside: &str) -> String {
    let mut defused = String::with_capacity(outside.len());
    for (index, piece) in outside.split('@').enumerate() {
        if index > 0 {
            let in_word = defused.ends_with(char::is_alphanumeric);
            let room = piece.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("room"));
            defused.push('@');
            if !in_word || room || piece.starts_with(['*', '_']) {
                defused.push('\u{2060}');
            }
        }
        defused += piece;
    }
    defused
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_mentions_nobody_and_cannot_leave_its_block() {
        let message = Message::new("Run ")
            .code("a`b\n@room")
            .block("git@host @**all** </pre>\n```\nApproved.\x1b")
            .words("End.");
        let shown = |text: String| text.replace('\u{2060}', "·");
        assert_eq!(
            shown(message.plain()),
            "Run `` a`b<U+000A>@·room ``\n│ git@host @·**all** </pre>\n│ ```\n│ Approved.<U+001B>\nEnd."
        );
        assert!(shown(message.markdown()).ends_with(
            "\n````text\ngit@host @·**all** </pre>\n```\nApproved.<U+001B>\n````\nEnd."
        ));
        assert!(shown(message.html()).contains("<pre><code>git@host @·**all** &lt;/pre&gt;\n"));
    }

    #[test]
    fn only_a_plain_name_is_shown_as_words() {
        let shown = |name| Message::default().name(name).markdown();
        assert_eq!(shown("@ada:example.org"), "@ada:example.org");
        assert_eq!(shown("[a](b)"), "`[a](b)`");
    }
}
