//! Tests the line diff and the patch format, on trees in memory and on disk and against the real
//! git and diff. Random cases are seeded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sha2::Digest;

use super::{Change, binary, changes, hunks, render, render_to, split_lines};
use crate::change::workspace::{read_file, write_file};
use crate::protocol::{Content, Edit, FileMode};
use crate::util::for_all;
use crate::util::text::{bytes_to_text, path_to_text, text_to_path};

type Files = BTreeMap<String, Content>;

fn files<const N: usize>(texts: [(&str, &str); N]) -> Files {
    texts.into_iter().map(|(path, text)| (path.to_owned(), Content::regular(text))).collect()
}

fn with_mode(bytes: impl AsRef<[u8]>, mode: FileMode) -> Content {
    Content { mode, ..Content::regular(bytes) }
}

fn numbered(word: &str, count: usize) -> String {
    (1..=count).map(|nth| format!("{word} {nth}\n")).collect()
}

fn edits(old: &Files, new: &Files) -> Vec<Edit> {
    let edit = |path: &String| Edit {
        path: path.clone(),
        old: old.get(path).cloned(),
        new: new.get(path).cloned(),
    };
    let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    paths.into_iter().map(edit).filter(|edit| edit.old != edit.new).collect()
}

fn apply(base: &Files, patch: impl AsRef<[u8]>) -> Result<Vec<Edit>, String> {
    super::apply("fix.diff", patch.as_ref(), &|path| base.get(path).cloned())
}

#[track_caller]
fn assert_gives(old: &Files, patch: impl AsRef<[u8]>, new: &Files) {
    let text = String::from_utf8_lossy(patch.as_ref());
    let found = apply(old, &patch).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(found, edits(old, new), "{text}");
}

/// A folder in which real programs run, with none of the user's settings.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn repository(base: &Files) -> Self {
        let folder = Self::new();
        folder.run("git init -q repo");
        folder.commit(base, "Base");
        folder
    }

    fn run(&self, script: &str) -> Vec<u8> {
        let output = Command::new("sh")
            .args(["-c", script])
            .current_dir(self.0.path())
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")])
            .envs([("GIT_AUTHOR_NAME", "Test"), ("GIT_COMMITTER_NAME", "Test")])
            .env("EMAIL", "test@example.invalid")
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    fn save(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn commit(&self, tree: &Files, message: &str) {
        self.save("message", message);
        self.run("rm -rf repo/*");
        self.write("repo", tree);
        self.run("cd repo && git add -A && git commit -q --allow-empty -F ../message");
    }

    fn write(&self, root: &str, tree: &Files) {
        let root = self.0.path().join(root);
        fs::create_dir_all(&root).unwrap();
        for (path, content) in tree {
            let path = root.join(text_to_path(path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            write_file(&path, content).unwrap();
        }
    }

    fn read(&self, root: &str) -> Files {
        let root = self.0.path().join(root);
        let file = |path: &Path| {
            let path = path_to_text(path.strip_prefix(&root).unwrap());
            read_file(&root, &path).unwrap().map(|content| (path, content))
        };
        let walk = ignore::WalkBuilder::new(&root).standard_filters(false).build();
        walk.filter_map(|entry| file(entry.unwrap().path())).collect()
    }
}

/// Bytes that do not compress, the first of which makes them binary.
fn noise(length: usize) -> Vec<u8> {
    let blocks = (0..length).flat_map(|nth| sha2::Sha256::digest(nth.to_le_bytes()));
    std::iter::once(0).chain(blocks).take(length).collect()
}

/// Few distinct lines, many of which look like the syntax of a patch.
fn text(most_lines: usize) -> impl Strategy<Value = Vec<u8>> {
    let lines =
        b"a\nb\nc\n\n}\n    x\na\r\n\r\n- \n--\n-- a/x\n++ b/x\n@@ -1 +1 @@\n```\ncaf\xe9\n\\ No\n";
    vec(select(split_lines(lines)), 0..=most_lines).prop_map(|lines| lines.concat())
}

/// A text, and the same with some lines taken out or put in, and perhaps without its last byte.
fn edited_text(most_lines: usize) -> impl Strategy<Value = (Vec<u8>, Vec<u8>)> {
    let line = (text(1), prop::option::weighted(0.17, text(3)), prop::bool::weighted(0.83));
    (vec(line, 0..=2 * most_lines), prop::bool::weighted(0.2)).prop_map(|(lines, is_cut)| {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for (line, added, is_kept) in lines {
            new.extend(added.iter().chain(is_kept.then_some(&line)).flatten());
            old.extend(line);
        }
        new.truncate(new.len().saturating_sub(is_cut.into()));
        (old, new)
    })
}

/// Two trees between which every kind of change happens.
fn every_change() -> (Files, Files) {
    let long = numbered("line", 40);
    let moved = numbered("moved", 20);
    let mut old = files([
        ("src/edit.rs", &long),
        ("gone.txt", "bye\n"),
        ("gone-empty", ""),
        ("emptied", "x\n"),
        ("no newline", "end"),
        ("crlf.bat", "a\r\nb\r\n"),
        ("to-lf", "p\r\nq\r\n"),
        ("run.sh", "echo\n"),
        ("old name.txt", "same\n"),
        ("lib/moved.py", &moved),
        ("to-link", "file\n"),
        ("to-folder", "was a file\n"),
        ("to-file/inner", "was inside\n"),
    ]);
    let mut new = files([
        ("src/edit.rs", &long.replace("line 2\n", "two\n").replace("line 30\n", "")),
        ("new-empty", ""),
        ("emptied", ""),
        ("no newline", "end\n"),
        ("crlf.bat", "a\r\nB\r\n"),
        ("to-lf", "p\nq\n"),
        ("new \"name\".txt", "same\n"),
        ("pkg/moved.py", &moved.replace("moved 9\n", "nine\n")),
        ("tab\tand\nnewline\\", "odd\n"),
        ("a b/café ", "accent"),
        ("from-link", "now a file\n"),
        ("link-to-folder/x", "below\n"),
        ("to-folder/inner", "now inside\n"),
        ("to-file", "now a file too\n"),
    ]);
    let link = |target| with_mode(target, FileMode::Symlink);
    let image = noise(70_000);
    let links = [("link", "a"), ("from-link", "b"), ("link-to-folder", "src")];
    old.extend(links.map(|(path, to)| (path.into(), link(to))));
    new.extend([("link", "c"), ("to-link", "d")].map(|(path, to)| (path.into(), link(to))));
    new.insert("run.sh".into(), with_mode("echo\n", FileMode::Executable));
    new.insert("image.png".into(), Content::regular([&image[..], b"more"].concat()));
    old.insert("image.png".into(), Content::regular(image));
    old.insert("gone.bin".into(), Content::regular(b"\0gone"));
    new.insert("new.bin".into(), Content::regular(b"\0\xffnew"));
    // macOS takes no name that is not UTF-8.
    if cfg!(target_os = "linux") {
        new.insert(bytes_to_text(b"caf\xe9"), Content::regular(b"\xe9\n"));
    }
    (old, new)
}

#[test]
fn distant_changes_get_their_own_hunks() {
    let (old, new) = (split_lines(b"a\nb\nc\nd\ne\n"), split_lines(b"A\nb\nc\nd\nE\nF\n"));
    let found = hunks(&changes(&old, &new), old.len(), 1);
    let ranges: Vec<_> = found.into_iter().map(|hunk| (hunk.old, hunk.new)).collect();
    assert_eq!(ranges, [(0..2, 0..2), (3..5, 3..6)]);
}

/// Checks that the changes turn `old` into `new`, and gives how many lines they touch.
#[track_caller]
fn touched(old: &[&[u8]], new: &[&[u8]]) -> usize {
    let (mut old_at, mut new_at, mut touched) = (0, 0, 0);
    for (nth, change) in changes(old, new).into_iter().enumerate() {
        assert_eq!(old[old_at..change.old.start], new[new_at..change.new.start]);
        assert!(nth == 0 || change.old.start > old_at, "changes that touch are one change");
        assert!(!change.old.is_empty() || !change.new.is_empty());
        (old_at, new_at) = (change.old.end, change.new.end);
        touched += change.old.len() + change.new.len();
    }
    assert_eq!(old[old_at..], new[new_at..]);
    touched
}

#[test]
fn unchanged_gaps_are_equal_on_both_sides() {
    let pairs =
        prop_oneof![250 => edited_text(30), 40 => (text(30), text(30)), 1 => edited_text(2000)];
    for_all(3000, pairs, |(old, new)| _ = touched(&split_lines(&old), &split_lines(&new)));
}

#[test]
fn an_added_block_starts_where_a_reader_would_start_it() {
    for (above, block, below) in [
        ("mod a {\n", "    #[test]\n    fn new() {}\n\n", "    #[test]\n    fn old() {}\n}\n"),
        ("int a;\n\n", "/*\n * New.\n */\nint b;\n\n", "/*\n * Old.\n */\nint c;\n"),
        ("[\n", "  {\n    1\n  },\n", "  {\n    2\n  },\n]\n"),
    ] {
        let (old, new) = ([above, below].concat(), [above, block, below].concat());
        let (start, length) = (above.lines().count(), block.lines().count());
        let found = changes(&split_lines(old.as_bytes()), &split_lines(new.as_bytes()));
        assert_eq!(found, [Change { old: start..start, new: start..start + length }], "{block}");
    }
}

#[test]
fn large_files_that_are_shuffled_unrelated_or_lightly_edited() {
    let (text, other) = (numbered("line", 20_000), numbered("other", 20_000));
    let old = split_lines(text.as_bytes());
    assert_eq!(touched(&old, &split_lines(other.as_bytes())), 40_000);
    let mut new = old.clone();
    new.iter_mut().step_by(10).for_each(|line| *line = b"edited\n");
    assert_eq!(touched(&old, &new), 4000);
    for_all(1, Just(Vec::from_iter(0..new.len())).prop_shuffle().no_shrink(), |order| {
        assert!(touched(&old, &Vec::from_iter(order.into_iter().map(|at| new[at]))) > 30_000);
    });
}

// Patches that `render` writes.

#[test]
fn git_applies_and_reverts_every_kind_of_change() {
    let (old, new) = every_change();
    let patch = render(&edits(&old, &new));
    assert_gives(&old, &patch, &new);
    let folder = Folder::new();
    folder.write("tree", &old);
    folder.save("patch", &patch);
    folder.run("cd tree && git apply ../patch");
    assert_eq!(folder.read("tree"), new);

    let [old, new] =
        [b"\0old", b"\0new"].map(|bytes| Files::from([("x".into(), Content::regular(bytes))]));
    folder.write("back", &new);
    folder.save("patch", render(&edits(&old, &new)));
    folder.run("cd back && git apply -R ../patch");
    assert_eq!(folder.read("back"), old);
}

#[test]
fn entries_count_lines_and_pair_renames() {
    let (old, new) = every_change();
    let mut edits = edits(&old, &new);
    let entries = render_to::<()>(&edits, |_| Ok(())).unwrap();
    assert!(entries.is_sorted_by_key(|entry| entry.path));
    let summary = |path: &str| {
        let entry = entries.iter().find(|entry| entry.path == path)?;
        Some((entry.renamed_from, entry.binary, entry.added, entry.removed))
    };
    assert_eq!(summary("src/edit.rs"), Some((None, false, 1, 2)));
    assert_eq!(summary("pkg/moved.py"), Some((Some("lib/moved.py"), false, 1, 1)));
    assert_eq!(summary("new \"name\".txt"), Some((Some("old name.txt"), false, 0, 0)));
    assert_eq!(summary("new-empty"), Some((None, false, 0, 0)));
    assert_eq!(summary("image.png"), Some((None, true, 0, 0)));
    assert_eq!(summary("lib/moved.py"), None);
    let bytes = render(&edits);
    edits.reverse();
    assert_eq!(render(&edits), bytes);
}

#[test]
fn work_shared_between_threads_keeps_its_order() {
    let file = |nth: usize, end: &str| {
        (format!("f{nth:03}"), Content::regular(format!("{}\n{nth}{end}\n", "x".repeat(9000))))
    };
    let [old, new]: [Files; 2] = ["", "!"].map(|end| (0..100).map(|nth| file(nth, end)).collect());
    let edits = edits(&old, &new);
    let one_by_one: Vec<u8> = edits.chunks(1).flat_map(render).collect();
    assert_eq!(render(&edits), one_by_one);
}

/// A path, and a number that chooses the kind of file there.
fn place() -> impl Strategy<Value = (&'static str, u8)> {
    let names = ["a", "b", "a/b", "b/a", "b/b/c", "x y", "x y/z ", "é", "q\"\\", "x b/x", "x.orig"];
    (select(names.to_vec()), 0..20u8)
}

fn put(tree: &mut Files, (path, kind): (&str, u8), bytes: Vec<u8>) {
    let within = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));
    tree.retain(|other, _| !within(other, path) && !within(path, other));
    let content = match kind {
        0 => with_mode("t", FileMode::Symlink),
        1 => with_mode("../t", FileMode::Symlink),
        2 | 3 => with_mode(bytes, FileMode::Executable),
        4 | 5 => Content::regular([&[0], &bytes[..]].concat()),
        _ => Content::regular(bytes),
    };
    tree.insert(path.to_owned(), content);
}

/// A tree, and the same with its files moved, edited or both, and with one file more.
fn trees() -> impl Strategy<Value = (Files, Files)> {
    let files = vec((place(), edited_text(25), 0..5u8, place().prop_map(|(path, _)| path)), 0..6);
    (files, place(), text(5)).prop_map(|(files, added_at, added)| {
        let (mut old, mut new) = (Files::new(), Files::new());
        for ((path, kind), (before, after), change, moved_to) in files {
            put(&mut old, (path, kind), before.clone());
            let path = if change < 2 { moved_to } else { path };
            put(&mut new, (path, kind), if change == 0 { before } else { after });
        }
        put(&mut new, added_at, added);
        (old, new)
    })
}

#[test]
fn random_trees_survive_render_and_apply() {
    for_all(1500, trees(), |(old, new)| assert_gives(&old, render(&edits(&old, &new)), &new));
}

#[test]
fn git_agrees_on_random_trees_in_both_directions() {
    for_all(1, vec(trees(), 200).no_shrink(), git_agrees_on);
}

fn git_agrees_on(trees: Vec<(Files, Files)>) {
    let (mut old, mut new) = (Files::new(), Files::new());
    for (nth, (before, after)) in trees.into_iter().enumerate() {
        let apart = |(path, content)| (format!("t{nth}/{path}"), content);
        old.extend(before.into_iter().map(apart));
        new.extend(after.into_iter().map(apart));
    }
    let folder = Folder::repository(&old);
    folder.write("tree", &old);
    folder.save("patch", render(&edits(&old, &new)));
    folder.run("cd tree && git apply ../patch");
    assert_eq!(edits(&folder.read("tree"), &new), []);
    folder.commit(&new, "Change");
    for options in ["", "-U0", "--no-prefix", "-C -C", "-B --no-renames"] {
        let patch = folder.run(&format!("git -C repo diff --binary {options} HEAD~ HEAD"));
        let agrees = apply(&old, patch).map(|found| found == edits(&old, &new));
        assert_eq!(agrees, Ok(true), "{options}");
    }
}

#[test]
fn a_damaged_patch_gives_sound_edits_or_an_error_with_a_line() {
    let words = ["4294967295", "0", "\n", "\r", "../", "\"", "\\", " ", "\n\\ x\n", "/", "é", ""];
    let inserted =
        prop_oneof![select(words.to_vec()).prop_map(Vec::from), vec(any::<u8>(), 1), text(3)];
    let removed = prop_oneof![2 => Just(0), 2 => 0..30usize, 1 => Just(1 << 20)];
    let damage = vec((any::<prop::sample::Index>(), removed, inserted), 1..=3);
    let refused = std::cell::Cell::new(0);
    for_all(4000, (trees(), damage), |((old, new), damage)| {
        let mut patch = render(&edits(&old, &new));
        for (place, removed, inserted) in damage {
            let at = place.index(patch.len() + 1);
            patch.splice(at..patch.len().min(at + removed), inserted);
        }
        match apply(&old, &patch) {
            Ok(edits) => edits.iter().for_each(|edit| {
                assert!(edit.path.split('/').all(|part| !matches!(part, "" | "." | "..")));
                assert_eq!(edit.old.as_ref(), old.get(&edit.path));
            }),
            Err(error) => {
                assert!(error.split(':').nth(1).unwrap().parse::<usize>().is_ok(), "{error}");
                assert!(!error.contains(char::is_control), "{error}");
                refused.update(|count| count + 1);
            }
        }
    });
    assert!((2000..4000).contains(&refused.get()), "{refused:?}");
}

// Patches as the real git and diff write them.

#[test]
fn git_diff_with_any_options() {
    let (old, new) = every_change();
    let folder = Folder::repository(&old);
    folder.commit(&new, "Change\n\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n");
    for command in [
        "diff --binary HEAD~ HEAD",
        "diff --binary --no-prefix HEAD~ HEAD",
        "diff --binary --no-renames -U0 HEAD~ HEAD",
        "diff --binary --src-prefix=old/ --dst-prefix=new/ HEAD~ HEAD",
        "diff --binary --irreversible-delete --stat HEAD~ HEAD",
        "-c diff.mnemonicPrefix -c diff.suppressBlankEmpty diff --binary HEAD~",
        "-c core.quotePath=false show --binary",
        "format-patch --stdout -1",
    ] {
        assert_gives(&old, folder.run(&format!("git -C repo {command}")), &new);
    }
    let patch = folder.run("git -C repo diff --binary HEAD~ HEAD");
    assert!(String::from_utf8_lossy(&patch).contains("\ndelta "));
    assert!(apply(&new, patch).is_err());
    let bare = apply(&old, folder.run("git -C repo diff HEAD~ HEAD")).unwrap_err();
    assert!(bare.contains("git diff --binary"), "{bare}");
    let coloured = apply(&old, folder.run("git -C repo diff --color HEAD~ HEAD")).unwrap_err();
    assert!(coloured.starts_with("fix.diff:1: the patch holds colour"), "{coloured}");
}

#[test]
fn copies_and_swaps_start_from_the_tree_before_the_commit() {
    let (one, two) = (numbered("the first file, line", 40), numbered("and the second, at", 40));
    let old = files([("a", &one), ("b", &two)]);
    let copied = files([("a", &one.replace("line 1\n", "")), ("b", &two), ("c", &one)]);
    for (new, options, word) in
        [(copied, "-C", "copy from"), (files([("a", &two), ("b", &one)]), "-B -M", "rename from")]
    {
        let folder = Folder::repository(&old);
        folder.commit(&new, "Change");
        let patch = folder.run(&format!("git -C repo diff {options} HEAD~ HEAD"));
        assert!(String::from_utf8_lossy(&patch).contains(word));
        assert_gives(&old, patch, &new);
    }
}

#[test]
fn mails_apply_in_order_and_their_messages_do_not() {
    let old = files([("x", "a\n- \n"), ("quoted", "a\n")]);
    let folder = Folder::repository(&old);
    let quote = "diff --git a/quoted b/quoted\n--- a/quoted\n+++ b/quoted\n@@ -1 +1 @@\n-a\n+b\n";
    folder
        .commit(&files([("x", "b\n"), ("quoted", "a\n")]), &format!("One\n\n---\n{quote}\nNo.\n"));
    folder.commit(&files([("y", "b\n"), ("quoted", "a\n")]), "Two\n\n```diff\n-x\n");
    let new = files([("y", "c\n"), ("x", "again\n"), ("quoted", "a\n")]);
    folder.commit(&new, "Three\n\n@@ -1 +1 @@\nOnly in x: y\n");
    for options in ["", "--cover-letter --base=HEAD~3", "--no-signature", "--signature=Bye"] {
        let mails = folder.run(&format!("git -C repo format-patch --stdout -3 {options}"));
        let mails = String::from_utf8(mails).unwrap();
        assert_gives(&old, &mails, &new);
        assert_gives(&old, mails.replace('\n', "\r\n"), &new);
    }
    let before = files([("y", "b\n"), ("quoted", "a\n")]);
    assert_gives(&before, folder.run("git -C repo format-patch --stdout -1 --no-stat"), &new);
    let mail = String::from_utf8(folder.run("git -C repo format-patch --stdout -1")).unwrap();
    let cut = apply(&before, &mail[..mail.find("diff --git").unwrap()]).unwrap_err();
    assert!(cut.contains("holds no diff"), "{cut}");
}

#[test]
fn diff_between_folders_and_between_files() {
    let old = files([("src/x y.c", "a\nb\n"), ("gone", "bye\n"), ("emptied", "x\n")]);
    let new = files([("src/x y.c", "a\nB"), ("src/new/z.c", "hi\n"), ("emptied", "")]);
    let folder = Folder::new();
    folder.write("old", &old);
    folder.write("new", &new);
    for command in [
        "diff -ruN old new",
        "TZ=EST5 diff -ruN ./old/ ./new/",
        "diff -rN -U0 old new",
        "git diff --no-index old new",
        "git diff --no-index --no-prefix old new",
    ] {
        assert_gives(&old, folder.run(&format!("{command} || test $? = 1")), &new);
    }
    let partial = apply(&old, folder.run("diff -ru old new || true")).unwrap_err();
    assert!(partial.contains("diff -ruN"), "{partial}");

    let (old, new) = (files([("src/x", "a\n")]), files([("src/x", "b\n"), ("src/y", "new\n")]));
    folder.write("", &new);
    folder.write("", &files([("src/x.orig", "a\n"), ("src.orig/x", "a\n")]));
    assert_gives(&old, folder.run("diff -u src/x.orig src/x; diff -u /dev/null src/y; true"), &new);
    assert_gives(&old, folder.run("rm src/x.orig; diff -ruN src.orig src; true"), &new);
}

#[test]
fn a_sha256_repository_has_longer_ids() {
    let [old, new] = ["\0old", "\0new"].map(|bytes| files([("x", bytes)]));
    let folder = Folder::new();
    folder.run("git init -q --object-format=sha256 repo");
    folder.commit(&old, "Base");
    folder.commit(&new, "Change");
    assert_gives(&old, folder.run("git -C repo format-patch --stdout -1"), &new);
}

// Patches as people save and paste them.

const PATCH: &str = "--- a/é x\n+++ b/é x\n@@ -1,4 +1,4 @@\n \n-a\n+b\n ```\n \n";

fn saved_trees(ending: &str) -> [Files; 2] {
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
                for [old, new] in [saved_trees("\n"), saved_trees("\r\n")] {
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
fn the_index_line_restores_endings_and_tells_a_lost_newline_from_a_cut_line() {
    let new = files([("dos", "a\r\n"), ("unix", "whole\n")]);
    let folder = Folder::repository(&Files::new());
    folder.commit(&new, "Add");
    let patch = String::from_utf8(folder.run("git -C repo show")).unwrap();
    assert_gives(&Files::new(), patch.replace('\r', "").replace('\n', "\r\n"), &new);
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
    let wanted = "fix.diff:3: this hunk is ambiguous: it fits `x` at lines 5 and 8";
    assert!(error.unwrap_err().starts_with(wanted));
}

#[test]
fn nothing_and_changes_that_cancel_are_no_edits() {
    let there_and_back = "--- x\n+++ x\n@@ -1 +1 @@\n-a\n+b\n--- x\n+++ x\n@@ -1 +1 @@\n-b\n+a\n";
    for patch in ["", " \r\n\n", "\u{feff}", there_and_back] {
        assert_eq!(apply(&files([("x", "a\n")]), patch), Ok(Vec::new()));
    }
}

// Patches that are refused.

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
    let error = super::apply("fix.diff", patch.as_bytes(), &read).expect_err(patch);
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
    let padded = format!("diff --git a/x b/x\n{GOOD}").replace('\n', " \n");
    assert_refused(&padded, 1, "lines were padded");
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
