//! Writes and reads file names in the C-style quotes that git and diff use.

/// The bytes that are written as a backslash and a letter, and at the same places their letters.
const ESCAPED: &[u8; 9] = b"\x07\x08\t\n\x0b\x0c\r\"\\";
const LETTERS: &[u8; 9] = b"abtnvfr\"\\";

/// `prefix` and `path` as git spells them, which is always printable ASCII.
pub fn quote(prefix: &str, path: &str) -> String {
    let mut name = prefix.to_owned();
    for byte in crate::util::text::text_to_bytes(path) {
        match memchr::memchr(byte, ESCAPED) {
            Some(at) => name.extend(['\\', char::from(LETTERS[at])]),
            None if matches!(byte, b' '..=b'~') => name.push(char::from(byte)),
            None => name += &format!("\\{byte:03o}"),
        }
    }
    if name.contains('\\') { format!("\"{name}\"") } else { name }
}

/// The quoted name that `text` starts with, and what follows it.
pub(super) fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text.strip_prefix(b"\"")?;
    let mut name = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'"', after @ ..] => return Some((name, after)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', letter, after @ ..] => (ESCAPED[memchr::memchr(*letter, LETTERS)?], after),
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}
