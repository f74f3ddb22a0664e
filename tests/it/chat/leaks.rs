//! Plants a different dummy secret in every place that can hold one, uses every way out of Patch
//! Desk, and looks for them in all that was sent, printed or stored.

use std::process::Command;

use serde_json::{Value, json};

use super::{Chat, Who, on_both, request_id};
use crate::inside::Peer;
use crate::support::{Desk, ModelServer, Running, call, fingerprint, repair};

on_both!(no_planted_secret_reaches_a_model_a_client_a_room_or_the_store);

/// Every planted secret repeats this, so that a piece which a cut left is found as well.
const MARK: &str = "Zq7";
const TEST: &str = "sh tests/print.sh; sh tests/all.sh";
const GRADER: &str =
    "--- /dev/null\n+++ b/tests/t2.sh\n@@ -0,0 +1 @@\n+test \"$(sh src/greet.sh)\" = hello\n";

/// A secret that names its place, and that nothing in its shape gives away.
fn secret(place: &str) -> String {
    format!("{MARK}{place}{MARK}{MARK}")
}

/// A secret in the shape of a GitHub token.
fn token(place: &str) -> String {
    format!("ghp_{:.36}", format!("{MARK}{place}{}", MARK.repeat(12)))
}

/// A repository with a bug, whose test command prints every planted secret that it can reach.
fn planted() -> Desk {
    let desk = Desk::new();
    let root = desk.root.display();
    // One token lies across the cut of a test's name, and another across any cut of the output.
    let print = format!(
        "env; cat .env .mcp.json .claude/* src/keys.sh vault.txt; cut -d: -f2 database.yml\n\
         cd {root}; cat tools/.env tools/.git/config library/id_rsa cargo/config.toml; echo\n\
         echo \"ok 1 - $(head -c 490 /dev/zero | tr '\\0' .){}\"\n\
         printf '# '; for n in $(seq 6000); do printf %s.. {}; done; echo\n",
        token("name"),
        token("long"),
    );
    desk.write("tests/print.sh", print);
    let all = "n=1; for test in tests/t*.sh; do n=$((n + 1))\n\
               sh $test || { printf 'not '; code=1; }; echo \"ok $n - $test\"; done\n\
               echo 1..$n; exit $code\n";
    desk.write("tests/all.sh", all);
    desk.write("tests/t1.sh", "sh src/greet.sh | grep -q hello\n");
    desk.write("src/greet.sh", "echo goodbye\n");
    desk.write("src/keys.sh", format!("key='{}'\n", token("tracked")));
    desk.write(".gitignore", ".mcp.json\n.claude/\ndatabase.yml\n");
    desk.write(".gitattributes", "vault.txt filter=crypt\n");
    desk.write("vault.txt", format!("password={}\n", secret("encrypted")));
    desk.git(&["init", "-q", "-b", "main"]);
    for direction in ["clean", "smudge"] {
        desk.git(&["config", &format!("filter.crypt.{direction}"), "tr A-Za-z N-ZA-Mn-za-m"]);
    }
    desk.commit();

    desk.write(".env", format!("DB_PASSWORD={}\n", secret("untracked")));
    desk.write(".mcp.json", json!({ "env": { "ANY": secret("mcp") } }).to_string());
    desk.write(".claude/settings.local.json", json!({ "any": secret("claude") }).to_string());
    desk.write("database.yml", format!("test:\n  password: {}\n", secret("database")));
    desk.file("tools/.env", format!("TOKEN={}\n", secret("path")));
    desk.file("tools/.git/config", format!("[http]\nheader = {}\n", secret("gitconfig")));
    desk.file("library/id_rsa", secret("pythonpath"));
    let registry = format!("sparse+https://me:{}@registry.invalid/", secret("cargo"));
    desk.file("cargo/config.toml", format!("[registries.own]\nindex = '{registry}'\n"));
    desk
}

fn patch_desk(desk: &Desk, chat: &impl Chat, arguments: &[&str]) -> Command {
    let path = format!("{}/tools:{}", desk.root.display(), std::env::var("PATH").unwrap());
    let mut command = desk.command(arguments);
    command.envs(chat.env()).env("PATH", path).env("PYTHONPATH", desk.root.join("library"));
    command.env("CARGO_HOME", desk.root.join("cargo"));
    command.envs([("OPENAI_API_KEY", secret("provider")), ("DEPLOY_TOKEN", secret("variable"))]);
    command
}

fn no_planted_secret_reaches_a_model_a_client_a_room_or_the_store(chat: &impl Chat) {
    let desk = planted();
    let start =
        |arguments: &[&str]| Running::spawn(patch_desk(&desk, chat, &["--json"]).args(arguments));
    let read = |path: &str| call("read_file", json!({ "path": path }));
    let mut turns = [".env", "src/keys.sh", "vault.txt", "database.yml"].map(read).to_vec();
    turns.push(call("search", json!({ "pattern": "key=|PASSWORD|password" })));
    turns.push(call("check", json!({ "name": "tests" })));
    turns.extend(repair());
    let server = ModelServer::playing([&turns[..], &turns, &turns].concat());
    let report = format!("It says goodbye, also with {}.", secret("variable"));
    let mut outputs: Vec<(String, String)> = Vec::new();
    let mut finish = |name: &str, running: Running| {
        let ran = running.finish();
        outputs.push((format!("the output of {name}"), json!([ran.lines, ran.stderr]).to_string()));
        ran
    };

    let run = [&["run", &report, "--test", TEST], &server.flags()[..]].concat();
    finish("run", start(&run)).is("verified");

    desk.file("grader.diff", GRADER);
    let task = format!("id = 'one'\nrepo = 'repo'\nreport = '{report}'\ntest = '{TEST}'");
    let suite = desk.file("suite.toml", format!("[[task]]\n{task}\ngrade = 'grader.diff'\n"));
    let evaluated = finish("eval", start(&[&["eval", &suite], &server.flags()[..]].concat()));
    assert_eq!(evaluated.last()["passed"], 1, "{evaluated:?}");

    let deploy = json!({ "command": format!("deploy --as {}", secret("variable")) });
    let script = json!([vec![call("run_command", deploy)], repair()].concat()).to_string();
    let script = desk.file("script.json", script);
    let patiently = ["--shell", "--approval-timeout", "10m"];
    let mut asking =
        start(&[&["run", &report, "--test", TEST, "--script", &script], &patiently[..]].concat());
    let id = request_id(&mut asking);
    assert!(chat.until(&format!("Request {id}:")).text.contains("deploy --as [masked]"));
    chat.say(Who::Ada, &format!("deny {id} not today"));
    finish("a run that asks", asking).is("verified");

    desk.write("src/greet.sh", "echo hi\n");
    let failed = finish("verify", start(&["verify", "--test", TEST]));
    assert!(failed.text("tests.json").contains("key='[masked]'"), "{}", failed.text("tests.json"));
    // With no named tests, the client is shown the output itself.
    let broken = "sh tests/print.sh | grep -v ^ok; ! grep -q hi src/greet.sh";
    let mut client = Peer::spawn(&mut patch_desk(&desk, chat, &["mcp", "--test", broken]));
    let answers = [(1, "verify"), (2, "review")].map(|(id, name)| {
        let params = json!({ "name": name });
        client
            .send(json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }));
        client.until(|line| line["id"] == id)
    });
    assert!(answers[0].to_string().contains("[masked]"), "{}", answers[0]);

    desk.write("src/greet.sh", "echo goodbye\n");
    let retry = [&["run", "--retry", failed.id()], &server.flags()[..]].concat();
    finish("run --retry", start(&retry)).is("verified");
    chat.poll(&desk);

    // The provider's key belongs in its header, and nowhere else in a request.
    let mut requests = server.requests();
    assert_eq!(requests.len(), 3 * turns.len());
    for request in &mut requests {
        assert_eq!(request["authorization"].take(), format!("Bearer {}", secret("provider")));
    }
    outputs.push(("the model's requests".to_owned(), Value::from(requests).to_string()));
    outputs.push(("the MCP answers".to_owned(), json!(answers).to_string()));
    outputs.push(("the room".to_owned(), format!("{:?}", chat.posted())));
    for (path, (.., bytes)) in fingerprint(&desk.home) {
        let name = path.strip_prefix(&desk.home).unwrap().display().to_string();
        outputs.push((name, String::from_utf8_lossy(&bytes).into_owned()));
    }
    let bot_token = chat.token().1;
    let leaks = outputs.iter().filter_map(|(place, text)| {
        let at = text.find(MARK).or_else(|| text.find(&bot_token))?;
        Some(format!("{place}: {:.24}", &text[at..]))
    });
    assert_eq!(leaks.collect::<Vec<String>>(), [""; 0]);
}
