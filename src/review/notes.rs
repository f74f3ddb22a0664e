//! Keeps comments and reviewed marks in a log, so that two reviewers overwrite nothing.
//!
//! Each stays in the dossier of the round on which it was made. A later round reads the earlier
//! logs, and works out where their lines are now. So it also gets what is written after it started.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::compare::{Comparison, Stored};
use super::rounds;
use crate::change::diff::{self, Change};
use crate::dossier::{Dossier, NOTES};
use crate::protocol::{Carried, Comment, FileChange, Side};
use crate::util::text;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    /// Replaces an earlier comment with the same id.
    Comment(Comment),
    CommentDeleted {
        id: String,
    },
    /// `run` is the round on which that was done.
    CommentClosed {
        id: String,
        closed: bool,
        run: String,
        who: String,
    },
    Reviewed {
        path: String,
        content: String,
        reviewed: bool,
    },
    /// For the changes that start within these lines of the old file, which count from 0.
    HunkReviewed {
        path: String,
        content: String,
        lines: Range<usize>,
        reviewed: bool,
    },
    /// The review was on screen.
    Seen {
        who: String,
    },
}

/// How much of a file's diff has been reviewed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reviewed {
    pub is_whole: bool,
    /// Unless it is whole, each change with whether it is reviewed.
    pub changes: Vec<(Change, bool)>,
}

impl Reviewed {
    /// How many hunks are reviewed, and how many there are, unless the file is reviewed as a whole.
    pub fn hunks(&self) -> (usize, usize) {
        let is_near = |one: &(Change, bool), next: &(Change, bool)| {
            next.0.old.start - one.0.old.end <= 2 * super::part::CONTEXT
        };
        let hunks = self.changes.chunk_by(is_near);
        (hunks.clone().filter(|hunk| hunk.iter().all(|(_, is)| *is)).count(), hunks.count())
    }

    /// Whether every change that starts within these lines of the old file is reviewed.
    pub fn covers(&self, lines: &Range<usize>) -> bool {
        let mut within = self.changes.iter().filter(|(it, _)| lines.contains(&it.old.start));
        self.is_whole || !self.changes.is_empty() && within.all(|(_, is)| *is)
    }
}

const WHOLE: Reviewed = Reviewed { is_whole: true, changes: Vec::new() };

/// By a file's path and its two versions.
type Marks = HashMap<(String, String), Reviewed>;

/// A run's comments and marks, with those that its earlier rounds hand on. Each change is on disk
/// when its method returns, and brings in what other reviewers wrote meanwhile.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// By file and line.
    pub comments: Vec<Comment>,
    marks: Marks,
    carried_comments: Vec<Comment>,
    carried_marks: Marks,
}

/// What one dossier's log holds.
#[derive(Default)]
struct Log {
    comments: BTreeMap<String, Comment>,
    /// The run on which each comment was closed.
    closed_on: HashMap<String, String>,
    marks: Marks,
}

impl Log {
    fn read(dossier: &Dossier, marks: Marks) -> io::Result<Self> {
        let mut log = Self { marks, ..Self::default() };
        for entry in dossier.read_side(NOTES)? {
            match entry {
                Entry::Comment(comment) => _ = log.comments.insert(comment.id.clone(), comment),
                Entry::CommentDeleted { id } => _ = log.comments.remove(&id),
                Entry::CommentClosed { id, closed, run, .. } => {
                    log.comments.entry(id.clone()).and_modify(|comment| comment.closed = closed);
                    log.closed_on.insert(id, run);
                }
                Entry::Reviewed { path, content, reviewed: true } => {
                    log.marks.insert((path, content), WHOLE);
                }
                Entry::Reviewed { path, content, .. } => _ = log.marks.remove(&(path, content)),
                Entry::HunkReviewed { path, content, lines, reviewed } => {
                    let mark = log.marks.entry((path, content.clone())).or_default();
                    if mark.changes.is_empty() {
                        let changes = changes_of(dossier, &content).into_iter();
                        mark.changes = changes.map(|change| (change, mark.is_whole)).collect();
                    }
                    let within =
                        mark.changes.iter_mut().filter(|it| lines.contains(&it.0.old.start));
                    within.for_each(|(_, is_reviewed)| *is_reviewed = reviewed);
                    mark.is_whole = reviewed && mark.changes.iter().all(|(_, is)| *is);
                }
                Entry::Seen { .. } => {}
            }
        }
        Ok(log)
    }
}

impl Notes {
    pub fn load(dossier: &Dossier) -> io::Result<Self> {
        let mut notes = Self::default();
        let mut earlier =
            dossier.setup().map(|it| rounds::earlier(dossier, &it)).unwrap_or_default();
        earlier.retain(|round| round.dir().join(NOTES).exists());
        if let Some(now) = earlier.first().and_then(|_| Stored::of(dossier).ok()) {
            let mut last: Option<(Stored, Marks)> = None;
            // A round that is damaged hands nothing on, and must not keep this one from a decision.
            for then in earlier.iter().rev().filter_map(|round| Stored::of(round).ok()) {
                let marks = last.as_ref().map(|(from, marks)| carry_marks(marks, from, &then));
                let Ok(log) = Log::read(&then.dossier, marks.unwrap_or_default()) else { continue };
                notes.carried_comments.extend(carry_comments(&log, &then, &now));
                last = Some((then, log.marks));
            }
            notes
                .carried_marks
                .extend(last.iter().flat_map(|(from, it)| carry_marks(it, from, &now)));
        }
        notes.read_own(dossier).map(|()| notes)
    }

    fn read_own(&mut self, dossier: &Dossier) -> io::Result<()> {
        let Log { comments, marks, .. } = Log::read(dossier, self.carried_marks.clone())?;
        self.marks = marks;
        self.comments =
            self.carried_comments.iter().cloned().chain(comments.into_values()).collect();
        self.comments.sort_by(|a, b| (&a.path, a.line, a.at).cmp(&(&b.path, b.line, b.at)));
        Ok(())
    }

    pub fn open_comments(&self) -> impl Iterator<Item = &Comment> {
        self.comments.iter().filter(|comment| !comment.closed)
    }

    /// A comment with a new id, to be given to [`Self::save_comment`].
    pub fn draft(path: &str, side: Side, line: Option<u32>, who: &str) -> Comment {
        let (id, path, who) = (text::random_id(12), path.to_owned(), who.to_owned());
        Comment { id, path, side, line, who, at: Timestamp::now(), ..Comment::default() }
    }

    pub fn save_comment(&mut self, dossier: &Dossier, comment: Comment) -> io::Result<()> {
        let Comment { text, who, .. } = comment.clone();
        // A comment of an earlier round is stored with the place that it had there.
        let stored = match self.home_of(dossier, &comment.id) {
            Some(home) => Log::read(&home, Marks::new())?.comments.remove(&comment.id),
            None => Some(comment),
        };
        let stored = stored.ok_or_else(|| io::Error::other("someone has deleted it"))?;
        let entry = Entry::Comment(Comment { text, who, at: Timestamp::now(), ..stored.clone() });
        self.record_about(dossier, &stored.id, &entry)
    }

    pub fn delete_comment(&mut self, dossier: &Dossier, id: &str) -> io::Result<()> {
        self.record_about(dossier, id, &Entry::CommentDeleted { id: id.to_owned() })
    }

    pub fn set_closed(
        &mut self,
        dossier: &Dossier,
        id: &str,
        closed: bool,
        who: &str,
    ) -> io::Result<()> {
        let (run, who) = (dossier.id().to_owned(), who.to_owned());
        self.record_about(
            dossier,
            id,
            &Entry::CommentClosed { id: id.to_owned(), closed, run, who },
        )
    }

    pub fn reviewed(&self, file: &FileChange) -> Option<&Reviewed> {
        self.marks.get(&(!self.marks.is_empty()).then(|| key(file))?)
    }

    pub fn is_reviewed(&self, file: &FileChange) -> bool {
        self.reviewed(file).is_some_and(|reviewed| reviewed.is_whole)
    }

    /// Marks the changes that start within these `lines` of the old file, or else the whole file.
    pub fn set_reviewed(
        &mut self,
        dossier: &Dossier,
        file: &FileChange,
        lines: Option<Range<usize>>,
        reviewed: bool,
    ) -> io::Result<()> {
        let (path, content) = key(file);
        let entry = match lines {
            Some(lines) => Entry::HunkReviewed { path, content, lines, reviewed },
            None => Entry::Reviewed { path, content, reviewed },
        };
        dossier.append_side(NOTES, &entry).and_then(|()| self.read_own(dossier))
    }

    /// Records that a person has had the review on screen, unless the log shows that already.
    pub fn record_seen(dossier: &Dossier, who: &str) -> io::Result<()> {
        match dossier.is_copy() || dossier.dir().join(NOTES).exists() {
            true => Ok(()),
            false => dossier.append_side(NOTES, &Entry::Seen { who: who.to_owned() }),
        }
    }

    /// The earlier round whose log has this comment.
    fn home_of(&self, dossier: &Dossier, id: &str) -> Option<Dossier> {
        let carried = self.carried_comments.iter().find(|it| it.id == id)?.carried.as_ref()?;
        let earlier = rounds::earlier(dossier, &dossier.setup().ok()?);
        earlier.into_iter().find(|round| round.id() == carried.run)
    }

    fn record_about(&mut self, dossier: &Dossier, comment: &str, entry: &Entry) -> io::Result<()> {
        match self.home_of(dossier, comment) {
            Some(home) => home.append_side(NOTES, entry).and_then(|()| {
                *self = Self::load(dossier)?;
                Ok(())
            }),
            None => dossier.append_side(NOTES, entry).and_then(|()| self.read_own(dossier)),
        }
    }
}

/// A mark holds for these two versions of the file, and no others.
fn key(file: &FileChange) -> (String, String) {
    let versions = [&file.old, &file.new].map(|blob| blob.as_ref().map_or("none", |it| &it.sha256));
    (file.path.clone(), versions.join(".."))
}

/// The changes between the two versions that a mark names.
fn changes_of(dossier: &Dossier, content: &str) -> Vec<Change> {
    let (old, new) = content.split_once("..").unwrap_or_default();
    let [old, new] = [old, new].map(|sha256| dossier.blob(sha256).unwrap_or_default());
    diff::changes(&diff::split_lines(&old), &diff::split_lines(&new))
}

/// The comments that are still open, and those that were closed on the round `now`.
fn carry_comments(log: &Log, then: &Stored, now: &Stored) -> Vec<Comment> {
    let is_shown = |comment: &&Comment| {
        !comment.closed || log.closed_on.get(&comment.id).is_some_and(|run| run == now.dossier.id())
    };
    let files = log.comments.values().filter(is_shown).into_group_map_by(|it| (&it.path, it.side));
    let (comparison, mut carried) = (Comparison::new(then, now), Vec::new());
    for ((path, side), comments) in files {
        let range = |comment: &&Comment| {
            let line = comment.line?;
            Some(line.saturating_sub(1) as usize..comment.end.unwrap_or(line).max(line) as usize)
        };
        let followed = comparison.follow(path, side, &Vec::from_iter(comments.iter().map(range)));
        let mut followed = followed.unwrap_or_default().into_iter();
        for comment in comments {
            let (run, round) = (then.dossier.id().to_owned(), rounds::number(&then.dossier));
            let (path, lines, changed) = match followed.next() {
                Some(now) => (now.path, now.lines, now.changed),
                None => (path.clone(), None, true),
            };
            carried.push(Comment {
                path,
                line: lines.as_ref().map(|lines| lines.start as u32 + 1),
                end: lines.filter(|lines| lines.len() > 1).map(|lines| lines.end as u32),
                carried: Some(Carried { run, round, changed }),
                ..comment.clone()
            });
        }
    }
    carried
}

/// The marks of the changes that the later round makes just as the earlier one did.
fn carry_marks(marks: &Marks, then: &Stored, now: &Stored) -> Marks {
    let comparison = Comparison::new(then, now);
    let carry = |file: &FileChange| {
        let (mark, later) = (marks.get(&key(file))?, comparison.counterpart(file)?);
        let outline = |file: &FileChange| {
            let modes = [&file.old, &file.new].map(|blob| blob.as_ref().map(|blob| blob.mode));
            (file.path.clone(), file.renamed_from.clone(), modes)
        };
        let is_alike = outline(file) == outline(later);
        if is_alike && key(file) == key(later) {
            return Some((key(later), mark.clone()));
        } else if file.binary || later.binary {
            return None;
        }
        let is_marked = |change: &Change| {
            let found = mark.changes.binary_search_by_key(&change.old.start, |it| it.0.old.start);
            mark.is_whole || found.is_ok_and(|index| mark.changes[index].1)
        };
        let pairs = comparison.kept_changes(file, later).ok()?;
        let is_complete = pairs.iter().all(|(_, twin)| twin.is_some());
        let kept =
            pairs.into_iter().filter_map(|(change, twin)| twin.filter(|_| is_marked(&change)));
        let kept = Vec::from_iter(kept.map(|twin| twin.old.start));
        let changes = changes_of(&now.dossier, &key(later).1).into_iter();
        let changes = Vec::from_iter(
            changes.map(|it| (it.clone(), kept.binary_search(&it.old.start).is_ok())),
        );
        let is_whole =
            is_alike && (is_complete || !changes.is_empty()) && changes.iter().all(|it| it.1);
        Some((key(later), Reviewed { is_whole, changes }))
    };
    then.patch.files.iter().filter(|_| !marks.is_empty()).filter_map(carry).collect()
}
