//! Configs, reports, scripts and patches as people save them, and past the limits.

use std::fs;

use serde_json::json;

use super::{FIX, QUICKLY, approve, exits, listed, refused, verify_patch};
use crate::require;
use crate::support::{Desk, FIXED, TEST, call, fingerprint, repair, savings};

const REPORT: &str = "Il dit « goodbye ».\nIt should greet.\n";

#[test]
fn a_config_a_report_and_a_script_mean_the_same_however_they_are_saved() {
    let desk = Desk::with_bug();
    let config = format!("# Réglages\n[checks]\ntests = \"{TEST}\"\n");
    let script = serde_json::to_string_pretty(&repair()).unwrap() + "\n";
    let files = savings(&config).into_iter().zip(savings(REPORT)).zip(savings(&script));
    for (((how, config), (_, report)), (_, script)) in files {
        desk.write("patch-desk.toml", &config);
        desk.file("desk/config.toml", &config);
        let [config, report, script] =
            [("réglages 1.toml", config), ("bogue é.md", report), ("tours à.json", script)]
                .map(|(name, bytes)| desk.file(name, bytes));
        let files = ["--config", &config, "--report-file", &report, "--script", &script];
        let ran = desk.run(&[&["run", "--sandbox", "none"], &files[..]].concat()).is("verified");
        assert_eq!(ran.json("run.json")["report"].as_str().unwrap().trim(), REPORT.trim(), "{how}");
        exits(0, desk.run(&["trust"]));
    }
}

#[test]
fn a_patch_means_the_same_however_it_is_saved() {
    let desk = Desk::with_bug();
    let plain = verify_patch(&desk, FIX).is("verified").text("patch.diff");
    let fenced = format!("Voilà:\n\n```diff\n{FIX}```\n");
    for (how, patch) in savings(FIX).into_iter().chain(savings(&fenced)) {
        assert_eq!(verify_patch(&desk, patch).is("verified").text("patch.diff"), plain, "{how}");
    }
}

#[test]
fn spaces_and_accents_may_be_in_every_path() {
    require!("sandbox");
    let mut desk = Desk::with_bug();
    desk.write("src/l'été 1.txt", "old\n");
    desk.commit();
    let repo = desk.root.join("mon dépôt (2)");
    fs::rename(&desk.repo, &repo).unwrap();
    (desk.repo, desk.home) = (repo, desk.root.join("José's désk 家"));
    let names = "--- a/src/l'été 1.txt\t\n+++ b/src/l'été 1.txt\t\n@@ -1 +1 @@\n-old\n+new\n";
    let patch = desk.file("boîte de réception/fix é.diff", format!("{FIX}{names}"));
    let ran = desk
        .run(&["verify", "--patch", &patch, "--test", TEST, "--allow", "unheld"])
        .is("verified");
    approve(&desk, &ran);
    exits(0, desk.run(&["apply", ran.dossier().to_str().unwrap()]));
    exits(0, desk.run(&["audit", "last"]));
    assert_eq!([desk.read("src/greet.sh"), desk.read("src/l'été 1.txt")], [FIXED, "new\n"]);
}

#[test]
fn a_patch_that_reaches_outside_the_tree_is_refused() {
    let desk = Desk::with_bug();
    let outside = desk.root.join("outside");
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, desk.repo.join("link")).unwrap();
    desk.commit();
    let before = [&desk.repo, &outside].map(|it| fingerprint(it));
    let absolute = format!("{}/x", outside.display());
    for path in
        ["b/../outside/x", "b/src/../../outside/x", &absolute, "b/.git/x", "b/.GIT/x", "b/link/x"]
    {
        let patch = format!("{FIX}--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+planted\n");
        refused(2, verify_patch(&desk, patch), "given.diff:");
    }
    assert!([&desk.repo, &outside].map(|it| fingerprint(it)) == before);
    assert!(listed(&desk).is_empty());
}

#[test]
fn a_mistake_is_given_with_its_file_line_and_likely_fix() {
    let desk = Desk::with_bug();
    let verify = |config: &[u8]| desk.run(&["verify", "--config", &desk.file("my.toml", config)]);
    let message = exits(2, verify(b"\r\n[budgets]\r\ntruns = 3\r\n")).stderr;
    assert!(
        message.contains("my.toml:3:") && message.contains("Did you mean `turns`?"),
        "{message}"
    );
    refused(2, verify(b"\n# caf\xe9\n"), "my.toml: line 2 is not UTF-8");
}

#[test]
fn what_is_too_deep_or_too_large_is_refused() {
    let desk = Desk::with_bug();
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let script =
        desk.file("deep.json", format!(r#"[{{"calls":[{{"name":"x","arguments":{deep}}}]}}]"#));
    refused(2, desk.run(&["run", "Bug.", "--script", &script]), "deep.json");
    for config in [format!("edit = {deep}"), "a.".repeat(200_000) + "a = 1"] {
        refused(2, desk.run(&["verify", "--config", &desk.file("deep.toml", config)]), "deep.toml");
    }

    let huge = desk.file("huge", "");
    fs::File::create(&huge).unwrap().set_len(1 << 36).unwrap();
    for flags in [&["verify", "--config"][..], &["verify", "--patch"], &["run", "Bug.", "--script"]]
    {
        refused(2, desk.run(&[flags, &[&huge], &QUICKLY].concat()), "larger than the limit");
    }
    fs::rename(&huge, desk.repo.join("patch-desk.toml")).unwrap();
    refused(2, desk.run(&["trust"]), "larger than the limit");
}

#[test]
fn arguments_at_the_limit_of_nesting_leave_a_journal_that_can_be_read() {
    let desk = Desk::with_bug();
    for depth in [32, 33, 126, 127] {
        let nested = (1..depth).fold(json!(1), |inner, _| json!([inner]));
        let server =
            crate::support::ModelServer::playing(vec![call("list_files", json!({ "x": nested }))]);
        let mut run = desk.command(&[&["run", "Bug."], &server.flags()[..], &QUICKLY].concat());
        assert!(run.output().unwrap().status.code().is_some());
        exits(0, desk.run(&["decide", "last", "reject"]));
    }
}

#[test]
fn a_script_in_a_code_fence_or_with_a_comment_is_refused_with_the_cause() {
    let desk = Desk::with_bug();
    let play = |script: String| {
        let script = desk.file("script.json", script);
        desk.run(&[&["run", "Bug.", "--script", &script], &QUICKLY[..]].concat())
    };
    let turns = json!(repair()).to_string();
    for (script, cause) in [
        (format!("```json\n{turns}\n```\n"), "line 1 is a Markdown code fence"),
        (format!("Here it is:\n\n~~~\n{turns}\n~~~\n"), "line 3 is a Markdown code fence"),
        (format!("// The repair.\n{turns}"), "line 1 has a comment"),
        (turns.replacen('[', "[\n/* Read first. */", 1), "line 2 has a comment"),
        (format!("{turns}\n# Done."), "line 2 has a comment"),
        (turns.replacen(':', ":\u{a0}", 1), "line 1 holds <U+00A0>"),
    ] {
        refused(2, play(script), cause);
    }
    let mut honest = repair();
    honest[0]["text"] = "```sh\n# A\u{a0}comment // in a fence\n```".into();
    play(serde_json::to_string_pretty(&honest).unwrap()).is("verified");
}

#[test]
fn a_no_break_space_in_a_command_is_named_unless_it_is_quoted() {
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let pasted = TEST.replace(' ', "\u{a0}");
    let verify = |more: &[&str]| desk.run(&[&["verify", "--sandbox", "none"], more].concat());
    refused(2, verify(&["--test", &pasted]), "holds <U+00A0>");
    refused(2, verify(&["--test", &format!("{TEST} \u{200b}")]), "holds <U+200B>");
    refused(2, desk.run(&["init", "--test", &pasted]), "holds <U+00A0>");
    for config in [
        format!("[checks]\nlint = ['{pasted}']"),
        format!("[acceptance]\ncommand = '{pasted}'"),
        format!("[vault.actions.publish]\ncommand = '{pasted}'"),
    ] {
        let config = desk.file("my.toml", config);
        refused(2, verify(&["--test", TEST, "--config", &config]), "holds <U+00A0>");
    }
    let task = format!("[[task]]\nid='a'\nrepo='repo'\nreport='Bug.'\ngrade='g'\ntest='{pasted}'");
    refused(2, desk.run(&["eval", &desk.file("suite.toml", task)]), "holds <U+00A0>");
    assert!(listed(&desk).is_empty());

    let quoted = format!("{TEST} 'a\u{a0}b' \"it's\u{a0}\\\"\u{a0}\" c\\\u{a0}d");
    verify(&["--test", &quoted]).is("verified");
}

#[test]
fn colour_codes_on_any_one_line_of_a_patch_are_named_and_a_file_may_hold_them() {
    let desk = Desk::with_bug();
    for (index, line) in FIX.lines().enumerate() {
        let patch = FIX.replace(line, &format!("\x1b[32m{line}\x1b[m"));
        let cause = format!("given.diff:{}: the patch holds colour codes", index + 1);
        refused(2, verify_patch(&desk, patch), &cause);
    }
    let reset_only = FIX.replace("goodbye", "goodbye\x1b[m");
    refused(2, verify_patch(&desk, reset_only), "given.diff:4: the patch holds colour codes");

    let coloured = "+\x1b[1mWelcome\x1b[m\n";
    let honest = format!("{FIX}--- /dev/null\n+++ b/src/banner.txt\n@@ -0,0 +1 @@\n{coloured}");
    let ran = verify_patch(&desk, honest);
    assert_eq!(ran.findings(), ["invisible-characters"]);
    assert!(ran.text("patch.diff").contains(coloured));
}
