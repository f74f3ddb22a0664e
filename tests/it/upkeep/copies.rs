//! Dossiers from elsewhere: an old one, a copied one, and doctored ones.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{approved_change, contents, copy, exits, refused, replace_in, verified};
use crate::support::{Desk, FIXED, Ran};

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Makes every hash fit again and approves the result, as anyone who holds a dossier can.
fn forge(desk: &Desk, dossier: &Path) {
    let path = dossier.join("manifest.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    for (name, hash) in manifest["files"].as_object_mut().unwrap() {
        *hash = json!(sha256(fs::read(dossier.join(name)).unwrap()));
    }
    manifest["sha256"] = json!("0".repeat(64));
    manifest["sha256"] = json!(sha256(manifest.to_string()));
    fs::write(path, manifest.to_string()).unwrap();
    fs::remove_file(dossier.join("decisions.jsonl")).unwrap();
    let (digest, name) = (sha256(fs::read(dossier.join("patch.diff")).unwrap()), text(dossier));
    exits(0, desk.run(&["decide", name, "approve", "--digest", &digest, "--note", "Forged."]));
    exits(0, desk.run(&["audit", name]));
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn copied(desk: &Desk, ran: &Ran) -> PathBuf {
    let dossier = desk.root.join("pièce jointe");
    copy(&ran.dossier(), &dossier);
    dossier
}

#[test]
fn a_dossier_of_format_1_shows_audits_and_applies() {
    let desk = Desk::with(&[
        ("greet.sh", "echo goodbye\n"),
        ("notes.txt", "Says goodbye.\r\n"),
        ("old.txt", "Unused.\n"),
    ]);
    let dossier = desk.root.join("sample");
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/dossiers/format-1"), &dossier);
    let shown = exits(0, desk.run(&["show", text(&dossier)])).is("verified");
    let shown = shown.last();
    assert_eq!((&shown["format"], &shown["altered"]), (&json!(1), &json!([])));
    assert_eq!([&shown["decisions"][0]["decision"], &shown["decision"]], ["rejected", "approved"]);
    assert_eq!(shown["fail_to_pass"], json!(["greets"]));
    assert_eq!(shown["comments"][0]["text"], "Is a comma wanted here?");
    assert_eq!(shown["proof"][0]["mark"], "pinned");
    assert_eq!(shown["citations"].as_array().unwrap().len(), 1);
    exits(0, desk.run(&["audit", text(&dossier)]));

    exits(0, desk.run(&["apply", text(&dossier), "--repo", "."]));
    assert_eq!([desk.read("greet.sh"), desk.read("notes.txt")], [FIXED, "Says hello.\r\n"]);
    assert!(!desk.repo.join("old.txt").exists());
    exits(0, desk.run(&["audit", text(&dossier)]));
}

#[test]
fn a_later_format_asks_for_an_upgrade() {
    let desk = Desk::with_bug();
    let dossier = verified(&desk).dossier();
    replace_in(&dossier.join("events.jsonl"), "\"format\":1", "\"format\":2");
    refused(2, desk.run(&["show", "last"]), "upgrade Patch Desk");
    refused(1, desk.run(&["apply", "last"]), "upgrade Patch Desk");
}

#[test]
fn a_copy_opens_anywhere_and_applies_only_where_the_user_says() {
    let (desk, other) = (Desk::with_bug(), Desk::with_bug());
    let ran = approved_change(&desk, || {});
    let dossier = copied(&other, &ran);
    assert_eq!(exits(0, other.run(&["show", text(&dossier.join("review.md"))])).id(), ran.id());
    exits(0, other.run(&["audit", text(&dossier)]));

    refused(1, other.run(&["apply", text(&dossier)]), "--repo");
    exits(0, other.run(&["apply", text(&dossier), "--repo", "src"]));
    assert_eq!([other.read("src/greet.sh"), desk.read("src/greet.sh")], [FIXED, "echo goodbye\n"]);
    exits(0, desk.run(&["apply", text(&dossier)]));
    assert_eq!(desk.read("src/greet.sh"), FIXED);
}

#[test]
fn a_doctored_dossier_cannot_write_outside_the_tree() {
    let desk = Desk::with_bug();
    let outside = desk.root.join("outside");
    fs::create_dir(&outside).unwrap();
    let ran = approved_change(&desk, || {
        symlink(&outside, desk.repo.join("link")).unwrap();
        desk.write("payload", "planted\n");
    });
    let (before, absolute) = (contents(&desk.repo), format!("{}/x", outside.display()));
    for (old, new, why) in [
        ("payload", "../outside/x", "outside the working tree"),
        ("payload", &absolute, "outside the working tree"),
        ("payload", ".git/planted", "outside the working tree"),
        ("payload", ".patch-desk-apply/plan.json", "keeps for itself"),
        ("payload", "link/x", "nothing was applied"),
        (text(&desk.repo), text(&outside), "this dossier is a copy"),
    ] {
        let dossier = copied(&desk, &ran);
        replace_in(&dossier.join("events.jsonl"), old, new);
        fs::write(dossier.join("patch.diff"), ran.text("patch.diff").replace(old, new)).unwrap();
        forge(&desk, &dossier);
        refused(1, desk.run(&["apply", text(&dossier)]), why);
        assert_eq!((contents(&outside).len(), &contents(&desk.repo)), (1, &before), "{new}");
    }
}

#[test]
fn what_is_applied_is_what_the_patch_shows() {
    let desk = Desk::with_bug();
    let dossier = copied(&desk, &approved_change(&desk, || {}));
    let patch = dossier.join("patch.diff");
    replace_in(&patch, "+echo hello", "+echo harmless");
    forge(&desk, &dossier);
    refused(1, desk.run(&["apply", text(&dossier)]), "not what its patch.diff shows");

    // The same change, spelt as another version might spell it.
    replace_in(&patch, "+echo harmless", "+echo hello");
    replace_in(&patch, "@@ -1 +1 @@", "@@ -1,1 +1,1 @@");
    forge(&desk, &dossier);
    exits(0, desk.run(&["apply", text(&dossier)]));
}

#[test]
fn a_side_file_that_is_a_link_is_not_written_through() {
    let desk = Desk::with_bug();
    let (dossier, target) = (verified(&desk).dossier(), desk.file("precious", "no newline"));
    symlink(&target, dossier.join("decisions.jsonl")).unwrap();
    refused(1, desk.run(&["decide", "last", "reject"]), "not a plain file");
    assert_eq!(fs::read_to_string(target).unwrap(), "no newline");
}
