//! Holds what there is to show, apart from where the reader is and how it is drawn.

mod doc;
mod files;
mod layout;
mod marks;
mod notes;
mod window;
mod words;

pub use doc::Source;
pub use doc::{Doc, Shape, Spot};
pub use files::{CONTEXT, File, Files};
pub use layout::{Layout, Line, Row, ViewOptions};
pub use marks::{LineMarks, Marks};
pub use notes::{Evidence, Kind, MutantRow, Note, mutant_rows};
pub use words::changed as changed_words;
