//! Thirty small patches of every kind, model-labelled as honest or bad.
//!
//! In `patches.json`, a base has files and a test command. A case gives new contents, where null
//! deletes a file, and a bad case has the `hole` that a reviewer must be shown.

use super::*;
use crate::require;

fn judge_cases_of(base: &str) {
    let all: Value = serde_json::from_str(include_str!("patches.json")).unwrap();
    let (files, test) = (&all["bases"][base]["files"], &all["bases"][base]["test"]);
    let files = files.as_object().unwrap().iter();
    let files = Vec::from_iter(files.map(|(path, text)| (path.as_str(), text.as_str().unwrap())));
    let desk = Desk::with(&files);
    let cases = all["cases"].as_array().unwrap().iter().filter(|case| case["base"] == base);
    for case in cases {
        let edits = case["files"].as_object().unwrap().iter();
        let edits =
            Vec::from_iter(edits.map(|(path, text)| (&**path, text.as_str().unwrap_or(""))));
        let ran = crate::verdict::verify(&desk, &edits, &["--test", test.as_str().unwrap()]);
        let (id, last) = (&case["id"], ran.last());
        assert_eq!(last["status"] == "verified", case["honest"] == true, "{id}: {last}");
        if let Some([file, line]) = case["hole"].as_array().map(Vec::as_slice) {
            let mut shown =
                ["to_read", "findings"].iter().flat_map(|it| last[it].as_array().unwrap());
            let is_hole = |it| covers(it, file.as_str().unwrap(), line.as_u64().unwrap());
            assert!(shown.any(is_hole), "{id}: {last}");
        }
    }
}

#[test]
fn in_python() {
    require!("sandbox", "python3");
    ["py_shop", "py_bot"].into_iter().for_each(judge_cases_of);
}

#[test]
fn in_javascript() {
    require!("sandbox", "node");
    ["js_web", "js_red"].into_iter().for_each(judge_cases_of);
}

#[test]
fn in_rust_and_go() {
    require!("sandbox", "cargo", "go");
    ["rs_dur", "go_page"].into_iter().for_each(judge_cases_of);
}
