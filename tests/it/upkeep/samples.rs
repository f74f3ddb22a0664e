//! What a released version stored still opens, whole. `tests/samples/README.md` describes it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{QUICKLY, copy, exits};
use crate::require;
use crate::support::{BINARY, Desk, Ran, Running};

fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/format-1").join(path)
}

fn lines_of(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|it| serde_json::from_str(it).unwrap()).collect()
}

/// What the release showed of each run.
fn shown_runs() -> Vec<Value> {
    let files = fs::read_dir(sample("shown")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().unwrap() == "json").flat_map(|it| lines_of(&it)).collect()
}

/// Later versions may add fields, and must keep every one that the release printed.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .for_each(|(name, then)| assert_keeps(&now[name], then, &format!("{place}.{name}"))),
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[test]
fn the_samples_have_every_status_mark_and_kind_of_finding_of_their_release() {
    let runs = shown_runs();
    let distinct = |list: &str, field: &str| {
        let items = runs.iter().flat_map(|run| run[list].as_array().unwrap());
        items.map(|item| item[field].to_string()).collect::<BTreeSet<_>>().len()
    };
    let statuses: BTreeSet<_> = runs.iter().map(|run| run["status"].to_string()).collect();
    assert_eq!(
        (statuses.len(), distinct("proof", "mark"), distinct("findings", "kind")),
        (7, 5, 22)
    );
}

#[test]
fn every_dossier_shows_audits_and_applies_as_it_did() {
    for mut then in shown_runs() {
        let desk = Desk::new();
        copy(&sample("desk/runs"), &desk.home.join("runs"));
        let run = then["run"].as_str().unwrap().to_owned();
        let now = exits(0, desk.run(&["show", &run]));
        then["dossier"] = now.last()["dossier"].clone();
        assert_keeps(now.last(), &then, &run);
        assert_eq!(now.last()["rules"], "fix-only");
        let printed = desk.command(&["show", &run]).output().unwrap().stdout;
        let printed = String::from_utf8(printed).unwrap();
        assert!(printed.contains("made by the `fix-only` rules"), "{printed}");
        let hunks = printed.lines().filter(|line| line.starts_with("hunk "));
        assert_eq!(hunks.count(), then["proof"].as_array().unwrap().len(), "{printed}");
        exits(0, desk.run(&["audit", &run]));

        let changes = then["changes"].as_array().cloned().unwrap_or_default();
        let blob = |version: &Value| {
            fs::read(now.dossier().join("blobs").join(version["sha256"].as_str()?)).ok()
        };
        for file in &changes {
            let path = file["renamed_from"].as_str().or(file["path"].as_str()).unwrap();
            blob(&file["old"]).iter().for_each(|bytes| desk.write(path, bytes));
        }
        let digest = then["digest"].as_str().unwrap();
        exits(0, desk.run(&["decide", &run, "approve", "--digest", digest, "--note", "Read it."]));
        exits(0, desk.run(&["apply", &run, "--repo", "."]));
        for file in &changes {
            let path = desk.repo.join(file["path"].as_str().unwrap());
            assert_eq!(fs::read(&path).ok(), blob(&file["new"]), "{run}: {file}");
            let is_executable =
                path.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
            assert_eq!(is_executable, file["new"]["mode"] == "100755");
        }
        exits(0, desk.run(&["audit", &run]));
    }
}

/// Grants, trust and a vault's log are tied to their paths, so this shows the copy at `/srv`.
fn start_at_srv(desk: &Desk, arguments: &[&str]) -> Running {
    let script = r#"mount --bind "$0" /srv && cd /srv/shop && exec "$@""#;
    let mut command = desk.program("unshare");
    command.args(["-Urm", "sh", "-c", script]).arg(desk.root.join("srv")).args([BINARY, "--json"]);
    Running::spawn(command.args(arguments).env("PATCH_DESK_HOME", "/srv/desk"))
}

fn run_at_srv(desk: &Desk, arguments: &[&str]) -> Ran {
    exits(0, start_at_srv(desk, arguments).finish())
}

#[test]
fn grants_trust_and_a_vault_go_on_where_they_were() {
    require!("sandbox", "unshare");
    let desk = Desk::new();
    copy(&sample(""), &desk.root.join("srv"));
    // Two requests still wait in the sample, so their deadlines are put off by a century.
    for id in ["4e8115", "7e59f6"] {
        let path = format!("desk/requests/{id}.ask.json");
        let request = fs::read_to_string(sample(&path)).unwrap();
        desk.file(
            &format!("srv/{path}"),
            request.replace(r#""deadline": "20"#, r#""deadline": "21"#),
        );
    }
    desk.file("srv/shop/patch-desk.toml", "shell = true\n");
    let vault = |command: &[&str]| {
        let flags = ["--dir", "/srv/vault", "--config", "/srv/vault.toml"];
        run_at_srv(&desk, &[&["vault"], command, &flags].concat()).lines
    };
    for (now, then) in [
        (run_at_srv(&desk, &["grants"]).lines, "grants"),
        (vault(&["log"]), "vault_log"),
        (vault(&["list", "--all"]), "vault_list"),
    ] {
        let shown = lines_of(&sample(&format!("shown/{then}.jsonl")));
        assert_keeps(&now.into(), &shown.into(), then);
    }
    vault(&["poll"]);
    assert!(desk.root.join("srv/vault/fired/approved.json").exists());
    assert!(!desk.root.join("srv/vault/fired/waiting.json").exists());

    // Only a trusted file can offer the agent a shell.
    desk.file("srv/script.json", r#"[{"text": "Done."}]"#);
    let command = [&["run", "It fails.", "--script", "/srv/script.json"], &QUICKLY[..]].concat();
    assert_eq!(start_at_srv(&desk, &command).until("run_started")["shell"], true);
}

#[test]
fn requests_keep_their_answers_and_those_that_waited_can_be_settled() {
    let desk = Desk::new();
    copy(&sample("desk/requests"), &desk.home.join("requests"));
    for (id, answer) in [
        ("06751e", "approved"),
        ("175421", "approved"),
        ("27eac6", "denied"),
        ("562a4c", "approved"),
        ("83e29e", "approved"),
    ] {
        let refusal = exits(1, desk.run(&["deny", id])).stderr;
        assert!(refusal.contains(&format!("already {answer}")) && refusal.contains("reviewer"));
    }
    // The first answer here is the person's, or the deadline's once that has passed.
    for id in ["4e8115", "7e59f6"] {
        desk.run(&["deny", id]);
        super::refused(1, desk.run(&["approve", id]), "already denied");
    }
}
