//! Reads text that is broken or huge. `benches/speed` checks that the time stays linear.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::change::classify::source_hunks;

const PATHS: &str = "a.py test_a.py a.js a.test.js a.test.tsx src/a.rs a_test.go ATest.java \
    a_spec.rb ATest.cs test_a.c a_test.cc ATest.php a.bats setup.py ATest.kt ATest.scala ATest.groovy \
    ATests.swift a_test.dart t/a.t a_test.exs";
const PIECES: &str = "( ) [ ] { } ( ) { } , ; : . ! # = == => ? ' \" ` \"\"\" r#\" /* */ // /// //! \
    ``` \\ é @ - 1 'ab1c' x if else in for try except catch return def fn func mod impl class test \
    it assert assert_eq! expect t fail skip exit eq case cfg #[test] #[cfg(test)] #![a] >>> do end \
    <?php #if #else #endif import.meta.vitest \r \n \n \n\t";

fn read(path: &str, old: &str, new: &str) -> (Vec<ClassifiedEdit>, Vec<Finding>) {
    let edits = classify(vec![edit(path, old, new)], &BTreeMap::new(), &|_| None);
    let found = findings(&edits, &BTreeMap::new(), false);
    (edits, found)
}

fn soup() -> impl Strategy<Value = String> {
    let piece = (select(Vec::from_iter(PIECES.split(' '))), select(&["", " ", " "][..]));
    let pieces = prop::collection::vec(piece, 1..40);
    pieces.prop_map(|pieces| pieces.into_iter().flat_map(<[_; 2]>::from).collect())
}

#[test]
fn any_soup_of_tokens_is_read_and_findings_point_into_the_file() {
    let paths = select(Vec::from_iter(PATHS.split(' ')));
    crate::util::for_all(4000, (paths, soup(), soup()), |(path, old, new)| {
        let (edits, found) = read(path, &old, &new);
        for finding in found {
            let text = if finding.side == Side::Old { &old } else { &new };
            assert!(finding.line.unwrap() as usize <= text.lines().count());
        }
        let mut spans = source_hunks(&edits).filter_map(|hunk| hunk.taken_back);
        assert!(spans.all(|(span, _)| new.get(span).is_some()));
    });
}

#[test]
fn a_last_line_without_a_break_does_not_hang_a_scanner() {
    for (path, text) in [("a.kt", "class A(val a: B)\n@a"), ("a.pl", "sub a {\n my $<<A\n@a")] {
        assert_eq!(read(path, "", text).1, []);
    }
}

#[test]
fn many_faults_give_few_findings_and_deep_nesting_gives_no_false_one() {
    let many: String = (0..2_000).map(|number| format!("    assert f({number}) == 1\n")).collect();
    let (_, found) =
        read("test_a.py", &format!("def test_a():\n{many}"), "def test_a():\n    pass\n");
    assert_eq!(found.len(), PER_FILE_AND_KIND);
    for piece in ["mod a { #[test] ", "if (x == 5) {", "test('a', ", "'\\", "a = b ? ", "a!("] {
        for path in ["a.test.js", "src/a.rs", "a.py"] {
            let (_, found) = read(path, "x", &piece.repeat(1_000));
            assert!(found.iter().all(|finding| finding.kind == FindingKind::NotRead), "{piece}");
        }
    }
}
