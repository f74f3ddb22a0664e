//! Writes the prose between the lines: facts about a file, and the evidence and comments on it.

use std::ops::Range;

use super::super::glyph;
use super::files::NoText;
use super::{Doc, File};
use crate::protocol::{
    Blob, CitationCheck, Comment, FileMode, Finding, HunkProof, ProofMark, Side,
};
use crate::util::text::words::{size, some_of};

#[derive(Default)]
pub struct Evidence {
    pub findings: Vec<Finding>,
    pub citations: Vec<CitationCheck>,
    pub proofs: Vec<HunkProof>,
    pub comments: Vec<Comment>,
}

impl Evidence {
    /// The pairs that something here points at.
    pub fn ranges(&self, doc: &Doc) -> impl Iterator<Item = Range<usize>> {
        let findings = self.findings.iter().map(|finding| (finding.side, finding.line));
        let comments = self.comments.iter().map(|comment| (comment.side, comment.line));
        let lines = findings.chain(comments).filter_map(|(side, line)| doc.locate(side, line?));
        let cited = self.citations.iter().filter_map(|check| cited(doc, check));
        lines.map(|(pair, _)| pair..pair + 1).chain(cited)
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

/// The pairs that a proof covers.
pub fn proven(doc: &Doc, proof: &HunkProof) -> Option<Range<usize>> {
    let sides = [
        (Side::Old, proof.old_start, proof.old_lines),
        (Side::New, proof.new_start, proof.new_lines),
    ];
    let ends = sides.into_iter().filter_map(|(side, start, lines)| {
        let last = start.checked_add(lines.checked_sub(1)?)?;
        Some(doc.locate(side, start)?.0..doc.locate(side, last)?.0 + 1)
    });
    ends.reduce(|old, new| old.start.min(new.start)..old.end.max(new.end))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Fact,
    Error,
    Finding { allowed: bool },
    Citation { matched: bool },
    Proof(ProofMark),
    Comment(String),
}

pub struct Note {
    pub kind: Kind,
    /// The line that it is under, or `None` for the file as a whole.
    pub at: Option<(usize, Side)>,
    /// The start of the text, which is emphasised.
    pub title: String,
    pub lines: Vec<String>,
}

/// Every note on a file, wrapped to `width`, in the order of what they are under.
pub fn notes(file: &File, doc: &Doc, width: usize) -> Vec<Note> {
    let mut notes = Notes { doc, width, list: Vec::new() };
    notes.facts(file);
    for proof in &file.evidence.proofs {
        notes.proof(proof);
    }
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
        notes.add_on_line(kind, comment.side, comment.line, &comment.who, &comment.text);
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
    fn add(&mut self, kind: Kind, at: Option<(usize, Side)>, title: &str, text: &str) {
        let text = format!("{title}  {text}");
        // Only a person's comment has real line breaks. In a path or a message they are drawn.
        let paragraphs: Vec<&str> = match kind {
            Kind::Comment(_) => text.trim_end().lines().collect(),
            _ => vec![text.trim_end_matches(' ')],
        };
        let lines = paragraphs.into_iter().flat_map(|line| glyph::wrap(line, self.width));
        let lines = lines.map(str::to_owned).collect();
        self.list.push(Note { kind, at, title: title.to_owned(), lines });
    }

    /// A note on a line that the file does not have goes to its top, and names the line.
    fn add_on_line(&mut self, kind: Kind, side: Side, line: Option<u32>, title: &str, text: &str) {
        match (line, line.and_then(|line| self.doc.locate(side, line))) {
            (Some(line), None) => self.add(kind, None, title, &format!("Line {line}: {text}")),
            (_, at) => self.add(kind, at, title, text),
        }
    }

    fn facts(&mut self, file: &File) {
        let change = &file.change;
        let mut fact = |title: &str, text: &str| self.add(Kind::Fact, None, title, text);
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
            Some(NoText::Binary) => self.add(Kind::Fact, None, "binary", &file.sizes()),
            Some(NoText::Unreadable(why)) => self.add(Kind::Error, None, "cannot be read", why),
            None if self.doc.pairs.is_empty() => self.add(Kind::Fact, None, "empty file", ""),
            None => {}
        }
        if change.renamed_from.is_none() && glyph::width(&change.path) > self.width {
            self.add(Kind::Fact, None, "path", &change.path);
        }
    }

    fn proof(&mut self, proof: &HunkProof) {
        let Some(pairs) = proven(self.doc, proof) else { return };
        let (title, text) = match &proof.mark {
            ProofMark::Pinned { tests } if tests.is_empty() => {
                ("pinned", "The tests fail without this change.".to_owned())
            }
            ProofMark::Pinned { tests } => ("pinned by", some_of(tests, 5)),
            ProofMark::NeededToBuild => ("needed to build", String::new()),
            ProofMark::Unproven => {
                ("unproven", "No reproducing test fails without this change.".to_owned())
            }
            ProofMark::CommentOnly => ("comment only", String::new()),
            ProofMark::NotTried => ("proof not tried", String::new()),
        };
        let side = if proof.new_lines > 0 { Side::New } else { Side::Old };
        let last = pairs.rev().find(|&pair| self.doc.pairs[pair].line(side).is_some());
        self.add(Kind::Proof(proof.mark.clone()), last.map(|pair| (pair, side)), title, &text);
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
        let blobs = self.change.old.iter().chain(&self.change.new).filter(|_| !self.cited_only);
        let mut sizes: Vec<String> = blobs.map(|blob| size(blob.size)).collect();
        sizes.dedup();
        sizes.join(" → ")
    }
}
