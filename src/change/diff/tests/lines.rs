use super::*;
use crate::change::diff::{Change, changes, split_lines};

/// Checks that the changes turn `old` into `new`, and gives how many lines they touch.
#[track_caller]
fn touched(old: &[&[u8]], new: &[&[u8]]) -> usize {
    let (mut old_at, mut new_at, mut touched) = (0, 0, 0);
    for (nth, change) in changes(old, new).into_iter().enumerate() {
        assert_eq!(old[old_at..change.old.start], new[new_at..change.new.start]);
        assert!(nth == 0 || change.old.start > old_at, "changes that touch are one change");
        assert!(!change.old.is_empty() || !change.new.is_empty());
        (old_at, new_at) = (change.old.end, change.new.end);
        touched += change.old.len() + change.new.len();
    }
    assert_eq!(old[old_at..], new[new_at..]);
    touched
}

#[test]
fn unchanged_gaps_are_equal_on_both_sides() {
    let pairs =
        prop_oneof![250 => edited_text(30), 40 => (text(30), text(30)), 1 => edited_text(2000)];
    for_all(3000, pairs, |(old, new)| _ = touched(&split_lines(&old), &split_lines(&new)));
}

#[test]
fn an_added_block_starts_where_a_reader_would_start_it() {
    for (above, block, below) in [
        ("mod a {\n", "    #[test]\n    fn new() {}\n\n", "    #[test]\n    fn old() {}\n}\n"),
        ("int a;\n\n", "/*\n * New.\n */\nint b;\n\n", "/*\n * Old.\n */\nint c;\n"),
        ("[\n", "  {\n    1\n  },\n", "  {\n    2\n  },\n]\n"),
    ] {
        let (old, new) = ([above, below].concat(), [above, block, below].concat());
        let (start, length) = (above.lines().count(), block.lines().count());
        let found = changes(&split_lines(old.as_bytes()), &split_lines(new.as_bytes()));
        assert_eq!(found, [Change { old: start..start, new: start..start + length }], "{block}");
    }
}

#[test]
fn large_files_that_are_shuffled_unrelated_or_lightly_edited() {
    let (text, other) = (numbered("line", 20_000), numbered("other", 20_000));
    let old = split_lines(text.as_bytes());
    assert_eq!(touched(&old, &split_lines(other.as_bytes())), 40_000);
    let mut new = old.clone();
    new.iter_mut().step_by(10).for_each(|line| *line = b"edited\n");
    assert_eq!(touched(&old, &new), 4000);
    for_all(1, Just(Vec::from_iter(0..new.len())).prop_shuffle().no_shrink(), |order| {
        assert!(touched(&old, &Vec::from_iter(order.into_iter().map(|at| new[at]))) > 30_000);
    });
}
