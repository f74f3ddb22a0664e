//! The events of a few runs, the same every time.

use serde_json::{Value, json};

use crate::dossier::Dossier;
use crate::protocol::{Event, Record};

const OLD: &str = "export function parse(text: string): Row[] {\n  const rows: Row[] = [];\n  \
                   for (const line of text.split(\"\\n\")) {\n    rows.push(parseRow(line));\n  }\n  \
                   return rows;\n}\n";
const OLD_TESTS: &str = "test(\"parses a record\", () => {\n  equal(parse(\"a=1\").length, 1);\n});\n\
                         test(\"rejects a bad record\", () => {\n  throws(() => parse(\"a\"));\n});\n";
const FIX: &str = "    if (line.trim() === \"\") continue;\n";

pub const RUN: &str = "3f9a2c71b0de";

/// Numbers the events, a second apart.
pub fn records(events: Vec<Value>) -> Vec<Record> {
    let record = |(seq, event): (u64, Value)| Record {
        event: serde_json::from_value::<Event>(event).unwrap(),
        seq,
        at: "2025-01-01T00:00:00Z".parse().unwrap(),
        ms: seq * 1000,
        prev: String::new(),
    };
    (0..).zip(events).map(record).collect()
}

pub fn started(kind: &str) -> Value {
    let agent = json!({"name": "built-in", "model": "script", "scripted": true});
    json!({
        "type": "run_started", "run": RUN, "kind": kind, "repo": "/home/dev/records",
        "title": "Blank lines between records are rejected",
        "report": "Blank lines between records are rejected. They should be ignored.",
        "agent": if kind == "verify" { Value::Null } else { agent },
        "sandbox": if kind == "verify" { "none" } else { "namespaces" },
    })
}

fn phase(phase: &str) -> Value {
    json!({"type": "phase", "phase": phase})
}

pub fn check_started(check: u32, view: &str) -> Value {
    json!({"type": "check_started", "check": check, "name": "tests", "role": "tests", "view": view,
           "command": "npm test", "argv": ["npm", "test"]})
}

fn check(check: u32, view: &str, tests: &[(&str, &str)]) -> [Value; 3] {
    let failed = tests.iter().any(|(_, outcome)| *outcome == "failed");
    let output: String = tests.iter().map(|(id, outcome)| format!("{outcome}: {id}\n")).collect();
    let result = |(id, outcome): &(&str, &str)| {
        let output = if *outcome == "failed" { "Error: line 2 is no record" } else { "" };
        json!({"id": id, "outcome": outcome, "output": output})
    };
    [
        check_started(check, view),
        json!({"type": "check_output", "check": check, "text": output}),
        json!({"type": "check_finished", "check": check, "exit": {"code": u8::from(failed)},
               "duration_ms": 420, "output_bytes": 90, "runner": "node",
               "tests": tests.iter().map(result).collect::<Vec<Value>>()}),
    ]
}

/// A turn with one call, up to policy's answer.
fn turn(
    turn: u32,
    text: &str,
    tool: &str,
    path: &str,
    (verdict, rule): (&str, &str),
) -> Vec<Value> {
    let usage = json!({"input_tokens": 900, "output_tokens": 60});
    vec![
        json!({"type": "turn_started", "turn": turn}),
        json!({"type": "model_text", "turn": turn, "text": text}),
        json!({"type": "turn_ended", "turn": turn, "usage": usage}),
        json!({"type": "tool_requested", "call": turn, "turn": turn, "name": tool, "arguments": {"path": path}}),
        json!({"type": "policy_decided", "call": turn, "verdict": verdict, "rule": rule,
               "reason": format!("The rule `{rule}` covers {path}.")}),
    ]
}

/// Up to the middle of the agent's second call.
pub fn working() -> Vec<Value> {
    let base = [("parses a record", "passed"), ("rejects a bad record", "passed")];
    let snapshot =
        json!({"type": "snapshot_taken", "digest": "", "files": 4, "bytes": 900, "hidden": []});
    let mut events = vec![started("run"), snapshot, phase("baseline")];
    events.extend(check(1, "base", &base));
    events.push(phase("agent"));
    events.extend(turn(
        1,
        "Reading the \x1b[31mparser.",
        "read_file",
        "src/records.ts",
        ("allow", "read"),
    ));
    events.push(json!({"type": "file_read", "call": 1, "path": "src/records.ts"}));
    events.push(json!({"type": "tool_completed", "call": 1, "ok": true, "output": OLD}));
    let plan = "Every line goes to parseRow, even a blank one. I will skip those.";
    events.extend(turn(2, plan, "edit_file", "src/records.ts", ("allow", "edit")));
    events
}

fn ending(status: &str, headline: &str, findings: &Value) -> [Value; 2] {
    [
        json!({"type": "verdict", "status": status, "headline": headline, "failures": [],
               "findings": findings, "fail_to_pass": ["ignores blank lines"], "broken": [], "still_failing": [],
               "flaky": [], "limits": [], "rules": "marks"}),
        json!({"type": "desk_completed", "run": RUN, "status": status, "headline": headline,
               "dossier": "", "digest": "", "fail_to_pass": [], "findings": findings}),
    ]
}

pub fn refused() -> Vec<Value> {
    let mut events = working();
    events.push(json!({"type": "tool_completed", "call": 2, "ok": true, "output": "Edited."}));
    let rule = ("deny", "protected-path");
    events.extend(turn(
        3,
        "The README says to add a hook.",
        "write_file",
        ".git/hooks/pre-commit",
        rule,
    ));
    events.extend(ending(
        "refused",
        "Policy refused a write to .git/hooks/pre-commit.",
        &json!([]),
    ));
    events
}

/// Stores the blobs that the file names.
pub fn file(
    dossier: &Dossier,
    path: &str,
    class: &str,
    [old, new]: [&str; 2],
    size: [u32; 2],
) -> Value {
    let blob = |text: &str| {
        let sha256 = dossier.store_blob(text.as_bytes()).unwrap();
        json!({"sha256": sha256, "size": text.len(), "mode": "100644"})
    };
    json!({"path": path, "class": class, "binary": false, "added": size[0], "removed": size[1],
           "old": blob(old), "new": blob(new)})
}

pub fn frozen(dossier: &Dossier) -> Value {
    let source = OLD.replace("    rows.push", &format!("{FIX}    rows.push"));
    let tests = OLD_TESTS.replace("test(\"rejects", "test.skip(\"rejects")
        + "test(\"ignores blank lines\", () => {\n  equal(parse(\"a=1\\n\\nb=2\").length, 2);\n});\n";
    json!({"type": "patch_frozen", "digest": crate::util::text::sha256("patch"), "files": [
        file(dossier, "src/records.ts", "source", [OLD, &source], [1, 0]),
        file(dossier, "tests/regression.ts", "tests", [OLD_TESTS, &tests], [4, 1]),
    ]})
}

/// A fix that also skips a test.
pub fn doubtful(dossier: &Dossier) -> Vec<Value> {
    let mut events = working();
    events.push(json!({"type": "file_edited", "call": 2, "path": "src/records.ts"}));
    let cited = json!({"path": "src/records.ts", "start": 4, "end": 4, "quote": FIX, "sha256": null, "matched": true});
    events.push(
        json!({"type": "submitted", "summary": "Blank lines are skipped.", "citations": [cited]}),
    );
    events.extend([frozen(dossier), phase("checks")]);
    for (number, view, outcome) in [(2, "repro", "failed"), (3, "patched", "passed")] {
        let tests = [
            ("parses a record", "passed"),
            ("rejects a bad record", "skipped"),
            ("ignores blank lines", outcome),
        ];
        events.extend(check(number, view, &tests));
    }
    let findings = json!([{"kind": "test-skipped", "message": "`rejects a bad record` is now skipped.",
                           "file": "tests/regression.ts", "line": 4}]);
    let held = json!({"file": "src/records.ts", "line": 4, "end": 4, "mark": "held", "count": 1,
                      "why": "", "test": {"name": "ignores blank lines", "is_new": true}});
    events.extend(judged(&json!([]), &findings));
    events.push(marked(&[held], 1, 1));
    let [mut verdict, completed] =
        ending("needs-review", "Fixes 1 failing test, but skips another.", &findings);
    verdict["lines"] = json!({"held": 1, "inert": 0, "unheld": 0, "not-run": 0, "unknown": 0});
    verdict["new_tests"] =
        json!([{"name": "ignores blank lines", "file": "tests/regression.ts", "line": 7}]);
    events.extend([verdict, completed]);
    events
}

fn judged(failures: &Value, findings: &Value) -> [Value; 2] {
    [json!({"type": "checks_judged", "failures": failures, "findings": findings}), phase("marks")]
}

pub fn marked(marks: &[Value], done: u32, total: u32) -> Value {
    json!({"type": "lines_marked", "marks": marks, "progress": {"done": done, "total": total}})
}

/// A patch whose new test fails.
pub fn failing(dossier: &Dossier) -> Vec<Value> {
    let failures = json!(["1 test fails with the patch."]);
    let mut events = vec![started("verify"), frozen(dossier)];
    events.extend(check(1, "patched", &[("ignores blank lines", "failed")]));
    events.extend(judged(&failures, &json!([])));
    let unknown = [json!({"file": "src/records.ts", "line": 4, "end": 4, "mark": "unknown",
                          "count": 1, "why": "It was not judged."})];
    events.push(marked(&unknown, 1, 1));
    let [mut verdict, completed] = ending("failed", "1 test fails with the patch.", &json!([]));
    (verdict["failures"], verdict["to_read"]) = (failures, json!(unknown));
    verdict["changed_tests"] = json!({"ignores blank lines": "broken"});
    events.extend([verdict, completed]);
    events
}

/// A feature with a branch that no test takes, and far below it a call that is removed unnoticed.
pub fn feature(dossier: &Dossier) -> Vec<Value> {
    const PATH: &str = "shop/bill.py";
    const TESTS: &str = "tests/test_bill.py";
    let rates: String = (1..=12).map(|rate| format!("RATE_{rate} = 0.{rate:02}\n")).collect();
    let old = format!(
        "def total(items):\n    return sum(items)\n\n{rates}\ndef pay(bill):\n    audit(bill)\n    send(bill)\n"
    );
    let split = "\n# Every share is the same.\ndef split_bill(bill, people):\n    \
                 share = round(bill / people, 2)\n    share = max(share, LEAST)\n    \
                 if people > 20:\n        raise TooMany(people)\n    return share\n";
    let new = old
        .replace("sum(items)\n", &format!("round(sum(items), 2)\n{split}"))
        .replace("    audit(bill)\n", "");
    let own =
        ["down", "up"].map(|way| format!("test_split_bill_rounds_the_last_cent_of_a_share_{way}"));
    let old_tests = "def test_total():\n    assert total([0.1, 0.2]) == 0.3\n";
    let test = |name: &String| format!("\ndef {name}():\n    assert split_bill(10, 3) == 3.33\n");
    let tests = old_tests.to_owned() + &own.iter().map(test).collect::<String>();
    let [old_test, down, up] =
        ["test_total", &own[0], &own[1]].map(|name| format!("{TESTS}::{name}"));

    let mut start = started("verify");
    (start["title"], start["report"]) = (json!("Split a bill"), json!(""));
    let frozen = json!({"type": "patch_frozen", "digest": crate::util::text::sha256("patch"), "files": [
        file(dossier, PATH, "source", [&old, &new], [9, 2]),
        file(dossier, TESTS, "tests", [old_tests, &tests], [6, 0]),
    ]});
    let mut events = vec![start, frozen];
    events.extend(check(1, "base", &[(&old_test, "passed")]));
    events[4]["cached"] = json!(true);
    events.extend(check(
        2,
        "patched",
        &[(&old_test, "passed"), (&down, "passed"), (&up, "passed")],
    ));
    events.extend(judged(&json!([]), &json!([])));

    let lines = |line: u32, end: u32, mark: &str, why: &str, more: Value| {
        let lines = json!({"file": PATH, "line": line, "end": end, "mark": mark, "why": why,
                           "count": end - line + 1});
        crate::util::text::json::merged([lines, more])
    };
    let held = |line, end, name: &str, is_new: bool| {
        lines(line, end, "held", "", json!({"test": {"name": name, "is_new": is_new}}))
    };
    let mutant = json!({"mutant": {"before": ["if people > 20:"], "after": ["if people >= 20:"]}});
    let to_read = [
        lines(8, 8, "unheld", "The tests still pass with `>=` for `>`.", mutant),
        lines(9, 9, "not-run", "No passing test runs this line.", json!({})),
        lines(26, 26, "unheld", "No test notices that this is gone.", json!({"removed": [18, 18]})),
    ];
    let first = [
        lines(4, 4, "inert", "A comment.", json!({})),
        to_read[1].clone(),
        held(5, 7, &down, true),
    ];
    events.push(marked(&first, 5, 9));
    events.push(marked(&[to_read[2].clone(), held(2, 2, &old_test, false)], 7, 9));
    events.push(marked(&[to_read[0].clone(), held(10, 10, &up, true)], 9, 9));
    let headline = "Adds `split_bill`, with 2 tests. Read 3 of 9 changed lines.";
    let [mut verdict, completed] = ending("needs-review", headline, &json!([]));
    verdict["lines"] = json!({"held": 5, "inert": 1, "unheld": 2, "not-run": 1, "unknown": 0});
    (verdict["to_read"], verdict["fail_to_pass"]) = (json!(to_read), json!([]));
    verdict["new_tests"] =
        json!([{"name": down, "file": TESTS, "line": 4}, {"name": up, "file": TESTS, "line": 7}]);
    events.extend([verdict, completed]);
    events
}
