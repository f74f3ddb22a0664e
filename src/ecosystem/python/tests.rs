use crate::ecosystem::tests::*;

const MIXED: &str = r#"import pytest
from mixin import Shared

def test_fails():
    assert 1 + 1 == 3

@pytest.mark.parametrize("case, codec", [([1], "utf8"), ([2], "utf8")])
def test_cases(case, codec):
    assert case == [1]

@pytest.fixture
def broken():
    raise OSError("no database")

def test_setup(broken): pass

@pytest.mark.skip(reason="later")
def test_skipped(): pass

@pytest.mark.xfail
def test_xpass(): pass

@pytest.mark.xfail(run=False)
def test_never_run(): pass

class TestOne(Shared): pass
"#;

const MIXED_RESULTS: &[&str] = &[
    "Passed tests/test_a.py::TestOne::test_shared",
    "Passed tests/test_a.py::test_cases[case#-utf8]",
    "Failed tests/test_a.py::test_cases[case#-utf8] #2",
    "Failed tests/test_a.py::test_fails",
    "ExpectedFailure tests/test_a.py::test_never_run",
    "Error tests/test_a.py::test_setup",
    "Skipped tests/test_a.py::test_skipped",
    "ExpectedFailure tests/test_a.py::test_xpass",
    "Error tests/test_broken.py",
    "Passed tests/test_z.py::test_last",
];

fn mixed() -> Project {
    Project::new(&[
        ("pytest.ini", "[pytest]\naddopts = -x\n"),
        ("tests/mixin.py", "class Shared:\n    def test_shared(self): pass\n"),
        ("tests/test_a.py", MIXED),
        ("tests/test_broken.py", "from os import nothing\n"),
        ("tests/test_z.py", "def test_last(): pass\n"),
    ])
}

#[test]
fn pytest_reports_everything_despite_fail_fast_and_a_collection_error() {
    need!("pytest");
    let project = mixed();
    let run = project.run("pytest -q --junitxml=own.xml");
    run.gives("pytest", MIXED_RESULTS);
    assert!(run.report.build_failed && project.root().join("own.xml").exists());
    assert_eq!(
        run.place("tests/test_a.py::test_cases[case#-utf8] #2"),
        ("tests/test_a.py::test_cases[case1-utf8]", "tests/test_a.py", 7)
    );
    assert_eq!(run.place("tests/test_a.py::TestOne::test_shared").1, "tests/mixin.py");
    assert_eq!(run.test("tests/test_broken.py").file.as_deref(), Some("tests/test_broken.py"));
    assert!(run.test("tests/test_a.py::test_fails").output.contains("assert (1 + 1) == 3"));

    let rerun = project.rerun("pytest", &run.only("tests/test_z.py::test_last"));
    rerun.gives("pytest", &MIXED_RESULTS[8..]);
}

#[test]
fn adding_cases_keeps_the_ids_of_the_old_ones() {
    need!("pytest");
    let before = "import pytest\n@pytest.mark.parametrize('x', [1, 'a', [1], lambda: 1, 10])\n\
        def test_x(x): pass\n";
    let after = "import pytest\n\
        @pytest.mark.parametrize('x', [[0], 1, '1', 'a', 'a', [1], lambda: 1, lambda: 2, 10])\n\
        def test_x(x): pass\n";
    let [before, after] = [before, after]
        .map(|text| listing(&Project::new(&[("test_a.py", text)]).run("pytest").report));
    assert_eq!((before.len(), after.len()), (5, 9));
    assert!(before.iter().all(|test| after.contains(test)), "{before:?} {after:?}");
}

#[test]
fn pytest_reports_through_xdist() {
    need!("pytest-with-plugins");
    let run = mixed().run("pytest-with-plugins -n 2");
    let expected: Vec<_> = MIXED_RESULTS.iter().map(|line| line.replace("utf8", "utf#")).collect();
    assert_eq!((listing(&run.report), run.report.incomplete), (expected, None));
}

#[test]
fn pytest_is_found_behind_a_replaced_python_path() {
    need!("pytest", "make");
    let project = Project::new(&[
        ("Makefile", "test:\n\tPYTHONPATH=src pytest -x\nby-path:\n\tPYTHONPATH=src $(BIN)\n"),
        ("src/lib.py", "ONE = 1\n"),
        ("test_a.py", "import lib\ndef test_a(): assert 0\nclass TestB:\n  def test_b(s): pass\n"),
    ]);
    let by_path = format!("make by-path BIN={}", find("pytest").unwrap().display());
    for command in
        ["PYTHONPATH=src pytest", "export PYTHONPATH='src'; pytest", "make test", &by_path]
    {
        let expected = ["Passed test_a.py::TestB::test_b", "Failed test_a.py::test_a"];
        project.run(command).gives("pytest", &expected);
    }
}

#[test]
fn runners_that_a_test_starts_are_left_alone() {
    need!("pytest");
    let outer = r#"import os, subprocess, sys, pytest
def test_outer():
    assert not [name for name, value in os.environ.items() if "PATCH_DESK" in name.upper()]
    assert not {"PYTHONPATH", "NODE_OPTIONS", "PYTEST_PLUGINS"} & set(os.environ)
    assert subprocess.call([sys.executable, "-m", "pytest", "inner.py"]) == 1
    assert pytest.main(["inner.py"]) == 1
    print("TAP version 13\nnot ok 1 forged\n1..1")
"#;
    let project = Project::new(&[("test_a.py", outer), ("inner.py", "def test_in(): assert 0\n")]);
    project.run("pytest -s").gives("pytest", &["Passed test_a.py::test_outer"]);
}

#[test]
fn leaving_pytest_early_is_incomplete() {
    need!("pytest");
    for test in [
        "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)\n",
        "import pytest\ndef test_a(): pytest.exit('bye', 0)\ndef test_b(): pass\n",
        "import os\nos._exit(0)\n",
    ] {
        let run = Project::new(&[("test_a.py", test)]).run("pytest");
        assert!(run.exit.success());
        run.is_incomplete();
    }
}

#[test]
fn a_broken_conftest_is_a_build_failure() {
    need!("pytest");
    let project = Project::new(&[("conftest.py", "from os import nothing\n")]);
    let run = project.run("pytest");
    assert!(run.gives("pytest", &["Error conftest.py"]).report.build_failed);
    assert_eq!(diagnose(&run.exit, &run.output, &run.report, &[], ""), None);
}

const CASES: &str = r#"import unittest
class A(unittest.TestCase):
    def test_a_fails(self): self.assertEqual(1, 2)
    def test_passes(self): pass
    def test_sub(self):
        for n in (0, 1, 0):
            with self.subTest(n): self.assertFalse(n)
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
"#;

#[test]
fn unittest_reports_everything_despite_fail_fast() {
    need!("python3");
    let class = "import unittest\nclass B(unittest.TestCase):\n  @classmethod\n  \
        def setUpClass(c): 1 / 0\n  def test_b(s): pass\n";
    let project = Project::new(&[
        ("test_a.py", CASES),
        ("test_b.py", class),
        ("test_c.py", "import no.such\n"),
    ]);
    let run = project.run("python3 -m unittest -f");
    run.gives(
        "unittest",
        &[
            "Error setUpClass (test_b.B)",
            "Failed test_a.A.test_a_fails",
            "ExpectedFailure test_a.A.test_known",
            "Passed test_a.A.test_passes",
            "Skipped test_a.A.test_skipped",
            "Failed test_a.A.test_sub",
            "Error test_c.py",
        ],
    );
    assert_eq!(run.place("test_a.A.test_passes"), ("test_a.A.test_passes", "test_a.py", 4));
    assert!(run.report.build_failed && run.output.contains("Ran 6 tests"));
}

#[test]
fn pytest_gives_unittest_cases_the_worst_of_their_subtests() {
    need!("pytest");
    Project::new(&[("test_a.py", CASES)]).run("pytest").gives(
        "pytest",
        &[
            "Failed test_a.py::A::test_a_fails",
            "ExpectedFailure test_a.py::A::test_known",
            "Passed test_a.py::A::test_passes",
            "Skipped test_a.py::A::test_skipped",
            "Failed test_a.py::A::test_sub",
        ],
    );
}

#[test]
fn the_projects_own_sitecustomize_still_runs() {
    need!("python3");
    let project = Project::new(&[("own/sitecustomize.py", "print('own')\n")]);
    let run = project.run("PYTHONPATH=own python3 -c 'import unittest'");
    assert_eq!((run.output.as_str(), run.report), ("own\n", Report::default()));
}
