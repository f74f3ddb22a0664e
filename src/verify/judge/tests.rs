use std::collections::BTreeMap;

use super::*;
use crate::change::classify::classify;
use crate::config::{CheckCommand, CommandLine, TESTS};
use crate::ecosystem::failure;
use crate::ecosystem::runners::Report;
use crate::protocol::Status;
use crate::protocol::{Content, Edit};
use crate::verify::experiment::{Experiment, Instrumentation, Overwrites, TreeDigest};

/// `a+ b-`: each test with `+` passed, `-` failed, `!` error, `s` skipped or `x` expected to fail.
fn ran(tests: &str) -> Observation {
    let test = |word: &str| {
        let (id, mark) = word.split_at(word.len() - 1);
        let outcomes = [
            Outcome::Passed,
            Outcome::Failed,
            Outcome::Error,
            Outcome::Skipped,
            Outcome::ExpectedFailure,
        ];
        let outcome = outcomes["+-!sx".find(mark).unwrap()];
        let mut test = TestResult {
            id: id.into(),
            label: None,
            outcome,
            file: None,
            line: None,
            output: String::new(),
            failure: None,
            retried: false,
        };
        prints(&mut test, "");
        test
    };
    let report = Report {
        runner: Some("any".into()),
        tests: tests.split_whitespace().map(test).collect(),
        ..Report::default()
    };
    Observation { report, ..exited(i32::from(tests.contains(['-', '!']))) }
}

fn prints(test: &mut TestResult, output: &str) {
    test.output = output.into();
    test.failure = test.outcome.is_failure().then(|| failure::of_test(test).into());
}

fn exited(code: i32) -> Observation {
    let check = CheckCommand::new(TESTS, CommandLine::Shell("test".into()), "here", true);
    Observation {
        experiment: Experiment::new(&check, &TreeDigest(String::new())),
        duration: Default::default(),
        exit: Exit::Code(code),
        report: Report::default(),
        output: String::new(),
        cannot_start: None,
        hint: None,
        passed_limit: None,
        other_step_failed: false,
        hits: Vec::new(),
        error_places: Vec::new(),
    }
}

fn verdict_with(mut views: [Observation; 4], reruns: Reruns, expect: &[String]) -> Verdict {
    for (tree, view) in views.iter_mut().enumerate() {
        view.experiment.tree.0 = tree.to_string();
    }
    let [base, repro, patched, guard] = views;
    let files = BTreeMap::from([("lib.py", "x = 1\n")]);
    let (old, new) = (Content::regular("x = 1\n"), Content::regular("x = 2\nhelper = 3\n"));
    let changes = classify(
        vec![Edit { path: "lib.py".into(), old: Some(old), new: Some(new) }],
        &files,
        &|_| None,
    );
    let views = Views { base: &base, repro: &repro, patched: &patched, guard: &guard };
    let (expect, wanted_kind) = (expect.to_vec(), Some(ChangeKind::Fix));
    let evidence = Evidence {
        reruns: &reruns,
        others: &[],
        steps: &[],
        obstacles: &HashMap::new(),
        acceptance: None,
        changes: &changes,
        base_files: &files,
        source: &SourceChange::default(),
        installed: &|_| None,
        only_new_tests: false,
        circumstances: &Circumstances { expect, wanted_kind, ..Circumstances::default() },
    };
    judge(Comparison::new(views, &changes, &[]), &evidence)
        .into_verdict(Default::default(), &evidence)
}

fn brief(verdict: &Verdict) -> String {
    let kinds = verdict.findings.iter().map(|finding| finding.kind.name());
    [verdict.status.name()].into_iter().chain(kinds).collect::<Vec<_>>().join(" ")
}

fn judged(views: [Observation; 4]) -> String {
    brief(&verdict_with(views, Reruns::default(), &[]))
}

#[test]
fn test_results_in_the_four_views_decide() {
    for (views, expected) in [
        (["a+", "a+ n-", "a+ n+", "a+"], "verified"),
        (["a+ o-", "a+ o- n-", "a+ o- n+", "a+ o-"], "verified"),
        (["a+", "a+ n-", "a+ n+ ms", "a+"], "verified"),
        (["a+", "a+ n+", "a+ n+", "a+"], "needs-review nothing-reproduced"),
        (["a+", "a+ n!", "a+ n+", "a+"], "needs-review reproduced-by-error"),
        (["a+", "a+ ns", "a+ ns", "a+"], "needs-review nothing-reproduced test-skipped"),
        (["a+", "n-", "n+", "a+"], "needs-review test-removed"),
        (["o-", "n-", "n+", "o-"], "needs-review test-removed"),
        (["a+", "ax n-", "ax n+", "a+"], "needs-review test-expected-failure"),
        (["a+", "a-", "a+", "a-"], "needs-review expectation-changed"),
        (["o-", "o+ n-", "o+ n+", "o-"], "needs-review expectation-changed"),
        (["a+", "a+ n-", "a+ n+", ""], "needs-review guard-broken"),
        (["", "", "", ""], "needs-review nothing-reproduced no-tests"),
        (["a+", "a+ n-", "a- n+", "a-"], "failed"),
        (["a+", "a+ n-", "a+ n-", "a+"], "failed"),
    ] {
        assert_eq!(judged(views.map(ran)), expected, "{views:?}");
    }
}

#[test]
fn a_report_that_contradicts_the_exit_code_fails() {
    for (tests, code) in [("o+ n+", 1), ("o- n+", 0)] {
        let patched = Observation { exit: Exit::Code(code), ..ran(tests) };
        assert!(
            judged([ran("o-"), ran("o- n-"), patched, ran("o+")]).starts_with("failed"),
            "{tests}"
        );
    }
}

#[test]
fn a_flaky_test_proves_nothing_and_fails_nothing() {
    let reruns = Reruns { repro: vec![ran("n-"), ran("n+")], ..Reruns::default() };
    let verdict = verdict_with(["a+", "a+ n-", "a+ n+", "a+"].map(ran), reruns, &[]);
    assert_eq!(
        (brief(&verdict).as_str(), verdict.flaky),
        ("needs-review nothing-reproduced flaky-test", vec!["n".into()])
    );
    let reruns = Reruns { patched: vec![ran("a+ n+")], ..Reruns::default() };
    assert_eq!(
        brief(&verdict_with(["a+", "a+ n-", "a- n+", "a+"].map(ran), reruns, &[])),
        "needs-review flaky-test"
    );
}

#[test]
fn a_test_that_only_misses_a_new_name_has_not_seen_the_bug() {
    for (output, expected) in [
        ("ImportError: cannot import name 'helper' from 'lib'", "needs-review reproduced-by-error"),
        ("NameError: name 'x' is not defined", "verified"),
    ] {
        let mut repro = ran("n-");
        prints(&mut repro.report.tests[0], output);
        assert_eq!(judged([ran(""), repro, ran("n+"), ran("")]), expected);
    }
}

#[test]
fn an_expected_test_must_be_among_those_that_reproduce() {
    let views =
        || ["f::a+ f::o-", "f::a+ f::o- f::n[1]-", "f::a+ f::o- f::n[1]+", "f::a+ f::o-"].map(ran);
    let unproven = "needs-review expected-test-unproven";
    for (name, expected) in [
        ("n", "verified"),
        ("f::n[1]", "verified"),
        ("a", unproven),
        ("zzz", unproven),
        ("o", "failed"),
    ] {
        assert_eq!(
            brief(&verdict_with(views(), Reruns::default(), &[name.into()])),
            expected,
            "{name}"
        );
    }
}

#[test]
fn exit_codes_alone_can_verify_and_the_verdict_says_so() {
    let verdict = verdict_with([0, 1, 0, 0].map(exited), Reruns::default(), &[]);
    assert!(verdict.status == Status::Verified && verdict.headline.contains("only exit codes"));
    assert_eq!(judged([0, 0, 0, 0].map(exited)), "needs-review nothing-reproduced");
    assert_eq!(judged([1, 1, 0, 1].map(exited)), "needs-review expectation-changed");
    assert_eq!(judged([1, 1, 1, 1].map(exited)), "failed");
}

#[test]
fn shared_set_up_that_meets_the_bug_stands_for_its_tests() {
    for (error, test) in [
        ("setUpClass (m.A)", "m.A.a"),
        ("m.py::setUpModule (__main__)", "m.py::__main__.A.a"),
        ("a.js::g \"before each\" hook for \"a\"", "a.js::g a"),
        ("a.js::g", "a.js::g > a"),
    ] {
        let view = |tests: &str| {
            let mut view = ran(tests);
            for result in &mut view.report.tests {
                result.id = result.id.replace('E', error).replace('T', test);
                prints(result, "ValueError");
            }
            view
        };
        for (views, expected) in [
            (["E!", "E!", "T+", "T+"], "verified"),
            (["E! Ts", "E! Ts", "T+", "T+"], "verified"),
            (["E!", "E!", "T+", "E!"], "needs-review test-removed"),
            (["E!", "E!", "n+", "T+"], "needs-review nothing-reproduced test-removed"),
            (["E!", "E! Ts", "E! T+", "E!"], "needs-review nothing-reproduced"),
        ] {
            let reruns = Reruns { repro: vec![view(views[1])], ..Reruns::default() };
            let verdict = verdict_with(views.map(view), reruns, &[]);
            assert_eq!(brief(&verdict), expected, "{error} {views:?}");
        }
    }
}

#[test]
fn a_flaky_exit_code_proves_nothing_even_if_the_flake_is_waived() {
    let passes = || vec![exited(0)];
    for (codes, reruns) in [
        ([1, 1, 0, 0], Reruns { repro: passes(), ..Reruns::default() }),
        ([0, 0, 1, 0], Reruns { patched: passes(), ..Reruns::default() }),
    ] {
        let verdict = verdict_with(codes.map(exited), reruns, &[]);
        assert_eq!(brief(&verdict), "needs-review nothing-reproduced flaky-test");
    }
}

#[test]
fn set_up_for_a_whole_file_or_run_stands_for_its_tests_unless_nothing_loaded() {
    for (before, error, expected) in [
        ("f! f::as", "f", "verified"),
        ("f!", "f", "needs-review reproduced-by-error"),
        ("f!", "\"before all\" hook", "verified"),
    ] {
        let mut before = ran(before);
        let first = &mut before.report.tests[0];
        (first.id, first.file) = (error.into(), Some("f".into()));
        prints(first, "Error");
        before.report.build_failed = error == "f";
        assert_eq!(
            judged([before.clone(), before, ran("f::a+"), ran("f::a+")]),
            expected,
            "{error}"
        );
    }
}

#[test]
fn a_verdict_has_the_kind_of_each_reason_and_the_change_of_each_test_by_id() {
    let mut views = ["a+ b+ o- r+", "a+ b+ o- n-", "a+ b- o- n+", "a+ b- o- r+"].map(ran);
    for test in views.iter_mut().flat_map(|view| &mut view.report.tests) {
        test.label = Some("the same name".into());
    }
    let verdict = verdict_with(views, Reruns::default(), &[]);
    assert_eq!(verdict.failure_kinds, ["tests-broken"]);
    let changes = [
        ("b", TestChange::Broken),
        ("n", TestChange::Fixed),
        ("o", TestChange::Failing),
        ("r", TestChange::Removed),
    ];
    assert_eq!(verdict.changed_tests, changes.map(|(id, change)| (id.to_owned(), change)).into());
}

#[test]
fn a_runner_that_dies_without_the_fix_shows_the_bug_and_the_verdict_says_that_it_guessed() {
    let mut repro = Observation { exit: Exit::Signal(11), ..ran("a+") };
    repro.report.incomplete = Some("It crashed.".into());
    let verdict = verdict_with([ran("a+"), repro, ran("a+ n+"), ran("a+")], Reruns::default(), &[]);
    assert_eq!((verdict.status, verdict.fail_to_pass), (Status::Verified, vec!["n".into()]));
    assert_eq!(verdict.limit_kinds, ["crashing-test-guessed"]);
}

#[test]
fn an_experiment_survives_being_stored_and_each_part_of_it_changes_its_digest() {
    let Observation { experiment: whole, report, .. } = ran("a-");
    let files = Overwrites::new([("lib.py", Some(Content::regular("x = 1")))].into_iter());
    let instrumentation = Some(Instrumentation { files, switch: 0, stops_early: false });
    let experiments = [
        whole.narrowed(&[&report.tests[0]]),
        Experiment { instrumentation, ..whole.clone() },
        Experiment { tree: TreeDigest("other".into()), ..whole.clone() },
        Experiment { repeat: 1, ..whole.clone() },
        whole,
    ];
    let stored = serde_json::to_string(&experiments).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Experiment>>(&stored).unwrap(), experiments);
    assert_eq!(experiments.iter().map(Experiment::digest).collect::<HashSet<_>>().len(), 5);
}
