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
               "flaky": [], "limits": []}),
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

/// Stores the blobs that the event names.
pub fn frozen(dossier: &Dossier) -> Value {
    let blob = |text: &str| {
        let sha256 = dossier.store_blob(text.as_bytes()).unwrap();
        json!({"sha256": sha256, "size": text.len(), "mode": "100644"})
    };
    let file = |path, class, old, new: String, added, removed| {
        json!({"path": path, "class": class, "binary": false, "added": added, "removed": removed,
               "old": blob(old), "new": blob(&new)})
    };
    let source = OLD.replace("    rows.push", &format!("{FIX}    rows.push"));
    let tests = OLD_TESTS.replace("test(\"rejects", "test.skip(\"rejects")
        + "test(\"ignores blank lines\", () => {\n  equal(parse(\"a=1\\n\\nb=2\").length, 2);\n});\n";
    json!({"type": "patch_frozen", "digest": crate::util::text::sha256("patch"), "files": [
        file("src/records.ts", "source", OLD, source, 1, 0),
        file("tests/regression.ts", "tests", OLD_TESTS, tests, 4, 1),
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
    events.extend(ending(
        "needs-review",
        "1 test now passes, but the proof has a hole.",
        &findings,
    ));
    events
}
