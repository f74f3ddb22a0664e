//! Writes and reads the text of messages. One that is sent is built from parts, so that outside
//! text cannot pass for Patch Desk's own words. One that arrives loses its quotations, its markup
//! and the bot's name, which leaves what the person wrote themselves.

use serde::{Deserialize, Serialize};

use crate::util::pattern::{Pattern, pattern};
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageText {
    pub words: String,
    /// It began by naming the bot.
    pub addressed: bool,
}

static TAG: Pattern = pattern!(r"<(/?)([a-zA-Z][a-zA-Z0-9-]*)(?:[ \n/][^<>]*)?>");
/// The line that Zulip puts above a quotation, in any language.
static ATTRIBUTION: Pattern = pattern!(r"(?m)^@_\*\*[^\n]*?\]\([^ \n]*/near/([0-9]+)\)[^\n]*$");
static PILL: Pattern = pattern!(r#"<a href=["']https://matrix\.to/#/([^"']+)["']>([^<]+)</a>"#);
/// A Matrix mention as a Markdown link, which is how Element X writes one.
static LINKED_MENTION: Pattern =
    pattern!(r"^\[[^\n]*?\]\(<?https://matrix\.to/#/([^\s?>)]+)[^\s)]*\)");

impl MessageText {
    /// A mention of someone else stays, so that `@bob approve 7f3a21` is no command. If the bot's
    /// `names` are not known, any Zulip mention is taken for one of them. On Matrix, the first of
    /// the `names` is the bot's id.
    pub(super) fn read(text: &str, names: &[String]) -> Self {
        let text = text.trim();
        let is_html = TAG.find(text).is_some_and(|tag| tag.start() == 0);
        let own = if is_html { without_quotes(&from_html(text)) } else { without_quotes(text) };
        let rest = after_mention(own.trim(), names);
        let words = rest.map_or(own.trim(), |after| after.trim_start_matches([':', ',']).trim());
        Self { words: words.to_owned(), addressed: rest.is_some() }
    }
}

fn after_mention<'a>(text: &'a str, names: &[String]) -> Option<&'a str> {
    if let Some(mention) = text.strip_prefix("@**").or_else(|| text.strip_prefix("@_**")) {
        let (name, rest) = mention.split_once("**")?;
        let known = names.is_empty() || names.iter().any(|known| known.eq_ignore_ascii_case(name));
        return known.then_some(rest);
    }
    // The link's target says who is meant, whatever its words are.
    if let Some(link) = LINKED_MENTION.captures(text) {
        let user = linked_user(&link[1]);
        let is_bot = user.starts_with('@') && names.first() == Some(&user);
        return is_bot.then(|| &text[link.get_match().end()..]);
    }
    let after = |name: &String| {
        let (text, name) = (text.trim_start_matches('@'), name.trim_start_matches('@'));
        let (start, rest) = text.split_at_checked(name.len())?;
        let ends = rest.starts_with(|c: char| c.is_whitespace() || c == ':' || c == ',');
        (ends && !name.is_empty() && start.eq_ignore_ascii_case(name)).then_some(rest)
    };
    names.iter().filter_map(after).min_by_key(|rest| rest.len())
}

/// Drops `>` lines, as in Matrix's reply fallback, and Zulip's quote blocks. One that is never
/// closed runs to the end.
fn without_quotes(text: &str) -> String {
    let (mut kept, mut fence) = (Vec::new(), None);
    for line in text.lines() {
        let trimmed = line.trim();
        let (marks, kind) =
            trimmed.split_at(trimmed.len() - trimmed.trim_start_matches(['`', '~']).len());
        if fence.is_some() {
            fence = fence.filter(|fence| *fence != line.trim_end());
        } else if marks.len() >= 3 && kind.trim().eq_ignore_ascii_case("quote") {
            fence = Some(marks);
        } else if !trimmed.starts_with('>') && quoted_message(trimmed).is_none() {
            kept.push(line);
        }
    }
    kept.join("\n")
}

/// The text of some HTML, without what is quoted or struck out.
fn from_html(html: &str) -> String {
    let (mut text, mut hidden, mut done) = (String::new(), 0_usize, 0);
    for tag in TAG.captures_iter(html) {
        let whole = tag.get_match();
        if hidden == 0 {
            text += &html[done..whole.start()];
        }
        done = whole.end();
        match (tag[2].to_ascii_lowercase().as_str(), tag[1].is_empty()) {
            ("mx-reply" | "blockquote" | "del" | "s", true) => hidden += 1,
            ("mx-reply" | "blockquote" | "del" | "s", false) => hidden = hidden.saturating_sub(1),
            ("p" | "br" | "div" | "li" | "pre", _) => text.push('\n'),
            _ => {}
        }
    }
    if hidden == 0 {
        text += &html[done..];
    }
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&nbsp;", " "),
        ("&amp;", "&"),
    ];
    entities.iter().fold(text, |text, (entity, plain)| text.replace(entity, plain))
}

/// The id of the message that Zulip's "quote and reply" links to.
pub(super) fn quoted_message(text: &str) -> Option<String> {
    Some(ATTRIBUTION.captures(text)?[1].to_owned())
}

/// What a Matrix message calls `user`, if it links to them.
pub(super) fn pill(html: &str, user: &str) -> Option<String> {
    let own = html.rsplit("</mx-reply>").next()?;
    let mut links = PILL.captures_iter(own);
    let link = links.find(|link| linked_user(&link[1]) == user)?;
    Some(from_html(&link[2]))
}

/// The user's id at the end of a `matrix.to` link, where clients may percent-encode it.
fn linked_user(target: &str) -> String {
    percent_encoding::percent_decode_str(target).decode_utf8_lossy().into_owned()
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

    fn read(text: &str) -> MessageText {
        MessageText::read(
            text,
            &["@desk:x.org", "desk", "Patch Desk", "Patch Desk|7"].map(String::from),
        )
    }

    #[test]
    fn the_bots_name_is_taken_off_in_every_form() {
        for text in [
            "@desk:x.org approve 7f3a",
            "@desk:x.org: approve 7f3a",
            "patch desk: approve 7f3a",
            "[@desk:x.org](https://matrix.to/#/@desk:x.org) approve 7f3a",
            "[Desk [bot]](https://matrix.to/#/%40desk%3ax.org?via=x.org): approve 7f3a",
            "@**Patch Desk** approve 7f3a",
            "@_**Patch Desk|7**, approve 7f3a",
            r#"<p><span class="user-mention" data-user-id="7">@Patch Desk</span> approve 7f3a</p>"#,
        ] {
            let MessageText { words, addressed } = read(text);
            assert!(words == "approve 7f3a" && addressed, "{text}: {words}");
        }
        for text in ["@**Bob** approve 7f3a", "@bob:x.org approve 7f3a", "desks approve", "pätch"]
        {
            assert_eq!(read(text), MessageText { words: text.into(), addressed: false });
        }
    }

    #[test]
    fn a_quotation_is_not_the_senders_own() {
        let zulip = "@_**Patch Desk|7** [said](https://z/#narrow/channel/1/topic/a/near/41):\n\
                     ````quote\n```\napprove 7f3a\n```\n````\nno";
        for text in [
            "> <@desk:x.org> Request\n> approve 7f3a\n\nno",
            "<mx-reply><blockquote><blockquote>a</blockquote>approve 7f3a</blockquote></mx-reply>no",
            "<p><del>approve 7f3a</del> no</p>",
            "no\n```quote\napprove 7f3a",
            zulip,
        ] {
            assert_eq!(read(text).words, "no", "{text}");
        }
        assert_eq!(quoted_message(zulip).unwrap(), "41");
    }

    #[test]
    fn markup_goes_only_from_what_is_html() {
        assert_eq!(read("<p>/deny 7f3a a &amp;&amp; b</p>").words, "/deny 7f3a a && b");
        assert_eq!(read("deny 7f3a use Vec<u8>").words, "deny 7f3a use Vec<u8>");
        let html = r#"<a href="https://matrix.to/#/%40desk%3Ax.org">The Desk</a>: status"#;
        assert_eq!(pill(html, "@desk:x.org").unwrap(), "The Desk");
    }
}
