//! Patches as people save and paste them.

use super::*;

const PATCH: &str = "--- a/é x\n+++ b/é x\n@@ -1,4 +1,4 @@\n \n-a\n+b\n ```\n \n";

fn trees(ending: &str) -> [Files; 2] {
    ["\na\n```\n\nz\n", "\nb\n```\n\nz\n"].map(|text| files([("é x", &text.replace('\n', ending))]))
}

#[test]
fn encodings_endings_and_trimming_make_no_difference() {
    let stripped = PATCH.replace("\n \n", "\n\n");
    let indented: String = PATCH.lines().map(|line| format!("   {line}\n")).collect();
    for text in [
        PATCH,
        &PATCH[..PATCH.len() - 1],
        PATCH.trim_end(),
        &stripped,
        &format!("The fix:\n- is small\n\n```diff\n{PATCH}```\n\n- and safe\n```sh\nmake\n```"),
        &format!("1. Apply:\n   ~~~\n{indented}   ~~~\n2. Test\n"),
        &format!("Here it is.\n\n{PATCH}\n---\nThanks!\n"),
        &PATCH.replace("x\n", "x    2026-01-02 03:04:05.0 +0100\n"),
    ] {
        for text in [text.to_owned(), text.replace('\n', "\r\n"), text.replace('\n', "\r")] {
            let marked = format!("\u{feff}{text}");
            let little = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for saved in [little(&marked), big, marked.into(), text.into()] {
                for [old, new] in [trees("\n"), trees("\r\n")] {
                    assert_gives(&old, &saved, &new);
                }
            }
        }
    }
}

#[test]
fn carriage_returns_in_hunks_are_content() {
    let patch = "--- a/x\n+++ b/x\n@@ -1,2 +1,2 @@\n a\r\n-b\r\n+c\r\n";
    assert_gives(&files([("x", "a\nb\n")]), patch, &files([("x", "a\nc\n")]));
    let [old, new] = ["a\r\nb\r\nz\n", "a\r\nc\nz\n"].map(|text| files([("x", text)]));
    let mixed = "--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n a\r\n-b\r\n+c\n z\n";
    assert_gives(&old, mixed, &new);
    assert_gives(&old, mixed.replace('\n', "\r\n"), &new);
    assert!(apply(&old, mixed.replace('\r', "")).unwrap_err().contains("line ending"));
    let lost = "--- a/x\r\n+++ b/x\r\n@@ -1 +1 @@\r\n-a\r\n+a\r\n";
    assert!(apply(&files([("x", "a\r\n")]), lost).unwrap_err().contains("only line endings"));
}

#[test]
fn the_index_line_restores_the_endings_of_a_new_file() {
    let new = files([("dos", "a\r\n"), ("unix", "b\n")]);
    let folder = Folder::repository(&Files::new());
    folder.commit(&new, "Add");
    let patch = String::from_utf8(folder.run("git -C repo show")).unwrap();
    assert_gives(&Files::new(), patch.replace('\r', "").replace('\n', "\r\n"), &new);
}

#[test]
fn the_index_line_tells_a_lost_newline_from_a_cut_line() {
    let new = files([("x", "whole\n")]);
    let folder = Folder::repository(&Files::new());
    folder.commit(&new, "Add");
    let patch = folder.run("git -C repo show");
    assert_gives(&Files::new(), &patch[..patch.len() - 1], &new);
    assert!(apply(&Files::new(), &patch[..patch.len() - 2]).unwrap_err().contains("cut short"));
}

#[test]
fn hunks_move_only_to_a_place_beyond_doubt() {
    let hunk =
        |line: usize, word: &str| format!("@@ -{line},3 +{line},3 @@\n (\n-{word}\n+new\n )\n");
    let patch = format!("--- x\n+++ x\n{}{}", hunk(1, "one"), hunk(4, "two"));
    let base = "pad\n(\none\n)\n(\ntwo\n)\n(\ntwo\n)\n";
    let new = base.replace("one", "new").replacen("two", "new", 1);
    assert_gives(&files([("x", base)]), &patch, &files([("x", &new)]));
    let error = apply(&files([("x", base)]), format!("--- x\n+++ x\n{}", hunk(4, "two")));
    assert!(
        error
            .unwrap_err()
            .starts_with("fix.diff:3: this hunk is ambiguous: it fits `x` at lines 5 and 8")
    );
}

#[test]
fn nothing_and_changes_that_cancel_are_no_edits() {
    let there_and_back = "--- x\n+++ x\n@@ -1 +1 @@\n-a\n+b\n--- x\n+++ x\n@@ -1 +1 @@\n-b\n+a\n";
    for patch in ["", " \r\n\n", "\u{feff}", there_and_back] {
        assert_eq!(apply(&files([("x", "a\n")]), patch), Ok(Vec::new()));
    }
}
