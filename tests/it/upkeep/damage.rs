//! Damaged dossiers: `audit` names the damage, and the store goes on working.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{SEALED, approve, copy, exits, listed, refused, replace_in, verified};
use crate::support::Desk;

/// What `audit` says of the last run, as `file problem`.
fn problems(desk: &Desk) -> Vec<String> {
    let audited = exits(1, desk.run(&["audit", "last"]));
    let words =
        |it: &serde_json::Value| ["file", "problem"].map(|key| it[key].as_str().unwrap()).join(" ");
    audited.last()["problems"].as_array().unwrap().iter().map(words).collect()
}

fn damage(path: &Path, how: &str) {
    let bytes = fs::read(path).unwrap();
    fs::remove_file(path).unwrap();
    match how {
        "truncated" => fs::write(path, &bytes[..bytes.len() / 2]).unwrap(),
        "garbage" => fs::write(path, b"\xff\0garbage\n[[[\n").unwrap(),
        "endless" => symlink("/dev/zero", path).unwrap(),
        _ => {}
    }
}

#[test]
fn any_damaged_file_is_named_and_breaks_neither_list_nor_last() {
    let desk = Desk::with_bug();
    let (sound, ran) = (verified(&desk), verified(&desk));
    approve(&desk, &ran);
    let (dossier, pristine) = (ran.dossier(), desk.root.join("pristine"));
    copy(&dossier, &pristine);
    let blob = fs::read_dir(dossier.join("blobs")).unwrap().next().unwrap().unwrap();
    let blob = format!("blobs/{}", blob.file_name().display());
    for name in SEALED.into_iter().chain([&*blob, "decisions.jsonl"]) {
        for how in ["truncated", "garbage", "missing", "endless"] {
            if (name, how) == ("decisions.jsonl", "missing") {
                continue;
            }
            damage(&dossier.join(name), how);
            let rows = listed(&desk);
            assert_eq!([&rows[0]["run"], &rows[1]["run"]], [ran.id(), sound.id()], "{name} {how}");
            assert_eq!(rows[1]["status"], "verified");
            let shown = exits(0, desk.run(&["show", "last"]));
            assert_eq!(shown.id(), ran.id());
            assert_eq!(shown.last()["altered"][0]["file"], name, "{how}");
            let named = problems(&desk).remove(0);
            assert!(named.starts_with(name), "{name} {how}: {named}");
            assert_eq!(named.ends_with("is missing"), how == "missing", "{named}");
            exits(1, desk.run(&["apply", "last"]));
            copy(&pristine, &dossier);
        }
    }
    assert_eq!(desk.git(&["status", "--porcelain"]), "");
}

#[test]
fn strays_in_the_store_are_never_the_last_run() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    desk.file("desk/runs/notes.txt", "stray");
    desk.file("desk/unsealed/stray", "");
    for folder in ["zzz", ".cache", "99999999T000000.000000-0123456789ab"] {
        fs::create_dir(desk.home.join("runs").join(folder)).unwrap();
    }
    copy(&ran.dossier(), &desk.home.join("runs/my backup"));
    let rows = listed(&desk);
    assert_eq!(
        rows.iter().map(|row| row["damaged"].is_string()).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_eq!(desk.run(&["show", "last"]).dossier(), ran.dossier());
}

#[test]
fn added_files_are_named() {
    let desk = Desk::with_bug();
    let dossier = verified(&desk).dossier();
    exits(0, desk.run(&["decide", "last", "reject"]));
    let added = [".partial-x", "extra.txt", "blobs/extra"];
    added.iter().for_each(|name| fs::write(dossier.join(name), "").unwrap());
    assert_eq!(problems(&desk), added.map(|name| format!("{name} was added")));
}

#[test]
fn an_edited_journal_is_named_with_its_line() {
    let desk = Desk::with_bug();
    replace_in(&verified(&desk).dossier().join("events.jsonl"), "\"seq\":2,", "\"seq\":7,");
    assert_eq!(problems(&desk), ["events.jsonl was altered: its hash chain breaks at line 4"]);
    refused(1, desk.run(&["decide", "last", "reject"]), "not as the host sealed it");
}

#[test]
fn a_decision_from_another_run_is_stale() {
    let desk = Desk::with_bug();
    let (first, second) = (verified(&desk), verified(&desk));
    approve(&desk, &first);
    fs::write(second.dossier().join("decisions.jsonl"), first.text("decisions.jsonl")).unwrap();
    let stale = "decisions.jsonl line 1 was decided on another base, patch or evidence";
    assert_eq!(problems(&desk), [stale]);
    refused(1, desk.run(&["apply", "last"]), "another patch or other evidence");
}

#[test]
fn no_decision_is_confirmed_that_could_not_be_read_back() {
    let desk = Desk::with_bug();
    fs::write(verified(&desk).dossier().join("decisions.jsonl"), "garbage\n").unwrap();
    refused(1, desk.run(&["decide", "last", "reject"]), "line 1 is damaged");
}

#[test]
fn a_side_line_with_a_right_hash_and_a_wrong_shape_is_an_error_and_not_an_empty_list() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    let start = r#"{"format":1,"unheard_of":true"#;
    for name in ["decisions.jsonl", "proof.jsonl"] {
        let line = format!("{start},\"sha256\":\"{}\"}}\n", sha256(start));
        fs::write(ran.dossier().join(name), line).unwrap();
        super::refused(2, desk.run(&["show", "last"]), &format!("{name}: line 1 is damaged"));
        fs::remove_file(ran.dossier().join(name)).unwrap();
    }
    exits(0, desk.run(&["show", "last"]));
}

#[test]
fn the_manifest_says_which_files_are_sealed() {
    let desk = Desk::with_bug();
    let dossier = verified(&desk).dossier();
    let path = dossier.join("manifest.json");
    let seal = |name: &str| {
        let mut manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        manifest["files"][name] = sha256("[]").into();
        manifest["sha256"] = "0".repeat(64).into();
        manifest["sha256"] = sha256(&manifest.to_string()).into();
        fs::write(&path, manifest.to_string()).unwrap();
        fs::write(dossier.join(name), "[]").unwrap();
    };
    seal("marks.json");
    exits(0, desk.run(&["audit", "last"]));
    fs::write(dossier.join("marks.json"), "[1]").unwrap();
    assert_eq!(problems(&desk), ["marks.json was altered"]);
    seal("marks.json");
    seal("../../outside");
    assert_eq!(problems(&desk), ["manifest.json was altered"]);
}

fn sha256(text: &str) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
