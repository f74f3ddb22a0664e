//! Budgets, long output, and stopping.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::require;
use crate::support::{is_running, repair};

fn budgeted(budget: &str) -> Desk {
    let desk = Desk::with_bug();
    desk.configure(&format!("[budgets]\n{budget}"));
    desk
}

fn first_output(ran: &Ran) -> String {
    ran.json("tests.json")["checks"][0]["output"].as_str().unwrap().to_owned()
}

/// Makes a script start processes that ignore TERM, and returns the word that finds them.
fn make_stubborn(desk: &Desk, script: &str) -> String {
    let marker = format!("stubborn{}", desk.root.file_name().unwrap().display());
    let child = format!("sh -c 'trap \"\" TERM; echo up; sleep 999; : {marker}'");
    desk.write(script, format!("({child} &); {child} & wait\n"));
    marker
}

#[test]
fn each_budget_ends_the_run_and_names_its_key() {
    require!("sandbox");
    let budgets = [
        ("requests", "2"),
        ("turns", "2"),
        ("tool_calls", "2"),
        ("tokens", "20"),
        ("journal", "'2KiB'"),
        ("dossier", "'1KiB'"),
    ];
    for (key, amount) in budgets {
        let (desk, server) =
            (budgeted(&format!("{key} = {amount}")), ModelServer::playing(repair()));
        let ran = start_model(&desk, &server, TEST).finish().is("budget-exhausted");
        ends_with(&ran, 1, &format!("`{key}`"));
        assert!(amount != "2" || ran.json("run.json")["counts"]["completed_calls"] == 2, "{key}");
        assert!(SEVEN_FILES.iter().all(|name| ran.dossier().join(name).is_file()));
        assert!(desk.leftovers().is_empty());
    }
}

#[test]
fn a_budget_that_is_just_enough_is_not_spent() {
    require!("sandbox");
    let desk = budgeted("requests = 3\nturns = 3\ntool_calls = 3\ntokens = 45");
    start_model(&desk, &ModelServer::playing(repair()), TEST).finish().is("verified");
}

#[test]
fn a_file_over_the_size_budget_is_neither_read_nor_written() {
    require!("sandbox");
    let (desk, large) = (budgeted("file_size = '1KiB'"), "x".repeat(2000));
    desk.write("large.txt", &large);
    let ran = play(&desk, &then_repair(&[read("large.txt"), write("new.txt", &large)]));
    let told = texts(&ran, "tool_completed", "output");
    told[..2].iter().for_each(|output| has(output, "file size budget"));
    assert_eq!(changed(&ran.is("verified")), ["src/greet.sh"]);
}

#[test]
fn the_runs_clock_ends_a_model_that_never_answers() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let ran = desk.start_script(&[json!({ "delay": 3600 })], &["--timeout", "1s"]);
    ends_with(&ran.finish().is("timeout"), 1, "--timeout");
}

#[test]
fn a_check_that_takes_too_long_leaves_no_process() {
    require!("sandbox");
    let desk = budgeted("check_time = '1s'");
    let marker = make_stubborn(&desk, "src/greet.sh");
    ends_with(&verify(&desk).is("timeout"), 1, "timed out");
    assert!(!is_running(&marker));
}

#[test]
fn each_signal_ends_the_whole_process_tree_and_leaves_a_dossier() {
    require!("sandbox");
    for (signal, name) in
        [(Signal::INT, "Ctrl-C"), (Signal::TERM, "SIGTERM"), (Signal::HUP, "SIGHUP")]
    {
        let desk = Desk::with_bug();
        let marker = make_stubborn(&desk, "tests/run.sh");
        let mut running = desk.start_script(&repair(), &[]);
        // The line shows although nothing follows it.
        running.until("check_output");
        assert!(is_running(&marker));
        running.signal(signal);
        let ran = running.finish().is("aborted");
        ends_with(&ran, 1, name);
        assert!(!is_running(&marker) && desk.leftovers().is_empty());
        assert_eq!(ran.json("tests.json")["checks"][0]["ended"], "cancelled");
    }
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    require!("sandbox");
    let desk = budgeted("output = '4KiB'");
    desk.write("src/greet.sh", FIXED);
    for flood in ["seq 100000", "seq 100000 | tr '\\n' ' '"] {
        let ran = verify_after(&desk, &format!("printf 'FIRST ' && {flood} && echo LAST"));
        let output = first_output(&ran.is("verified"));
        assert!(output.starts_with("FIRST 1") && output.ends_with("LAST\n"), "{output}");
        has(&output, "bytes left out");
        assert!((3000..4200).contains(&output.len()), "{}", output.len());
    }
}

#[test]
fn many_small_writes_make_few_events_and_reruns_keep_little() {
    require!("sandbox");
    let desk = fixed();
    let ran = verify_after(&desk, "for n in $(seq 2000); do echo line $n; done").is("verified");
    let expected: String = (1..=2000).map(|n| format!("line {n}\n")).collect();
    assert_eq!(first_output(&ran), expected);
    for check in ran.json("tests.json")["checks"].as_array().unwrap() {
        let pieces =
            ran.events("check_output").into_iter().filter(|it| it["check"] == check["check"]);
        assert!(pieces.count() as u64 <= check["duration_ms"].as_u64().unwrap() / 100 + 2);
        assert_eq!(check["output"].as_str().unwrap().len() < 1200, check["rerun"] == true);
    }
}
