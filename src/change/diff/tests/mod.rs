//! Shared by the tests of the patch format: trees in memory and on disk, and seeded randomness.

mod lines;
mod refusals;
mod round_trip;
mod saved;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sha2::Digest;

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
        for (path, Content { bytes, mode }) in tree {
            let path = root.join(text_to_path(path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            if *mode == FileMode::Symlink {
                symlink(text_to_path(&bytes_to_text(bytes)), path).unwrap();
            } else {
                fs::write(&path, bytes).unwrap();
                let bits = if *mode == FileMode::Executable { 0o755 } else { 0o644 };
                fs::set_permissions(path, fs::Permissions::from_mode(bits)).unwrap();
            }
        }
    }

    fn read(&self, root: &str) -> Files {
        let root = self.0.path().join(root);
        let file = |path: &Path| {
            let mode = FileMode::from_bits(path.symlink_metadata().unwrap().mode())?;
            let bytes = match fs::read_link(path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(path).unwrap(),
            };
            Some((path_to_text(path.strip_prefix(&root).unwrap()), with_mode(bytes, mode)))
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
    vec(select(super::split_lines(lines)), 0..=most_lines).prop_map(|lines| lines.concat())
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
    old.extend(
        [("link", "a"), ("from-link", "b"), ("link-to-folder", "src")]
            .map(|(path, to)| (path.into(), link(to))),
    );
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
