//! Where one token ends. A string or comment that is never closed runs as far as it could.

use super::lex::{Kind, Lang, Token};

/// The kind and the length of the token at `at`.
pub fn token(lang: Lang, text: &[u8], at: usize, previous: Option<&Token<'_>>) -> (Kind, usize) {
    let rest = &text[at..];
    let slashes = !matches!(lang, Lang::Python | Lang::Script);
    let after_space = at == 0 || text[at - 1].is_ascii_whitespace();
    match rest {
        // Go's directives look like comments, but decide what is built.
        _ if lang == Lang::Go && (rest.starts_with(b"//go:") || rest.starts_with(b"// +build")) => {
            (Kind::Word, line_length(rest))
        }
        [b'#', b'!', b'/', ..] if at == 0 => (Kind::Word, line_length(rest)),
        [b'/', b'/', ..] if slashes => (Kind::Comment, line_length(rest)),
        [b'/', b'*', ..] if slashes => (Kind::Comment, block_comment(rest, lang == Lang::Rust)),
        [b'#', ..] if lang == Lang::Python || (lang == Lang::Script && after_space) => {
            (Kind::Comment, line_length(rest))
        }
        [b'/', ..] if lang == Lang::Js && expects_value(previous) => (Kind::Text, regex(rest)),
        [b'`', ..] if lang == Lang::Js => (Kind::Text, template(rest)),
        [b'`', tail @ ..] if lang == Lang::Go => (Kind::Text, 1 + through(tail, b"`")),
        [b'\'', ..] if lang == Lang::Rust && !is_rust_char(rest) => {
            (Kind::Word, 1 + word_length(&rest[1..]))
        }
        [b'"' | b'\'', ..] => (Kind::Text, string(lang, rest)),
        [b'0'..=b'9', ..] => (Kind::Number, number(rest)),
        [first, ..] if is_word(*first) => word_or_prefixed_string(lang, rest),
        [b'=' | b'!', b'=', b'=', ..] => (Kind::Mark, 3),
        [b'=' | b'!' | b'<' | b'>', b'=', ..]
        | [b'=' | b'-', b'>', ..]
        | [b':', b':' | b'=', ..]
        | [b'&', b'&', ..]
        | [b'|', b'|', ..] => (Kind::Mark, 2),
        _ => (Kind::Mark, 1),
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn word_length(rest: &[u8]) -> usize {
    rest.iter().take_while(|&&byte| is_word(byte)).count()
}

fn line_length(rest: &[u8]) -> usize {
    memchr::memchr(b'\n', rest).unwrap_or(rest.len())
}

fn through(rest: &[u8], closer: &[u8]) -> usize {
    memchr::memmem::find(rest, closer).map_or(rest.len(), |at| at + closer.len())
}

fn number(rest: &[u8]) -> usize {
    let mut end = word_length(rest);
    if matches!(rest[end..], [b'.', b'0'..=b'9', ..]) {
        end += 1 + word_length(&rest[end + 1..]);
    }
    if matches!(rest[end - 1..], [b'e' | b'E', b'-' | b'+', b'0'..=b'9', ..]) {
        end += 1 + word_length(&rest[end + 1..]);
    }
    end
}

fn word_or_prefixed_string(lang: Lang, rest: &[u8]) -> (Kind, usize) {
    let length = word_length(rest);
    let (word, tail) = rest.split_at(length);
    if lang == Lang::Rust && matches!(word, b"r" | b"br" | b"cr") {
        let hashes = tail.iter().take_while(|&&byte| byte == b'#').count();
        if tail.get(hashes) == Some(&b'"') {
            let closer = [b"\"", &tail[..hashes]].concat();
            return (Kind::Text, length + hashes + 1 + through(&tail[hashes + 1..], &closer));
        }
    }
    let prefix = match lang {
        Lang::Python => length <= 2 && word.iter().all(|byte| b"rbfutRBFUT".contains(byte)),
        Lang::Rust => matches!(word, b"b" | b"c"),
        _ => false,
    };
    match tail {
        [b'"' | b'\'', ..] if prefix => (Kind::Text, length + string(lang, tail)),
        _ => (Kind::Word, length),
    }
}

/// Tells `'a'` from the lifetime `'a`.
fn is_rust_char(rest: &[u8]) -> bool {
    match rest.get(1) {
        Some(b'\\') => true,
        Some(first) => rest.get(1 + first.leading_ones().max(1) as usize) == Some(&b'\''),
        None => false,
    }
}

fn string(lang: Lang, rest: &[u8]) -> usize {
    let triple = matches!(lang, Lang::Python | Lang::Braces)
        && matches!(rest, [a, b, c, ..] if a == b && b == c);
    let quote = &rest[..if triple { 3 } else { 1 }];
    let spans_lines = triple || (lang == Lang::Rust && quote == b"\"");
    let mut at = quote.len();
    while let Some(&byte) = rest.get(at) {
        match byte {
            b'\\' if rest[at..].starts_with(b"\\\r\n") => at += 3,
            b'\\' => at += 2,
            b'\n' if !spans_lines => return at,
            _ if byte == quote[0] && rest[at..].starts_with(quote) => return at + quote.len(),
            _ => at += 1,
        }
    }
    rest.len()
}

fn block_comment(rest: &[u8], nests: bool) -> usize {
    let (mut at, mut depth) = (2, 1);
    while at < rest.len() && depth > 0 {
        match rest[at..] {
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            [b'/', b'*', ..] if nests => (at, depth) = (at + 2, depth + 1),
            _ => at += 1,
        }
    }
    at
}

/// Whether a `/` after this token starts a regular expression. `</` closes a JSX element.
fn expects_value(previous: Option<&Token<'_>>) -> bool {
    previous.is_none_or(|token| match token.kind {
        Kind::Mark => !matches!(token.text, ")" | "]" | "}" | "<" | "+" | "-"),
        _ => matches!(token.text, "return" | "typeof" | "case" | "yield" | "await"),
    })
}

fn regex(rest: &[u8]) -> usize {
    let (mut at, mut in_class) = (1, false);
    while let Some(&byte) = rest.get(at) {
        match byte {
            b'\\' => at += 1,
            b'[' | b']' => in_class = byte == b'[',
            b'\n' => return at,
            b'/' if !in_class => return at + 1 + word_length(&rest[at + 1..]),
            _ => {}
        }
        at += 1;
    }
    rest.len()
}

fn template(rest: &[u8]) -> usize {
    let mut open = vec![b'`'];
    let mut at = 1;
    while let (Some(&innermost), Some(&byte)) = (open.last(), rest.get(at)) {
        match (innermost, byte) {
            (_, b'\\') => at += 1,
            (b'`', b'`') | (b'{', b'}') => _ = open.pop(),
            (b'`', b'$') if rest.get(at + 1) == Some(&b'{') => {
                open.push(b'{');
                at += 1;
            }
            (b'{', b'`' | b'{') => open.push(byte),
            (b'{', b'"' | b'\'') => at += string(Lang::Js, &rest[at..]) - 1,
            _ => {}
        }
        at += 1;
    }
    at.min(rest.len())
}
