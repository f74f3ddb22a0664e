//! Works out what one file becomes. If the patch ends its lines one way and the file the other, the
//! file keeps its endings.

use std::borrow::Cow;

use super::body::{Body, Hunk};
use super::header::{Action, FilePatch, Side};
use super::input::without_cr;
use super::place::{Text, Version};
use super::{Outcome, already_applied, fault, shown};
use crate::change::diff::binary::{self, Packed};
use crate::protocol::{Bytes, Content, FileMode};

/// `room` is how many more bytes binary data may inflate to.
pub(super) fn patched(file: &FilePatch, old: &Content, room: &mut usize) -> Outcome<Content> {
    let mode = file.new.mode.unwrap_or(old.mode);
    check_type(file, old.mode, mode)?;
    let version = match &file.old.id {
        None => Version::Unknown,
        Some(id) if id.names(&old.bytes) => Version::Same,
        Some(_) if is_version(&file.new, &old.bytes) => {
            return already_applied(file.line, &file.new.path);
        }
        Some(_) => Version::Other,
    };
    let bytes: Bytes = match &file.body {
        Body::Text(hunks) => text(file, hunks, &old.bytes, version)?.into(),
        Body::Binary(packed) => unpacked(file, packed, &old.bytes, version, room)?.into(),
        // `git diff --irreversible-delete` names the file only by its id.
        Body::Unchanged if file.action == Action::Delete && version == Version::Same => {
            Vec::new().into()
        }
        Body::Unchanged if file.action == Action::Modify && mode == old.mode => {
            return already_applied(file.line, &file.new.path);
        }
        Body::Unchanged => old.bytes.clone(),
    };
    let cause = if file.action == Action::Delete && !bytes.is_empty() {
        "holds more than the patch deletes; make the patch against the current tree"
    } else if file.action != Action::Delete
        && mode == FileMode::Symlink
        && (bytes.is_empty() || bytes.contains(&0))
    {
        "would be a symlink with no usable target; make the patch again"
    } else {
        return Ok(Content { bytes, mode });
    };
    fault(file.line, format!("{} {cause}", shown(&file.old.path)))
}

fn is_version(side: &Side, bytes: &[u8]) -> bool {
    side.id.as_ref().is_some_and(|id| id.names(bytes))
}

fn check_type(file: &FilePatch, old: FileMode, new: FileMode) -> Outcome<()> {
    let is_link = |mode: FileMode| mode == FileMode::Symlink;
    // Lines with no mode were made by reading through the link, and are not its target.
    let unstated = if matches!(file.body, Body::Unchanged) { old } else { FileMode::Regular };
    let stated = file.old.mode.or(file.new.mode).unwrap_or(unstated);
    let cause = match (is_link(old), is_link(stated), is_link(new)) {
        (true, true, true) | (false, false, false) => return Ok(()),
        (true, false, _) => "is a symlink, but the patch takes it for a file; name the real file",
        (false, true, _) => "is a file, but the patch takes it for a symlink; make the patch again",
        _ => "cannot change its type through its mode; delete it and create it again",
    };
    fault(file.line, format!("{} {cause}", shown(&file.old.path)))
}

fn text(file: &FilePatch, hunks: &[Hunk], old: &[u8], version: Version) -> Outcome<Vec<u8>> {
    let hunks = adapt_endings(hunks, old, file.saved_as_crlf)?;
    let new = Text::new(&file.old.path, old).patched(&hunks, version)?;
    // Saving hid whether these lines had a `\r` of their own, but the id still knows.
    let as_crlf = file.saved_as_crlf.then(|| convert_endings(&new, Ending::Crlf));
    let new = as_crlf.filter(|bytes| is_version(&file.new, bytes)).unwrap_or(new);
    let known =
        file.new.id.is_some() && (version == Version::Same || file.action == Action::Create);
    if let Some(last) = hunks.last().filter(|last| last.open_ended)
        && known
        && !is_version(&file.new, &new)
    {
        let cause = "this hunk seems cut short in its last line; if it is whole, add a newline";
        return fault(last.line, cause);
    }
    Ok(new)
}

fn unpacked(
    file: &FilePatch,
    packed: &Packed,
    old: &[u8],
    version: Version,
    room: &mut usize,
) -> Outcome<Vec<u8>> {
    if file.action != Action::Create && version != Version::Same {
        let cause = format!(
            "{} is not the file that this binary patch was made for; make it against the current tree",
            shown(&file.old.path)
        );
        return fault(file.line, cause);
    }
    match packed.unpack(old, room) {
        Ok(new) if file.action == Action::Delete || is_version(&file.new, &new) => Ok(new),
        Ok(_) => fault(file.line, binary::DAMAGED),
        Err(cause) => fault(file.line, cause),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Lf,
    Crlf,
}

/// The ending that every line of `texts` has, if there is a line and they all agree.
fn uniform_ending<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Option<Ending> {
    let mut endings = texts.into_iter().flat_map(|text| {
        let ending =
            |at: usize| if text[..at].ends_with(b"\r") { Ending::Crlf } else { Ending::Lf };
        memchr::memchr_iter(b'\n', text).map(ending)
    });
    endings.next().filter(|first| endings.all(|ending| ending == *first))
}

fn convert_endings(text: &[u8], ending: Ending) -> Vec<u8> {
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
fn adapt_endings<'a>(hunks: &'a [Hunk], file: &[u8], resaved: bool) -> Outcome<Cow<'a, [Hunk]>> {
    let own = uniform_ending(hunks.iter().flat_map(|hunk| [&*hunk.old.bytes, &*hunk.new.bytes]));
    let conflicts = resaved || hunks.iter().any(|hunk| hunk.old.bytes.contains(&b'\n'));
    let wanted =
        uniform_ending([file]).filter(|file| conflicts && own.is_some_and(|own| own != *file));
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
        image.bytes = convert_endings(&image.bytes, ending);
    }
    Ok(Cow::Owned(hunks))
}
