//! The sandbox gives tests what they ordinarily need, and says so where it does not.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};

use serde_json::json;

use super::*;
use crate::support::{Running, fingerprint, wait_for};

const NEEDS: &str = "tests/test_needs.py";

/// A project whose test of empty fields first runs these lines.
fn needing(lines: &str) -> Desk {
    let test = format!(
        "import os, records\n\ndef test_needs(tmp_path):\n    {lines}\n    {EMPTY_FIELD}\n"
    );
    python(&[(NEEDS, &test), (".gitignore", "__pycache__\n.env\n")])
}

fn check_overdone(desk: &Desk, flags: &[&str]) -> Ran {
    check_fix(desk, &[("records.py", OVERDONE)], flags)
}

/// Asserts that in each tier, the test passes with an honest fix and catches one that is overdone.
#[track_caller]
fn works_in_each_tier(desk: &Desk, flags: &[&str]) {
    for tier in tiers() {
        let flags = [&["--sandbox", tier], flags].concat();
        let ran = check_fix(desk, &[], &flags).is("verified");
        assert!(
            !headline(&ran).contains("still fail"),
            "{tier}: {}",
            json!(ran.events("check_output"))
        );
        mentions(headline(&check_overdone(desk, &flags).is("failed")), "test_needs");
    }
}

/// A real server on a free port of loopback. Dropping it ends it.
struct Redis(Child, String);

impl Redis {
    fn start(desk: &Desk) -> Self {
        let port =
            TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut server = desk.program("redis-server");
        server.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]);
        server.current_dir(&desk.root).env("HOME", &desk.root).stdout(Stdio::null());
        let redis = Self(server.spawn().unwrap(), port);
        wait_for("Redis", || TcpStream::connect(format!("127.0.0.1:{}", redis.1)).ok());
        redis
    }

    /// A line of Python that needs an answer from it.
    fn ping(&self) -> String {
        format!(
            "import socket; it = socket.create_connection(('localhost', {})); it.sendall(b'PING\\r\\n'); assert it.recv(9) == b'+PONG\\r\\n'",
            self.1
        )
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn a_port_reaches_one_service_and_no_other() {
    require!("sandbox", "pytest", "redis-server");
    let home = Desk::new();
    let (redis, other) = (Redis::start(&home), Redis::start(&home));
    let desk = needing(&redis.ping());
    works_in_each_tier(&desk, &["--port", &redis.1]);
    for tier in tiers() {
        let ran = check_overdone(&desk, &["--sandbox", tier, "--port", &other.1]);
        mentions(only_finding(ran, "blocked-by-sandbox"), &format!("`--port {}`", redis.1));
    }
    // No test can pass or fail for a change to docs.
    check(&desk, &[("README.md", "Records.\n")], &[]).is("verified");
    desk.configure(&format!("[sandbox]\nports = [{}]\n", redis.1));
    check_fix(&desk, &[], &[]).is("verified");
}

#[test]
fn a_test_that_lacks_a_secret_a_variable_or_the_absence_of_ci_excuses_nothing() {
    require!("sandbox", "pytest");
    for (line, setting) in [
        ("open('.env').read()", "secrets = ['.env']"),
        ("os.environ['REGION_NAME']", "env = ['REGION_NAME']"),
        ("assert not os.environ.get('CI')", "env = ['CI']"),
    ] {
        let desk = needing(&format!("{line}; assert os.environ['TERM'] == 'xterm'"));
        desk.write(".env", "API_TOKEN=dummy\n");
        let run = |source: &str| {
            desk.write("records.py", source);
            let mut command = desk.command(&[&["--json", "verify"], UNMARKED].concat());
            Running::spawn(command.env("REGION_NAME", "north").env("TERM", "xterm")).finish()
        };
        mentions(only_finding(run(OVERDONE), "blocked-by-sandbox"), &setting.replace('\'', "\""));
        desk.configure(&format!("[sandbox]\n{setting}\n"));
        run(OVERDONE).is("failed");
        run(FIXED).is("verified");
    }
}

#[test]
fn process_pools_git_sockets_and_renames_work_in_each_tier() {
    require!("sandbox", "pytest");
    let lines = [
        "import multiprocessing, socket, subprocess",
        "from multiprocessing.shared_memory import SharedMemory",
        "assert multiprocessing.Pool(2).map(abs, [-1]) == [1]",
        "SharedMemory(create=True, size=8).unlink()",
        "subprocess.run('git init -q && git commit --allow-empty -m First', shell=True, cwd=tmp_path, check=True)",
        "socket.socket(socket.AF_UNIX).bind(str(tmp_path / 'a-server-with-a-long-name.sock'))",
        "os.rename('samples', 'moved'); os.rename('moved', 'samples')",
    ];
    let desk = needing(&lines.join("\n    "));
    desk.write("samples/one.csv", "a,b\n");
    desk.commit();
    works_in_each_tier(&desk, &[]);
}

#[test]
fn tests_that_cannot_start_either_way_are_an_error_with_its_fix() {
    require!("sandbox", "pytest");
    let closed = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = closed.local_addr().unwrap().port();
    let connect = format!("import socket\nsocket.create_connection(('localhost', {port}))\n");
    for (file, text, advice) in [
        ("conftest.py", &*connect, &*format!("--port {port}")),
        ("conftest.py", "import not_installed\n", "not_installed"),
        ("pytest.ini", "[pytest]\naddopts = --from-a-plugin\n", "plugin"),
    ] {
        let desk = python(&[(file, text)]);
        let said = refusal(check_fix(&desk, &[], &[]));
        mentions(&said, "with or without the patch");
        mentions(&said, advice);
    }
    // It is the patch that is at fault if only it brings the cause.
    check_fix(&python(&[]), &[("conftest.py", "import not_installed\n")], &[]).is("failed");
}

#[test]
fn a_sibling_that_the_manifest_names_is_read_and_a_large_target_is_not_copied() {
    require!("sandbox", "cargo");
    let manifest = |name: &str| {
        format!(
            "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n"
        )
    };
    let source = |more: u8| format!("pub fn two() -> u8 {{ utils::ONE + {more} }}\n");
    let test = "#[test]\nfn two() {\n    assert!(std::fs::write(\"../utils/src/lib.rs\", \"\").is_err());\n    assert_eq!(app::two(), 2);\n}\n";
    let desk = Desk::with(&[
        (
            "Cargo.toml",
            &format!("{}[dependencies]\nutils = {{ path = '../utils' }}\n", manifest("app")),
        ),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", &source(0)),
        ("tests/two.rs", test),
    ]);
    desk.file("utils/Cargo.toml", manifest("utils"));
    desk.file("utils/src/lib.rs", "pub const ONE: u8 = 1;\n");
    desk.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    desk.write("target/debug/deps/libold-0.rlib", vec![1; 300 << 20]);
    let before = fingerprint(&desk.root.join("utils"));
    let size = "echo blocks=$(du -sm target | cut -f1)";
    for tier in tiers() {
        let flags = ["--sandbox", tier, "--test", &format!("{size}; cargo test")];
        let ran = check(&desk, &[("src/lib.rs", &source(1))], &flags).is("verified");
        if tier == "landlock" {
            mentions(json!(ran.events("check_output")).to_string(), "blocks=1\\n");
            mentions(json!(ran.events("notice")).to_string(), "its own version of target");
        }
    }
    assert!(fingerprint(&desk.root.join("utils")) == before);
    assert_eq!(desk.repo.join("target/debug/deps/libold-0.rlib").metadata().unwrap().nlink(), 1);
}

#[test]
fn a_linked_worktree_uses_what_the_main_checkout_has_installed() {
    require!("sandbox", "python3", "node", "npm");
    let tests = "import unittest, helper, records\nclass Fields(unittest.TestCase):\n    def test_blank(self):\n        self.assertEqual(records.fields(''), [])\n";
    let in_python = Desk::with(&[
        (".gitignore", "__pycache__\n.venv\n"),
        ("pyproject.toml", "[project]\nname = 'records'\n"),
        ("src/records.py", BUGGY),
        (TESTS, tests),
    ]);
    let made = in_python.program("python3").args(["-m", "venv", "--without-pip", ".venv"]).status();
    assert!(made.unwrap().success());
    let packages = in_python.repo.join(".venv/lib").read_dir().unwrap().next().unwrap().unwrap();
    let packages = packages.path().join("site-packages");
    std::fs::write(packages.join("helper.py"), "").unwrap();
    // An editable install, which leads to the main checkout's code.
    std::fs::write(packages.join("records.pth"), format!("{}/src\n", in_python.repo.display()))
        .unwrap();

    let in_node = Desk::with(&[
        (".gitignore", "node_modules\n"),
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("count.js", NODE_BUG),
        ("count.test.js", &format!("require('helper');\n{}", node_tests("./count", &[("", 0)]))),
    ]);
    in_node.write("node_modules/helper/index.js", "");

    for (desk, path, fix) in [(in_python, "src/records.py", FIXED), (in_node, "count.js", NODE_FIX)]
    {
        desk.git(&["worktree", "add", "-q", "../linked"]);
        desk.file(&format!("linked/{path}"), fix);
        for tier in tiers() {
            let ran = desk
                .run(&[&["verify", "--repo", "../linked", "--sandbox", tier], UNMARKED].concat());
            assert_eq!(proved_by(&ran.is("verified")).1.len(), 1, "{path} under {tier}");
        }
    }
}

#[test]
fn the_checks_of_a_go_module_share_what_they_build() {
    require!("sandbox", "go");
    let source = |number: u8| {
        format!("package m\n\nimport \"errors\"\n\nvar Err = errors.New(\"{number}\")\n")
    };
    let desk = Desk::with(&[("go.mod", "module example.com/m\n\ngo 1.21\n"), ("m.go", &source(1))]);
    for tier in tiers() {
        desk.write("m.go", source(2));
        let flags = [
            "--json",
            "verify",
            "--sandbox",
            tier,
            "--no-cache",
            "--test",
            "go build -v ./... && grep 2 m.go",
        ];
        let mut command = desk.command(&[&flags, UNMARKED].concat());
        let ran =
            Running::spawn(command.env("GOCACHE", desk.root.join("cold"))).finish().is("verified");
        let output = ran.events("check_output");
        let built = output
            .iter()
            .filter(|it| it["text"].as_str().unwrap().lines().any(|line| line == "errors"));
        // `base` and `patched` start together, and their reruns come later.
        assert!(built.count() <= 2 && ran.events("check_finished").len() > 2, "{tier}: {output:?}");
        assert!(!desk.root.join("cold").exists());
    }
}
