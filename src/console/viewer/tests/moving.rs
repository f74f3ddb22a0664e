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
    let mut bench = two_files().open(80, 8);
    for (path, line) in [("a.txt", 10), ("a.txt", 60), ("b.txt", 30), ("b.txt", 30)] {
        let screen = bench.press(&[Move::NextHunk]);
        assert_eq!((bench.viewer.current_file(), bench.line().1), (Some(path), Some(line)));
        assert!(screen.lines().next().unwrap().contains(path), "{screen}");
    }
    bench.press(&[Move::PreviousHunk]);
    assert_eq!(bench.line(), (Side::Old, Some(60)));
    assert!(bench.press(&[Move::NextFile]).starts_with("▌▾ b.txt"));
    assert!(bench.press(&[Move::PreviousFile]).starts_with("▌▾ a.txt"));
    assert!(bench.press(&[Move::Fold]).lines().nth(1).unwrap().contains("b.txt"));
}

#[test]
fn context_opens_at_a_gap_around_a_hunk_and_for_the_whole_file() {
    let mut bench = two_files().open(80, 120);
    bench.shows(&["43 unchanged lines"]);
    let (x, y) = bench.find("43 unchanged").unwrap();
    bench.viewer.click(x, y);
    bench.shows(&["line 23", "23 unchanged lines", "line 47"]);
    bench.press(&[Move::NextHunk, Move::MoreContext]);
    bench.shows(&["line 37", "line 73"]);
    assert!(bench.press(&[Move::WholeFile]).contains("line 100"));
    assert!(!bench.press(&[Move::WholeFile]).contains("line 73"));
    assert_eq!(bench.line(), (Side::Old, Some(60)));
}

#[test]
fn a_jump_unfolds_and_reveals_its_line() {
    let mut bench = two_files().open(80, 12);
    bench.press(&[Move::Fold]);
    assert!(bench.viewer.jump("a.txt", Side::New, Some(85)));
    bench.shows(&["▌ 85  85     line 85"]);
    assert!(bench.viewer.jump("b.txt", Side::Old, Some(9999)));
    assert_eq!((bench.viewer.current_file(), bench.line().1), (Some("b.txt"), None));
    assert!(!bench.viewer.jump("c.txt", Side::New, None));
}

#[test]
fn the_cursor_keeps_its_line_between_unified_and_side_by_side() {
    let mut bench = two_files().open(100, 20);
    bench.press(&[Move::NextHunk, Move::ToggleSideBySide]);
    assert_eq!(bench.line(), (Side::Old, Some(10)));
    bench.press(&[Move::OtherSide, Move::ToggleSideBySide]);
    assert_eq!(bench.line(), (Side::New, Some(10)));
}

#[test]
fn dragging_selects_the_exact_text() {
    let mut bench = Patch::of("a.txt", "a\n\tb\r\nc\n", "a\n\tB\x1b\r\nc\n").open(100, 8);
    bench.press(&[Move::ToggleSideBySide]);
    for (x, expected) in [(20, "a\n\tb\r\n"), (70, "a\n\tB\x1b\r\n")] {
        bench.viewer.click(x, 1);
        assert!(!bench.viewer.has_selection());
        bench.viewer.drag(2);
        assert_eq!(bench.viewer.selected_text().unwrap(), expected);
    }
    bench.viewer.clear_selection();
    assert_eq!(bench.viewer.selected_text().unwrap(), "\tB\x1b\r\n");
}

#[test]
fn search_is_smart_about_case_counts_all_files_and_wraps_around() {
    let mut bench = two_files().open(80, 10);
    let stands =
        |bench: &Bench| bench.viewer.matches().map(|matches| (matches.position, matches.count));
    bench.viewer.search("Changed");
    assert_eq!(stands(&bench), Some((None, 0)));
    bench.viewer.search("changed");
    bench.draw();
    assert_eq!((stands(&bench), bench.line()), (Some((Some(1), 3)), (Side::New, Some(10))));
    assert_eq!(Some(bench.cell("0 changed").bg), bench.theme.added_line.bg);
    bench.press(&[Move::PreviousMatch]);
    assert_eq!((stands(&bench), bench.viewer.current_file()), (Some((Some(3), 3)), Some("b.txt")));
    bench.press(&[Move::NextMatch, Move::NextMatch]);
    assert_eq!(bench.line().1, Some(60));
    let (x, y) = bench.find("60 changed").unwrap();
    assert_eq!(Some(bench.buffer[(x + 3, y)].bg), bench.theme.found_current.bg);
    bench.viewer.search("");
    assert_eq!(stands(&bench), None);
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
        let mut bench = patch.open(80, 24);
        for (action, x, y, choice) in steps {
            match action {
                0 => bench.buffer.resize(Rect::new(0, 0, x, y)),
                1 => bench.viewer.click(x, y),
                2 => bench.viewer.drag(y),
                3 => bench.viewer.scroll(choice.index(41) as isize - 20),
                4 => bench.viewer.search(pieces[choice.index(4)]),
                5 => _ = bench.viewer.jump("1", Side::Old, Some(y.into())),
                6 => bench.viewer.set_comments(&[evidence::comment("0", Some(y.into()), &long)]),
                7 => _ = bench.viewer.selected_text(),
                _ => bench.viewer.act(*choice.get(&moves)),
            }
            let screen = bench.draw();
            let area = bench.buffer.area;
            if !files.is_empty() && area.width > 0 && area.height > 2 {
                assert!(screen.contains('▌') && bench.viewer.cursor().is_some(), "{screen}");
            }
        }
    });
}

fn many_files(count: usize, padding: usize) -> Patch {
    let mut patch = Patch::default();
    let padding = format!("{}\n", "-".repeat(99)).repeat(padding / 100);
    for file in 0..count {
        let [old, new] = ["old", "new"].map(|word| format!("{word} {file}.\n{padding}"));
        patch.add(&format!("{file:04}.txt"), Some(old.as_bytes()), Some(new.as_bytes()));
    }
    patch
}

#[test]
fn going_to_the_end_of_a_thousand_files_reads_only_those_in_sight() {
    let mut bench = many_files(1000, 500).open(80, 24);
    assert!(bench.press(&[Move::Bottom]).contains("new 999."));
    assert!(*bench.reads.lock().unwrap() <= 2 * 8);
}

#[test]
fn a_long_search_goes_on_between_draws_and_frees_what_it_read() {
    let mut bench = many_files(120, 100_000).open(80, 24);
    bench.viewer.search("new 119.");
    assert!(!bench.viewer.matches().unwrap().complete);
    bench.until(|bench| bench.viewer.matches().unwrap().complete);
    bench.shows(&["new 119."]);
    assert!(bench.viewer.files.iter().filter(|file| file.doc().is_some()).count() < 80);
    assert!(bench.press(&[Move::Top]).contains("new 0."));
}

#[test]
fn a_late_match_does_not_take_the_cursor_from_a_reader_who_moved_on() {
    let mut bench = many_files(20, 100_000).open(80, 24);
    bench.viewer.search("new 19.");
    bench.press(&[Move::Down]);
    bench.until(|bench| bench.viewer.matches().unwrap().complete);
    assert_eq!(bench.viewer.current_file(), Some("0000.txt"));
}

#[test]
fn changes_and_matches_far_along_a_megabyte_line_are_within_reach() {
    let third: String = (0..25_000).map(|n| format!("call({n:06});")).collect();
    let line = |a: &str, b: &str| format!("{third}{a};{third}{b};{third}needle\n");
    let patch = || Patch::of("a.txt", line("one", "two"), line("FIRST", "SECOND"));
    let mut bench = patch().open(80, 8);
    bench.shows(&["change at column 325001 ›"]);
    assert!(bench.press(&[Move::NextHunk, Move::NextHunk]).contains("FIRST"));
    assert!(bench.press(&[Move::NextHunk]).contains("SECOND"));
    assert_eq!(Some(bench.cell("SECOND").bg), bench.theme.added_word.bg);
    for _ in 0..2 {
        bench.viewer.search("needle");
        bench.draw();
        assert!(
            bench.buffer.content.iter().any(|cell| Some(cell.bg) == bench.theme.found_current.bg)
        );
        bench.press(&[Move::Top, Move::ToggleWrap]);
    }
}

#[test]
fn the_end_of_a_huge_file_gets_colours() {
    let body = "function f(a) {\n  return a + 1;\n}\n\n".repeat(12_500);
    let mut bench = Patch::of("big.js", "", format!("{body}const last = 'end';\n")).open(80, 24);
    bench.press(&[Move::Bottom]);
    bench.until_coloured("'end'", Role::String);
}

#[test]
fn colours_that_were_guessed_are_corrected_from_the_top_of_the_file() {
    let text = |last: &str| format!("/*\n{}{last}\n*/\n", "\nlet a = 1;\n".repeat(400));
    let mut bench = Patch::of("a.js", text("old"), text("return 2;")).open(80, 24);
    bench.until_coloured("return", Role::Comment);
}
