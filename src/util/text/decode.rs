//! Reads the files that people write, in UTF-8 or marked UTF-16 and with any line endings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr};
use encoding_rs::UTF_8;

/// Far above any config, report, script, theme or suite.
const LIMIT: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it is larger than the limit of {} MiB", LIMIT >> 20)]
    TooLarge,
    #[error("line {line} is not {encoding} text; save the file as UTF-8")]
    NotText { line: usize, encoding: &'static str },
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and ends every line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    if bytes.len() as u64 > LIMIT {
        return Err(DecodeError::TooLarge);
    }
    let (text, encoding, damaged) = UTF_8.decode(bytes);
    let bad = if damaged { text.find(['\u{fffd}', '\0']) } else { text.find('\0') };
    if let Some(at) = bad {
        let line = text[..at].matches('\n').count() + 1;
        return Err(DecodeError::NotText { line, encoding: encoding.name() });
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads and decodes a file. The error names the file and the cause.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes))
        .wrap_err_with(|| format!("cannot read {}", path.display()))?;
    decode(&bytes).wrap_err_with(|| path.display().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_endings_make_no_difference() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb").unwrap(), "a\nb");
        assert_eq!(decode(b"\xff\xfe\xe9\0\r\0\n\0").unwrap(), "é\n");
    }

    #[test]
    fn undecodable_bytes_are_named_by_line() {
        assert!(decode(b"a\ncaf\xe9").unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
    }
}
