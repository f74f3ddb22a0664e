//! Says which statements a patch modifies, adds and removes.
//!
//! The children of two matching statements are compared as sequences, by their hashes. Where the
//! sequences differ, similar statements are paired, and their children are compared in turn. So a
//! statement that moves into another block is a change, although its text is the same.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;

use super::statements::{Statement, Token};
use crate::change::diff::{self, Change};

/// How many statements ahead a partner is looked for.
const WINDOW: usize = 40;
/// Two statements are versions of each other if they share this much of their words.
const SIMILAR: f32 = 0.4;

type Ref<'s> = &'s Statement<'s>;

/// Neighbouring statements that differ between the versions.
pub struct Run<'s> {
    pub pairs: Vec<Pair<'s>>,
    pub removed: Vec<Ref<'s>>,
    pub added: Vec<Ref<'s>>,
    /// All its statements in each version, paired or not.
    pub old: &'s [Statement<'s>],
    pub new: &'s [Statement<'s>],
    /// The statements of the new version that come before it and after it.
    pub previous: Option<Ref<'s>>,
    pub next: Option<Ref<'s>>,
    /// The two versions of the outermost function around it.
    pub function: Option<Pair<'s>>,
}

#[derive(Clone, Copy)]
pub struct Pair<'s> {
    pub old: Ref<'s>,
    pub new: Ref<'s>,
}

impl Pair<'_> {
    /// The runs of own tokens that differ.
    pub fn token_changes(&self) -> Vec<Change> {
        fn spellings<'a>(tokens: &'a [Token<'_>]) -> Vec<&'a [u8]> {
            tokens.iter().map(|token| token.spelling.as_bytes()).collect()
        }
        diff::changes(&spellings(&self.old.tokens), &spellings(&self.new.tokens))
    }

    /// This pair if it is a function, unless it lies in one.
    pub fn outermost_function(self, around: Option<Self>) -> Option<Self> {
        let is_function = |node: crate::language::Node<'_>| node.is(crate::language::Tag::Function);
        around.or(self.new.definition().is_some_and(is_function).then_some(self))
    }
}

/// The runs in which two versions of a file differ, each before those inside it.
pub fn runs<'s>(old: Ref<'s>, new: Ref<'s>) -> Vec<Run<'s>> {
    let (mut pending, mut all) = (vec![(Pair { old, new }, None)], Vec::new());
    while let Some((parents, function)) = pending.pop() {
        for run in among_children(parents, function) {
            let changed = run.pairs.iter().filter(|pair| pair.old.hash != pair.new.hash);
            pending.extend(changed.map(|pair| (*pair, pair.outermost_function(function))));
            all.push(run);
        }
    }
    all
}

fn among_children<'s>(parents: Pair<'s>, function: Option<Pair<'s>>) -> Vec<Run<'s>> {
    let (old, new) = (&parents.old.children[..], &parents.new.children[..]);
    let keys = |statements: &[Statement<'_>]| {
        Vec::from_iter(statements.iter().map(|it| format!("{:x} {}", it.hash, it.body)))
    };
    let (old_keys, new_keys) = (keys(old), keys(new));
    let changes = diff::changes(
        &Vec::from_iter(old_keys.iter().map(String::as_bytes)),
        &Vec::from_iter(new_keys.iter().map(String::as_bytes)),
    );
    let namesakes = namesakes(old, new, &changes);
    let taken: HashSet<usize> = namesakes.values().copied().collect();
    let run = |change: &Change| {
        let mut run = Run {
            pairs: Vec::new(),
            removed: Vec::new(),
            added: Vec::new(),
            old: &old[change.old.clone()],
            new: &new[change.new.clone()],
            previous: change.new.start.checked_sub(1).map(|before| &new[before]),
            next: new.get(change.new.end),
            function,
        };
        let free = change.old.clone().filter(|index| !taken.contains(index));
        let (free, mut fresh) = (Vec::from_iter(free.map(|index| &old[index])), Vec::new());
        for index in change.new.clone() {
            match namesakes.get(&index) {
                Some(&before) => run.pairs.push(Pair { old: &old[before], new: &new[index] }),
                None => fresh.push(&new[index]),
            }
        }
        pair_similar(&free, &fresh, &mut run);
        run
    };
    changes.iter().map(run).collect()
}

/// For each changed definition of the new version, the index of the old one with its name.
fn namesakes(
    old: &[Statement<'_>],
    new: &[Statement<'_>],
    changes: &[Change],
) -> HashMap<usize, usize> {
    // Methods of different types may share a name, and are then told apart by their headers.
    let by_title = |statements: &[Statement<'_>], side: fn(&Change) -> Range<usize>| {
        let mut titled: HashMap<(String, Option<u64>), Vec<usize>> = HashMap::new();
        for index in changes.iter().flat_map(side) {
            let statement = &statements[index];
            for (definition, header) in statement
                .definition()
                .into_iter()
                .cartesian_product([None, Some(statement.own_hash)])
            {
                titled.entry((definition.title().to_owned(), header)).or_default().push(index);
            }
        }
        titled
    };
    let before = by_title(old, |change| change.old.clone());
    let after = by_title(new, |change| change.new.clone());
    let only = |(key, places): (_, Vec<usize>)| match (&places[..], &before.get(&key)?[..]) {
        ([new], [old]) => Some((*new, *old)),
        _ => None,
    };
    after.into_iter().filter_map(only).collect()
}

/// Pairs each old statement with the most similar new one, and keeps their order.
fn pair_similar<'s>(old: &[Ref<'s>], new: &[Ref<'s>], run: &mut Run<'s>) {
    let words = |statements: &[Ref<'s>]| -> Vec<HashSet<&'s str>> {
        statements.iter().map(|statement| statement.words().collect()).collect()
    };
    let (old_words, new_words) = if old.is_empty() || new.is_empty() {
        Default::default()
    } else {
        (words(old), words(new))
    };
    let likeness = |before: usize, after: usize| {
        let (one, other) = (&old_words[before], &new_words[after]);
        let shared =
            2.0 * one.intersection(other).count() as f32 / (one.len() + other.len()).max(1) as f32;
        let (one, other) = (old[before], new[after]);
        let is_only_choice = old.len() == 1 && new.len() == 1;
        // A statement that stays the same has only moved, and one of another sort is no version.
        if one.hash == other.hash
            || one.body != other.body
            || !(one.children.is_empty() && other.children.is_empty())
                && one.node.unwrapped().kind() != other.node.unwrapped().kind()
            || one.node.kind() != other.node.kind()
                && !(is_only_choice && one.children.is_empty() && other.children.is_empty())
        {
            0.0
        } else if one.definition().is_some()
            && one.definition().map(|it| it.title()) != other.definition().map(|it| it.title())
        {
            shared - 0.3
        } else if one.own_hash == other.own_hash
            || is_only_choice
            || old.len() == new.len() && before == after && one.tokens.len() == other.tokens.len()
        {
            shared + SIMILAR
        } else {
            shared
        }
    };
    let mut next = 0;
    for before in 0..old.len() {
        let choices = (next..new.len()).take(WINDOW).map(|after| (likeness(before, after), after));
        let best = choices.max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(&one.1)));
        let has_no_better = |&(score, after): &(f32, usize)| {
            let mut rivals = (before + 1..old.len()).take(WINDOW);
            score >= SIMILAR && rivals.all(|rival| likeness(rival, after) <= score)
        };
        match best.filter(has_no_better) {
            Some((_, after)) => {
                run.added.extend(&new[next..after]);
                run.pairs.push(Pair { old: old[before], new: new[after] });
                next = after + 1;
            }
            None => run.removed.push(old[before]),
        }
    }
    run.added.extend(&new[next..]);
}
