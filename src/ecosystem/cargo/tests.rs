use crate::ecosystem::tests::*;

const LIBRARY: &str = r#"/// ```
/// assert_eq!(one::two(), 2);
/// ```
///
/// ```
/// assert_eq!(one::two(), 3);
/// ```
pub fn two() -> u8 { 2 }

#[cfg(test)]
mod tests {
    #[test] fn same() { print!("no newline"); assert_eq!(super::two(), 3) }
    #[test] #[should_panic] fn panics() { panic!() }
    #[test] #[ignore = "slow"] fn later() {}
}
"#;

fn workspace() -> Project {
    Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = ['one']\nresolver = '2'\n"),
        ("one/Cargo.toml", "[package]\nname = 'one'\nedition = '2024'\n"),
        ("one/src/lib.rs", LIBRARY),
        ("one/tests/it.rs", "mod tests { #[test] fn same() {} }\n"),
    ])
}

fn package(test: &'static str) -> Project {
    let manifest = "[package]\nname = 'one'\nedition = '2021'\n[lib]\ndoctest = false\n";
    let later = "#[test] fn later() {}\n";
    Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", test), ("tests/z.rs", later)])
}

#[test]
fn cargo_reports_every_binary_however_it_is_called() {
    let project = workspace();
    let expected = [
        "Passed it(tests/it.rs)::tests::same",
        "Passed one(doc)::one/src/lib.rs - two",
        "Failed one(doc)::one/src/lib.rs - two #2",
        "Skipped one(src/lib.rs)::tests::later",
        "Passed one(src/lib.rs)::tests::panics",
        "Failed one(src/lib.rs)::tests::same",
    ];
    let run = project.run("cargo -q test -- -q");
    run.gives("cargo test", &expected);
    assert_eq!(
        run.place("one(doc)::one/src/lib.rs - two #2"),
        ("one/src/lib.rs - two (line 5)", "one/src/lib.rs", 5)
    );
    let failure = run.test("one(src/lib.rs)::tests::same");
    assert!(failure.name() == "tests::same" && failure.output.contains("right: 3"));

    let without_doctests = [&expected[..1], &expected[3..]].concat();
    for threads in [1, 4] {
        let command = format!("cargo test --tests -- --nocapture --test-threads {threads}");
        project.run(&command).gives("cargo test", &without_doctests);
    }
    let rerun = project.rerun("cargo test --tests", &run.only(&failure.id));
    rerun.gives("cargo test", &[expected[0], expected[5]]);
}

#[test]
fn a_binary_that_ends_early_is_incomplete_and_hides_no_other() {
    for test in [
        "#[test] fn a() { std::process::abort() }",
        "#[test] fn a() { std::process::exit(0) }",
        r#"#[test] fn a() { std::io::Write::write_all(&mut std::io::stdout(), b"\ntest b ... ok\n").unwrap() }"#,
    ] {
        let run = package(test).run("cargo test");
        run.is_incomplete();
        assert_eq!(run.test("z(tests/z.rs)::later").outcome, Outcome::Passed);
    }
}

#[test]
fn a_binary_with_its_own_main_is_one_test() {
    let mut project = package("#[test] fn a() {}");
    project.write("Cargo.toml", "[package]\nname = 'one'\n[[test]]\nname = 'z'\nharness = false\n");
    for (main, outcome) in [("fn main() {}", "Passed"), ("fn main() { panic!() }", "Failed")] {
        project.write("tests/z.rs", main);
        let expected = ["Passed one::a", &format!("{outcome} z::main")];
        project.run("cargo test --verbose").gives("cargo test", &expected);
    }
}

#[test]
fn a_compile_error_is_a_build_failure_and_no_set_up_problem() {
    let run = package("fn a() -> u8 { missing() }").run("cargo test");
    assert!(run.gives("cargo test", &[]).report.build_failed);
    assert_eq!(diagnose(&run.exit, &run.output, &run.report, &[], ""), None);
}

#[test]
fn other_cargo_commands_pass_through() {
    let run = package("").run("cargo --version && cargo test --help");
    assert_eq!((run.exit, run.report), (Exit::Code(0), Report::default()));
}

#[test]
fn nextest_reports_everything_despite_fail_fast() {
    need!("cargo-nextest");
    let project = workspace();
    let expected = [
        "Passed one::it::tests::same",
        "Skipped one::tests::later",
        "Passed one::tests::panics",
        "Failed one::tests::same",
    ];
    let run = project.run("cargo nextest run --fail-fast -j1");
    assert!(run.gives("nextest", &expected).test("one::tests::same").output.contains("right: 3"));
    project.run("cargo nextest run --retries 1").gives("nextest", &expected);
    let both = project.run("cargo nextest run; cargo test --test it");
    both.gives(
        "cargo test, nextest",
        &[&["Passed it(tests/it.rs)::tests::same"], &expected[..]].concat(),
    );
}
