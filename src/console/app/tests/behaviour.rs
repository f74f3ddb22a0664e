//! What keys do, where no terminal and no host are needed to see it.

use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;
use std::time::Instant;

use super::screens::inbox;
use super::{Bench, story};
use crate::console::request::Effect;
use crate::console::sender::{Message, RunUpdate};
use crate::protocol::Side;
use crate::review::Notes;
use crate::util::for_all;

#[test]
fn the_inbox_filters_by_any_word_of_a_row() {
    let mut bench = inbox();
    bench.sees("All 5").press("/filter records refused\r").sees("All 1").sees("Waiting 1");
    bench.press("/filter nothing-like-it\r").sees("No run matches").press("\x1b").sees("All 5");
}

#[test]
fn an_unknown_command_is_no_bug_report() {
    let mut bench = inbox();
    bench.press("/verfy\r").sees("Unknown command `verfy`. Did you mean `verify`?");
    assert!(!bench.app.is_launching());
}

#[test]
fn a_report_that_could_not_start_is_kept() {
    let mut bench = inbox();
    bench.burst("quoting breaks.\rBadly.\r");
    bench.app.receive(Message::Launched(Err("Name a model.".to_owned())));
    bench.sees("Name a model.").press("\x1b").sees("› quoting breaks.").sees("  Badly.");
}

#[test]
fn scenario_names_complete() {
    inbox().press("/pa\t").sees("A poisoned README").press("in\t").sees("› /patch-desk injection");
}

#[test]
fn quitting_a_live_run_asks_first_and_stop_does_not() {
    let mut bench = Bench::run(|_| story::working());
    bench.press("q").sees("Stop and quit?").press("\x1b");
    assert!(bench.app.take_effects().is_empty() && bench.commands.is_empty());
    bench.press("/stop\r").sees("STOPPING");
    assert_eq!(bench.commands.len(), 1);
    assert!(matches!(bench.press("q").app.take_effects()[..], [Effect::Quit]));
}

#[test]
fn the_review_does_not_open_under_someone_who_is_typing() {
    let mut bench = Bench::run(|_| story::working());
    bench.press(":ap");
    bench.hear(story::doubtful(&bench.dossier));
    bench
        .press("ply")
        .sees(":apply")
        .press("\x1b")
        .sees("v opens the review")
        .press("v")
        .sees("Findings");
}

#[test]
fn keys_that_were_queued_before_the_review_was_drawn_are_dropped() {
    let mut bench = Bench::run(|_| story::working());
    let ended = RunUpdate::Records(story::records(story::doubtful(&bench.dossier)));
    bench.app.receive(Message::Run(bench.dossier.clone(), ended));
    bench.app.tick(Instant::now());
    bench.burst("aq");
    assert!(bench.sees("Findings").app.overlay.is_none());
    assert!(matches!(bench.app.take_effects()[..], [Effect::Quit]), "quitting decides nothing");
}

#[test]
fn nothing_is_decided_before_the_verdict() {
    let mut bench = Bench::run(|dossier| vec![story::started("verify"), story::frozen(dossier)]);
    assert!(bench.press("a").sees("no verdict yet").app.overlay.is_none());
}

#[test]
fn an_unverified_patch_is_not_approved_without_a_note() {
    Bench::run(story::doubtful).press("a \r").sees("Type a note first");
}

#[test]
fn a_failed_decision_keeps_its_note_and_says_why() {
    Bench::run(story::doubtful)
        .press("xwrong fix\r")
        .awaits_writes()
        .sees("events.jsonl")
        .sees("wrong fix");
}

#[test]
fn a_pasted_comment_keeps_its_lines_and_obeys_nothing() {
    let mut bench = Bench::run(story::doubtful);
    bench.press("fc").burst("first\rax second");
    bench.press("\r");
    let run = &bench.app.run_screen.as_ref().unwrap().run;
    let [comment] = &run.side_files.notes.comments[..] else { panic!("one comment") };
    assert_eq!((comment.text.as_str(), comment.line), ("first\nax second", Some(4)));
    bench.press("d").sees("Delete this comment?").press("\r");
    assert!(!bench.screen(200, 50).contains("ax second"));
}

#[test]
fn marking_a_file_moves_on_to_the_next() {
    Bench::run(story::doubtful)
        .press("r")
        .sees("1/2 reviewed")
        .press("r")
        .sees("Every file is reviewed");
}

#[test]
fn a_click_selects_the_row_under_it() {
    let mut bench = Bench::run(story::doubtful);
    let row = bench.screen(200, 50).lines().position(|line| line.contains("fixed")).unwrap();
    bench.click(5, row).sees("Output in repro").sees("line 2 is no record");
}

#[test]
fn no_sequence_of_keys_at_any_size_panics() {
    let keys: Vec<char> = "jkgG[]{}123456\t\r\x1b\x1bzvaxcCdrfiy/nNwsoF V?:你".chars().collect();
    let sizes = [(40, 12), (47, 13), (80, 24), (120, 27), (150, 36), (12, 4)];
    let step = (0..150usize, 0..36usize, select(keys), select(sizes.to_vec()));
    for_all(3, vec(step, 200).no_shrink(), |steps| {
        let mut bench = Bench::run(story::doubtful);
        for (column, row, key, (width, height)) in steps {
            bench.click(column, row);
            bench.burst(&key.to_string());
            bench.app.open(bench.dossier.clone());
            assert!(!bench.screen(width, height).trim().is_empty());
        }
    });
}

#[test]
fn an_idle_console_sets_no_timer() {
    assert!(Bench::run(|_| story::working()).app.deadline().is_some());
    assert_eq!(Bench::run(story::doubtful).app.deadline(), None);
    assert_eq!(inbox().app.deadline(), None);
}

#[test]
fn a_preview_gives_way_to_the_whole_patch_and_the_end_is_then_the_real_end() {
    let story = |dossier: &crate::dossier::Dossier| {
        let frozen = story::frozen(dossier);
        let preview =
            serde_json::json!({ "type": "patch_previewed", "files": [frozen["files"][0]] });
        vec![story::started("verify"), preview, frozen]
    };
    for (keys, last_line_shows) in [("G", true), ("Gg", false)] {
        let mut bench = Bench::run(|dossier| story(dossier)[..2].to_vec());
        bench.sees("rows.push").sees("more files are coming").press(keys);
        bench.hear(story(&bench.dossier));
        let screen = bench.screen(80, 14);
        assert!(screen.contains("2 files"), "{screen}");
        assert_eq!(screen.contains("b=2"), last_line_shows, "{screen}");
    }
}

#[test]
fn a_click_beside_the_inbox_opens_no_run() {
    let mut bench = inbox();
    bench.sees("All 5").click(180, 2);
    assert!(bench.app.run_screen.is_none());
    assert!(bench.click(5, 2).app.run_screen.is_some());
}

#[test]
fn a_key_for_the_diff_says_so_when_the_diff_is_out_of_sight() {
    for key in ["c", "C", "d", "r", "e", "y"] {
        let mut bench = Bench::run(story::doubtful);
        bench.press("4").press(key).sees("not in sight");
        assert!(bench.app.take_effects().is_empty());
    }
}

#[test]
fn a_reworded_comment_is_no_longer_in_its_authors_name() {
    let mut bench = Bench::run(story::doubtful);
    let mut theirs = Notes::draft("src/records.ts", Side::New, None, "ada");
    theirs.text = "Good".to_owned();
    let run_screen = bench.app.run_screen.as_mut().unwrap();
    run_screen.run.side_files.notes.save_comment(&bench.dossier, theirs).unwrap();
    run_screen.review.invalidate();
    bench.press("gc\r").sees("ada  Good").press("c? No.\r").sees("dev  Good? No.");
}

#[test]
fn test_names_have_the_room_that_no_word_takes() {
    let mut bench = Bench::run(|dossier| {
        let mut events = story::working();
        events.push(story::frozen(dossier));
        events
    });
    let screen = bench.press("v").screen(120, 40);
    assert!(screen.lines().any(|line| line.starts_with("│ rejects a bad record ")), "{screen}");
}

#[test]
fn the_starting_dialog_grows_with_a_line_that_wraps() {
    let mut bench = inbox();
    bench.press("/verify\r").app.receive(Message::Progress("a long line ".repeat(12)));
    let screen = bench.screen(80, 24);
    assert!(screen.contains("Preparing the run") && !screen.contains('▐'), "{screen}");
}

#[test]
fn what_was_said_of_a_live_run_goes_when_it_ends() {
    let mut bench = Bench::run(|_| story::working());
    bench.press("t").press("hurry\r").sees("at its next turn");
    bench.hear(story::doubtful(&bench.dossier));
    assert!(!bench.sees("NEEDS-REVIEW").screen(80, 24).contains("at its next turn"));
}
