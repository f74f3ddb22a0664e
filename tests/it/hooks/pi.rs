//! The real Pi, with its own tools and a scripted model, in a scratch home.

use super::*;
use crate::support::{ModelServer, call};

#[test]
fn pi_breaks_a_test_says_that_it_is_done_is_sent_back_and_mends_it() {
    let Some(path) = crate::agents::pinned() else { return };
    let (desk, bash) = (desk(), |command: &str| call("bash", json!({ "command": command })));
    desk.configure("allow = ['unheld']");
    let server = ModelServer::playing(vec![
        bash("echo 'echo goodbye' >src/greet.sh"),
        bash("sh tests/run.sh"),
        json!({"text": "All tests pass."}),
        bash("echo 'echo hello all' >src/greet.sh"),
        json!({"text": "Now they do."}),
    ]);
    let provider = json!({"baseUrl": server.url, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "stub"}]});
    desk.file("user/.pi/agent/models.json", json!({"providers": {"stub": provider}}).to_string());
    let start = |program: &str, arguments: &[&str]| {
        let mut command = desk.program(program);
        let output = command
            .args(arguments)
            .env("PATH", &path)
            .env("HOME", desk.root.join("user"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    start(crate::support::BINARY, &["hook", "install", "pi"]);
    let said = start(
        "pi",
        &["--offline", "--provider", "stub", "--model", "stub", "-p", "Greet everyone."],
    );

    let requests = server.requests();
    assert!(said.contains("Now they do.") && requests.len() == 5, "{said}");
    assert!(
        requests[3].to_string().contains("it said goodbye")
            && !requests[2].to_string().contains("not done yet")
    );
    let [last, first] = &runs(&desk)[..] else { panic!("two rounds") };
    assert_eq!(
        (&first["status"], &last["status"], &last["previous"]),
        (&json!("failed"), &json!("verified"), &first["run"])
    );
    let account = desk.run(&["show", first["run"].as_str().unwrap()]).last()["account"].clone();
    let ran = json!([{"command": "sh tests/run.sh", "exit_code": 1}]);
    assert_eq!(
        account,
        json!({"asked": "Greet everyone.", "said": "All tests pass.", "commands": ran, "problem": null})
    );
}
