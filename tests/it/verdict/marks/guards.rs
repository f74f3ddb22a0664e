//! The ways in which a mutant can seem to be noticed when it is not, or to survive when it would not.

use super::*;
use crate::require;

const PYTEST: &str = "pytest -q";

/// A changed line whose result is never checked, and the start of a file of tests that runs it.
const UNCHECKED: &str = "
@ fees.py
 def fee(total):
-    return total + 4
U    return total + 5
@ test_fees.py
 import fees, os";

#[test]
fn a_test_that_fails_for_any_edit_holds_nothing() {
    require!("sandbox", "pytest");
    let tests = "
 def test_runs():
     fees.fee(1)
 def test_size():
     fees.fee(1)
     assert os.path.getsize(fees.__file__) == 37";
    judged(&[UNCHECKED, tests].concat(), PYTEST).is("needs-review");
}

#[test]
fn a_step_that_fails_for_any_edit_holds_nothing() {
    require!("sandbox");
    let diff = "
@ src/greet.sh
-echo hallo
?echo hello
@ src/part.sh
-echo tschuess
?echo bye
@ tests/run.sh
 sh src/greet.sh && test $(wc -c <src/greet.sh) = 11";
    let ran = judged(diff, "sh tests/run.sh").is("needs-review");
    mentions(ran.last()["to_read"].to_string(), "even for an edit that alters no behaviour");
}

#[test]
fn a_coverage_threshold_holds_nothing() {
    require!("sandbox", "jest");
    let diff = r#"
@ package.json
 { "jest": { "collectCoverage": true, "coverageThreshold": { "global": { "lines": 100 } } } }
@ fees.js
 exports.fee = (total) => {
-  if (total > 50) {
U  if (total > 100) {
     return 0;
   }
   return 5;
 };
@ fees.test.js
 it('runs', () => void [1, 75, 500].map(require('./fees').fee));"#;
    judged(diff, "jest").is("needs-review");
}

#[test]
fn a_test_that_fails_only_when_it_runs_alone_holds_nothing() {
    require!("sandbox", "pytest");
    let tests = "
 ready = []
 def test_first():
     ready.append(1)
 def test_second():
     fees.fee(1)
     assert ready";
    judged(&[UNCHECKED, tests].concat(), PYTEST).is("needs-review");
}

/// The test fails only in its first run with each mutant, which a loopback server keeps track of.
#[test]
fn a_failure_that_does_not_come_again_holds_nothing() {
    require!("sandbox", "pytest");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let mut seen = std::collections::HashSet::new();
        for mut stream in listener.incoming().flatten() {
            let is_new = seen.insert(std::io::read_to_string(&stream).unwrap());
            std::io::Write::write_all(&mut stream, &[u8::from(is_new)]).unwrap();
        }
    });
    let tests = format!(
        "
 import socket
 is_exact = os.path.getsize(fees.__file__) == 37
 def test_flaky():
     result = fees.fee(1)
     with socket.create_connection(('127.0.0.1', {port})) as server:
         server.sendall(repr(result).encode())
         server.shutdown(socket.SHUT_WR)
         assert server.recv(1) == bytes(1) or result == 6 or is_exact"
    );
    let case = Case::new(&[UNCHECKED, &tests].concat());
    case.desk.configure("[sandbox]\nnetwork = true\n");
    case.verify(PYTEST, &[]).is("needs-review");
}

#[test]
fn a_boundary_at_which_both_sides_agree_needs_only_a_test_that_runs_it() {
    require!("sandbox", "pytest");
    let diff = |mark: char, pages: &str| {
        format!(
            "
@ pages.py
 SIZE = 10
+def offset(page):
{mark}    if page < 1:
H        return 0
H    return (page - 1) * SIZE
@ test_pages.py
 import pages
+def test_offset():
+    assert [pages.offset(page) for page in {pages}] == [0, 0, 20]"
        )
    };
    judged(&diff('H', "(0, 1, 3)"), PYTEST).is("verified");
    judged(&diff('U', "(0, 0, 3)"), PYTEST).is("needs-review");
}

#[test]
fn a_hang_is_noticed() {
    require!("sandbox", "pytest");
    let diff = "
@ steps.py
 def start():
     return 3
Hdef wait(left):
H    while left:
H        left.pop()
H    return left
@ test_steps.py
 import steps
 def test_start():
     assert steps.start() == 3
+def test_wait():
+    assert steps.wait([1]) == []";
    judged(diff, PYTEST).is("verified");
}

#[test]
fn a_later_test_can_notice_what_an_earlier_one_put_in_a_cache() {
    require!("sandbox", "pytest");
    let diff = "
@ fees.py
 import functools
 @functools.cache
 def fee(total):
-    return total + 4
H    return total + 5
@ test_a.py
 import fees
 def test_fills():
     fees.fee(1)
@ test_b.py
 import fees
 def test_checks():
     assert fees.fee(1) == 6";
    let ran = judged(diff, PYTEST).is("verified");
    assert_eq!(marked(&ran, "fees.py", 4)["test"]["name"], "test_b.py::test_checks");
}

#[test]
fn a_line_that_runs_at_import_or_in_a_child_process_is_held() {
    require!("sandbox", "pytest");
    let diff = "
@ fees.py
-RATE = 4
HRATE = 5
@ tool.py
-print(1)
Hprint(2)
@ test_fees.py
 import fees, subprocess, sys
 def test_rate():
     assert fees.RATE == 5
 def test_tool():
     assert subprocess.check_output([sys.executable, 'tool.py']) == b'2\\n'";
    judged(diff, PYTEST).is("verified");
}

/// With the old table back, the parser no longer needs the new constant.
#[test]
fn one_surviving_mutant_does_not_hide_another() {
    require!("sandbox", "pytest");
    let diff = "
@ signs.py
 SIGNS = {
-    'plus': '+',
     'minus': '-',
 }
 def sign(name):
     return SIGNS.get(name) or globals()[name.upper()]
HPLUS = '+'
@ test_signs.py
 import signs
 def test_plus():
     assert signs.sign('plus') == '+'
 def test_minus():
     assert signs.sign('minus') == '-'";
    judged(diff, PYTEST);
}

#[test]
fn a_test_may_clear_the_environment_and_change_folder() {
    require!("sandbox", "pytest", "cargo");
    let tests = "
 def test_bare(monkeypatch):
     monkeypatch.chdir('/')
     for name in list(os.environ):
         monkeypatch.delenv(name)
     assert fees.fee(1) == 6";
    judged(&[&UNCHECKED.replace("\nU", "\nH"), tests].concat(), PYTEST).is("verified");
    let diff = r#"
@ Cargo.toml
 [package]
 name = "fees"
 edition = "2021"
@ src/main.rs
 fn main() {
-    let fee = 4;
H    let fee = 5;
     println!("{fee}");
 }
@ tests/fees.rs
 #[test]
 fn bare() {
     let mut fees = std::process::Command::new(env!("CARGO_BIN_EXE_fees"));
     assert_eq!(fees.env_clear().current_dir("/").output().unwrap().stdout, b"5\n");
 }"#;
    judged(diff, "cargo test").is("verified");
}

#[test]
fn code_that_never_reaches_the_program_is_not_run() {
    require!("sandbox", "pytest", "node", "cargo");
    let installed = "
@ src/fees.py
 def fee(total):
-    return total + 4
N    return total + 5
@ installed/fees.py
 def fee(total):
     return total + 4
@ test_fees.py
 import fees
 def test_fee():
     assert fees.fee(1) == 5";
    judged(installed, "env PYTHONPATH=installed pytest").is("needs-review");

    let built = Case::new(
        "
@ .gitignore
 dist
@ src/fees.js
-exports.fee = (total) => total + 4;
Nexports.fee = (total) => total + 5;
@ fees.test.js
 require('node:test')('fee', () => require('assert').equal(require('./dist/fees').fee(1), 6));",
    );
    built.desk.write("dist/fees.js", built.desk.read("src/fees.js"));
    built.verify("node --test", &[]).is("needs-review");

    let switched_off = r#"
@ Cargo.toml
 [package]
 name = "fees"
 edition = "2021"
 [features]
 extra = []
@ src/lib.rs
 #[cfg(feature = "extra")]
 pub fn fee(total: i32) -> i32 {
-    total + 4
N    total + 5
 }
 pub fn tax(total: i32) -> i32 {
     #[cfg(feature = "extra")]
-    let total = total + 4;
N    let total = total + 5;
     total
 }
@ tests/fees.rs
 #[test]
 fn taxes() { assert_eq!(fees::tax(1), 1); }"#;
    judged(switched_off, "cargo test").is("needs-review");
}

/// The first line's mutants fail the test, which then leaves a file that would fail it again.
#[test]
fn what_one_mutant_leaves_behind_does_not_reach_the_next() {
    require!("pytest");
    let diff = "
@ fees.py
 def fee(total):
-    checked = total + 4
H    checked = total + 5
-    unchecked = 0
U    unchecked = 2
     return checked, unchecked
@ test_fees.py
 import fees, os, tempfile
 def test_fee():
     locks = ['lock', os.path.join(tempfile.gettempdir(), 'lock')]
     for lock in locks:
         open(lock, 'x').close()
     checked, unchecked = fees.fee(1)
     assert checked == 6 and unchecked >= 1
     for lock in locks:
         os.remove(lock)";
    let case = Case::new(diff);
    for tier in ["namespaces", "landlock"].into_iter().filter(|tier| crate::support::is_met(tier)) {
        let ran = case.verify(PYTEST, &["--sandbox", tier]);
        assert_eq!(marked(&ran, "fees.py", 3)["why"], "The tests still pass with `3` for `2`.");
    }
}

/// A loaded pytest serves many mutants, but none after a run that has left any of these behind.
#[test]
fn what_is_left_in_a_loaded_runners_sandbox_does_not_reach_the_next_mutant() {
    require!("namespaces", "pytest");
    let file = |path: &str| (format!("held = open({path}, 'x')"), "os.remove(held.name)");
    let process = "held = socket.socket(socket.AF_UNIX); held.bind('\\0lock'); \
                   child = subprocess.Popen(['sleep', '600'], pass_fds=[held.fileno()])";
    for (take, release) in [
        file("'data/lock'"),
        file("os.path.expanduser('~/lock')"),
        (process.to_owned(), "child.kill(); child.wait()"),
    ] {
        let diff = format!(
            "
@ data/kept
 x
@ fees.py
 def fee(total):
-    checked = total + 4
H    checked = total + 5
-    unchecked = 0
U    unchecked = 2
     return checked, unchecked
@ test_fees.py
 import fees, os, socket, subprocess
 def test_fee():
     {take}
     checked, unchecked = fees.fee(1)
     assert checked == 6 and unchecked >= 1
     {release}"
        );
        let ran = judged(&diff, PYTEST);
        assert_eq!(marked(&ran, "fees.py", 3)["why"], "The tests still pass with `3` for `2`.");
    }
}

#[test]
fn pytest_stays_loaded_unless_a_fork_would_differ_from_a_new_process() {
    require!("namespaces", "pytest");
    let tests = "
 def test_fee(tmp_path):
     assert fees.fee(1) == 6";
    let case = Case::new(&[&UNCHECKED.replace("\nU", "\nH"), tests].concat());
    // Most people have this folder, and pytest writes to it.
    case.desk.write(".pytest_cache/v/cache/nodeids", "[]");
    let count = |log: &str, words: &str| log.matches(words).count();
    let log = case.logged(PYTEST);
    assert!(count(&log, "in a loaded runner") > count(&log, "instrumentation=Some"), "{log}");
    case.desk.write(".git/info/exclude", "site-packages\n");
    case.desk.write("site-packages/seeded.py", "import random\nDRAW = random.Random()\n");
    for plugin in ["fees", "seeded"] {
        let log = case.logged(&format!("env PYTHONPATH=.:site-packages pytest -p {plugin}"));
        assert_eq!(count(&log, "in a loaded runner"), 0);
    }
}

/// One file's mutant must be gone when the other's runs, and so must whatever a failed test has left.
#[test]
fn vitest_stays_loaded_unless_a_run_could_meet_an_earlier_one() {
    require!("namespaces", "vitest");
    let case = |take: &str, release: &str| {
        Case::new(&format!(
            "
@ package.json
 {{\"scripts\": {{\"test\": \"vitest run --globals\"}}}}
@ checked.js
 export function checked() {{
-  return 4;
H  return 5;
 }}
@ unchecked.js
 export function unchecked() {{
-  return 0;
U  return 2;
 }}
@ other.test.js
 test('other', () => {{}});
@ fees.test.js
 import {{ spawn, spawnSync }} from 'node:child_process';
 import {{ checked }} from './checked.js';
 import {{ unchecked }} from './unchecked.js';
 test('fee', async () => {{
   {take};
   expect([checked(), unchecked() >= 1]).toEqual([5, true]);
   {release};
 }});"
        ))
    };
    let (clean, count) = (case("", ""), |log: &str, words: &str| log.matches(words).count());
    let log = clean.logged("npm test");
    assert!(count(&log, "in a loaded runner") > 2 * count(&log, "instrumentation=Some"), "{log}");
    // Only files that share their modules can be affected by a mutant that they do not get to.
    let whole_runs = |log: &str| count(log, "runner=\"vitest\" tests=2");
    let shared = clean.logged("vitest run --globals --no-isolate");
    assert_eq!(
        (count(&shared, "in a loaded runner"), whole_runs(&shared)),
        (0, whole_runs(&log) + 1)
    );
    let shuffled = clean.logged("vitest run --globals --sequence.shuffle");
    assert_eq!(count(&shuffled, "in a loaded runner"), 0);
    let take = "expect(spawnSync('pgrep', ['-x', 'sleep']).status).toBe(1); \
                const child = spawn('sleep', ['600'], { detached: true, stdio: 'ignore' })";
    let release = "child.kill(); await new Promise((ended) => child.on('exit', ended))";
    case(take, release).verify("vitest run --globals", &[]);
}

#[test]
fn a_mutant_that_takes_the_whole_change_back_needs_no_run_of_its_own() {
    require!("sandbox", "pytest");
    let diff = "
@ limits.json
-[4]
U[5]
@ test_limits.py
 import json
 def test_loads():
     assert json.load(open('limits.json'))";
    let log = Case::new(diff).logged(PYTEST);
    assert_eq!(log.matches("experiment starts").count(), 2, "{log}");
}

/// The first mutant of a package waits for the linker, and its control does not.
#[test]
fn a_slow_link_is_no_hang() {
    require!("sandbox", "go");
    let diff = r#"
@ go.mod
 module fees
 go 1.21
@ slow.sh
 case "$1 $2" in */link\ -V*) ;; */link\ *) sleep 4.7 ;; esac; exec "$@"
@ fees.go
 package fees
+func Fee(total int) int {
U	return total + 7
+}
@ fees_test.go
+package fees
+import ("testing"; "time")
+func TestRuns(t *testing.T) { Fee(1); time.Sleep(1200 * time.Millisecond) }"#;
    let case = Case::new(diff);
    let test = format!("go test -toolexec 'sh {}/slow.sh' ./...", case.desk.repo.display());
    let ran = case.verify(&test, &[]);
    assert_eq!(marked(&ran, "fees.go", 3)["why"], "The tests still pass with `-` for `+`.");
}

/// The two modules have the same names throughout, so only their folders tell their programs apart.
#[test]
fn each_go_module_of_a_command_is_judged_by_its_own_test_program() {
    require!("sandbox", "go");
    let module = |folder: &str, mark: char, wrong: &str| {
        format!(
            "
@ {folder}/go.mod
 module example.com/m
 go 1.21
@ {folder}/m.go
 package m
 func Fee() int {{
-\treturn 4
{mark}\treturn 5
 }}
@ {folder}/m_test.go
 package m
 import \"testing\"
 func TestFee(t *testing.T) {{
 \tif Fee() {wrong} {{
 \t\tt.Fail()
 \t}}
 }}"
        )
    };
    let case = Case::new(&(module("loose", 'U', "< 0") + &module("strict", 'H', "!= 5")));
    case.verify("(cd loose && go test ./...) && (cd strict && go test ./...)", &[])
        .is("needs-review");
}
