use std::collections::BTreeMap;

use super::*;

/// An empty text stands for no file.
pub fn edit(path: &str, old: &str, new: &str) -> Edit {
    let content = |text: &str| (!text.is_empty()).then(|| Content::regular(text));
    Edit { path: path.to_owned(), old: content(old), new: content(new) }
}

fn classify_in(base: &[(&str, &str)], path: &str, old: &str, new: &str) -> ClassifiedEdit {
    let base: BTreeMap<&str, &str> = base.iter().copied().collect();
    classify(vec![edit(path, old, new)], &base, &|_| None).remove(0)
}

fn one(path: &str, old: &str, new: &str) -> ClassifiedEdit {
    classify_in(&[], path, old, new)
}

fn views(file: &ClassifiedEdit) -> (Class, &str, &str) {
    (file.class, text_of(&file.repro).unwrap_or(""), text_of(&file.guard).unwrap_or(""))
}

/// `S` stands for a value in source and `T` for one in tests. Checks each half alone, and both.
fn assert_splits(path: &str, template: &str) {
    let with = |source: &str, tests: &str| template.replace("<S>", source).replace("<T>", tests);
    let old = with("1", "1");
    for (class, source, tests) in
        [(Class::Source, "2", "1"), (Class::Tests, "1", "2"), (Class::Mixed, "2", "2")]
    {
        let file = one(path, &old, &with(source, tests));
        assert_eq!(views(&file), (class, &*with("1", tests), &*with(source, "1")), "{template}");
    }
}

#[test]
fn names_decide_the_class() {
    let tests = "tests/a.py pkg/test_a.py a_test.go src/a.test.ts src/a.spec.jsx test.js \
        src/__snapshots__/a.snap pkg/testdata/in.txt src/test/java/A.java lib/ATest.php \
        spec/a_spec.rb App.Tests/A.cs test_parse.c tests/__init__.py out.golden";
    let harness = "tests/conftest.py sitecustomize.py x.pth pytest.py unittest/__init__.py \
        jest.config.ts .mocharc.yml src/setupTests.ts test/setup.js .cargo/config.toml Makefile \
        .config/nextest.toml tsconfig.build.json sub/.gitignore .github/workflows/ci.yml test.sh \
        scripts/run_tests.py yarn.lock requirements-dev.txt package.json go.mod";
    let source = "src/latest.py contest.rs src/pkg/pytest.py src/Contest.java test_mode.go \
        README.md src/specs.ts lib/setup.js coverage/index.js build.rs src/testing.py";
    for (class, paths) in
        [(Class::Tests, tests), (Class::Harness, harness), (Class::Source, source)]
    {
        paths.split(' ').for_each(|path| assert_eq!(class_of_path(path), class, "{path}"));
    }
}

#[test]
fn context_corrects_a_name() {
    use Class::{Harness, Source, Tests};
    let base = [
        ("web/__init__.py", ""),
        ("src/pluggy/__init__.py", ""),
        ("src/lib.rs", "#[cfg(test)]\nmod support;\nmod test;\n"),
        ("src/support.rs", "mod deep;"),
        ("tests/app/src/lib.rs", "mod a;"),
        ("test_a.py", "helpers factorial snake_case"),
        ("tests/test_mocks.py", "mocks"),
        ("factory.test.js", "factory"),
    ];
    for (path, old, new, class) in [
        ("tests/fixtures/app/package.json", "", "{}", Tests),
        ("tests/fixtures/conftest.py", "", "x = 1", Harness),
        ("web/tests.py", "def test_odd(n): n % 2", "x", Source),
        ("web/tests.py", "def test_a(): assert a", "x", Tests),
        ("web/setup.py", "def start(): 1", "x", Source),
        ("web/setup.py", "import setuptools\ndef a(): 1", "x", Harness),
        ("src/pluggy/hooks.py", "", "x = 1", Source),
        // A module of Rust is tests if it is declared so.
        ("src/support/deep.rs", "fn a() {}", "fn b() {}", Tests),
        ("src/test.rs", "fn a() {}", "fn b() {}", Source),
        ("tests/app/src/a.rs", "fn a() {}", "fn b() {}", Tests),
        ("src/x.rs", "#![cfg(test)]\nfn a() {}", "#![cfg(test)]\nfn b() {}", Tests),
        ("a.rs", "fn f() {}\n", "#[cfg(test)]\nuse x;\n\nfn f() {}\n", Tests),
        // A module that is under test is no helper.
        ("helpers.py", "a", "b", Tests),
        ("mocks.py", "a", "b", Source),
        ("factory.js", "a", "b", Source),
        ("factorial.py", "a", "b", Source),
        ("snake_case.py", "a", "b", Source),
        // A page with doctests is tests.
        ("README.rst", ">>> f()\n1\n", ">>> f()\n2\n", Tests),
        ("usage.txt", ">>> f()\n1\n", ">>> f()\n2\n", Tests),
    ] {
        assert_eq!(classify_in(&base, path, old, new).class, class, "{path}: {old}");
    }
    let base = BTreeMap::new();
    let classified = classify(vec![edit("tests/a.py", "a", "b")], &base, &|_| Some(Class::Source));
    assert_eq!(views(&classified[0]), (Class::Source, "a", "b"));
}

#[test]
fn rust_is_split_at_every_test_item() {
    for template in [
        "fn f() -> u8 { <S> }\n\n#[cfg(test)]\nmod checks {\n    const X: u8 = <T>;\n}\n",
        "#[cfg(test)]\nuse a::{b<T>, c};\n\nfn f() { <S>; }\n",
        "fn a() {}\n#[allow(unused)]\n#[cfg(all(unix, test))]\npub(crate) const X: P = P { x: <T> };\nfn f() { <S> }",
        "#[test]\nfn t() { <T> }\nconst fn f() { <S> }\n#[tokio::test(flavor = \"x\")]\nasync fn u() { <T> }\n",
        "mod a {\n    fn f() { <S> }\n    #[cfg(test)]\n    mod b { fn t() { <T> } }\n}\n",
        "impl<'a> P<'a> {\n    #[cfg(test)]\n    fn t() { <T> } // why\n    fn f() { <S> }\n}\n",
        "fn f<'a>(x: &'a u8) { ('}', '\\'', r#\"\"} #[cfg(test)] {\"#, <S>) }\n/* /* } */ #[test] */\n#[test]\nfn t() { (\"}\n\", b'{', <T>) }\n",
        "#[cfg(any(test, feature = \"x\"))]\nfn f() { <S> }\n#[cfg(not(test))]\nfn g() { <S> }\n#[cfg(test)]\nfn t() { <T> }\n",
        "fn f() {\r\n    #[cfg(test)]\r\n    return <S>;\r\n}\r\n#[cfg(test)]\r\nmod t { <T> }\r\n",
        "//! ```\n//! <T>\n//! ```\n\n/// ```\n/// assert_eq!(f(), <T>);\n/// ```\n#[inline]\nfn f() { <S> }\n",
    ] {
        assert_splits("src/lib.rs", template);
    }
}

#[test]
fn rust_tests_that_come_or_go_are_spliced_where_they_build() {
    let tests = "\n#[cfg(test)]\nmod t {}\n";
    let file =
        one("a.rs", "fn f() {}\nfn old() {}\n", &format!("fn f() {{}}\nfn new() {{}}\n{tests}"));
    let repro = format!("fn f() {{}}\nfn old() {{}}\n{tests}");
    assert_eq!(views(&file), (Class::Mixed, &*repro, "fn f() {}\nfn new() {}\n"));
    let file = one("a.rs", "", &format!("fn f() {{}}\n{tests}"));
    assert_eq!((&file.repro, text_of(&file.guard)), (&None, Some("fn f() {}\n")));
}

#[test]
fn python_doctests_are_tests() {
    assert_splits(
        "m.py",
        "class A:\n    def f(self):\n        \"\"\"\n        >>> f()\n        <T>\n        \"\"\"\n        return <S>\n",
    );
    let file = one(
        "m.py",
        "def f():\n    return 1\n",
        "def f():\n    \"\"\">>> f()\n    2\"\"\"\n    return 2\n",
    );
    assert_eq!(views(&file).1, "def f():\n    \"\"\">>> f()\n    2\"\"\"\n    return 1\n");
}

#[test]
fn only_some_of_a_manifest_is_harness() {
    let class = |path, template: &str| {
        one(path, &template.replace('@', "1"), &template.replace('@', "2")).class
    };
    for (path, template) in [
        ("package.json", r#"{"version": "@", "description": "@", "scripts": {"test": "x"}}"#),
        ("package-lock.json", r#"{"version": "@", "packages": {"": {"version": "@"}}}"#),
        (
            "Cargo.toml",
            "[package]\nversion = '@'\n[dependencies]\na = { path = 'a', version = '@' }",
        ),
        ("Cargo.lock", "[[package]]\nname = 'a'\nversion = '@'"),
        ("pyproject.toml", "# @\n[tool.poetry]\nversion = '@'"),
        ("uv.lock", "[[package]]\nversion = '@'\nsource = { editable = '.' }"),
        ("setup.cfg", "[metadata]\nversion = @\n[tool:pytest]\naddopts = -q"),
        ("setup.py", "setup(version='@', install_requires=['a'])"),
        ("pom.xml", "<project><version>@</version></project>"),
        ("a.csproj", "<Version>@</Version>"),
    ] {
        assert_eq!(class(path, template), Class::Source, "{template}");
    }
    for (path, template) in [
        ("package.json", r#"{"version": "@", "jest": {"bail": @}}"#),
        ("package.json", r#"{"version": "@" broken"#),
        ("package-lock.json", r#"{"packages": {"node_modules/a": {"version": "@"}}}"#),
        ("Cargo.toml", "[lib]\ntest = @"),
        ("Cargo.lock", "[[package]]\nname = 'a'\nversion = '@'\nsource = 'registry'"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k @'"),
        ("setup.cfg", "[tool:pytest]\naddopts =\n    -k @"),
        ("setup.py", "setup(version='1', install_requires=['a>@'])"),
        ("pom.xml", "<project><dependencies><version>@</version></dependencies></project>"),
    ] {
        assert_eq!(class(path, template), Class::Harness, "{template}");
    }
}

#[test]
fn a_manifest_with_both_halves_is_spliced() {
    let json = |exports: &str, test: &str| {
        format!(
            "{{\n  \"exports\": {{\"z\": {exports}, \"a\": 0}},\n  \"scripts\": {{\"test\": {test}}}\n}}\n"
        )
    };
    let file = one("package.json", &json("1", "1"), &json("2", "2"));
    assert_eq!(views(&file), (Class::Mixed, &*json("1", "2"), &*json("2", "1")));
    let toml = |a: u8, b: u8| format!("[dependencies]\nb = \"{b}\"\n\n[features]\na = [\"{a}\"]\n");
    let file = one("Cargo.toml", &toml(1, 1), &toml(2, 2));
    assert_eq!(views(&file), (Class::Mixed, &*toml(1, 2), &*toml(2, 1)));
}

fn hunks(path: &str, old: &str, new: &str) -> Vec<([usize; 4], bool, String)> {
    let describe = |hunk: SourceHunk<'_>| {
        let lines = [hunk.old.start + 1, hunk.old.len(), hunk.new.start + 1, hunk.new.len()];
        let back = |(span, text): (Range<usize>, String)| {
            [&new[..span.start], &text, &new[span.end..]].concat()
        };
        (lines, hunk.is_comment, hunk.taken_back.map_or(old.to_owned(), back))
    };
    source_hunks(&[one(path, old, new)]).map(describe).collect()
}

#[test]
fn hunks_are_in_source_only_and_revert_one_run() {
    let old = "#[test]\nfn t() {}\nfn a() { 1 }\n\nfn b() { 1 }\n";
    let new = "#[test]\nfn t() {\n    x();\n}\nfn a() { 2 }\n\nfn b() { 2 }\n";
    let expected = [
        ([3, 1, 5, 1], false, new.replace("a() { 2", "a() { 1")),
        ([5, 1, 7, 1], false, new.replace("b() { 2", "b() { 1")),
    ];
    assert_eq!(hunks("a.rs", old, new), expected);
    assert_eq!(hunks("a.py", "", "a\nb\n"), [([1, 0, 1, 2], false, String::new())]);
    assert_eq!(hunks("a.png", "\0a", "\0b"), [([1, 0, 1, 0], false, "\0a".to_owned())]);
    assert!(hunks("tests/a.py", "a", "b").is_empty());
}

#[test]
fn comments_are_told_from_code() {
    for (path, old, new, comment_only) in [
        ("a.py", "def f():\n  '''a'''\n  x\n", "def f():\n  '''b'''\n\n  x  # c\n", true),
        ("a.md", "a\n", "b\n", true),
        ("a.js", "x = /[/]/; // a\n", "x = /[/]/; // b\n", true),
        ("a.py", "x = '''\n# a\n'''\n", "x = '''\n# b\n\n'''\n", false),
        ("a.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n", false),
        ("a.js", "a();\nb();\nc();\n", "a();\n/*\nb();\n*/\nc();\n", false),
        ("a.rb", "x = 1\n=begin\na\n=end\n", "x = 1\n=begin\nb\n=end\n", true),
        ("a.rb", "# frozen_string_literal: true\n", "# frozen_string_literal: false\n", false),
        ("a.sh", "cat <<E\n# a\nE\n", "cat <<E\n# b\nE\n", false),
        ("a.php", "<?php $a = <<<E\n// a\nE;\n", "<?php $a = <<<E\n// b\nE;\n", false),
        ("a.php", "http://a\n<?php f();\n", "http://b\n<?php f();\n", false),
        ("a.cc", "auto a = R\"(\n// a\n)\";\n", "auto a = R\"(\n// b\n)\";\n", false),
        ("a.cs", "#if A\n#else\nf();\n#endif\n", "#if A\n#elif B\nf();\n#endif\n", false),
        ("a.go", "// int a;\nimport \"C\"\n", "// int b;\nimport \"C\"\n", false),
        ("a.js", "f(; // a\n", "f(; // b\n", false),
        ("a.kt", "val a = 1 /* a /* b */ */\n", "val a = 1 // b\n", true),
        ("a.kt", "val a = \"\"\"\n// a\n\"\"\"\n", "val a = \"\"\"\n// b\n\"\"\"\n", false),
        ("a.scala", "/** a */\nclass A // a\n", "class A // b\n", true),
        ("a.scala", "//> using scala 2\n", "//> using scala 3\n", false),
        ("a.groovy", "/** a */\nf() // a\n", "f() // b\n", true),
        ("a.swift", "/// a\nf() /* a */\n", "f() // b\n", true),
        ("a.dart", "/// a\nvar a = 1; /* a */\n", "var a = 1; // b\n", true),
        ("a.pm", "f(); # a\n\n=pod\n\na\n\n=cut\n", "f(); # b\n\n=pod\n\nb\n\n=cut\n", true),
        ("a.pm", "print <<E;\n# a\nE\n", "print <<E;\n# b\nE\n", false),
        ("a.ex", "f(?#) # a\n", "f(?#) # b\n", true),
        ("a.go", "//go:build a\n", "//go:build b\n", false),
    ] {
        let found = hunks(path, old, new);
        assert!(
            !found.is_empty() && found.iter().all(|(_, marked, _)| *marked == comment_only),
            "{new}"
        );
    }
}

#[test]
fn examples_in_a_page_that_rustdoc_includes_are_tests() {
    let base = [("src/lib.rs", "#![doc = include_str!(\"../README.md\")]\n")];
    let old = "Old.\n```\nassert!(f());\n```\n";
    let class = |path, from, to| classify_in(&base, path, old, &old.replace(from, to)).class;
    assert_eq!(class("README.md", "f()", "true"), Class::Tests);
    assert_eq!(class("README.md", "Old", "New"), Class::Source);
    assert_eq!(class("src/template.md", "f()", "true"), Class::Source);
}

#[test]
fn vitest_in_source_tests_are_split_off() {
    let block = "if (import.meta.vitest) {\n  it('a', () => expect('}').toBe(<T>));\n}\n";
    assert_splits("src/a.ts", &format!("export const a = <S>;\n{block}"));
    assert_splits("src/a.js", &format!("{block}let a = <S>\n{block}export default a"));

    let tests = block.replace("<T>", "2");
    let first = one("src/a.ts", "let a = 1;\n", &format!("let a = 2;\n{tests}"));
    assert_eq!(views(&first), (Class::Mixed, &*format!("let a = 1;\n\n{tests}"), "let a = 2;\n\n"));
    for source in [format!("{tests} else {{ a = 2 }}"), "if (import.meta.vitest) {".to_owned()] {
        assert_eq!(one("src/a.ts", "let a = 1;\n", &source).class, Class::Source);
    }
}
