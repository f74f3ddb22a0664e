//! Keeps comments and reviewed marks in a log, so that two reviewers overwrite nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::dossier::{Dossier, NOTES};
use crate::protocol::{Comment, FileChange, Side};
use crate::util::text;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Entry {
    /// Replaces an earlier comment with the same id.
    Comment(Comment),
    CommentDeleted {
        id: String,
    },
    Reviewed {
        path: String,
        content: String,
        reviewed: bool,
    },
}

/// A dossier's comments and marks. Each change is on disk when its method returns, and brings in
/// what other reviewers wrote meanwhile.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// By file and line.
    pub comments: Vec<Comment>,
    reviewed: BTreeSet<(String, String)>,
}

impl Notes {
    pub fn load(dossier: &Dossier) -> io::Result<Self> {
        let (mut notes, mut comments) = (Self::default(), BTreeMap::new());
        for entry in dossier.read_side(NOTES)? {
            match entry {
                Entry::Comment(comment) => _ = comments.insert(comment.id.clone(), comment),
                Entry::CommentDeleted { id } => _ = comments.remove(&id),
                Entry::Reviewed { path, content, reviewed: true } => {
                    notes.reviewed.insert((path, content));
                }
                Entry::Reviewed { path, content, .. } => {
                    _ = notes.reviewed.remove(&(path, content))
                }
            }
        }
        notes.comments = comments.into_values().collect();
        notes.comments.sort_by(|a, b| (&a.path, a.line, a.at).cmp(&(&b.path, b.line, b.at)));
        Ok(notes)
    }

    /// A comment with a new id, to be given to [`Self::save_comment`].
    pub fn draft(path: &str, side: Side, line: Option<u32>, who: &str) -> Comment {
        let (id, path, who) = (text::random_id(12), path.to_owned(), who.to_owned());
        Comment { id, path, side, line, text: String::new(), who, at: Timestamp::now() }
    }

    pub fn save_comment(&mut self, dossier: &Dossier, comment: Comment) -> io::Result<()> {
        self.record(dossier, &Entry::Comment(Comment { at: Timestamp::now(), ..comment }))
    }

    pub fn delete_comment(&mut self, dossier: &Dossier, id: &str) -> io::Result<()> {
        self.record(dossier, &Entry::CommentDeleted { id: id.to_owned() })
    }

    pub fn is_reviewed(&self, file: &FileChange) -> bool {
        !self.reviewed.is_empty() && self.reviewed.contains(&(file.path.clone(), content(file)))
    }

    pub fn set_reviewed(
        &mut self,
        dossier: &Dossier,
        file: &FileChange,
        reviewed: bool,
    ) -> io::Result<()> {
        let (path, content) = (file.path.clone(), content(file));
        self.record(dossier, &Entry::Reviewed { path, content, reviewed })
    }

    fn record(&mut self, dossier: &Dossier, entry: &Entry) -> io::Result<()> {
        dossier.append_side(NOTES, entry)?;
        *self = Self::load(dossier)?;
        Ok(())
    }
}

/// A mark holds for these two versions of the file, and no others.
fn content(file: &FileChange) -> String {
    [&file.old, &file.new].map(|blob| blob.as_ref().map_or("none", |blob| &blob.sha256)).join("..")
}
