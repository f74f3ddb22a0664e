//! What is typed is not lost, and is not taken for something else.

use super::screens::inbox;
use super::{Bench, story};
use crate::console::request::Effect;
use crate::protocol::Command;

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
