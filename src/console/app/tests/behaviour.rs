//! What keys do, where no terminal and no host are needed to see it.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;

use super::screens::{inbox, snapshot};
use super::{Bench, Message, Start, story};
use crate::console::request::Effect;
use crate::console::sender::RunUpdate;
use crate::eval::{self, Progress, Sheet};
use crate::protocol::{Ask, Command, Origin, Side, Topic};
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
        .sees("To read");
}

#[test]
fn keys_that_were_queued_before_the_review_was_drawn_are_dropped() {
    let mut bench = Bench::run(|_| story::working());
    let ended = RunUpdate::Records(story::records(story::doubtful(&bench.dossier)));
    bench.app.receive(Message::Run(bench.dossier.clone(), ended));
    bench.app.tick(Instant::now());
    bench.burst("aq");
    assert!(bench.sees("To read").app.overlay.is_none());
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
    bench.press("c").burst("first\rax second");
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
    let keys: Vec<char> = "jkgG[]{}123456\t\r\x1b\x1bzvaxcCdrfbiy/nNwsoFH V?:你".chars().collect();
    let sizes = [(40, 12), (47, 13), (80, 24), (120, 27), (150, 36), (12, 4)];
    let step = (0..150usize, 0..36usize, select(keys), select(sizes.to_vec()));
    for_all(4, (proptest::bool::ANY, vec(step, 200)).no_shrink(), |(is_feature, steps)| {
        let mut bench = Bench::run(if is_feature { story::feature } else { story::doubtful });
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
        bench.sees("rows.push").sees("still reading the patch").press(keys);
        bench.hear(story(&bench.dossier));
        let screen = bench.screen(80, 14);
        assert!(screen.contains("2 files"), "{screen}");
        assert_eq!(screen.contains("b=2"), last_line_shows, "{screen}");
    }
}

/// Starts the run of a bench that shows its first files, and freezes its patch.
fn freeze(bench: &mut Bench) -> String {
    let started = bench.mailbox.messages.iter().find(|it| matches!(it, Message::Launched(_)));
    bench.app.receive(started.unwrap());
    bench.hear(vec![story::started("verify"), story::frozen(&bench.dossier)]);
    bench.screen(200, 50)
}

#[test]
fn first_files_that_the_patch_does_not_start_with_give_way_to_it_with_the_keys_typed_at_them() {
    let mut bench = Bench::early(|files| files[0].path = "src/other.ts".to_owned());
    bench.sees("src/other.ts").press("jjjjcA remark");
    let screen = freeze(&mut bench);
    assert!(screen.contains("M records.ts"), "{screen}");
    assert!(!screen.contains("src/other.ts") && !screen.contains("A remark"), "{screen}");
}

#[test]
fn keys_typed_at_the_first_files_mark_nothing_and_reach_no_other_screen() {
    let mut bench = Bench::early(|_| {});
    bench.sees("rows.push").press("r\x1b/rows\r\x1b\x1brfix it\r");
    let screen = freeze(&mut bench);
    assert!(screen.contains("0/2 reviewed") && screen.contains("/rows 1 of"), "{screen}");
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

fn working() -> Bench {
    Bench::run(|_| story::working())
}

#[test]
fn words_that_are_no_command_stay_in_their_field() {
    inbox().press("/api/users fails\r").sees("Unknown command").sees("› /api/users fails");
    working().press("t/src is wrong\r").sees("Unknown command").sees("›/src is wrong");
    working().press(":rnu it fails\r").sees("Unknown command").sees(":rnu it fails");
}

#[test]
fn a_command_does_not_join_a_report_that_was_kept_for_later() {
    let mut bench = inbox();
    bench.press("a draft\x1b/filter refused\r").sees("All 1").burst("/filter records\r");
    assert!(!bench.sees("All 4").sees("› a draft").app.is_launching());
}

#[test]
fn ctrl_c_closes_only_the_field_that_it_is_pressed_in() {
    let mut bench = inbox();
    bench.press("a draft\x1b").control('f').press("refused").sees("All 1");
    bench.control('c').sees("All 5").sees("› a draft");
}

#[test]
fn a_sentence_that_begins_with_q_stops_no_run() {
    let mut bench = working();
    bench.press("query the cache\r");
    assert!(bench.app.take_effects().is_empty());
}

#[test]
fn lines_that_are_pasted_for_the_agent_stay_apart() {
    let mut bench = working();
    bench.press("t").burst("one\rtwo\r");
    assert!(
        matches!(bench.commands.try_recv(), Ok(Command::Steer { text, .. }) if text == "one two")
    );
}

#[test]
fn repainting_and_suspending_work_in_a_field() {
    let mut bench = Bench::run(story::doubtful);
    bench.press("chalf").control('l').control('z').press(" done").sees("half done");
    assert!(matches!(bench.app.take_effects()[..], [Effect::Repaint, Effect::Suspend]));
}

impl Bench {
    /// A vault's request, with a little over 47 hours left.
    fn is_asked(&mut self, id: &str) -> &mut Self {
        let ask = Ask {
            id: id.to_owned(),
            topic: Topic::Action,
            summary: "publish-notes from the release bot".to_owned(),
            action: "{\n  \"tag\": \"v1.2.0\",\n  \"text\": \"\u{1b}[2J\"\n}".to_owned(),
            digest: crate::util::text::sha256(id),
            rule: "high".to_owned(),
            reason: "Actions of this type are high risk.".to_owned(),
            asked: Timestamp::now(),
            deadline: Timestamp::now() + SignedDuration::from_secs(47 * 3600 + 59),
            origin: Origin::Vault { vault: "/srv/vault".to_owned(), item: "notes-12".to_owned() },
        };
        self.app.context.queue.post(&ask, &crate::approval::Requester::run(id)).unwrap();
        self.app.receive(Message::Requests(self.app.context.queue.pending()));
        self
    }

    fn waiting(&self) -> Vec<String> {
        self.app.context.queue.pending().into_iter().map(|ask| ask.id).collect()
    }
}

#[test]
fn the_vault_view_shows_payload_risk_reason_and_time_left() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.is_asked("1aaaaa").sees("1 request waiting");
    assert!(matches!(bench.app.take_effects()[..], [Effect::Bell]));
    bench.app.open_request(None).unwrap();
    snapshot("request", &mut bench);
    bench
        .press("x")
        .sees("Deny this request?")
        .press("stale\r")
        .sees("denied by dev, via console: stale");
    assert!(bench.waiting().is_empty());
}

#[test]
fn an_answer_without_an_id_never_lands_on_a_request_that_was_not_read() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.press("/approve").is_asked("1aaaaa").press("\r").sees("came only just now");
    bench.is_asked("2bbbbb").sees("2 requests").press("/approve\r").sees("Give the id");
    assert_eq!(bench.waiting(), ["1aaaaa", "2bbbbb"]);
    bench.press("/approve 2bbbbb\r");
    assert_eq!(bench.waiting(), ["1aaaaa"]);
}

#[test]
fn a_dialog_answers_the_request_that_it_shows_and_prose_typed_at_it_answers_nothing() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.is_asked("1aaaaa").app.open_request(None).unwrap();
    bench.press("ab\r");
    assert_eq!(bench.waiting(), ["1aaaaa"]);

    bench.press("\x1b").app.open_request(None).unwrap();
    bench.press("a").sees("Approve this request?").is_asked("2bbbbb").press("\r");
    assert_eq!(bench.waiting(), ["2bbbbb"]);
}

#[test]
fn a_request_opens_over_a_report_that_is_being_typed() {
    let mut bench = Bench::new(|_| Start::Home);
    bench.press("half a rep").is_asked("1aaaaa").control('p').sees("Payload");
    bench.press("\x1bort").sees("› half a report");
}

#[test]
fn ctrl_c_in_the_reason_for_a_denial_stops_no_run() {
    let mut bench = Bench::run(|_| story::working());
    bench.is_asked("1aaaaa").control('p').press("xno").sees("Deny this request?").control('c');
    assert!(bench.app.overlay.is_none() && bench.commands.is_empty());
}

fn sample() -> Bench {
    sample_with(|_| {})
}

fn sample_with(change: impl FnOnce(&mut Sheet)) -> Bench {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/evals/format-1");
    let mut sheet = eval::Gathered::read(&[folder.into()]).unwrap().sheet(None).unwrap();
    change(&mut sheet);
    Bench::new(|_| Start::Grid(Box::new(Progress::over(sheet))))
}

#[test]
fn grid() {
    snapshot("grid", sample().press("jjjl"));
}

#[test]
fn a_trial_whose_dossier_is_elsewhere_says_so_and_the_inbox_is_a_command_away() {
    let mut bench = sample();
    bench.press("G$\r").sees("query #2").sees("is on another machine");
    bench.press(":inbox\r").sees("New run").press("/grid\r").sees("16 of 16 graded");
}

#[test]
fn a_narrow_grid_has_its_whole_legend_and_its_cells_in_line() {
    let mut bench = sample_with(|sheet| sheet.design.tasks[1] = "中位数".repeat(9));
    for width in [40, 55, 130] {
        let screen = bench.screen(width, 30);
        assert!(screen.contains("! verified but failed") && screen.contains("○ not graded"));
        let column = |row: usize, sign| screen.lines().nth(row)?.chars().position(|c| c == sign);
        assert!(column(2, '1').is_some(), "{screen}");
        assert_eq!([column(3, '✓'), column(4, '✓')], [column(2, '1'); 2], "{screen}");
    }
}
