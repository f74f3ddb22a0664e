//! The marks of changed lines: their signs and notes, folding, and what has been on screen.

use std::ops::RangeInclusive;

use super::*;
use crate::console::marks::ShownMark;
use crate::protocol::{HoldingTest, Mark, MarkedLines, ShownMutant};

const FILE: &str = "bill.py";

pub fn marked(file: &str, lines: RangeInclusive<u32>, mark: Mark, why: &str) -> MarkedLines {
    let (line, end) = lines.into_inner();
    MarkedLines {
        file: file.to_owned(),
        line,
        end,
        mark,
        why: why.to_owned(),
        count: end - line + 1,
        removed: None,
        test: None,
        mutant: None,
        allowed: false,
    }
}

pub fn held(file: &str, lines: RangeInclusive<u32>, name: &str, is_new: bool) -> MarkedLines {
    let test = Some(HoldingTest { name: name.to_owned(), is_new });
    MarkedLines { test, ..marked(file, lines, Mark::Held, "Each mutant makes a test fail.") }
}

pub fn unheld(file: &str, line: u32, before: &str, after: &str) -> MarkedLines {
    let [before, after] = [before, after].map(|text| text.lines().map(str::to_owned).collect());
    let lines = marked(file, line..=line, Mark::Unheld, "The tests still pass with this change.");
    MarkedLines { mutant: Some(ShownMutant { before, after }), ..lines }
}

pub fn shown(marks: &[MarkedLines]) -> impl Iterator<Item = ShownMark> {
    marks.iter().map(|lines| ShownMark::of(lines, false))
}

impl Bench {
    fn mark(&mut self, marks: &[MarkedLines]) -> String {
        self.viewer.add_marks(shown(marks), false);
        self.draw()
    }

    fn unseen(&mut self) -> u32 {
        self.viewer.reading().unseen
    }
}

/// A file that is all new, of `count` numbered lines.
fn new_file(count: usize, height: u16) -> Bench {
    let mut patch = Patch::default();
    patch.add(FILE, None, Some(numbered(count, &[]).as_bytes()));
    patch.open(80, height)
}

#[test]
fn each_mark_has_its_sign_and_only_a_line_to_read_has_a_note() {
    let old =
        "def total(items):\n    check(items)\n    items = list(items)\n    return sum(items)\n";
    let new = "def total(items):\n    items = list(items)\n    return round(sum(items), 2)\n\n\
               # Shares are equal.\ndef split(bill, people):\n    share = bill / people\n\n    \
               if people > 20:\n        raise TooMany(people)\n    exec(HOOK)\n    return share\n";
    let mut bench = Patch::of(FILE, old, new).open(80, 28);
    let removed = marked(FILE, 2..=2, Mark::Unheld, "No test notices that this is gone.");
    bench.mark(&[
        unheld(FILE, 9, "if people > 20:", "if people >= 20:"),
        MarkedLines { removed: Some((2, 2)), ..removed },
        held(FILE, 3..=3, "test_total", false),
        marked(FILE, 5..=5, Mark::Inert, "A comment."),
        held(FILE, 6..=8, "tests/test_bill.py::test_split", true),
        marked(FILE, 10..=10, Mark::NotRun, "No passing test runs this."),
        MarkedLines { allowed: true, ..marked(FILE, 11..=11, Mark::Unknown, "The time ran out.") },
    ]);
    insta::assert_snapshot!("unified", bench.draw());
    bench.buffer.resize(Rect::new(0, 0, 150, 28));
    insta::assert_snapshot!("side_by_side", bench.press(&[Move::ToggleSideBySide]));
}

#[test]
fn without_colour_only_a_line_to_read_has_a_filled_cell() {
    let mut bench = new_file(2, 10);
    bench.theme = theme("no-colour", Depth::None);
    bench.mark(&[held(FILE, 1..=1, "a", true), marked(FILE, 2..=2, Mark::NotRun, "")]);
    let is_filled = |sign| bench.cell(sign).modifier.contains(ratatui::style::Modifier::REVERSED);
    assert_eq!([is_filled("●+"), is_filled("∅+")], [false, true]);
}

#[test]
fn a_long_mutant_is_cut_to_what_it_changes_and_stays_text() {
    let mut bench = new_file(3, 24);
    let long = |sign| format!("{}a {sign} b{}", "start ".repeat(30), " end".repeat(30));
    let many = format!("same\n{}", numbered(9, &[]));
    let screen = bench.mark(&[
        unheld(FILE, 1, &long("<"), &long("<=")),
        unheld(FILE, 3, &many, "same\npass\x1b[2J"),
    ]);
    bench.shows(&["- …", "a < b end", "a <= b end", "and 7 more", "+ pass<U+001B>[2J"]);
    assert!(!screen.contains("same"), "{screen}");
}

#[test]
fn a_change_that_starts_in_sight_is_shown_to_its_end() {
    let start = "start ".repeat(6);
    let (line, mutant) =
        (format!("{start}min(count(of, all, the, rows), 99)"), format!("{start}0"));
    let mut bench = new_file(1, 24);
    bench.mark(&[unheld(FILE, 1, &format!("{line} + rest"), &format!("{mutant} + rest"))]);
    bench.shows(&["- …", "min(count(of, all, the, rows), 99)", "start 0 + rest"]);
}

#[test]
fn marks_that_say_the_same_in_one_change_share_a_note() {
    let unknown = |line| marked(FILE, line..=line, Mark::Unknown, "The time ran out.");
    let screen = new_file(6, 24).mark(&[unknown(5), unknown(1), unknown(3)]);
    assert_eq!((screen.matches("?+").count(), screen.matches("ran out").count()), (3, 1));
}

#[test]
fn marks_that_arrive_above_and_below_leave_the_cursor_at_its_place() {
    let mut bench = new_file(200, 20);
    bench.viewer.jump(FILE, Side::New, Some(100));
    bench.draw();
    let before = (bench.line(), bench.find("▌"));
    for line in [3, 99, 100, 101, 190] {
        bench.mark(&[unheld(FILE, line, "a", "b")]);
        assert_eq!((bench.line(), bench.find("▌")), before);
    }
}

#[test]
fn a_pane_that_loses_rows_at_its_top_leaves_the_lines_where_they_were() {
    let mut bench = new_file(200, 20);
    bench.viewer.jump(FILE, Side::New, Some(100));
    bench.draw();
    let before = bench.find("line 100");
    bench.viewer.draw(Rect::new(0, 2, 80, 18), &mut bench.buffer, &bench.theme, true);
    assert_eq!(bench.find("line 100"), before);
}

#[test]
fn a_jump_shows_the_note_at_the_end_of_the_marked_lines() {
    let mut bench = new_file(200, 15);
    bench.mark(&[MarkedLines { end: 14, ..unheld(FILE, 8, "before", "after") }]);
    bench.viewer.jump(FILE, Side::New, Some(8));
    bench.shows(&["▌  8  ○+ line 8", "+ after"]);
}

#[test]
fn folding_leaves_what_is_to_read_or_not_yet_marked_with_its_context() {
    let mut bench = new_file(60, 30);
    bench.mark(&[
        held(FILE, 1..=19, "a", true),
        unheld(FILE, 20, "a", "b"),
        marked(FILE, 21..=59, Mark::Inert, "Moved."),
    ]);
    assert!(!bench.draw().contains("held or inert"));
    let folded = bench.press(&[Move::FoldHeld]);
    bench.shows(&["18 held or inert lines", "line 19", "line 21", "37 held or inert", "line 60"]);
    assert!(!folded.contains("line 18") && !folded.contains("line 22"), "{folded}");
    bench.viewer.search("line 40");
    bench.shows(&["▌ 40  ·+ line 40"]);
    assert!(!bench.press(&[Move::FoldHeld]).contains("held or inert"));
    assert_eq!(bench.line(), (Side::New, Some(40)));
}

#[test]
fn an_old_version_is_folded_only_once_its_whole_change_is_known_to_be_held() {
    let mut bench = Patch::of(FILE, numbered(40, &[]), numbered(40, &[10, 30])).open(80, 8);
    bench.press(&[Move::FoldHeld, Move::Bottom]);
    bench.mark(&[held(FILE, 10..=10, "a", false)]);
    assert!(bench.press(&[Move::Top]).contains("- line 10"));
    bench.press(&[Move::Bottom]);
    bench.viewer.add_marks([], true);
    assert!(
        bench
            .press(&[Move::FoldHeld, Move::FoldHeld, Move::Top])
            .contains("1 held or inert line, 27 unchanged")
    );
}

#[test]
fn a_mark_never_folds_a_line_that_is_on_screen() {
    let mut bench = new_file(200, 12);
    bench.press(&[Move::FoldHeld]);
    bench.viewer.jump(FILE, Side::New, Some(100));
    let before = bench.draw();
    let after = bench.mark(&[marked(FILE, 1..=200, Mark::Inert, "Moved.")]);
    assert_eq!(after.replace("·+", " +"), before);
    assert!(bench.press(&[Move::Top]).contains("held or inert lines"));
}

#[test]
fn a_line_counts_as_seen_once_it_was_drawn_even_before_its_mark() {
    let mut bench = new_file(100, 11);
    bench.press(&[Move::Bottom]);
    let not_run = |lines| marked(FILE, lines, Mark::NotRun, "No passing test runs this.");
    let waived = MarkedLines { allowed: true, ..not_run(70..=70) };
    bench.mark(&[not_run(9..=12), not_run(50..=50), waived]);
    assert_eq!(bench.viewer.reading(), Reading { lines: 5, unseen: 3, before: 0 });
    bench.viewer.jump(FILE, Side::New, Some(50));
    assert_eq!(bench.unseen(), 3);
    bench.draw();
    assert_eq!(bench.unseen(), 2);
}

#[test]
fn a_mark_on_a_file_without_lines_is_a_note_at_its_top() {
    let mut patch = Patch::of("a.txt", numbered(9, &[]), numbered(9, &[5]));
    patch.add("logo.png", None, Some(b"\0png"));
    let mut bench = patch.open(80, 6);
    let far = marked("logo.png", u32::MAX - 1..=u32::MAX - 1, Mark::Unknown, "It is binary.");
    bench.mark(&[far]);
    assert_eq!(bench.unseen(), 1);
    assert!(bench.press(&[Move::Bottom]).contains("? unknown  It is binary."));
    assert_eq!(bench.unseen(), 0);
}

#[test]
fn marks_read_no_file_that_is_out_of_sight() {
    let mut patch = Patch::default();
    let paths: Vec<String> = (0..500).map(|number| format!("{number:03}.py")).collect();
    for path in &paths {
        patch.add(path, None, Some(numbered(100, &[]).as_bytes()));
    }
    let mut bench = patch.open(80, 24);
    for path in &paths {
        let lines = (1..=100).map(|line| marked(path, line..=line, Mark::NotRun, "Not run."));
        bench.mark(&lines.collect::<Vec<_>>());
    }
    assert_eq!(bench.viewer.reading(), Reading { lines: 50_000, unseen: 50_000 - 23, before: 0 });
    assert_eq!(*bench.reads.lock().unwrap(), 1);
}
