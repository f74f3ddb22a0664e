//! Finds the changed lines that a statement's mark belongs to, and marks those of no statement.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Planner, Versions};
use crate::change::diff::Change;
use crate::language::{Node, Tag};
use crate::protocol::{Mark, Side};
use crate::verify::marks::matching::Pair;
use crate::verify::marks::plan::{Lines, Reason};
use crate::verify::marks::statements::{Statement, Token};

/// How many siblings ahead a declaration looks. In a longer run of new ones, the last ones tell.
const SHIFT_REACH: usize = 50;

impl<'s> Planner<'_, '_, 's> {
    fn is_changed(&self, side: Side, line: u32) -> bool {
        let range = |change: &Change| {
            if side == Side::Old { change.old.clone() } else { change.new.clone() }
        };
        let index = line as usize - 1;
        let next = self.changes.partition_point(|change| range(change).end <= index);
        self.changes.get(next).is_some_and(|change| range(change).contains(&index))
    }

    /// Whether this declaration comes or goes above a sibling that stays, and changes its meaning.
    pub(super) fn shifts_others(&self, statement: &Statement<'_>, side: Side) -> bool {
        let later = std::iter::successors(statement.node.next_sibling(), |it| it.next_sibling());
        let mut staying = later.take(SHIFT_REACH).filter(|it| !self.is_changed(side, it.line()));
        match statement.is(Tag::Shifts) {
            true => staying.next().is_some(),
            false => {
                statement.is(Tag::Declaration)
                    && staying.any(|sibling| self.hides_name(statement, side, sibling))
            }
        }
    }

    /// Whether this declaration in a function gives a name that `later` uses. Unless the patch has only
    /// moved the declaration, that name stands for another variable in the other version.
    fn hides_name(&self, declaration: &Statement<'_>, side: Side, later: Node<'_>) -> bool {
        let declared = || [Side::Old, Side::New].map(|side| self.declared_words(side));
        let is_hidden = |name: &str| {
            let first = later.tokens().find(|it| it.text() == name && !it.is(Tag::Property));
            first.is_some_and(|it| !it.is(Tag::Local))
                && !self.declared.get_or_init(declared)[1 - side as usize].contains(name)
        };
        let mut names = declaration.nodes.iter().filter(|it| it.is(Tag::Local));
        declaration.node.ancestors().any(|around| around.is(Tag::Function))
            && names.any(|name| is_hidden(name.text()))
    }

    fn declared_words(&self, side: Side) -> HashSet<&'s str> {
        let lines = self.texts[side as usize].lines().zip(1..);
        let changed = lines.filter(|(_, line)| self.is_changed(side, *line));
        let declaring = changed.filter_map(|(text, _)| {
            text.trim_start().strip_prefix("var ").or(text.split_once(":=").map(|(names, _)| names))
        });
        declaring
            .flat_map(|text| text.split(|sign: char| !sign.is_alphanumeric() && sign != '_'))
            .collect()
    }

    /// One line of either version. A line of the old one is placed where it was.
    fn line(&self, side: Side, line: u32) -> Lines {
        if side == Side::New {
            return Lines::one(line);
        }
        let index = line as usize - 1;
        let above = self.changes.partition_point(|change| change.old.start <= index);
        let at = self.changes[..above].last().map_or(index, |change| {
            match change.old.contains(&index) {
                true => change.new.start,
                false => change.new.end + index - change.old.end,
            }
        });
        Lines {
            removed: Some((line, line)),
            ..Lines::one((at as u32 + 1).min(self.line_count).max(1))
        }
    }

    /// The lines that these tokens are on. Of a long string, those are only the lines that changed.
    fn token_lines(&self, tokens: &[Token<'_>], side: Side) -> BTreeSet<u32> {
        let mut all = BTreeSet::new();
        for token in tokens.iter().filter(|token| !token.is_punctuation()) {
            let lines = token.node.line()..=token.node.last_line();
            let changed = lines.filter(|line| self.is_changed(side, *line));
            let before = all.len();
            all.extend(changed);
            if all.len() == before
                && (side == Side::New || token.node.line() == token.node.last_line())
            {
                all.insert(token.node.line());
            }
        }
        all
    }

    pub(super) fn own_lines(&self, statement: &Statement<'_>, side: Side) -> Vec<Lines> {
        let mut lines = self.token_lines(&statement.tokens, side);
        if lines.is_empty() && statement.children.is_empty() {
            lines.insert(statement.node.line());
        }
        lines.into_iter().map(|line| self.line(side, line)).collect()
    }

    /// The lines on which a modified statement differs, each with the changes that are on it.
    pub(super) fn changed_places(
        &self,
        Pair { old, new }: Pair<'_>,
        changes: &[Change],
    ) -> Vec<(Lines, Vec<Change>)> {
        let mut places: BTreeMap<(Side, u32), Vec<Change>> = BTreeMap::new();
        for change in changes {
            let added = self.token_lines(&new.tokens[change.new.clone()], Side::New);
            let removed = self.token_lines(&old.tokens[change.old.clone()], Side::Old);
            let beside = &new.tokens
                [change.new.start.saturating_sub(1)..(change.new.end + 1).min(new.tokens.len())];
            let beside = beside
                .iter()
                .map(|token| token.node.line())
                .find(|line| self.is_changed(Side::New, *line));
            let lines = match (added.iter().any(|line| self.is_changed(Side::New, *line)), beside) {
                (true, _) => Vec::from_iter(added.into_iter().map(|line| (Side::New, line))),
                (_, Some(line)) => vec![(Side::New, line)],
                _ if removed.is_empty() => {
                    Vec::from_iter(added.into_iter().map(|line| (Side::New, line)))
                }
                _ => Vec::from_iter(removed.into_iter().map(|line| (Side::Old, line))),
            };
            lines.into_iter().for_each(|line| places.entry(line).or_default().push(change.clone()));
        }
        if places.is_empty() {
            places.insert((Side::New, new.node.line()), changes.to_vec());
        }
        places.into_iter().map(|((side, line), changes)| (self.line(side, line), changes)).collect()
    }

    pub(super) fn settle(
        &mut self,
        statement: &Statement<'_>,
        side: Side,
        mark: Mark,
        reason: Reason,
    ) {
        let lines = self.own_lines(statement, side).into_iter();
        let lines = lines.filter(|it| {
            mark != Mark::Inert
                || self.is_changed(side, it.removed.map_or(it.line, |(line, _)| line))
        });
        let settled = Vec::from_iter(lines.map(|lines| (lines, mark, reason.clone())));
        self.plan.settled.extend(settled);
    }

    /// Comments that a tool obeys are code that no test runs. Those at the top of a new or a deleted
    /// file go with the file.
    pub(super) fn directives(&mut self, versions: &Versions<'_>) {
        let is_whole_file = self.texts.iter().any(|text| text.is_empty());
        let all = [0, 1].map(|side| {
            let in_tests = |node: &Node<'_>| {
                versions.tests[side].iter().any(|span| span.contains(&node.start()))
            };
            let nodes = versions.documents[side].root().descendants();
            let is_directive = |node: &Node<'_>| {
                node.is(Tag::Suppression) || node.is(Tag::Directive) && !is_whole_file
            };
            Vec::from_iter(nodes.filter(is_directive).filter(|node| !in_tests(node)))
        });
        for (side, own, other) in [(Side::Old, &all[0], &all[1]), (Side::New, &all[1], &all[0])] {
            let mut known: HashMap<&str, usize> = HashMap::new();
            let is_changed = |side, node: &Node<'_>| self.is_changed(side, node.line());
            let other_side = if side == Side::Old { Side::New } else { Side::Old };
            other
                .iter()
                .filter(|node| is_changed(other_side, node))
                .for_each(|node| *known.entry(node.text().trim()).or_default() += 1);
            // A checker that is no longer silenced can only complain, and a directive inside a line
            // goes with that line's code.
            let counts = |node: &&Node<'_>| {
                is_changed(side, node)
                    && (side == Side::New || !node.is(Tag::Suppression) && node.starts_line())
            };
            let is_known = |node: &&Node<'_>| {
                known
                    .get_mut(node.text().trim())
                    .filter(|count| **count > 0)
                    .map(|count| *count -= 1)
                    .is_some()
            };
            let mut is_known = is_known;
            let lines = Vec::from_iter(
                own.iter()
                    .filter(counts)
                    .filter(|node| !is_known(node))
                    .map(|node| self.line(side, node.line())),
            );
            self.plan
                .settled
                .extend(lines.into_iter().map(|lines| (lines, Mark::NotRun, Reason::Directive)));
        }
    }

    /// Marks every changed line that no statement has claimed. Removed lines count only where
    /// nothing has taken their place.
    pub(super) fn remaining_lines(&mut self, versions: &Versions<'_>, lines: &[Vec<&[u8]>; 2]) {
        let claimed = self
            .plan
            .subjects
            .iter()
            .map(|it| it.lines)
            .chain(self.plan.settled.iter().map(|it| it.0));
        let claimed: HashSet<(Side, u32)> = claimed
            .map(|it| it.removed.map_or((Side::New, it.line), |(line, _)| (Side::Old, line)))
            .collect();
        for side in [Side::Old, Side::New] {
            let (document, tests) =
                (&versions.documents[side as usize], &versions.tests[side as usize]);
            let with_code: HashSet<u32> =
                document.root().tokens().flat_map(|it| it.line()..=it.last_line()).collect();
            let changed = self.changes.iter().flat_map(|change| match side {
                Side::Old if change.new.is_empty() => change.old.clone(),
                Side::Old => 0..0,
                Side::New => change.new.clone(),
            });
            let mut settled = Vec::new();
            for index in changed {
                let (text, line) = (lines[side as usize][index].trim_ascii(), index as u32 + 1);
                let at = text.as_ptr().addr() - document.text.as_ptr().addr();
                let in_tests = tests
                    .get(tests.partition_point(|span| span.end <= at))
                    .is_some_and(|span| span.start <= at);
                if !text.is_empty() && !in_tests && !claimed.contains(&(side, line)) {
                    let reason =
                        if with_code.contains(&line) { Reason::Layout } else { Reason::Comment };
                    settled.push((self.line(side, line), Mark::Inert, reason));
                }
            }
            self.plan.settled.extend(settled);
        }
    }
}
