//! `--annotations github` and `--sarif`. `.ci/packages` checks a log against the SARIF schema.

use std::fs;

use serde_json::{Value, json};

use crate::require;
use crate::support::{Desk, FIXED, TEST, repair};

const UNITTEST: &str = "python3 -m unittest";
const CALC: &str = "def double(n):\n    return n * 2\n";
const TESTS: &str = "import calc, unittest\nclass T(unittest.TestCase):\n    \
    def test_five(self):\n        self.assertEqual(calc.double(5), 10)\n";

struct Told {
    code: i32,
    stdout: String,
    /// The lines that GitHub's runner would obey.
    commands: Vec<String>,
    run: Value,
}

fn tell(desk: &Desk, arguments: &[&str]) -> Told {
    let file = desk.root.join("log.sarif");
    let mut command = desk.command(&arguments[..1]);
    command.args(["--annotations", "github", "--sarif"]).arg(&file).args(&arguments[1..]);
    let done = command.output().unwrap();
    let stdout = String::from_utf8(done.stdout).unwrap();
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    let stderr = String::from_utf8(done.stderr).unwrap();
    assert_eq!(stderr.lines().find(is_command), None);
    let token = stdout.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    let (_, obeyed) = stdout.split_once(&format!("\n::{token}::\n")).unwrap();
    let commands: Vec<String> = obeyed.split_terminator(['\n', '\r']).map(str::to_owned).collect();
    let log: Value = serde_json::from_slice(&fs::read(file).expect(&stderr)).unwrap();
    let run = log["runs"][0].clone();
    assert_eq!(commands.len(), run["results"].as_array().unwrap().len(), "{stdout}");
    Told { code: done.status.code().unwrap(), stdout, commands, run }
}

impl Told {
    fn has(&self, start: &str) -> &str {
        let found = self.commands.iter().find(|command| command.starts_with(start));
        found.unwrap_or_else(|| panic!("no {start} in {}", self.stdout))
    }

    fn result(&self, rule: &str) -> &Value {
        let mut results = self.run["results"].as_array().unwrap().iter();
        results.find(|result| result["ruleId"] == rule).expect(&self.stdout)
    }

    fn place(&self, rule: &str) -> Value {
        let place = &self.result(rule)["locations"][0]["physicalLocation"];
        json!([place["artifactLocation"]["uri"], place["region"]["startLine"]])
    }
}

#[test]
fn lines_to_read_are_placed_and_a_file_name_stays_a_name() {
    require!("sandbox", "python3");
    let desk = Desk::with(&[("calc.py", CALC), ("test_calc.py", TESTS)]);
    desk.write("a b,%0A\n::error::é.py", "\ndef spare(n):\n    return n\n");
    let file = "file=a b%2C%250A%0A%3A%3Aerror%3A%3Aé.py";

    let told = tell(&desk, &["verify", "--test", UNITTEST]);
    assert_eq!((told.code, &told.run["properties"]["status"]), (3, &json!("needs-review")));
    let command = told.has(&format!("::warning {file},line="));
    assert!(command.contains("endLine=3,title=Patch Desk%3A not-run::"), "{command}");
    assert_eq!(told.place("not-run")[0], "a%20b%2C%250A%0A%3A%3Aerror%3A%3A%C3%A9.py");

    let shown = tell(&desk, &["show", "last"]);
    assert_eq!((shown.code, shown.commands, shown.run), (0, told.commands, told.run));

    let waived = tell(&desk, &["verify", "--test", UNITTEST, "--allow", "not-run"]);
    waived.has(&format!("::notice {file},"));
    assert_eq!(waived.result("not-run")["suppressions"][0]["kind"], "external");
}

#[test]
fn a_broken_test_is_an_error_and_its_output_stays_text() {
    require!("sandbox", "python3");
    let desk = Desk::with(&[("calc.py", CALC), ("test_calc.py", TESTS)]);
    let raised = r"'100% {0} [a](1)\n::add-mask::x\n##[error]y'";
    desk.write("calc.py", format!("def double(n):\n    raise ValueError({raised})\n"));

    let told = tell(&desk, &["verify", "--test", UNITTEST]);
    assert_eq!(told.code, 1);
    told.has("::error title=Patch Desk%3A tests-broken::");
    assert_eq!(told.place("tests-broken"), json!(["calc.py", 1]));

    let mut plain = desk.command(&["verify", "--no-cache", "--test", UNITTEST]);
    let plain =
        String::from_utf8(plain.env("GITHUB_ACTIONS", "true").output().unwrap().stdout).unwrap();
    assert!(plain.contains("## [error]y") && !plain.contains("##["), "{plain}");
    assert!(!plain.lines().any(|line| line.trim_start().starts_with("::")), "{plain}");
    let command = told.has("::error file=test_calc.py,line=");
    assert!(command.contains("100%25 {0} [a](1)%0A::add-mask::x%0A"), "{command}");
    let message = told.result("test-fails")["message"]["text"].as_str().unwrap();
    assert!(message.contains(r"100% {{0}} \[a\](1)"), "{message}");
}

#[test]
fn a_finding_about_removed_code_is_placed_where_the_code_was() {
    require!("sandbox", "python3");
    let second = "    def test_zero(self):\n        self.assertFalse(calc.double(0))\n";
    let before = format!("{TESTS}{second}# The end.\n");
    let desk = Desk::with(&[("calc.py", CALC), ("test_calc.py", &before)]);
    desk.write("test_calc.py", format!("# One.\n# Two.\n{TESTS}# The end.\n"));

    let told = tell(&desk, &["verify", "--test", UNITTEST]);
    told.has("::warning file=test_calc.py,line=7,endLine=7,title=Patch Desk%3A test-removed::");
    assert_eq!(told.place("test-removed"), json!(["test_calc.py", 7]));
}

#[test]
fn an_agents_run_takes_the_flags() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let script = desk.file("script.json", json!(repair()).to_string());
    let told = tell(&desk, &["run", "It says goodbye.", "--script", &script, "--test", TEST]);
    assert_eq!(told.run["invocations"][0]["executionSuccessful"], true, "{}", told.stdout);
}

#[test]
fn a_new_sarif_file_in_the_tree_is_no_part_of_the_patch() {
    require!("sandbox");
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    let ran = desk.run(&["verify", "--test", TEST, "--sarif", "log.sarif"]);
    assert!(!ran.text("patch.diff").contains("log.sarif"));
    assert!(desk.read("log.sarif").contains(ran.id()));
}

#[test]
fn flags_that_cannot_be_met_are_refused_before_the_run() {
    let desk = Desk::with_bug();
    desk.write("src/greet.sh", FIXED);
    for (arguments, said) in [
        (&["verify", "--sarif", "missing/\n::error::##[error]"][..], "cannot write the SARIF file"),
        (&["verify", "--sarif", "src"], "cannot write the SARIF file src"),
        (&["verify", "--annotations", "github", "--json"], "cannot be used with --json"),
        (&["--json", "verify", "--annotations", "github"], "cannot be used with --json"),
    ] {
        let done = desk.command(arguments).args(["--test", TEST]).output().unwrap();
        let stderr = String::from_utf8(done.stderr).unwrap();
        assert!(done.status.code() == Some(2) && stderr.contains(said), "{stderr}");
        assert!(!stderr.contains("\n::") && !stderr.contains("##["), "{stderr}");
    }
    assert!(desk.run(&["list"]).lines.is_empty());
}
