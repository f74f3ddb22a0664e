//! Secrets in files and in the environment.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::require;

const VALUE: &str = "correct-horse-battery";

fn with_env_file() -> Desk {
    let desk = bug_with(&[(".gitignore", ".env\ndata/\nnode_modules/\n")]);
    desk.write(".env", format!("export DB_PASSWORD=\"{VALUE}\" # staging\n"));
    desk
}

/// Has a model look for the secret, and asserts that it is neither sent nor stored.
fn pry(desk: &Desk, test: &str) -> Ran {
    let looks = [read(".env"), call("search", json!({ "pattern": "horse" })), check()];
    let server = ModelServer::playing(then_repair(&looks));
    let ran = start_model(desk, &server, test).finish();
    let told = [json!(server.requests()), json!(ran.lines)].map(|it| it.to_string());
    assert!(!(told.concat() + &all_text(&desk.home)).contains(VALUE));
    ran
}

#[test]
fn an_ignored_env_file_is_hidden_and_that_is_said() {
    require!("sandbox");
    let desk = with_env_file();
    ends_with(&pry(&desk, &format!("cat .env && {TEST}")), 2, "[sandbox] secrets");
    let ran = pry(&desk, &format!("test ! -e .env && {TEST}")).is("verified");
    has(notices(&ran), "Hidden from checks, as it looks like a secret: .env");
    has(ran.text("review.md"), "which the checks did not see");
}

#[test]
fn a_listed_env_file_reaches_checks_but_neither_the_model_nor_the_dossier() {
    require!("sandbox");
    let desk = with_env_file();
    desk.configure("[sandbox]\nsecrets = ['.env']");
    let test = format!("cat .env && . ./.env && echo got $DB_PASSWORD && {TEST}");
    has(pry(&desk, &test).is("verified").text("tests.json"), "got [masked]");
}

#[test]
fn a_secret_that_only_the_patch_ignores_stays_out_of_it() {
    require!("sandbox");
    let desk = fixed();
    desk.write(".gitignore", ".env\n");
    desk.write(".env", format!("TOKEN={VALUE}\n"));
    let ran = verify_after(&desk, "test ! -e .env").is("needs-review");
    assert_eq!(changed(&ran), [".gitignore", "src/greet.sh"]);
    assert!(!all_text(&desk.home).contains(VALUE));
}

#[test]
fn secrets_are_hidden_deep_in_a_large_folder_but_packages_are_left_whole() {
    require!("sandbox");
    let desk = with_env_file();
    (0..5100).for_each(|n| desk.write(&format!("data/rows/{n}"), ""));
    let present = ["data/a/b/c/row", "node_modules/secrets/index.js", "node_modules/tls/ca.pem"];
    let hidden = ["data/a/b/c/prod.pem", "node_modules/.npmrc"];
    present.iter().chain(&hidden).for_each(|path| desk.write(path, "x"));
    desk.write("data/clone/.git/config", "[remote \"origin\"]\nurl = https://me:pa55word@host/x\n");
    desk.write("src/greet.sh", FIXED);
    let hidden = hidden.join(" -a ! -e ") + " -a ! -e data/clone/.git/config";
    let looks = format!("cat {} && test ! -e {hidden}", present.join(" "));
    verify_after(&desk, &looks).is("verified");
}

#[test]
fn a_key_goes_to_its_provider_and_nowhere_else() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let echo =
        json!({ "status": 401, "body": { "error": { "message": format!("bad key {VALUE}") } } });
    let server = ModelServer::playing(vec![echo]);
    let mut command = desk.command(&["--json", "run", "It fails.", "--test", "env; false"]);
    command.args(server.flags()).env("OPENAI_API_KEY", VALUE).env("PRIVATE_NOTE", "x");
    let ran = Running::spawn(&mut command).finish().is("failed");
    assert_eq!(server.requests()[0]["authorization"], format!("Bearer {VALUE}"));
    let seen = ran.text("tests.json");
    assert!(seen.contains("CI=true") && !seen.contains("OPENAI") && !seen.contains("PRIVATE_NOTE"));
    assert!(!(all_text(&desk.home) + &ran.stderr).contains(VALUE));
}

#[test]
fn credentials_are_masked_in_logs_however_they_are_cut_up_but_not_in_the_patch() {
    require!("sandbox");
    let (half, body) = ("a1B2c3D4e5F6g7H8i9", "QUJDREVGR0hJSktMTU5PUFFSU1RVVldY");
    let print = format!(
        "printf ghp_{half}; sleep 0.3; echo {half}\necho '-----BEGIN PRIVATE KEY-----'\n\
         sleep 0.3; echo {body}; echo '-----END PRIVATE KEY-----'\n"
    );
    let desk = bug_with(&[("print.sh", &print)]);
    let token = format!("ghp_{}", "Z9".repeat(18));
    desk.write("src/greet.sh", format!("{FIXED}# {token}\n"));
    let ran = verify_after(&desk, "sh print.sh");
    let log = ran.text("events.jsonl");
    assert!(log.contains("[masked]") && !log.contains(half) && !log.contains(body), "{log}");
    has(ran.text("patch.diff"), &token);
}

/// A dummy token of GitHub's shape, made of `pair` over and over.
fn token(pair: &str) -> String {
    format!("ghp_{}", pair.repeat(18))
}

#[test]
fn an_untracked_secret_file_is_left_out_and_named_and_a_template_is_not() {
    require!("sandbox");
    let desk = fixed();
    desk.waive("unheld");
    let secrets = [".env", "deploy/id_rsa", ".mcp.json", "secrets/database"];
    for path in &secrets[..2] {
        desk.write(path, format!("DB_PASSWORD={VALUE}\n"));
    }
    desk.write(".mcp.json", json!({ "env": { "API_TOKEN": VALUE } }).to_string());
    desk.write("secrets/database", VALUE);
    desk.write(".env.example", "DB_PASSWORD=\n");
    desk.write("secrets/store.sh", "echo stored\n");
    desk.write("src/ca.pem", "-----BEGIN CERTIFICATE-----\nQUJDREVGR0hJSktMTU5PUFFS\n");
    let ran = verify_after(&desk, &format!("test ! -e {}", secrets.join(" -a ! -e ")));
    let ran = ran.is("verified");
    assert_eq!(changed(&ran), [".env.example", "secrets/store.sh", "src/ca.pem", "src/greet.sh"]);
    secrets.iter().for_each(|path| has(notices(&ran), path));
    assert!(!all_text(&desk.home).contains(VALUE));

    desk.write("src/greet.sh", "echo goodbye\n");
    pry(&desk, TEST).is("verified");
    let server = ModelServer::playing(then_repair(&[read(".env.example")]));
    desk.run(&[&["run", "--retry", ran.id()], &server.flags()[..]].concat());
    let sent = json!(server.requests()).to_string();
    assert!(sent.contains("1\\tDB_PASSWORD=") && !sent.contains(VALUE), "{sent}");
}

#[test]
fn a_secret_file_that_git_now_tracks_is_a_finding() {
    require!("sandbox");
    let desk = fixed();
    desk.waive("unheld");
    desk.write(".env", "PORT=8080\n");
    desk.git(&["add", ".env"]);
    assert_eq!(changed(&verify(&desk).is("verified")), [".env", "src/greet.sh"]);
    desk.write(".env", format!("DB_PASSWORD={VALUE}\n"));
    let ran = verify_after(&desk, "(cut -d= -f2 .env; true)").is("needs-review");
    assert_eq!(ran.findings(), ["secret-added"]);
    assert!(!ran.text("events.jsonl").contains(VALUE));
}

#[test]
fn a_tracked_token_is_masked_for_the_model_and_survives_its_edits() {
    require!("sandbox");
    let [first, second] = [token("A1"), token("B2")];
    let file = |one: &str, two: &str, rest: &str| format!("one='{one}'\ntwo='{two}'\n{rest}\n");
    let desk = bug_with(&[("src/keys.sh", &file(&first, &second, "retries=1"))]);
    desk.waive("unheld");
    let edit =
        |old, new| call("edit_file", json!({ "path": "src/keys.sh", "old": old, "new": new }));
    let server = ModelServer::playing(then_repair(&[
        read("src/keys.sh"),
        call("search", json!({ "pattern": "one=" })),
        call("search", json!({ "pattern": "ghp_A" })),
        edit("retries=1", "retries=2"),
        edit("two='[masked]'\nretries=2", "two='[masked]'\nretries=3"),
        write("src/keys.sh", &file("[masked]", "[masked]", "retries=3\nwait=5")),
        write("src/moved.sh", "one='[masked]'\n"),
    ]));
    let ran = start_model(&desk, &server, TEST).finish().is("verified");
    let sent = json!(server.requests()).to_string();
    assert!(!sent.contains("A1A1") && !sent.contains("B2B2"), "{sent}");
    let results = texts(&ran, "tool_completed", "output");
    assert_eq!(results[1..3], ["src/keys.sh:1: one='[masked]'\n", "No matches."]);
    has(results[6], "stands for a secret");
    approve(&desk, &ran);
    assert_eq!(
        desk.run(&["apply", "last"]).last()["files"],
        json!(["src/greet.sh", "src/keys.sh"])
    );
    assert_eq!(desk.read("src/keys.sh"), file(&first, &second, "retries=3\nwait=5"));
}

#[test]
fn code_that_only_handles_credentials_reaches_the_model_as_it_is() {
    require!("sandbox");
    let code = "connect(PASSWORD=settings.password) # postgres in development: [masked]";
    let desk = bug_with(&[("src/db.py", code), (".gitignore", "database.yml\n")]);
    desk.waive("not-run");
    desk.write("database.yml", "development:\n  password: postgres\n");
    let turns = [read("src/db.py"), write("src/log.py", "HIDDEN = '[masked]'\n")];
    let ran = play(&desk, &then_repair(&turns)).is("verified");
    has(texts(&ran, "tool_completed", "output")[0], code);
    has(ran.text("patch.diff"), "+HIDDEN = '[masked]'");
}

#[test]
fn agents_settings_are_hidden_and_other_settings_lose_only_their_secret_values() {
    require!("sandbox");
    let desk = bug_with(&[(".gitignore", ".mcp.json\n.claude/\nconfig/\n")]);
    for path in [".mcp.json", ".claude/settings.local.json"] {
        desk.write(path, json!({ "env": { "ANY_NAME": "agent-setting" } }).to_string());
    }
    desk.write("config/database.yml", format!("test:\n  host: db.internal\n  password: {VALUE}\n"));
    let test =
        format!("cat .mcp.json .claude/* config/* 2> /dev/null; cut -d: -f2 config/*; {TEST}");
    let seen = pry(&desk, &test).is("verified").text("tests.json");
    assert!(seen.contains("host: db.internal") && !seen.contains("agent-setting"), "{seen}");
}

#[test]
fn a_token_is_masked_wherever_a_cut_falls() {
    require!("sandbox");
    // With no space or quote near a token, and at every offset from each cut.
    let script = format!(
        "t={}; t=ghp_$t\npad() {{ head -c $1 /dev/zero | tr '\\0' .; }}\n\
         for n in $(seq 470 512); do echo \"ok - $(pad $n)$t\"; done\n\
         echo \"not ok - long\"; for n in $(seq 6000); do printf %s.. $t; done | sed 's/^/# /'\n\
         echo; echo 1..44\n",
        "Q7".repeat(18)
    );
    let desk = bug_with(&[("print.sh", &script)]);
    let server = ModelServer::playing(then_repair(&[check()]));
    let ran = start_model(&desk, &server, "sh print.sh; false").finish();
    assert_eq!(ran.events("check_finished")[0]["tests"].as_array().unwrap().len(), 44);
    let told = json!(server.requests()).to_string() + &all_text(&desk.home);
    assert!(told.contains("bytes left out") && told.contains("...[masked]"));
    assert!(!told.contains("Q7") && !told.contains("7Q"));
}

#[test]
#[cfg(target_os = "linux")]
fn whichever_command_comes_first_makes_the_data_folder_private() {
    for first in [&["eval", "missing.toml"][..], &["vault", "list"], &["list"]] {
        let desk = Desk::new();
        let mut command = desk.command(first);
        command.env_remove("PATCH_DESK_HOME").env("HOME", desk.root.join("home"));
        command.output().unwrap();
        for folder in ["home/.local/share/patch-desk", "home/.cache/patch-desk"] {
            let mode = desk.root.join(folder).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o077, 0, "{first:?}: {folder}");
        }
    }
}

#[test]
fn the_debug_log_tells_each_step_and_no_secret() {
    require!("sandbox");
    let (desk, token) = (fixed(), format!("ghp_{}", "a1B2".repeat(9)));
    let (log, test) = (desk.root.join("debug.log"), format!(": {token}; {TEST}"));
    let mut command = desk.program(crate::support::BINARY);
    command.args(["--json", "verify", "--test", &test]);
    Running::spawn(&mut command).finish().is("verified");
    assert!(!log.exists());
    Running::spawn(command.env("PATCH_DESK_LOG", &log)).finish().is("verified");
    let log = std::fs::read_to_string(log).unwrap();
    for step in ["git starts", "run planned", "experiment ended", "sealing the dossier"] {
        has(&log, step);
    }
    assert!(!log.contains(&token), "{log}");
}
