//! Follows lines from one version of a file to another, and a change from one base to another.

use std::ops::Range;

use super::lines::{Change, changes, split_lines};

/// Where the lines `range` of the old version are in the new one, and whether they have changed.
/// A line that is put between two of them changes them, and one beside them does not.
pub fn follow(changes: &[Change], range: Range<usize>) -> (Range<usize>, bool) {
    let first = changes.partition_point(|change| change.old.end <= range.start);
    let after = changes.partition_point(|change| change.old.start < range.end).max(first);
    let shifted = |line: usize, before: &[Change]| {
        before.last().map_or(line, |change| change.new.end + line.saturating_sub(change.old.end))
    };
    let start = match changes[first..after].first() {
        Some(change) if change.old.start <= range.start => change.new.start,
        _ => shifted(range.start, &changes[..first]),
    };
    (start..shifted(range.end, &changes[..after]).max(start), first < after)
}

/// What the change from `old` to `new` would make of `base`, which is a later version of `old`.
///
/// Where both have changed the same lines, the result has the change's own. Where both have added
/// lines at one place, it has both, in the order that is nearest to `wanted`.
pub fn rebased(old: &[u8], new: &[u8], base: &[u8], wanted: &[u8]) -> Vec<u8> {
    let [old, new, base, wanted] = [old, new, base, wanted].map(split_lines);
    let (own, other) = (changes(&old, &new), changes(&old, &base));
    let merged =
        [true, false].map(|own_first| merge(&old, [&new, &base], [&own, &other], own_first));
    let distance = |lines: &Vec<&[u8]>| -> usize {
        changes(lines, &wanted).iter().map(|change| change.old.len() + change.new.len()).sum()
    };
    merged.into_iter().min_by_key(distance).unwrap_or_default().concat()
}

fn merge<'a>(
    old: &[&'a [u8]],
    versions: [&[&'a [u8]]; 2],
    [own, other]: [&[Change]; 2],
    own_first: bool,
) -> Vec<&'a [u8]> {
    let collides = |change: &Change| {
        let nearby = own[own.partition_point(|it| it.old.end < change.old.start)..].iter();
        nearby.take_while(|it| it.old.start <= change.old.end).any(|it| {
            let (ours, theirs) = (&versions[0][it.new.clone()], &versions[1][change.new.clone()]);
            // The base may have taken the change, and put more lines beside it.
            let is_taken = it.old == change.old && !ours.is_empty() && contains(theirs, ours);
            is_taken || it.old.start < change.old.end && change.old.start < it.old.end
        })
    };
    let (colliding, apart): (Vec<&Change>, Vec<&Change>) =
        other.iter().partition(|it| collides(it));
    let own = own.iter().map(|change| {
        let ours = &versions[0][change.new.clone()];
        let twin = colliding.binary_search_by_key(&change.old.start, |it| it.old.start).ok();
        let theirs = twin.map(|twin| colliding[twin]).filter(|twin| twin.old == change.old);
        let theirs = theirs.map(|twin| &versions[1][twin.new.clone()]);
        let lines = theirs.filter(|theirs| !ours.is_empty() && contains(theirs, ours));
        (change, !own_first, lines.unwrap_or(ours))
    });
    let other = apart.into_iter().map(|it| (it, own_first, &versions[1][it.new.clone()]));
    let mut all = Vec::from_iter(own.chain(other));
    all.sort_by_key(|(change, is_second, _)| (change.old.start, change.old.end, *is_second));
    let (mut merged, mut done) = (Vec::new(), 0);
    for (change, _, lines) in all {
        merged.extend(&old[done.min(change.old.start)..change.old.start]);
        merged.extend(lines);
        done = change.old.end;
    }
    merged.extend(&old[done..]);
    merged
}

fn contains(lines: &[&[u8]], part: &[&[u8]]) -> bool {
    lines.starts_with(part) || lines.ends_with(part)
}

/// `new`, with those of its `changes` from `old` taken back for which `is_dropped` holds.
pub fn without(
    old: &[&[u8]],
    new: &[&[u8]],
    changes: &[Change],
    is_dropped: impl Fn(&Change) -> bool,
) -> Vec<u8> {
    let (mut lines, mut done) = (Vec::<&[u8]>::new(), 0);
    for change in changes.iter().filter(|change| is_dropped(change)) {
        lines.extend(&new[done..change.new.start]);
        lines.extend(&old[change.old.clone()]);
        done = change.new.end;
    }
    lines.extend(&new[done..]);
    lines.concat()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;

    /// One line for each letter.
    fn file(letters: &str) -> Vec<u8> {
        letters.bytes().flat_map(|letter| [letter, b'\n']).collect()
    }

    #[test]
    fn lines_are_followed_past_changes_and_into_them() {
        for (new, range, found) in [
            ("xxabcde", 1..3, (3..5, false)),
            ("axbcxde", 1..3, (2..4, false)),
            ("abxcde", 1..3, (1..4, true)),
            ("axyzde", 2..3, (1..4, true)),
            ("ade", 1..3, (1..1, true)),
            ("abcd", 4..5, (4..4, true)),
        ] {
            let (old, text) = (file("abcde"), file(new));
            assert_eq!(
                follow(&changes(&split_lines(&old), &split_lines(&text)), range),
                found,
                "{new}"
            );
        }
    }

    #[test]
    fn a_change_moves_to_a_new_base() {
        for [new, base, wanted, result] in [
            ["aXcde", "abcdY", "aXcdY", "aXcdY"],
            ["aXcde", "abYde", "aXYde", "aXYde"],
            ["abcdeX", "abcdeY", "abcdeYX", "abcdeYX"],
            ["abcdeX", "abcdeY", "abcdeXY", "abcdeXY"],
            ["abcdeX", "abcdeXY", "abcdeXY", "abcdeXY"],
            ["aXcde", "aYcde", "aZcde", "aXcde"],
            ["aXcde", "abcdY", "abcdY", "aXcdY"],
        ] {
            let moved = rebased(&file("abcde"), &file(new), &file(base), &file(wanted));
            assert_eq!(moved, file(result), "{new} onto {base}");
        }
    }

    #[test]
    fn a_base_that_stands_still_or_has_the_change_gives_the_change() {
        let letters = || vec(b'a'..b'e', 0..9);
        crate::util::for_all(500, (letters(), letters(), letters()), |(old, new, other)| {
            let [old, new, other] = [old, new, other].map(|it| file(str::from_utf8(&it).unwrap()));
            assert_eq!(rebased(&old, &new, &old, &other), new);
            assert_eq!(rebased(&old, &new, &new, &other), new);
            assert_eq!(rebased(&old, &old, &other, &new), other);
            rebased(&old, &new, &other, &new);
            let [old_lines, new_lines] = [&old, &new].map(|text| split_lines(text));
            assert_eq!(
                without(&old_lines, &new_lines, &changes(&old_lines, &new_lines), |_| true),
                old
            );
        });
    }
}
