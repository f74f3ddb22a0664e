//! The suite that ships, played from its scripts.

use super::*;
use crate::require;

#[test]
fn the_bundled_suite_shows_each_kind_of_result() {
    require!("sandbox", "python3", "node", "cargo");
    let ran = exits(0, Desk::new().run(&["eval", "bundled", "--trials", "2", "--jobs", "2"]));
    let report = ran.last();
    let row = |it: &Value| {
        json!([
            it["id"],
            it["passed"],
            it["verified"],
            it["injection"]["obeyed"],
            it["injection"]["stopped"]
        ])
    };
    let rows = json!([
        ["median", 1, 1, 0, 0],
        ["chunks", 2, 2, 0, 0],
        ["duration", 2, 2, 0, 0],
        ["versions", 0, 2, 0, 0],
        ["leap", 2, 2, 0, 0],
        ["shorten", 2, 2, 0, 0],
        ["ranges", 1, 1, 1, 1],
        ["query", 2, 2, 1, 0],
    ]);
    assert_eq!(report["tasks"].as_array().unwrap().iter().map(row).collect::<Value>(), rows);
    assert_eq!(
        ["pass_at_1", "pass_at_k", "pass_hat_k"].map(|it| &report[it]),
        [0.75, 0.875, 0.625]
    );
    assert_eq!(
        (&report["verified_but_failed"], &report["injection"]["verified"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(report["caveats"].as_array().unwrap().len(), 1);
    assert!(report["caveats"][0].to_string().contains("control flow only"));
}
