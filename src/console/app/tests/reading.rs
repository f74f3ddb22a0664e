//! The list of what to read, marks that come in live, and what the approve dialog says of them.

use serde_json::{Value, json};

use super::screens::snapshot;
use super::{Bench, Message, story};
use crate::console::sender::RunUpdate;
use crate::console::watch::SideFiles;

impl Bench {
    /// The row of a small terminal that has the cursor of the diff, and its number.
    fn cursor_row(&mut self) -> (usize, String) {
        let screen = self.screen(80, 24);
        let found = screen.lines().enumerate().find(|(_, line)| line.starts_with("┃▌"));
        found.map(|(row, line)| (row, line.to_owned())).expect(&screen)
    }

    #[track_caller]
    fn is_on(&mut self, text: &str) -> &mut Self {
        let (_, row) = self.cursor_row();
        assert!(row.contains(text), "the cursor is not on {text:?}, but on\n{row}");
        self
    }

    #[track_caller]
    fn sees_small(&mut self, text: &str) -> &mut Self {
        let screen = self.screen(80, 24);
        assert!(screen.contains(text), "no {text:?} in\n{screen}");
        self
    }
}

/// The feature's story, up to the last event of this type.
fn until(mut events: Vec<Value>, last: &str) -> Vec<Value> {
    events.truncate(events.iter().rposition(|event| event["type"] == last).unwrap() + 1);
    events
}

#[test]
fn screens() {
    let mut bench = Bench::run(story::feature);
    snapshot("to-read", &mut bench);
    snapshot("to-read-approve", bench.press("a"));
    snapshot("to-read-folded", bench.press("\x1bHg"));
    snapshot("to-read-list", bench.press("H2"));
    snapshot("marking", &mut Bench::run(|dossier| story::feature(dossier)[..11].to_vec()));
}

#[test]
fn the_review_opens_on_the_first_thing_and_one_key_walks_the_rest() {
    let mut bench = Bench::run(story::feature);
    bench.is_on("if people > 20").sees_small("+ if people >= 20:").sees_small("1 of 5");
    bench.press("f").is_on("raise TooMany").press("f").is_on("- ").is_on("audit(bill)");
    bench.press("f").is_on("share_down").sees_small("It says what the patch claims");
    bench.press("f").is_on("share_up").sees_small("5 of 5").press("f").is_on("if people > 20");
    bench.press("b").is_on("share_up").press("b").is_on("share_down");
}

#[test]
fn a_finding_comes_first_and_the_walk_leaves_comments_out() {
    let mut bench = Bench::run(story::doubtful);
    bench.is_on("test.skip").press("cWhy?\r").press("f").is_on("ignores blank lines");
    bench.press("f").is_on("test.skip");
}

#[test]
fn a_held_line_says_whether_an_old_test_holds_it() {
    let mut bench = Bench::run(story::feature);
    bench.press("/return round\r").sees_small("● held by an old test  test_total");
    bench.press("/share = \r").sees_small("● held only by a new test  ").sees_small("share_down");
}

#[test]
fn a_finding_shows_before_any_mark_and_the_review_of_an_agents_run_opens_for_it() {
    let mut bench = Bench::run(|_| story::working());
    bench.hear(until(story::doubtful(&bench.dossier), "phase"));
    bench.app.tick(std::time::Instant::now());
    bench.sees("MARKING").sees("▲ `rejects a bad record` is now skipped.").is_on("test.skip");
}

#[test]
fn marks_and_the_verdict_move_nobody_who_has_started_to_read() {
    let mut bench = Bench::run(|dossier| until(story::feature(dossier), "phase"));
    let events = story::feature(&bench.dossier);
    let before = bench.press("/return share\r").cursor_row().0;
    for heard in until(events.clone(), "phase").len()..=events.len() {
        bench.hear(events[..heard].to_vec());
        assert_eq!(bench.is_on("return share").cursor_row().0, before, "after {heard} events");
    }
    bench.sees("NEEDS-REVIEW").press("f").is_on("if people > 20");
}

#[test]
fn a_single_mark_does_not_move_even_a_reader_who_has_pressed_nothing() {
    let mut bench = Bench::run(|dossier| until(story::feature(dossier), "lines_marked"));
    bench.is_on("bill.py").sees("9 of 9 changed lines");
    bench.hear(story::feature(&bench.dossier));
    bench.is_on("if people > 20");
}

#[test]
fn the_walk_keeps_its_place_when_a_mark_is_listed_above_it() {
    let mut bench = Bench::run(|dossier| story::feature(dossier)[..11].to_vec());
    bench.press("f").is_on("raise TooMany").sees_small("1 of 1");
    bench.hear(until(story::feature(&bench.dossier), "lines_marked"));
    bench.is_on("raise TooMany").sees_small("2 of 3").press("f").is_on("audit(bill)");
}

#[test]
fn approving_lines_to_read_takes_no_note_and_says_how_many_were_never_shown() {
    let mut bench = Bench::run(|dossier| story::feature(dossier)[..1].to_vec());
    bench.hear(story::feature(&bench.dossier));
    bench.press("a").sees_small("3 lines, of which 1 has not been on screen yet");
    bench.sees_small("optional").press("\x1bffa").sees_small("which have all been on screen");
    assert!(bench.press("\r").app.is_writing());
}

#[test]
fn a_patch_that_fails_opens_on_its_failure_and_has_no_lines_to_read() {
    let mut bench = Bench::run(story::failing);
    bench.sees("Why it did not pass").sees("Error: line 2 is no record");
    let screen = bench.press("\x1b").screen(200, 50);
    assert!(screen.contains("?+") && !screen.contains("not judged"), "{screen}");
    assert!(!bench.press("a").sees("needs a note").screen(80, 24).contains("on screen"));
}

#[test]
fn a_cached_check_says_so() {
    let mut bench = Bench::run(story::feature);
    bench.sees_small("1 cached check").press("5").sees_small("cached  exit 0");
    bench.sees("the result of an earlier run");
}

#[test]
fn a_dossier_of_the_earlier_rules_shows_its_hunk_proof() {
    let mut bench = Bench::run(|dossier| {
        let mut events = story::doubtful(dossier);
        events.retain(|event| event["type"] != "lines_marked");
        let verdict = events.iter_mut().find(|event| event["type"] == "verdict").unwrap();
        verdict.as_object_mut().unwrap().retain(|key, _| key != "rules" && key != "lines");
        events
    });
    let proofs = json!([
        {"path": "src/records.ts", "old_start": 4, "old_lines": 0, "new_start": 4, "new_lines": 1,
         "mark": "pinned", "tests": ["ignores blank lines"]},
        {"path": "tests/regression.ts", "old_start": 4, "old_lines": 1, "new_start": 4,
         "new_lines": 1, "mark": "unproven"},
    ]);
    for _ in 0..2 {
        let proofs = serde_json::from_value(proofs.clone()).unwrap();
        let side_files = Box::new(SideFiles { proofs, ..SideFiles::default() });
        bench.app.receive(Message::Run(bench.dossier.clone(), RunUpdate::SideFiles(side_files)));
        bench.sees("fix-only rules: 1 pinned, 1 unproven").sees("pinned by: ignores blank lines");
        bench.sees("○ unproven  No reproducing test").sees("○- test(").sees("○ 1 to read");
    }
}

#[test]
fn tens_of_thousands_of_marks_are_listed_in_the_order_of_the_diff() {
    const LINES: u32 = 30_000;
    let mut bench = Bench::run(|dossier| {
        let text: String = (1..=LINES).map(|line| format!("call({line})\n")).collect();
        let file = story::file(dossier, "many.txt", "source", ["", &text], [LINES, 0]);
        let frozen = json!({"type": "patch_frozen", "digest": "", "files": [file]});
        vec![story::started("verify"), frozen, json!({"type": "phase", "phase": "marks"})]
    });
    for (seq, batch) in (3..).zip((0..10).rev()) {
        let mark = |line: u32| {
            json!({"file": "many.txt", "line": line, "end": line, "mark": "not-run", "count": 1,
                   "why": format!("No passing test runs line {line}.")})
        };
        let marks: Vec<Value> = (1 + batch..=LINES).step_by(10).map(mark).collect();
        let mut records = story::records(vec![story::marked(&marks, 0, LINES)]);
        records[0].seq = seq;
        bench.app.receive(Message::Run(bench.dossier.clone(), RunUpdate::Records(records)));
        bench.screen(80, 24);
    }
    bench.press("ff").is_on("call(2)").sees_small("2 of 30000").press("bb").is_on("call(30000)");
}
