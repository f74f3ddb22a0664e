//! Keys, the mouse and searching.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any, prop};
use proptest::sample::Index;

use super::*;
use crate::util::for_all;

fn two_files() -> Patch {
    let mut patch = Patch::of("a.txt", numbered(100, &[]), numbered(100, &[10, 60]));
    patch.add("b.txt", Some(numbered(50, &[]).as_bytes()), Some(numbered(50, &[30]).as_bytes()));
    patch
}

#[test]
fn hunk_and_file_keys_cross_files_and_the_header_sticks() {
    let mut desk = two_files().open(80, 8);
    for (path, line) in [("a.txt", 10), ("a.txt", 60), ("b.txt", 30), ("b.txt", 30)] {
        let screen = desk.press(&[Move::NextHunk]);
        assert_eq!((desk.viewer.current_file(), desk.line().1), (Some(path), Some(line)));
        assert!(screen.lines().next().unwrap().contains(path), "{screen}");
    }
    desk.press(&[Move::PreviousHunk]);
    assert_eq!(desk.line(), (Side::Old, Some(60)));
    assert!(desk.press(&[Move::NextFile]).starts_with("▌▾ b.txt"));
    assert!(desk.press(&[Move::PreviousFile]).starts_with("▌▾ a.txt"));
    assert!(desk.press(&[Move::Fold]).lines().nth(1).unwrap().contains("b.txt"));
}

#[test]
fn context_opens_at_a_gap_around_a_hunk_and_for_the_whole_file() {
    let mut desk = two_files().open(80, 120);
    desk.shows(&["43 unchanged lines"]);
    let (x, y) = desk.find("43 unchanged").unwrap();
    desk.viewer.click(x, y);
    desk.shows(&["line 23", "23 unchanged lines", "line 47"]);
    desk.press(&[Move::NextHunk, Move::MoreContext]);
    desk.shows(&["line 37", "line 73"]);
    assert!(desk.press(&[Move::WholeFile]).contains("line 100"));
    assert!(!desk.press(&[Move::WholeFile]).contains("line 73"));
    assert_eq!(desk.line(), (Side::Old, Some(60)));
}

#[test]
fn a_jump_unfolds_and_reveals_its_line() {
    let mut desk = two_files().open(80, 12);
    desk.press(&[Move::Fold]);
    assert!(desk.viewer.jump("a.txt", Side::New, Some(85)));
    desk.shows(&["▌ 85  85     line 85"]);
    assert!(desk.viewer.jump("b.txt", Side::Old, Some(9999)));
    assert_eq!((desk.viewer.current_file(), desk.line().1), (Some("b.txt"), None));
    assert!(!desk.viewer.jump("c.txt", Side::New, None));
}

#[test]
fn the_cursor_keeps_its_line_between_unified_and_side_by_side() {
    let mut desk = two_files().open(100, 20);
    desk.press(&[Move::NextHunk, Move::ToggleSideBySide]);
    assert_eq!(desk.line(), (Side::Old, Some(10)));
    desk.press(&[Move::OtherSide, Move::ToggleSideBySide]);
    assert_eq!(desk.line(), (Side::New, Some(10)));
}

#[test]
fn dragging_selects_the_exact_text() {
    let mut desk = Patch::of("a.txt", "a\n\tb\r\nc\n", "a\n\tB\x1b\r\nc\n").open(100, 8);
    desk.press(&[Move::ToggleSideBySide]);
    for (x, expected) in [(20, "a\n\tb\r\n"), (70, "a\n\tB\x1b\r\n")] {
        desk.viewer.click(x, 1);
        assert!(!desk.viewer.has_selection());
        desk.viewer.drag(2);
        assert_eq!(desk.viewer.selected_text().unwrap(), expected);
    }
    desk.viewer.clear_selection();
    assert_eq!(desk.viewer.selected_text().unwrap(), "\tB\x1b\r\n");
}

#[test]
fn search_is_smart_about_case_counts_all_files_and_wraps_around() {
    let mut desk = two_files().open(80, 10);
    let stands = |desk: &Desk| desk.viewer.matches().map(|it| (it.position, it.count));
    desk.viewer.search("Changed");
    assert_eq!(stands(&desk), Some((None, 0)));
    desk.viewer.search("changed");
    desk.draw();
    assert_eq!((stands(&desk), desk.line()), (Some((Some(1), 3)), (Side::New, Some(10))));
    assert_eq!(Some(desk.cell("0 changed").bg), desk.theme.added_line.bg);
    desk.press(&[Move::PreviousMatch]);
    assert_eq!((stands(&desk), desk.viewer.current_file()), (Some((Some(3), 3)), Some("b.txt")));
    desk.press(&[Move::NextMatch, Move::NextMatch]);
    assert_eq!(desk.line().1, Some(60));
    let (x, y) = desk.find("60 changed").unwrap();
    assert_eq!(Some(desk.buffer[(x + 3, y)].bg), desk.theme.found_current.bg);
    desk.viewer.search("");
    assert_eq!(stands(&desk), None);
}

/// Random edits of awkward text, under random keys and sizes.
#[test]
fn no_sequence_of_keys_loses_the_cursor() {
    use Move::*;
    let moves = [
        Up,
        Down,
        HalfPageUp,
        HalfPageDown,
        PageUp,
        PageDown,
        Top,
        Bottom,
        NextHunk,
        PreviousHunk,
        NextFile,
        PreviousFile,
        Left,
        Right,
        LineStart,
        LineEnd,
        NextMatch,
        PreviousMatch,
        ToggleWrap,
        ToggleSideBySide,
        OtherSide,
        MoreContext,
        WholeFile,
        Fold,
        Select,
    ];
    let long = "x, ".repeat(150);
    let pieces = [
        "a",
        "é",
        "è",
        "你",
        " ",
        "\t",
        "\r",
        "\n",
        "\n",
        "\u{fe0f}",
        "1️⃣",
        "\u{301}",
        "क्षि",
        "ﾞ",
        &long,
    ];
    let piece = || (0..pieces.len()).prop_map(|nth| pieces[nth]);
    let edit = (any::<Index>(), piece(), any::<Index>());
    let file = (vec(piece(), 0..300), vec(edit, 0..8), prop::bool::weighted(0.83));
    let step = (0..16, 0..110u16, 0..30u16, any::<Index>());
    for_all(30, (vec(file, 0..4), vec(step, 150)), |(files, steps)| {
        let mut patch = Patch::default();
        for (name, (old, edits, existed)) in files.iter().enumerate() {
            let mut new = old.clone();
            for (inserted_at, piece, removed_at) in edits {
                new.insert(inserted_at.index(new.len() + 1), piece);
                new.remove(removed_at.index(new.len()));
            }
            let [old, new] = [old, &new].map(|text| text.concat().into_bytes());
            patch.add(&format!("{name}"), existed.then_some(&old), Some(&new));
        }
        let mut desk = patch.open(80, 24);
        for (action, x, y, choice) in steps {
            match action {
                0 => desk.buffer.resize(Rect::new(0, 0, x, y)),
                1 => desk.viewer.click(x, y),
                2 => desk.viewer.drag(y),
                3 => desk.viewer.scroll(choice.index(41) as isize - 20),
                4 => desk.viewer.search(pieces[choice.index(4)]),
                5 => _ = desk.viewer.jump("1", Side::Old, Some(y.into())),
                6 => desk.viewer.set_comments(&[evidence::comment("0", Some(y.into()), &long)]),
                7 => _ = desk.viewer.selected_text(),
                _ => desk.viewer.act(*choice.get(&moves)),
            }
            let screen = desk.draw();
            let area = desk.buffer.area;
            if !files.is_empty() && area.width > 0 && area.height > 2 {
                assert!(screen.contains('▌') && desk.viewer.cursor().is_some(), "{screen}");
            }
        }
    });
}
