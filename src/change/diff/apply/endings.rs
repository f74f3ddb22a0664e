//! A patch whose lines end one way, for a file whose lines end the other way.

use std::borrow::Cow;

use super::body::Hunk;
use super::input::without_cr;
use super::{Outcome, fault};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Lf,
    Crlf,
}

/// The ending that every line of `texts` has, if there is a line and they all agree.
fn uniform<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Option<Ending> {
    let mut endings = texts.into_iter().flat_map(|text| {
        let ending =
            |at: usize| if text[..at].ends_with(b"\r") { Ending::Crlf } else { Ending::Lf };
        memchr::memchr_iter(b'\n', text).map(ending)
    });
    endings.next().filter(|first| endings.all(|ending| ending == *first))
}

pub(super) fn convert(text: &[u8], ending: Ending) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        converted.extend_from_slice(line.strip_suffix(b"\n").map_or(line, without_cr));
        if line.ends_with(b"\n") {
            converted.extend_from_slice(if ending == Ending::Crlf { b"\r\n" } else { b"\n" });
        }
    }
    converted
}

/// The hunks with the file's endings, when they could not apply with their own.
pub(super) fn adapt<'a>(hunks: &'a [Hunk], file: &[u8], resaved: bool) -> Outcome<Cow<'a, [Hunk]>> {
    let own = uniform(hunks.iter().flat_map(|hunk| [&*hunk.old.bytes, &*hunk.new.bytes]));
    let conflicts = resaved || hunks.iter().any(|hunk| hunk.old.bytes.contains(&b'\n'));
    let wanted = uniform([file]).filter(|file| conflicts && own.is_some_and(|own| own != *file));
    if let Some(hunk) = hunks.iter().find(|hunk| hunk.old.bytes == hunk.new.bytes)
        && (resaved || wanted.is_some())
    {
        let cause = "this hunk changed only line endings, which were lost when the patch was \
            saved; save it with `git diff --output=FILE`";
        return fault(hunk.line, cause);
    }
    let Some(ending) = wanted else { return Ok(Cow::Borrowed(hunks)) };
    let mut hunks = hunks.to_vec();
    for image in hunks.iter_mut().flat_map(|hunk| [&mut hunk.old, &mut hunk.new]) {
        image.bytes = convert(&image.bytes, ending);
    }
    Ok(Cow::Owned(hunks))
}
