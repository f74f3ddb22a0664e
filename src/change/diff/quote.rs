//! Writes and reads file names in the C-style quotes that git and diff use.

const ESCAPES: [(u8, u8); 9] = [
    (7, b'a'),
    (8, b'b'),
    (b'\t', b't'),
    (b'\n', b'n'),
    (11, b'v'),
    (12, b'f'),
    (b'\r', b'r'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

/// `prefix` and `path` as git spells them, which is always printable ASCII.
pub fn quote(prefix: &str, path: &str) -> String {
    let mut name = prefix.to_owned();
    for byte in crate::util::text::text_to_bytes(path) {
        match ESCAPES.iter().find(|(raw, _)| *raw == byte) {
            Some((_, letter)) => name.extend(['\\', char::from(*letter)]),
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
            [b'\\', letter, after @ ..] => {
                (ESCAPES.iter().find(|(_, known)| known == letter)?.0, after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}
