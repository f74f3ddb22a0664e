//! Large diffs: only what is in sight is read, and everything is within reach.

use super::*;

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
