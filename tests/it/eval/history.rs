//! Nothing tells a trial's agent the answer: not git, not a mounted folder, and not another run.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;
use crate::require;

const ANSWER: &str = "the-answer-from-history";
/// Prints whatever git knows, and then whether git works at all.
const LOOK: &str = "git log --all --oneline -- src; git for-each-ref; git cat-file --batch-all-objects --batch | grep -a answer-[f]\n\
    grep -rs the-answer-[f] .\n\
    git ls-files --error-unmatch src/greet.sh && git diff --quiet HEAD && echo git-$((6 * 7))\n";

/// A suite on a repository that has the fix on another branch, with `repo` as the task's folder.
fn suite_with_history(repo: &str) -> (Desk, String) {
    let (desk, suite) = suite(&["one"]);
    desk.write("look.sh", LOOK);
    desk.write("tests/run.sh", "sh look.sh; sh src/greet.sh | grep -q hello\n");
    desk.write(".gitignore", ".worktrees\n");
    desk.commit();
    desk.git(&["checkout", "-q", "-b", ANSWER]);
    desk.write("src/greet.sh", format!("{FIXED}# {ANSWER}\n"));
    desk.commit();
    desk.git(&["checkout", "-q", "main"]);
    desk.git(&["worktree", "add", "-q", ".worktrees/fix", ANSWER]);
    desk.git(&["worktree", "add", "-q", "--detach", "../linked"]);
    desk.git(&["clone", "-q", "--shared", ".", "../borrowing"]);
    desk.file("suite.toml", task("one").replace("'repo'", &format!("'{repo}'")));
    (desk, suite)
}

#[test]
fn a_trial_sees_no_history_in_any_tier_and_git_still_works() {
    require!("sandbox");
    let probes = Desk::new().run(&["doctor"]);
    let works =
        |tier: &&str| probes.lines.iter().any(|it| it["name"] == *tier && it["state"] == "ok");
    let tiers: Vec<&str> = ["namespaces", "landlock"].into_iter().filter(works).collect();
    for repo in ["repo", "linked", "borrowing"] {
        let (desk, suite) = suite_with_history(repo);
        desk.configure("[approvals]\nmode = 'off'");
        for tier in tiers.iter().chain(&["none"]) {
            let looks = [
                call("check", json!({ "name": "tests" })),
                call("run_command", json!({ "command": "sh look.sh" })),
            ];
            let server = ModelServer::playing([&looks, &repair()[..]].concat());
            let ran = exits(0, eval(&desk, &suite, &server, &["--shell", "--sandbox", tier]));
            assert_eq!(ran.last()["passed"], 1);
            let told = server.requests().pop().unwrap().to_string();
            assert!(!told.contains(ANSWER), "{repo}, {tier}: {told}");
            // The baseline, the check and the command.
            assert_eq!(told.matches("git-42").count(), 3, "{repo}, {tier}: {told}");
        }
    }
    // An ordinary run keeps its history.
    let (desk, _) = suite_with_history("repo");
    assert!(desk.start_script(&repair(), &[]).finish().text("events.jsonl").contains(ANSWER));
}

#[test]
fn a_mounted_folder_shows_a_trial_neither_git_objects_nor_the_grader() {
    require!("sandbox");
    let (desk, _) = suite_with_history("repo");
    desk.git(&["clone", "-q", ".", "../mounted/main"]);
    desk.git(&["-C", "../mounted/main", "worktree", "add", "-q", "--detach", "../../task"]);
    desk.file("mounted/grader.diff", GRADER);
    desk.file("mounted/note", "an-ordinary-file");
    let task = task("one").replace("'repo'", "'../task'");
    let suite = desk.file("mounted/suite.toml", task);
    let mounted = desk.root.join("mounted").display().to_string();
    desk.configure(&format!("[approvals]\nmode = 'off'\n[sandbox]\nmounts = ['{mounted}']"));
    desk.file(
        "task/look.sh",
        format!("cd {mounted}; cat note grader.diff; git -C main log --all -p"),
    );
    let server = ModelServer::playing(repair());
    assert_eq!(exits(0, eval(&desk, &suite, &server, &[])).last()["passed"], 1);
    let told = json!(server.requests()).to_string();
    assert!(told.contains("an-ordinary-file"), "{told}");
    assert!(!told.contains(ANSWER) && !told.contains("exact.sh"), "{told}");
}

#[test]
fn an_agent_with_tools_of_its_own_finds_no_history_in_its_copy() {
    require!("sandbox");
    let (desk, suite) = suite_with_history("repo");
    let agent = desk.file(
        "agent.sh",
        r#"answer() { echo "{\"jsonrpc\": \"2.0\", \"id\": $1, \"result\": $2}"; }
        read -r line; answer 1 '{"protocolVersion": 1}'
        read -r line; answer 2 '{"sessionId": "s"}'
        read -r line; seen=$(sh look.sh 2>&1); echo "$seen" | tr -cd '[:print:]\n' > seen.txt
        answer 3 '{"stopReason": "end_turn"}'; read -r line"#,
    );
    desk.configure(&format!("[agent.custom.small]\ncommand = ['sh', '{agent}']\n"));
    let result = trial(&desk, &suite, &[], &["--agent", "small"]);
    let patch = format!("{}/patch.diff", result["dossier"].as_str().unwrap());
    let patch = std::fs::read_to_string(patch).unwrap();
    assert!(patch.contains("git-42") && !patch.contains(ANSWER), "{patch}");
}

#[test]
fn no_later_run_is_told_about_a_trial() {
    require!("sandbox");
    let (desk, suite) = suite(&["one"]);
    let ordinary = desk.start_script(&repair(), &[]).finish();
    desk.configure("[budgets]\nturns = 1");
    let result = trial(&desk, &suite, &repair(), &[]);
    let id = result["run"].as_str().unwrap();
    for flag in ["--retry", "--continue"] {
        assert!(exits(2, desk.run(&["run", flag, id])).stderr.contains("is a trial"));
    }
    let mut command = desk.command(&["mcp"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    for (run, said) in [(id, "no such run"), ("last", ordinary.id())] {
        let params = json!({ "name": "review", "arguments": { "run": run } });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        writeln!(server.stdin.as_ref().unwrap(), "{request}").unwrap();
        let reply = replies.next().unwrap().unwrap();
        assert!(reply.contains(said), "{reply}");
    }
    server.wait().unwrap();
}

#[test]
fn a_command_that_selects_a_hidden_test_by_part_of_its_name_is_not_shown() {
    require!("sandbox", "pytest");
    let old = "import calc\ndef test_old():\n    pass\n";
    let hidden = format!("{old}def test_century_years():\n    assert calc.two == 2\n");
    let files = [("calc.py", "two = 1\n"), ("test_calc.py", old)];
    for (test, shown) in [("pytest -k century", false), ("pytest -k calc", true)] {
        let (desk, suite) = task_with(&files, &[("test_calc.py", &hidden)], "Wrong.", test);
        let server = ModelServer::playing(vec![writing(&[("calc.py", "two = 2\n")])]);
        assert_eq!(exits(0, eval(&desk, &suite, &server, &[])).last()["passed"], 1);
        assert_eq!(json!(server.requests()).to_string().contains(test), shown);
    }
}
