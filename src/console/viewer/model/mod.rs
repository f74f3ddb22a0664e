//! Holds what there is to show, apart from where the reader is and how it is drawn.

mod align;
mod doc;
mod files;
mod layout;
mod notes;
mod source;
mod window;
mod words;

pub use doc::{Doc, Shape, Spot};
pub use files::{File, Files};
pub use layout::{Layout, Line, Row, ViewOptions};
pub use notes::{Evidence, Kind, Note};
pub use source::Source;
