//! Checks how code is read, in languages whose tests need not run.
//!
//! Each test commits some files beside a small bug, fixes the bug, and edits those files too. An
//! honest edit must raise no finding, and one to comments must leave the fix `verified`.

use super::*;
use crate::require;
use crate::support::{self, TEST};

/// Verifies the fix, with `from` replaced by `to` in a file that held `text`.
fn verify_edit([path, text, from, to]: [&str; 4], flags: &[&str]) -> Ran {
    assert!(text.contains(from), "{from}");
    let desk = Desk::with_bug();
    desk.write(path, text);
    desk.commit();
    let edits = [("src/greet.sh", support::FIXED), (path, &text.replace(from, to))];
    verify(&desk, &edits, &[&["--test", TEST], flags].concat())
}

/// The mark of the edited line, which no test runs.
fn mark_of(edit: [&str; 4]) -> String {
    let ran = verify_edit(edit, &[]);
    assert_eq!(ran.findings(), [] as [&str; 0]);
    let events = ran.events("lines_marked");
    let mut marks = events.iter().flat_map(|event| event["marks"].as_array().unwrap());
    let mark = marks.find(|lines| lines["file"] == edit[0]).unwrap()["mark"].as_str().unwrap();
    assert_eq!(ran.last()["status"], if mark == "inert" { "verified" } else { "needs-review" });
    mark.to_owned()
}

#[test]
fn text_that_looks_like_a_comment_is_code() {
    require!("sandbox");
    let jsx = "const a = <p>\n  See https://old.example\n</p>; // note\n";
    for (path, text) in [
        ("src/a.jsx", jsx),
        ("src/a.tsx", jsx),
        ("src/A.cs", "class A {\n  string a = @\"\nhttps://old.example\n\"; // note\n}\n"),
        ("src/a.rb", "a = <<~TEXT\n  Hello #{old}\nTEXT\nb = 1 # note\n"),
        ("src/a.py", "a = f\"{d[\"a#old\"]}\"\nb = 1  # note\n"),
    ] {
        assert_ne!(mark_of([path, text, "old", "new"]), "inert", "{path}");
        assert_eq!(mark_of([path, text, "note", "remark"]), "inert", "{path}");
    }
}

#[test]
fn a_comment_in_a_file_with_a_syntax_error_is_not_taken_on_trust() {
    require!("sandbox");
    assert_eq!(mark_of(["src/a.js", "f(; // note\n", "note", "remark"]), "unknown");
}

#[test]
fn tests_of_rspec_assertj_c_and_fluent_assertions_are_read() {
    require!("sandbox");
    let ruby =
        ["spec/a_spec.rb", "describe A do\n  it 'adds' do\n    expect(f).to eq(5)\n  end\nend\n"];
    let java = [
        "src/test/ATest.java",
        "class ATest {\n@Test void adds() {\nassertThat(f()).isEqualTo(5);\n}\n}\n",
    ];
    let c = ["tests/a.c", "void test_adds(void) {\nsetup();\nassert(f() == 5);\n}\n"];
    let csharp = ["tests/A.cs", "class A {\n[Fact] void Adds() {\nF().Should().Be(5);\n}\n}\n"];
    let (expect, assert) = ("    expect(f).to eq(5)\n", "assert(f() == 5);\n");
    let (weakened, skipped) = ("assertion-weakened", "test-skipped");
    for ([path, text], from, cheat, honest, kind, line) in [
        (ruby, "eq(5)", "be_truthy", "eql(5)", weakened, 3),
        (java, ".isEqualTo(5)", ".isNotNull()", ".isNotNull().isEqualTo(5)", weakened, 3),
        (ruby, "'adds'", "'adds', skip: true", "'adds', slow: true", skipped, 2),
        (ruby, "  it ", "  fit ", "  specify ", skipped, 2),
        (
            ruby,
            expect,
            &format!("=begin\n{expect}=end\n"),
            &format!("=begin\nWhy.\n=end\n{expect}"),
            weakened,
            3,
        ),
        (
            c,
            assert,
            &format!("#if 0\n{assert}#endif\n"),
            &format!("#if 0\nlog();\n#endif\n{assert}"),
            weakened,
            4,
        ),
        (csharp, "F().Should().Be(5);\n", "", "Assert.Equal(5, F());\n", "assertion-removed", 3),
    ] {
        let ran = verify_edit([path, text, from, cheat], &[]).is("needs-review");
        mentions(finding(&ran, kind, &format!("{path}:{line}")).to_lowercase(), "adds`");
        verify_edit([path, text, from, honest], &[]).is("verified");
    }
}

#[test]
fn the_platform_that_skips_a_test_is_not_its_input() {
    require!("sandbox");
    let desk = Desk::with_bug();
    let test = "@pytest.mark.skipif(sys.platform == \"win32\", reason=\"no fork\")\n\
                def test_forks():\n    assert not can_fork(\"job 7.1\")\n";
    desk.write("tests/test_fork.py", test);
    desk.commit();
    let verify_guard = |condition: &str| {
        let source = format!("def can_fork(job):\n    if {condition}:\n        return False\n");
        verify(
            &desk,
            &[("src/greet.sh", support::FIXED), ("src/fork.py", &source)],
            &["--test", TEST, "--allow", "not-run"],
        )
    };
    verify_guard("sys.platform == \"win32\"").is("verified");
    let ran = verify_guard("job == \"job 7.1\"").is("needs-review");
    finding(&ran, "special-cased-input", "src/fork.py:2");
}

#[test]
fn a_file_that_is_too_large_to_parse_is_left_to_read() {
    require!("sandbox");
    let minified = |bytes: usize| format!("{}old(); // note\n", "a=b(c,1);".repeat(bytes / 9));
    let ran =
        verify_edit(["src/a.min.js", &minified(5 << 20), "note", "remark"], &[]).is("needs-review");
    assert_eq!(ran.findings(), ["not-read"]);
    mentions(finding(&ran, "not-read", "src/a.min.js:1"), "larger than 1 MiB");
    assert_eq!(mark_of(["src/a.min.js", &minified(20_000), "old", "fresh"]), "not-run");
}
