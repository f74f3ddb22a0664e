//! Works out what one file becomes. Every line of a hunk must match, and its place must be beyond
//! doubt. If the patch ends its lines one way and the file the other, the file keeps its endings.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use itertools::Itertools;

use super::scan::{Action, Body, CUT_SHORT, FilePatch, Hunk, Image, Side, without_cr};
use super::{Fault, Outcome, already_applied, fault, shown};
use crate::change::diff::binary::{self, Packed};
use crate::change::diff::split_lines;
use crate::protocol::{Bytes, Content, FileMode};
use crate::util::text::bytes_to_text;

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
    let as_crlf = file.saved_as_crlf.then(|| convert_endings(&new, CRLF));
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

const LF: &str = "\n";
const CRLF: &str = "\r\n";

/// The ending that every line of `texts` has, if there is a line and they all agree.
fn uniform_ending<'a>(texts: impl IntoIterator<Item = &'a [u8]>) -> Option<&'static str> {
    let mut endings = texts.into_iter().flat_map(|text| {
        let ending = |at: usize| if text[..at].ends_with(b"\r") { CRLF } else { LF };
        memchr::memchr_iter(b'\n', text).map(ending)
    });
    endings.next().filter(|first| endings.all(|ending| ending == *first))
}

fn convert_endings(text: &[u8], ending: &str) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        converted.extend_from_slice(line.strip_suffix(b"\n").map_or(line, without_cr));
        if line.ends_with(b"\n") {
            converted.extend_from_slice(ending.as_bytes());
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

/// How many bytes may be compared in search of one file's hunks.
const SEARCH: usize = 1 << 30;
const REMAKE: &str = "make the patch against the current tree";

/// What the `index` line says about the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Same,
    Other,
    Unknown,
}

struct Text<'a> {
    path: &'a str,
    bytes: &'a [u8],
    /// Where each line starts, and then where the file ends.
    starts: Vec<usize>,
    places: OnceCell<HashMap<&'a [u8], Vec<usize>>>,
    searched: Cell<usize>,
}

impl<'a> Text<'a> {
    pub fn new(path: &'a str, bytes: &'a [u8]) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', bytes).map(|end| end + 1));
        starts.extend((starts.last() != Some(&bytes.len())).then_some(bytes.len()));
        Self { path, bytes, starts, places: OnceCell::new(), searched: Cell::new(0) }
    }

    pub fn patched(&self, hunks: &[Hunk], version: Version) -> Outcome<Vec<u8>> {
        let placed = self.place_all(hunks, version);
        // A hunk that moved, or has no old lines, can fit a file that has had it before.
        let sure = |(at, hunk): &(usize, &Hunk)| *at == hunk.old.start && hunk.old.lines > 0;
        let applied = match &placed {
            _ if version == Version::Same => false,
            Ok(placed) => {
                !placed.iter().any(sure)
                    && hunks.iter().any(|hunk| hunk.new.lines > hunk.leading + hunk.trailing)
                    && hunks.iter().all(|hunk| self.fits(hunk, &hunk.new, hunk.new.start))
            }
            Err(_) => self.holds_result(hunks),
        };
        match hunks.first() {
            Some(first) if applied => already_applied(first.line, self.path),
            _ => self.splice(placed?),
        }
    }

    /// Whether the hunks could be undone.
    fn holds_result(&self, hunks: &[Hunk]) -> bool {
        let undo = |hunk: &Hunk| Hunk { old: hunk.new.clone(), new: hunk.old.clone(), ..*hunk };
        let undone: Vec<Hunk> = hunks.iter().map(undo).collect();
        (self.bytes.is_empty() || hunks.iter().any(|hunk| hunk.new.lines > 0))
            && self.place_all(&undone, Version::Unknown).is_ok()
    }

    fn place_all<'h>(
        &self,
        hunks: &'h [Hunk],
        version: Version,
    ) -> Outcome<Vec<(usize, &'h Hunk)>> {
        let mut placed = Vec::with_capacity(hunks.len());
        let mut shift = 0;
        for hunk in hunks {
            let at = self.place(hunk, hunk.old.start.saturating_add_signed(shift))?;
            shift = at.cast_signed() - hunk.old.start.cast_signed();
            placed.push((at, hunk));
        }
        let drifted =
            version == Version::Other || placed.iter().any(|(at, hunk)| *at != hunk.old.start);
        if let Some(hunk) = hunks.iter().find(|hunk| hunk.old.lines == 0)
            && drifted
            && !self.bytes.is_empty()
        {
            let path = shown(self.path);
            let cause = format!("this hunk has no context, and {path} has changed; {REMAKE}");
            return fault(hunk.line, cause);
        }
        placed.sort_by_key(|(at, hunk)| (*at, hunk.old.lines));
        Ok(placed)
    }

    /// `expected` is the hunk's own line, moved as far as the hunk before it had to move.
    fn place(&self, hunk: &Hunk, expected: usize) -> Outcome<usize> {
        let fits = |at: &usize| self.fits(hunk, &hunk.old, *at);
        let rival = expected != hunk.old.start && hunk.old.lines > 0 && fits(&hunk.old.start);
        if fits(&expected) && !rival {
            return Ok(expected);
        }
        let candidates = self.candidates(&hunk.old);
        let cost = candidates.len().saturating_mul(hunk.old.bytes.len());
        self.searched.set(self.searched.get().saturating_add(cost));
        let path = shown(self.path);
        if self.searched.get() > SEARCH {
            let cause = format!("{path} repeats itself too much to find this hunk in; {REMAKE}");
            return fault(hunk.line, cause);
        }
        let mut found = candidates.iter().copied().filter(fits);
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(one), Some(other)) => {
                let lines = format!("lines {} and {}", one + 1, other + 1);
                let cause = format!("this hunk is ambiguous: it fits {path} at {lines}; {REMAKE}");
                fault(hunk.line, cause)
            }
            _ => {
                Err(self.mismatch(hunk, if let [only] = candidates[..] { only } else { expected }))
            }
        }
    }

    /// As for git, context on one side only means that the file starts or ends there.
    fn fits(&self, hunk: &Hunk, image: &Image, at: usize) -> bool {
        let starts_file = image.start == 0 && hunk.leading == 0 && hunk.trailing > 0;
        let ends_file = hunk.trailing == 0 && hunk.leading > 0;
        self.lines(at, image.lines) == Some(&image.bytes)
            && (!starts_file || at == 0)
            && (!ends_file || at + image.lines + 1 == self.starts.len())
    }

    fn lines(&self, at: usize, count: usize) -> Option<&'a [u8]> {
        Some(&self.bytes[*self.starts.get(at)?..*self.starts.get(at + count)?])
    }

    /// Where the image would start, going by the one of its lines that the file has least often.
    fn candidates(&self, image: &Image) -> Vec<usize> {
        let index = || split_lines(self.bytes).into_iter().zip(0..).into_group_map();
        let places = self.places.get_or_init(index);
        let lines = split_lines(&image.bytes).into_iter().enumerate();
        let known = lines.filter_map(|(nth, line)| Some((nth, places.get(line)?)));
        let Some((nth, places)) = known.min_by_key(|(_, places)| places.len()) else {
            return Vec::new();
        };
        places.iter().filter_map(|at| at.checked_sub(nth)).collect()
    }

    fn mismatch(&self, hunk: &Hunk, at: usize) -> Fault {
        let mut lines = (at..).zip(split_lines(&hunk.old.bytes));
        let differing = lines.find(|(at, wanted)| self.lines(*at, 1) != Some(wanted));
        let quoted = |line: &[u8]| shown(&bytes_to_text(line.trim_ascii()));
        let detail = match differing.map(|(at, wanted)| (at + 1, wanted, self.lines(at, 1))) {
            _ if hunk.padded => return Fault { line: hunk.line, cause: CUT_SHORT.to_owned() },
            Some((line, wanted, Some(found))) if wanted.trim_ascii() == found.trim_ascii() => {
                format!("line {line} differs in white space or in its line ending")
            }
            Some((line, wanted, Some(found))) => {
                format!("line {line} is {}, not {}", quoted(found), quoted(wanted))
            }
            None if hunk.old.lines > 0 => {
                "it has context on one side only, but is not at the start or the end".to_owned()
            }
            _ => format!("the file ends at line {}", self.starts.len() - 1),
        };
        let cause = format!("this hunk does not fit {}: {detail}; {REMAKE}", shown(self.path));
        Fault { line: hunk.line, cause }
    }

    fn splice(&self, placed: Vec<(usize, &Hunk)>) -> Outcome<Vec<u8>> {
        let mut out = Vec::with_capacity(self.bytes.len());
        let mut push = |bytes: &[u8], line: usize| {
            if !bytes.is_empty() && out.last().is_some_and(|last| *last != b'\n') {
                let path = shown(self.path);
                return fault(line, format!("this hunk is wrong about how {path} ends; {REMAKE}"));
            }
            out.extend_from_slice(bytes);
            Ok(())
        };
        let (mut done, mut line) = (0, 0);
        for (at, hunk) in placed {
            let Some(kept) = self.bytes.get(done..self.starts[at]) else {
                let cause = format!("this hunk overlaps the one on line {line}; join them");
                return fault(hunk.line, cause);
            };
            push(kept, line)?;
            push(&hunk.new.bytes, hunk.line)?;
            (done, line) = (self.starts[at + hunk.old.lines], hunk.line);
        }
        push(&self.bytes[done..], line)?;
        Ok(out)
    }
}
