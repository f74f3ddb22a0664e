//! Turns file names into text and back, without loss.
//!
//! A name is any bytes, and JSON holds only Unicode. Each byte that is not UTF-8 becomes a
//! character at the very end of the private-use range, and is turned back when the name is used.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const FIRST: u32 = 0x10_FF00;

pub(super) fn escaped_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(FIRST)?).ok().filter(|byte| !byte.is_ascii())
}

pub fn bytes_to_text(bytes: &[u8]) -> String {
    let escape = |byte: &u8| char::from_u32(FIRST + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().is_ascii() {
            text += chunk.valid();
        } else {
            for c in chunk.valid().chars() {
                match escaped_byte(c) {
                    Some(_) => text.extend(c.to_string().as_bytes().iter().filter_map(escape)),
                    None => text.push(c),
                }
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

pub fn text_to_bytes(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.as_bytes().to_vec();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match escaped_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

pub fn path_to_text(path: &Path) -> String {
    bytes_to_text(path.as_os_str().as_bytes())
}

/// `path` from the folder `dir`, without `.` and `..`. It never leads above the top of `dir`.
pub fn joined_path(dir: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in dir.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn text_to_path(text: &str) -> PathBuf {
    OsString::from_vec(text_to_bytes(text)).into()
}

/// The last part of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_the_round_trip() {
        for name in [b"caf\xe9.txt".as_slice(), "café".as_bytes(), "\u{10ffe9}".as_bytes()] {
            assert_eq!(text_to_bytes(&bytes_to_text(name)), name);
        }
    }
}
