//! Chooses the keys that the footer offers in a review.

use super::{Part, Review};
use crate::console::hints::Hints;
use crate::console::keys::Action::{self, Go};
use crate::console::run::Run;
use crate::console::viewer::Move;

impl Review {
    pub fn hints(&self, run: &Run) -> Hints {
        const HUNK: &[Action] = &[Go(Move::PreviousHunk), Go(Move::NextHunk)];
        const FILE: &[Action] = &[Go(Move::PreviousFile), Go(Move::NextFile)];
        const MOVE: &[Action] = &[Go(Move::Down), Go(Move::Up)];
        const MATCH: &[Action] = &[Go(Move::NextMatch), Go(Move::PreviousMatch)];
        const DIFF: &[&[Action]] = &[
            &[Action::Approve],
            &[Action::Reject],
            &[Action::NextToRead],
            &[Action::Comment],
            &[Go(Move::FoldHeld)],
            HUNK,
            FILE,
            &[Action::Reviewed],
            &[Action::DropHunk],
            &[Action::Search],
            &[Action::NextPane],
            &[Go(Move::ToggleSideBySide)],
            &[Go(Move::ToggleWrap)],
            &[Action::Editor],
            &[Action::Verdict],
            &[Action::Zoom],
            &[Action::Command],
        ];
        const LATER_ROUND: &[&[Action]] = &[
            &[Action::Approve],
            &[Action::Reject],
            &[Action::NextToRead],
            &[Action::Since],
            &[Action::Comment],
            &[Action::CloseComment],
            &[Action::DropHunk],
            HUNK,
            FILE,
            &[Action::Reviewed],
            &[Action::ReviewedHunk],
            &[Go(Move::FoldHeld)],
            &[Action::Search],
            &[Action::NextPane],
            &[Action::Verdict],
        ];
        const SIDE: &[&[Action]] = &[
            &[Action::Approve],
            &[Action::Reject],
            &[Action::NextToRead],
            MOVE,
            &[Action::Open],
            &[Action::NextPane],
            &[Action::Zoom],
            &[Action::Back],
        ];
        let diff = if run.rounds.earlier.is_some() { LATER_ROUND } else { DIFF };
        match self.focus {
            Part::Diff if !self.query.is_empty() => Hints::Bound(
                &[],
                &[
                    MATCH,
                    &[Action::Back],
                    &[Action::Approve],
                    &[Action::Reject],
                    &[Action::Comment],
                ],
            ),
            Part::Diff if self.viewer.is_none() && !run.is_live() => Hints::Bound(
                &[],
                &[
                    &[Action::Verdict],
                    &[Action::Reject],
                    &[Action::NextPane],
                    &[Action::StartReplay],
                    &[Action::Back],
                ],
            ),
            Part::Diff if run.is_live() && run.is_hosted() => {
                Hints::Bound(&[("Ctrl-c", "stop")], &diff[2..])
            }
            Part::Diff if run.is_live() => Hints::Bound(&[], &diff[2..]),
            Part::Diff => Hints::Bound(&[], diff),
            _ => Hints::Bound(&[], SIDE),
        }
    }
}
