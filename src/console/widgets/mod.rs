//! Every screen is made of these pieces. Text reaches the screen only through [`StyledLine`] and
//! [`Para`], which draw every hidden character.

mod field;
mod frame;
mod pager;
mod styled_line;

pub use field::Field;
pub use frame::{Pane, centred, dialog, fill, inset, share};
pub use pager::{List, Pager, Para, draw_paras, height_of};
pub use styled_line::{Row, StyledLine, Tone};

use super::viewer::Move;

/// A count as a number of columns or rows.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX / 2).min(u16::MAX / 2)
}

/// How many rows down `step` goes in a pane of this height, if it is such a step.
fn distance(step: Move, height: u16) -> Option<isize> {
    let page = isize::try_from(height).unwrap_or(1).max(2);
    Some(match step {
        Move::Down => 1,
        Move::Up => -1,
        Move::HalfPageDown => page / 2,
        Move::HalfPageUp => -page / 2,
        Move::PageDown => page - 1,
        Move::PageUp => 1 - page,
        _ => return None,
    })
}
