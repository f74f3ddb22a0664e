//! Writes the prose between the lines: facts about a file, and the evidence and comments on it.

use std::ops::Range;

use super::super::glyph;
use super::files::NoText;
use super::marks::lines_of;
use super::{Doc, File};
use crate::console::marks::ShownMark;
use crate::protocol::{Blob, CitationCheck, Comment, FileMode, Finding, ShownMutant, Side};
use crate::util::text::words::size;

/// A note shows at most so many rows for each side of a mutant.
const MUTANT_ROWS: usize = 3;

#[derive(Default)]
pub struct Evidence {
    pub findings: Vec<Finding>,
    pub citations: Vec<CitationCheck>,
    pub comments: Vec<Comment>,
}

impl Evidence {
    /// The pairs that something here points at.
    pub fn ranges(&self, doc: &Doc) -> impl Iterator<Item = Range<usize>> {
        let findings = self.findings.iter().map(|finding| (finding.side, finding.line));
        let lines = findings.filter_map(|(side, line)| doc.locate(side, line?));
        let commented = self.comments.iter().filter_map(|comment| {
            let [first, last] = [comment.line, comment.end.or(comment.line)]
                .map(|line| doc.locate(comment.side, line?));
            Some(first?.0..last.or(first)?.0 + 1)
        });
        let cited = self.citations.iter().filter_map(|check| cited(doc, check));
        lines.map(|(pair, _)| pair..pair + 1).chain(commented).chain(cited)
    }
}

/// The pairs of a citation, as far as the file has them.
fn cited(doc: &Doc, check: &CitationCheck) -> Option<Range<usize>> {
    let (start, _) = doc.locate(Side::New, check.citation.start)?;
    let lines = u32::try_from(doc.source(Side::New).lines()).ok()?;
    let (end, _) =
        doc.locate(Side::New, check.citation.end.min(lines).max(check.citation.start))?;
    Some(start..end + 1)
}

/// One row of the small diff that shows a mutant.
pub enum MutantRow<'a> {
    /// `other` is the line that it replaces or is replaced by, and is empty if there is none.
    Line { side: Side, text: &'a str, other: &'a str },
    /// So many lines are left out.
    More(usize),
}

/// The lines that both sides start or end with are left out, since the diff above has them.
pub fn mutant_rows(mutant: &ShownMutant) -> Vec<MutantRow<'_>> {
    let same = |(old, new): &(&String, &String)| old == new;
    let start = mutant.before.iter().zip(&mutant.after).take_while(same).count();
    let (old, new) = (&mutant.before[start..], &mutant.after[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(same).count();
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    let mut rows = Vec::new();
    for (side, lines, others) in [(Side::Old, old, new), (Side::New, new, old)] {
        let shown = if lines.len() > MUTANT_ROWS { MUTANT_ROWS - 1 } else { lines.len() };
        rows.extend(lines[..shown].iter().enumerate().map(|(index, text)| MutantRow::Line {
            side,
            text,
            other: others.get(index).map_or("", String::as_str),
        }));
        rows.extend((shown < lines.len()).then_some(MutantRow::More(lines.len() - shown)));
    }
    rows
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Fact,
    Error,
    Finding {
        allowed: bool,
    },
    Citation {
        matched: bool,
    },
    /// By its index among the marks of the file.
    Mark(usize),
    Comment(String),
}

pub struct Note {
    pub kind: Kind,
    /// The line that it is under, or `None` for the file as a whole.
    pub at: Option<(usize, Side)>,
    /// The start of the text, which is emphasised.
    pub title: String,
    pub lines: Vec<String>,
    /// Its rows: one for each of `lines`, and then those of a mutant.
    pub height: usize,
}

/// Every note on a file, wrapped to `width`, in the order of what they are under.
pub fn notes(file: &File, doc: &Doc, width: usize) -> Vec<Note> {
    let mut notes = Notes { doc, width, list: Vec::new() };
    notes.facts(file);
    notes.marks(&file.marks.list);
    for finding in &file.evidence.findings {
        let title = format!("{}{}", finding.kind, if finding.allowed { " (allowed)" } else { "" });
        let kind = Kind::Finding { allowed: finding.allowed };
        notes.add_on_line(kind, finding.side, finding.line, &title, &finding.message);
    }
    for check in &file.evidence.citations {
        notes.citation(check);
    }
    for comment in &file.evidence.comments {
        let kind = Kind::Comment(comment.id.clone());
        let range = comment.line.zip(comment.end).map(|(first, last)| format!("on {first}–{last}"));
        let title = [Some(comment.who.clone()), range, comment.standing()].into_iter().flatten();
        let title = Vec::from_iter(title).join(" · ");
        notes.add_on_line(kind, comment.side, comment.end.or(comment.line), &title, &comment.text);
    }
    notes.list.sort_by_key(|note| note.at);
    notes.list
}

struct Notes<'a> {
    doc: &'a Doc,
    width: usize,
    list: Vec<Note>,
}

impl Notes<'_> {
    fn add(&mut self, kind: Kind, at: Option<(usize, Side)>, title: &str, text: &str) -> &mut Note {
        let text = format!("{title}  {text}");
        // Only a person's comment has real line breaks. In a path or a message they are drawn.
        let paragraphs: Vec<&str> = match kind {
            Kind::Comment(_) => text.trim_end().lines().collect(),
            _ => vec![text.trim_end_matches(' ')],
        };
        let lines = paragraphs.into_iter().flat_map(|line| glyph::wrap(line, self.width));
        let lines: Vec<String> = lines.map(str::to_owned).collect();
        self.list.push_mut(Note { kind, at, title: title.to_owned(), height: lines.len(), lines })
    }

    /// A note on a line that the file does not have goes to its top, and names the line.
    fn add_on_line(&mut self, kind: Kind, side: Side, line: Option<u32>, title: &str, text: &str) {
        match (line, line.and_then(|line| self.doc.locate(side, line))) {
            (Some(line), None) => self.add(kind, None, title, &format!("Line {line}: {text}")),
            (_, at) => self.add(kind, at, title, text),
        };
    }

    fn facts(&mut self, file: &File) {
        let change = &file.change;
        let mut fact = |title: &str, text: &str| _ = self.add(Kind::Fact, None, title, text);
        let (old, new) = (change.old.as_ref(), change.new.as_ref());
        let same = old.zip(new).is_some_and(|(old, new)| old.sha256 == new.sha256);
        let unchanged = if same { ", content unchanged" } else { "" };
        if let Some(from) = &change.renamed_from {
            fact("renamed", &format!("{from} → {}{unchanged}", change.path));
        }
        let mode = |blob: &Blob| match blob.mode {
            FileMode::Regular => blob.mode.octal().to_owned(),
            FileMode::Executable => format!("{} (executable)", blob.mode.octal()),
            FileMode::Symlink => format!("{} (symlink, shown as its target)", blob.mode.octal()),
        };
        match (old, new) {
            (Some(old), Some(new)) if old.mode != new.mode => {
                fact("mode", &format!("{} → {}{unchanged}", mode(old), mode(new)));
            }
            (_, Some(blob)) | (Some(blob), None) => {
                let appears = old.is_none() || new.is_none();
                if blob.mode == FileMode::Symlink || (appears && blob.mode != FileMode::Regular) {
                    fact("mode", &mode(blob));
                }
            }
            (None, None) => {}
        }
        match file.no_text() {
            Some(NoText::Binary) => _ = self.add(Kind::Fact, None, "binary", &file.sizes()),
            Some(NoText::Unreadable(why)) => _ = self.add(Kind::Error, None, "cannot be read", why),
            None if self.doc.pairs.is_empty() => _ = self.add(Kind::Fact, None, "empty file", ""),
            None => {}
        }
        if change.renamed_from.is_none() && glyph::width(&change.path) > self.width {
            self.add(Kind::Fact, None, "path", &change.path);
        }
    }

    /// Within one change, marks that follow each other and say the same share the last one's note.
    fn marks(&mut self, marks: &[ShownMark]) {
        let doc = self.doc;
        let noted = marks.iter().enumerate().filter(|(_, mark)| mark.has_note);
        let mut noted: Vec<_> =
            noted.map(|(index, mark)| (lines_of(mark, doc).next_back(), index, mark)).collect();
        noted.sort_by_key(|(at, ..)| at.map(|(pair, side)| doc.spot(pair, side)));
        let change = |at: Option<(usize, Side)>| at.map(|(pair, side)| (doc.run_from(pair), side));
        for (position, &(at, index, mark)) in noted.iter().enumerate() {
            let is_said_next = noted.get(position + 1).is_some_and(|&(next_at, _, next)| {
                (&next.title, &next.why, change(next_at)) == (&mark.title, &mark.why, change(at))
            });
            if mark.mutant.is_some() || !is_said_next {
                self.add(Kind::Mark(index), at, &mark.title, &mark.why).height +=
                    mark.mutant.as_ref().map_or(0, |mutant| mutant_rows(mutant).len());
            }
        }
    }

    fn citation(&mut self, check: &CitationCheck) {
        let (start, end) = (check.citation.start, check.citation.end);
        let lines =
            if start == end { format!("line {start}") } else { format!("lines {start}–{end}") };
        let (title, text) = match (check.matched, &check.problem) {
            (true, _) => ("citation matches", lines),
            (false, Some(problem)) => ("citation does not match", format!("{lines}: {problem}")),
            (false, None) => ("citation does not match", lines),
        };
        let at = cited(self.doc, check).map(|pairs| (pairs.end - 1, Side::New));
        self.add(Kind::Citation { matched: check.matched }, at, title, &text);
    }
}

impl File {
    /// `1.2 KiB → 1.5 KiB`, or one size where there is only one.
    pub fn sizes(&self) -> String {
        let blobs = self.change.old.iter().chain(&self.change.new).filter(|_| !self.is_unchanged);
        let mut sizes: Vec<String> = blobs.map(|blob| size(blob.size)).collect();
        sizes.dedup();
        sizes.join(" → ")
    }
}
