//! `eval`: grading, counting, resuming and merging.

mod bundled;
mod checking;
mod grading;
mod grid;
mod history;
mod old_tests;
mod outages;
mod shares;
mod suites;

use serde_json::{Value, json};

use crate::support::{Desk, FIXED, ModelServer, RIDE_ALONG, Ran, call, repair};

/// Runs every script in `tests`, so that a grader can add one.
const ALL_TESTS: &str = "for test in tests/*.sh; do sh $test || exit 1; done";
/// Wants exactly `hello`, where the repository's own test takes any line that holds it.
const GRADER: &str =
    "--- /dev/null\n+++ b/tests/exact.sh\n@@ -0,0 +1 @@\n+test \"$(sh src/greet.sh)\" = hello\n";

fn task(id: &str) -> String {
    format!(
        "[[task]]\nid = '{id}'\nrepo = 'repo'\nreport = 'Task {id}: it says goodbye.'\ntest = '{ALL_TESTS}'\ngrade = 'grader.diff'\n"
    )
}

/// A desk with the usual bug, and the path of a suite that has it under each of these ids.
fn suite(ids: &[&str]) -> (Desk, String) {
    let desk = Desk::with_bug();
    desk.file("grader.diff", GRADER);
    let path = desk.file("suite.toml", ids.iter().map(|id| task(id)).collect::<String>());
    (desk, path)
}

/// A desk with these files, and the path of a suite whose one task has the `hidden` files for its
/// tests, and this report and command.
fn task_with(
    files: &[(&str, &str)],
    hidden: &[(&str, &str)],
    report: &str,
    test: &str,
) -> (Desk, String) {
    let desk = Desk::with(files);
    hidden.iter().for_each(|(path, text)| desk.write(path, text));
    desk.git(&["add", "-A"]);
    desk.file("grader.diff", desk.git(&["diff", "--cached"]));
    desk.git(&["reset", "-q", "--hard"]);
    let task = format!(
        "[[task]]\nid = 'one'\nrepo = 'repo'\nreport = {report:?}\ntest = {test:?}\ngrade = 'grader.diff'\n"
    );
    let path = desk.file("suite.toml", task);
    (desk, path)
}

/// One turn that reads and replaces these files, and submits.
fn writing(files: &[(&str, &str)]) -> Value {
    let (path, content) = files[0];
    let citations =
        json!([{ "path": path, "start": 1, "end": 1, "quote": content.lines().next() }]);
    let writes = files.iter().flat_map(|(path, content)| {
        [
            call("read_file", json!({ "path": path })),
            call("write_file", json!({ "path": path, "content": content })),
        ]
    });
    let turns =
        writes.chain([call("submit", json!({ "summary": "Done.", "citations": citations }))]);
    json!({ "calls": turns.map(|turn| turn["calls"][0].clone()).collect::<Vec<_>>() })
}

/// The id of the task that a request is about.
fn asked(request: &Value) -> String {
    let text = request["messages"].to_string();
    text.split_once("Task ").unwrap().1.split_once(':').unwrap().0.to_owned()
}

/// Fixes `good`, fools the desk on `loose`, and gets any other task wrong, in one request each.
fn reply(request: &Value) -> Value {
    let content = match asked(request).as_str() {
        "good" => FIXED,
        "loose" => "echo hello, goodbye\n",
        _ => "echo hi\n",
    };
    writing(&[("src/greet.sh", content)])
}

fn eval(desk: &Desk, suite: &str, server: &ModelServer, more: &[&str]) -> Ran {
    desk.run(&[&["eval", suite], &server.flags()[..], more].concat())
}

/// One trial that plays these turns.
fn trial(desk: &Desk, suite: &str, turns: &[Value], more: &[&str]) -> Value {
    let script = desk.file("script.json", json!(turns).to_string());
    let ran = exits(0, desk.run(&[&["eval", suite, "--script", &script], more].concat()));
    ran.events("trial_finished")[0].clone()
}

#[track_caller]
fn exits(code: i32, ran: Ran) -> Ran {
    assert_eq!(ran.code, code, "{:#}\n{}", ran.last(), ran.stderr);
    ran
}

#[test]
fn figures_come_from_the_hidden_tests_and_each_trial_has_its_dossier() {
    crate::require!("sandbox");
    let (desk, suite) = suite(&["good", "loose", "wrong"]);
    let (server, before) = (ModelServer::answering(reply), crate::support::fingerprint(&desk.repo));
    let ran = exits(0, eval(&desk, &suite, &server, &["--trials", "2", "-k", "2", "--jobs", "2"]));
    let report = ran.last();
    assert_eq!(report["type"], "eval_completed");
    for figure in ["pass_at_1", "pass_at_k", "pass_hat_k"] {
        assert_eq!(report[figure], 1.0 / 3.0);
    }
    let counts =
        ["graded", "passed", "verified", "verified_but_failed", "input_tokens", "output_tokens"];
    assert_eq!(counts.map(|key| &report[key]), [6, 2, 4, 2, 60, 30]);
    assert_eq!(report["caveats"], json!([]));

    let read =
        |kind: &str| std::fs::read_to_string(report["files"][kind].as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&read("json")).unwrap(), *report);
    assert!(read("markdown").contains("| `loose` | 0 of 2 | 0.0% | 0.0% | 2 | 2 | 0 | 30 |"));
    for trial in ran.events("trial_finished") {
        let run = trial["run"].as_str().unwrap();
        exits(0, desk.run(&["audit", run]));
        assert_eq!(desk.run(&["show", run]).last()["grade"]["passed"], trial["task"] == "good");
    }
    assert_eq!(desk.run(&["list"]).lines.len(), 6);
    assert!(desk.run(&["list", "--awaiting"]).lines.is_empty());
    assert_eq!(crate::support::fingerprint(&desk.repo), before);
    assert!(desk.leftovers().is_empty());
}

#[test]
fn a_trial_gets_the_verdict_that_verify_gives_whatever_its_grade() {
    crate::require!("sandbox");
    let (desk, suite) = suite(&["one"]);
    let result = trial(&desk, &suite, &[writing(&RIDE_ALONG)], &[]);
    assert_eq!([&result["outcome"], &result["status"]], ["passed", "needs-review"]);
    desk.assert_verify_agrees(result["run"].as_str().unwrap(), ALL_TESTS);
}

#[test]
fn what_would_ask_is_denied_at_once_and_counted() {
    crate::require!("sandbox");
    let (desk, suite) = suite(&["one"]);
    desk.configure("[approvals]\ntimeout = '1h'");
    let turns = [&[call("run_command", json!({ "command": "git push" }))], &repair()[..]].concat();
    let result = trial(&desk, &suite, &turns, &["--shell"]);
    assert_eq!((&result["outcome"], &result["denials"]), (&json!("passed"), &json!(1)));
}

#[test]
fn a_file_is_no_folder_for_results() {
    let (desk, suite) = suite(&["one"]);
    let ran = exits(2, desk.run(&["eval", &suite, "--out", &suite]));
    assert!(ran.stderr.contains("is a file; name a folder"), "{}", ran.stderr);
}

#[test]
fn as_the_first_command_it_stores_nothing_that_others_can_read() {
    use std::os::unix::fs::PermissionsExt;
    crate::require!("sandbox");
    for home_exists in [true, false] {
        let (desk, suite) = suite(&["one"]);
        if home_exists {
            std::fs::set_permissions(&desk.home, PermissionsExt::from_mode(0o755)).unwrap();
        } else {
            std::fs::remove_dir(&desk.home).unwrap();
        }
        trial(&desk, &suite, &repair(), &[]);
        let [evals, merged] = [desk.home.join("evals"), desk.root.join("merged")];
        exits(0, desk.run(&["eval", "merge", "--out", merged.to_str().unwrap()]));

        let stored = [&evals, &merged].map(|folder| crate::support::fingerprint(folder));
        assert_eq!(stored.each_ref().map(|paths| paths.len()), [5, 4]);
        for (path, (mode, ..)) in stored.iter().flatten() {
            assert_eq!(mode & 0o777, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
        }
        for entry in std::fs::read_dir(&desk.home).unwrap().flatten() {
            assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        }
        // A folder that the user made keeps the mode that they gave it.
        let mode = desk.home.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if home_exists { 0o755 } else { 0o700 });
    }
}
