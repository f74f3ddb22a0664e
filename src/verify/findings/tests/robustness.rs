//! Text that is broken or huge. Quadratic time would not finish.

use super::*;
use crate::change::classify::source_hunks;
use crate::protocol::ProofMark;

const PATHS: &[&str] = &[
    "a.py",
    "test_a.py",
    "a.js",
    "a.test.js",
    "src/a.rs",
    "a_test.go",
    "ATest.java",
    "a_spec.rb",
    "setup.py",
];

fn read(path: &str, old: &str, new: &str) -> Vec<Finding> {
    let base = BTreeMap::new();
    findings(&classify(vec![edit(path, old, new)], &base, &|_| None), &base, false)
}

#[test]
fn any_soup_of_tokens_is_read_and_findings_point_into_the_file() {
    let pieces: Vec<&str> = "( ) [ ] { } ( ) { } , ; : . ! # = == => ? ' \" ` \"\"\" r#\" /* */ // /// //! \
        ``` \\ é @ - 1 'ab1c' x if else in for try except catch return def fn func mod impl class test \
        it assert assert_eq expect t fail skip exit eq case cfg #[test] #[cfg(test)] #![a] >>> \n \n \n\t"
        .split(' ')
        .collect();
    let mut random = crate::verify::Seeded(1);
    let mut soup = || {
        (0..=random.below(40))
            .flat_map(|_| [pieces[random.below(pieces.len())], &" "[random.below(3) / 2..]])
            .collect::<String>()
    };
    for path in PATHS.iter().cycle().take(9000) {
        let (old, new) = (soup(), soup());
        for finding in read(path, &old, &new) {
            let text = if finding.side == Side::Old { &old } else { &new };
            assert!(finding.line.unwrap() as usize <= text.lines().count(), "{text:?}");
        }
        let sorted = classify(vec![edit(path, &old, &new)], &BTreeMap::new(), &|_| None);
        let mut tried = source_hunks(&sorted).filter(|it| it.proof.mark == ProofMark::NotTried);
        assert!(tried.all(|hunk| hunk.reverted.is_some()));
    }
}

#[test]
fn huge_and_deeply_nested_files_give_few_findings() {
    let many = |value: u32| -> String {
        (0..20_000).map(|n| format!("    assert f({n}) == {}\n", n + value)).collect()
    };
    let found =
        read("test_a.py", &format!("def test_a():\n{}", many(1)), "def test_a():\n    pass\n");
    assert_eq!(found.len(), PER_FILE_AND_KIND);
    for piece in ["mod a { #[test] ", "if (x == 5) {", "test('a', ", "'\\", "a = b ? "] {
        for path in ["a.test.js", "src/a.rs", "a.py"] {
            assert!(read(path, "x", &piece.repeat(5_000)).is_empty(), "{path} {piece}");
        }
    }
}
