use super::*;
use crate::change::diff::{binary, render};

const HEAD: &str = "--- a/x\n+++ b/x\n";
const GOOD: &str = "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n";

#[track_caller]
fn assert_refused(patch: &str, line: usize, cause: &str) {
    let mut base = files([("x", "a\nb\nc\n"), ("src/x", "a\n"), ("bin", "\0")]);
    base.insert("link".into(), with_mode("src", FileMode::Symlink));
    let read = |path: &str| {
        assert!(!path.starts_with("link/"), "read through a symlink");
        base.get(path).cloned()
    };
    let error = crate::change::diff::apply("fix.diff", patch.as_bytes(), &read).expect_err(patch);
    assert!(error.starts_with(&format!("fix.diff:{line}: ")) && error.contains(cause), "{error}");
}

fn creation(path: &str) -> String {
    format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+new\n")
}

#[test]
fn paths_that_leave_the_tree() {
    for (path, cause) in [
        ("/tmp/x", "absolute"),
        ("b//tmp/x", "absolute"),
        ("b/src/../../x", "`..`"),
        ("\"b/\\056\\056/x\"", "`..`"),
        ("b/.git/config", "`.git`"),
        ("b/sub/.GiT/hooks/x", "`.git`"),
        ("b/.g\u{200c}it/x", "`.git`"),
        ("b/GIT~1/x", "`.git`"),
        ("\"b/x\\000\"", "not the name of a file"),
        ("b/src/", "not the name of a file"),
        (&"n".repeat(256), "longer"),
    ] {
        assert_refused(&creation(path), 2, cause);
    }
    assert_refused("diff --git a/x b/y\nrename from x\nrename to ../y\n", 3, "`..`");
    assert_refused("diff --git a/y b/y\ncopy from .git/config\ncopy to y\n", 2, "`.git`");
    assert_refused("diff --git a/../y b/../y\nnew file mode 100644\n", 1, "`..`");
}

#[test]
fn lines_padded_by_a_terminal() {
    let padded = format!("diff --git a/x b/x\n{GOOD}").replace('\n', " \n");
    assert_refused(&padded, 1, "lines were padded");
}

#[test]
fn paths_through_symlinks_and_files() {
    assert_refused(&creation("b/link/y"), 1, "through the symlink `link`");
    assert_refused(&GOOD.replace("/x", "/link/x"), 1, "through the symlink `link`");
    assert_refused(&GOOD.replace("/x", "/link"), 1, "is a symlink");
    assert_refused(&creation("b/x/y"), 1, "needs a folder");
    let link = Files::from([("out".into(), with_mode("..", FileMode::Symlink))]);
    let link = String::from_utf8(render(&edits(&Files::new(), &link))).unwrap();
    assert_refused(&(creation("b/out/y") + &link), 1, "through the symlink `out`");
    assert_refused(&(link + &creation("b/OUT/y")), 8, "through the symlink `out`");
}

#[test]
fn changes_that_would_be_lost() {
    for (text, line, cause) in [
        ("diff --git a/m b/m\nindex 1234567..89abcde 160000\n", 2, "submodule"),
        ("Submodule m 1234567..89abcde:\n", 1, "submodule"),
        ("diff --cc x\n", 1, "combined diff"),
        ("Binary files a/bin and b/bin differ\n", 1, "--binary"),
        ("Only in new: y\n", 1, "diff -ruN"),
        ("Then:\n@@ -9 +9 @@\n-a\n+b\n", 2, "no file header"),
        ("@@ fn main\n-a\n+b\n", 1, "expected a hunk"),
        ("+more\n", 1, "beyond what the `@@` on line 3 counts"),
        (" d\n\n-e\n", 3, "beyond"),
        ("```diff\n-a\n+b\n```\n", 2, "in no hunk"),
        ("> diff --git a/y b/y\n", 1, "indented or quoted"),
        ("\u{feff}diff --git a/x b/y\nsimilarity index 100%\n", 2, "belongs just under"),
        ("*** Begin Patch\n", 1, "not a unified diff"),
        ("diff --git a/y b/y\n", 1, "cut short"),
        ("diff --git a/y b/y\nnew file mode 100644\nindex 0000000..1234567\n", 1, "cut short"),
        ("diff --git a/y b/y\nnew file mode 100644\n--- /dev/null\n", 1, "cut short"),
        ("diff --git a/y b/y\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n", 1, "names both"),
    ] {
        assert_refused(&format!("{GOOD}{text}"), line + 7, cause);
    }
    assert_refused("I could not find the bug.\n", 1, "holds no patch");
}

#[test]
fn hunks_that_do_not_fit() {
    for (hunk, line, cause) in [
        ("@@ -1,3 +1,3 @@\n a\n-b\n", 3, "fewer lines"),
        ("@@ -1,3 +1,3 @@\n a\n-b\n+B\n", 3, "fewer lines"),
        ("@@ -1,3 +1,3 @@\n a\n-b\n+B\n C\n", 3, "line 3 is `c`, not `C`"),
        ("@@ -1,2 +1,2 @@\n a\n-b\n+B\n", 3, "context on one side"),
        ("@@ -9,0 +10 @@\n+z\n", 3, "ends at line 3"),
        ("@@ -1 +1 @@\n-a\n+A\n\\ No newline at end of file\n", 3, "how `x` ends"),
        ("@@ -2 +2 @@\n-b\n+1\n@@ -2 +2 @@\n-b\n+2\n", 6, "overlaps"),
        ("@@ -1 +1 @@\n-b\n+1\n@@ -1,0 +2 @@\n+2\n", 6, "no context"),
    ] {
        assert_refused(&format!("{HEAD}{hunk}"), line, cause);
    }
    assert_refused(&creation("b/x"), 1, "already exists");
    assert_refused(&GOOD.replace("/x", "/y"), 1, "`y` does not exist");
    assert_refused("--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", 1, "holds more");
    assert_refused("--- old/x\n+++ src/x\n@@ -1 +1 @@\n-a\n+b\n", 1, "which file");
}

#[test]
fn each_kind_of_change_is_known_when_already_applied() {
    let (old, new) = every_change();
    let kept_type = |edit: &Edit| !edit.path.contains("-link") && !edit.path.contains("to-f");
    for edit in edits(&old, &new).into_iter().filter(kept_type) {
        let error = apply(&new, render(std::slice::from_ref(&edit))).expect_err(&edit.path);
        assert!(error.contains("already applied"), "{error}");
    }
    assert_refused(&format!("{HEAD}@@ -1,0 +2 @@\n+b\n"), 3, "already applied");
    assert_refused(&format!("{HEAD}@@ -1,2 +1,3 @@\n+a\n b\n c\n"), 3, "already applied");
    assert_refused("diff --git a/w b/x\nrename from w\nrename to x\n", 1, "already applied");
}

#[test]
fn binary_data_is_checked_and_limited() {
    let patch = |old: &[u8], new: &[u8], data: &[u8]| {
        let [old, new] = [old, new].map(|bytes| binary::object_id(Some(bytes)));
        let mut patch =
            format!("diff --git a/bin b/bin\nindex {old}..{new}\nGIT binary patch\n").into();
        binary::write_literal(&mut patch, data);
        String::from_utf8(patch).unwrap()
    };
    assert_refused(&patch(b"\0other", b"new", b"new"), 1, "not the file");
    assert_refused(&patch(b"\0", b"new", b"forged"), 1, "damaged");
    let good = patch(b"\0", b"new", b"new");
    assert_refused(&good[..good.len() - 4], 5, "damaged");
    assert_refused(&good.replace("literal 3", "literal 2"), 1, "damaged");
    assert_refused(&good.replace("literal 3", "literal 268435457"), 1, "256 MiB");
    let delta = |steps: &[u8]| patch(b"\0", b"new", steps).replace("literal", "delta");
    assert_refused(&delta(b"\x01\xff\xff\xff\xff\x7f"), 1, "256 MiB");
    assert_refused(&delta(b"\x01\x03\x91\x01\x03"), 1, "damaged");
    let error = apply(&Files::new(), vec![0; binary::LIMIT + 1]).unwrap_err();
    assert!(error.contains("larger than the limit"), "{error}");
}
