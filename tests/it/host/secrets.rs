//! Secrets in files and in the environment.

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
    desk.write("src/greet.sh", FIXED);
    let looks = format!("cat {} && test ! -e {}", present.join(" "), hidden.join(" -a ! -e "));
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
