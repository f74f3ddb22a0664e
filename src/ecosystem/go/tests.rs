use crate::ecosystem::tests::*;

const TESTS: &str = r#"package a
import ("fmt"; "testing")
func TestFails(t *testing.T) { t.Error("got <1> & \"2\" in a\\b") }
func TestForges(t *testing.T) { fmt.Println("--- PASS: TestGhost (0.00s)") }
func TestSkips(t *testing.T) { t.Skip("later") }
func TestTable(t *testing.T) {
    t.Run("one case", func(t *testing.T) { t.Parallel() })
    t.Run("one case", func(t *testing.T) { t.Fail() })
}
"#;

const MODULE: (&str, &str) = ("go.mod", "module example.test/m\ngo 1.21\n");

#[test]
fn go_reports_subtests_and_packages_that_do_not_build() {
    need!("go");
    let project = Project::new(&[
        MODULE,
        ("a/a_test.go", TESTS),
        ("b/b_test.go", "package b\nvar x = missing\n"),
        ("c/c.go", "package c\n"),
    ]);
    let run = project.run("go test -failfast ./...");
    run.gives(
        "go test",
        &[
            "Failed example.test/m/a::TestFails",
            "Passed example.test/m/a::TestForges",
            "Skipped example.test/m/a::TestSkips",
            "Failed example.test/m/a::TestTable",
            "Passed example.test/m/a::TestTable/one_case",
            "Failed example.test/m/a::TestTable/one_case#01",
            "Error example.test/m/b",
        ],
    );
    assert_eq!((&run.exit, run.report.build_failed), (&Exit::Code(1), true));
    assert_eq!(run.place("example.test/m/b"), ("example.test/m/b", "b/b_test.go", 2));
    assert!(run.output.contains("\n    a_test.go:3: got <1> & \"2\" in a\\b\n"));

    project.run("go test -cover ./c").gives("go test", &[]);

    let only = run.only("example.test/m/a::TestForges");
    for command in ["go test ./a", "go test ./a", "go -C a test"] {
        let rerun = project.rerun(command, &only);
        rerun.gives("go test", &["Passed example.test/m/a::TestForges"]);
        assert!(rerun.exit.success() && !rerun.output.contains("(cached)"));
    }
}

#[test]
fn a_go_binary_that_ends_early_is_incomplete() {
    need!("go");
    let panics = "package a\nimport \"testing\"\nfunc TestA(t *testing.T) { panic(1) }\n";
    let run = Project::new(&[MODULE, ("a_test.go", panics)]).run("go test");
    run.is_incomplete();
    assert_eq!(listing(&run.report), ["Failed example.test/m::TestA"]);
}

#[test]
fn a_program_that_is_kept_for_mutants_reports_as_go_test_does() {
    need!("go");
    let more = r#"package a
import ("os"; "testing")
func TestNames(t *testing.T) { t.Run(`"é\`, func(t *testing.T) { os.Stdout.WriteString("no end") }) }
func TestFolder(t *testing.T) { if _, err := os.Stat("a_test.go"); err != nil { t.Fail() } }
"#;
    let exits =
        "package b\nimport (\"os\"; \"testing\")\nfunc TestExits(t *testing.T) { os.Exit(3) }\n";
    let files = [MODULE, ("a/a_test.go", TESTS), ("a/more_test.go", more), ("b/b_test.go", exits)];
    let project = Project::new(&files);
    let whole = project.run("go test ./...").report;
    let marking = Purpose::Marking { stops_early: true };
    for (package, is_whole) in [("example.test/m/a::", true), ("example.test/m/b::", false)] {
        let mut expected = whole.clone();
        expected.tests.retain(|test| test.id.starts_with(package));
        let [first, kept] =
            [(); 2].map(|()| project.run_for(marking, "go test ./...", &expected.tests));
        assert_eq!(listing(&kept.report), listing(&expected));
        let is_by_go_test = [&first, &kept].map(|run| run.output.contains("FAIL\texample.test"));
        assert_eq!((is_by_go_test, kept.exit), ([true, false], Exit::Code(1)));
        assert_eq!(kept.report.incomplete.is_none(), is_whole);
    }
}

#[test]
fn the_only_program_of_a_whole_run_serves_reruns_but_no_other_first_run_or_build() {
    need!("go");
    let project = Project::new(&[MODULE, ("a_test.go", TESTS)]);
    let whole = project.run("go test ./...").report;
    let is_built = |purpose, command, only: &[_]| {
        project.run_for(purpose, command, only).output.contains("=== RUN")
    };
    let all = project.run_for(Purpose::Marking { stops_early: true }, "go test ./...", &[]);
    assert_eq!((listing(&all.report), all.output.contains("=== RUN")), (listing(&whole), false));
    assert!(!is_built(Purpose::Rerun, "go test ./...", &whole.tests[..1]));
    assert!(is_built(Purpose::Rerun, "GOFLAGS=-tags=other go test ./...", &whole.tests[..1]));
    assert!(is_built(Purpose::Evidence, "go test ./...", &[]));
    assert_eq!(listing(&project.run("go test ./... --args -test.short").report), listing(&whole));
}
