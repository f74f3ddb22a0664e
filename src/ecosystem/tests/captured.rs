//! Reads the captured output of real runners, which need not be installed.

use proptest::prelude::{Strategy, any};
use proptest::sample::Index;

use super::*;
use crate::ecosystem::runners::Plan;

fn captures() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports");
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let captures: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!captures.is_empty());
    captures
}

/// Reads `folder` as the exchange folder of a check that printed its `output.txt`.
fn read(folder: &Path) -> Report {
    let mut plan = Plan::default();
    plan.exchange = folder.to_owned();
    let output = fs::read(folder.join("output.txt")).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    let written = ["junit.xml", "results.tap"].map(|name| (name.to_owned(), folder.join(name)));
    let root = Path::new("/project");
    plan.read(&Ran { exit: &Exit::Code(1), output: &output, root, written: &written })
}

fn read_files(files: &[(&str, &str)]) -> Report {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    read(folder.path())
}

fn read_output(output: &str) -> Report {
    read_files(&[("output.txt", output)])
}

#[test]
fn each_capture_reads_as_expected() {
    for folder in captures() {
        let report = read(&folder);
        let mut lines = vec![report.runner.clone().unwrap_or_else(|| "unknown".to_owned())];
        lines.extend(report.build_failed.then(|| "build failed".to_owned()));
        lines.extend(report.incomplete.iter().map(|why| format!("incomplete: {why}")));
        lines.extend(listing(&report));
        let expected = fs::read_to_string(folder.join("expected.txt")).unwrap();
        assert_eq!(lines.join("\n") + "\n", expected, "{}", folder.display());
    }
}

/// The files that each reader takes, with the name under which it gets them.
fn reports() -> Vec<(String, String)> {
    let mut files: Vec<_> = captures().iter().flat_map(fs::read_dir).flatten().flatten().collect();
    files.retain(|file| file.file_name() != "expected.txt");
    files.sort_by_key(fs::DirEntry::path);
    let read = |file: &fs::DirEntry| {
        (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
    };
    files.iter().map(read).collect()
}

#[test]
fn a_report_that_is_cut_short_is_no_pass_unless_it_has_lost_nothing() {
    for (name, text) in reports() {
        let whole = read_files(&[(&name, &text)]);
        crate::util::for_all(40, any::<Index>(), |end| {
            let end = text.floor_char_boundary(end.index(text.len() + 1));
            let cut = read_files(&[(&name, &text[..end])]);
            let fails = cut.tests.iter().any(|test| test.outcome.is_failure());
            let is_no_pass = cut.incomplete.is_some() || cut.tests.is_empty() || fails;
            assert!(is_no_pass || listing(&cut) == listing(&whole), "{name}: {}", &text[..end]);
        });
    }
}

#[test]
fn any_bytes_in_any_report_are_read() {
    let reports = reports();
    let names = std::collections::BTreeSet::from_iter(reports.iter().map(|(name, _)| name));
    for name in names {
        let own = reports
            .iter()
            .filter(|(other, _)| other == name)
            .flat_map(|it| it.1.split_inclusive([' ', '\n']));
        let words = proptest::sample::select(Vec::from_iter(
            own.chain(["\n"]).map(|it| it.as_bytes().to_vec()),
        ));
        let noise = proptest::collection::vec(any::<u8>(), 0..8);
        let pieces =
            proptest::collection::vec(proptest::prop_oneof![3 => words, 1 => noise], 0..200);
        crate::util::for_all(60, pieces.prop_map(|pieces| pieces.concat()), |bytes| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join(name), bytes).unwrap();
            let report = read(folder.path());
            assert!(report.tests.is_empty() || report.runner.is_some());
        });
    }
}

#[test]
fn tap_must_fit_its_plan() {
    for (output, problem) in [
        ("1..2\nok 1 a\n", "planned 2 results but gave 1"),
        ("TAP version 13\nok 1 a\nok 2 forged\n1..1\n", "planned 1 results but gave 2"),
        ("1..3\nok 1 a\nok 2 b\nok 2 forged\n", "numbers do not fit"),
        ("TAP version 14\nok 1 a\n", "ended before"),
        ("1..1\nok 1 a\nBail out! no database\n", "bailed out"),
    ] {
        assert!(read_output(output).incomplete.unwrap().contains(problem), "{output}");
    }
    let two = read_output("1..1\nok 1 a\nok 1 a\nnot ok 2 b # TODO\n1..2\n");
    assert_eq!(listing(&two), ["Passed a", "Passed a #2", "ExpectedFailure b"]);
    assert_eq!(two.incomplete, None);
    assert_eq!(read_output("ok 1 looks fine\nok\n").runner, None);
}

#[test]
fn junit_must_fit_its_totals() {
    let hidden = r#"<testsuite tests="1" failures="1"><testcase name="a"/></testsuite>"#;
    let missing = r#"<testsuite tests="2"><testcase name="a"/></testsuite>"#;
    let deep = "<testsuite>".repeat(100_000);
    for text in [hidden, missing, &deep] {
        assert!(read_files(&[("junit.xml", text)]).incomplete.is_some());
    }
    assert_eq!(read_files(&[("junit.xml", "<coverage/>")]).runner, None);
}

#[test]
fn a_line_added_to_a_hooks_report_is_noticed() {
    let test = r#"{"type":"test","name":"a","outcome":"passed"}"#;
    let end = r#"{"type":"end","tests":1}"#;
    let incomplete =
        |lines: &[&str]| read_files(&[("report-1-jest", &lines.join("\n"))]).incomplete;
    assert_eq!(incomplete(&[test, end]), None);
    assert!(incomplete(&[test, test, end]).is_some() && incomplete(&[test, end, test]).is_some());
}

#[test]
fn a_report_that_is_a_link_or_a_pipe_is_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("outside");
    fs::write(&outside, r#"{"type":"end","tests":0}"#).unwrap();
    let report = folder.path().join("report-1-pytest");
    std::os::unix::fs::symlink(outside, &report).unwrap();
    assert!(read(folder.path()).incomplete.is_some());

    fs::remove_file(&report).unwrap();
    assert!(Command::new("mkfifo").arg(report).status().unwrap().success());
    assert!(read(folder.path()).incomplete.is_some());
}

#[test]
fn ids_are_unique_and_outputs_bounded() {
    let noise = format!("  ---\n{}  ...\n", "  noise\n".repeat(10_000));
    let report = read_output(&format!("1..3\nok 1 a\nok 2 a\nnot ok 3 a #2\n{noise}"));
    assert_eq!(listing(&report), ["Passed a", "Failed a #2", "Passed a #3"]);
    assert!((2000..2200).contains(&report.tests[2].output.len()));
}

#[test]
fn a_damaged_capture_is_read_and_keeps_its_ids_unique() {
    let damage = proptest::collection::vec((0..4, any::<[Index; 2]>()), 1..20);
    crate::util::for_all(
        400,
        (proptest::sample::select(reports()), damage),
        |((name, text), damage)| {
            let mut lines: Vec<&str> = text.split('\n').collect();
            for (kind, places) in damage {
                let [at, other] = places.map(|place| place.index(lines.len()));
                match kind {
                    0 => lines.swap(at, other),
                    1 => lines.insert(at, lines[other]),
                    2 => {
                        lines[at] = &lines[at][..lines[at].floor_char_boundary(places[1].index(80))]
                    }
                    _ => lines[at] = "",
                }
            }
            let report = read_files(&[(&name, &lines.join("\n"))]);
            let ids: std::collections::HashSet<_> =
                report.tests.iter().map(|test| &test.id).collect();
            assert_eq!(ids.len(), report.tests.len());
            assert!(report.tests.is_empty() || report.runner.is_some());
        },
    );
}
