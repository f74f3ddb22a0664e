use std::collections::BTreeMap;

use super::*;

const BEFORE: [(&str, &str); 4] =
    [("edited", "old"), ("file", "old"), ("folder/deep/x", "old"), ("gone/x", "old")];

/// Every path below `root`, with a file's text.
fn listing(root: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        pending
            .extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        found.insert(path.strip_prefix(root).unwrap().into(), fs::read_to_string(&path).ok());
    }
    found
}

fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn replace(path: &str, had: bool, has: bool) -> Replacement {
    Replacement {
        path: path.into(),
        old: had.then(|| text::sha256("old")),
        like: path.into(),
        content: has.then(|| Content::regular("new")),
    }
}

/// An edit, a file that becomes a folder, a folder that becomes a file, and one that goes.
fn replacements() -> Vec<Replacement> {
    vec![
        replace("edited", true, true),
        replace("file", true, false),
        replace("file/inner/x", false, true),
        replace("folder", false, true),
        replace("folder/deep/x", true, false),
        replace("gone/x", true, false),
    ]
}

/// A swap that lost power just after it replaced `edited`.
fn interrupted() -> tempfile::TempDir {
    let root = tree(&BEFORE);
    let mut swap = Swap::stage(root.path(), &replacements()).unwrap();
    swap.plan.moves.truncate(3);
    swap.forward().unwrap();
    root
}

#[test]
fn files_and_folders_change_places() {
    let root = tree(&BEFORE);
    all_or_nothing(root.path(), &replacements()).unwrap();
    let after = tree(&[("edited", "new"), ("file/inner/x", "new"), ("folder", "new")]);
    assert_eq!(listing(root.path()), listing(after.path()));
}

#[test]
fn a_failure_on_the_last_file_undoes_the_others() {
    let root = tree(&[&BEFORE[..], &[("z/in-the-way", "mine")]].concat());
    let (before, mut plan) = (listing(root.path()), replacements());
    plan.push(replace("z", false, true));
    let error = all_or_nothing(root.path(), &plan).unwrap_err().to_string();
    assert!(error.starts_with("nothing was applied: z"), "{error}");
    assert_eq!(listing(root.path()), before);
}

#[test]
fn a_file_saved_at_the_last_moment_is_not_overwritten() {
    let root = tree(&BEFORE);
    fs::write(root.path().join("edited"), "mine").unwrap();
    let before = listing(root.path());
    assert!(
        all_or_nothing(root.path(), &replacements()).unwrap_err().to_string().contains("drift")
    );
    assert_eq!(listing(root.path()), before);
}

#[test]
fn nothing_is_written_through_a_link_that_the_swap_made() {
    let (root, outside) = (tree(&[]), tree(&[]));
    let target = outside.path().as_os_str().as_encoded_bytes();
    let content = Some(Content { bytes: target.into(), mode: crate::protocol::FileMode::Symlink });
    let plan = [Replacement { content, ..replace("a", false, true) }, replace("a/b", false, true)];
    assert!(all_or_nothing(root.path(), &plan).is_err());
    assert_eq!([&root, &outside].map(|folder| listing(folder.path()).len()), [1, 1]);
}

#[test]
fn half_a_swap_is_taken_back_even_if_that_is_interrupted_too() {
    let root = interrupted();
    Swap::load(root.path()).unwrap().unwrap().undo().unwrap();
    settle(root.path()).unwrap();
    assert_eq!(listing(root.path()), listing(tree(&BEFORE).path()));
}

#[test]
fn work_done_after_a_power_cut_is_kept_and_so_is_the_old_file() {
    let root = interrupted();
    fs::write(root.path().join("edited"), "mine").unwrap();
    let error = settle(root.path()).unwrap_err().to_string();
    assert!(error.contains("edited changed since") && error.contains(STAGE), "{error}");
    assert_eq!(fs::read_to_string(root.path().join("edited")).unwrap(), "mine");
    assert_eq!(fs::read_to_string(root.path().join(staged("old", 0))).unwrap(), "old");
}

#[test]
fn a_stage_from_another_tree_is_not_obeyed() {
    let (first, second) = (interrupted(), tree(&[("edited", "new")]));
    fs::create_dir(second.path().join(STAGE)).unwrap();
    for name in [format!("{STAGE}/{PLAN}"), staged("old", 0)] {
        fs::copy(first.path().join(&name), second.path().join(&name)).unwrap();
    }
    let before = listing(second.path());
    assert!(settle(second.path()).unwrap_err().to_string().contains("not made in this tree"));
    assert_eq!(listing(second.path()), before);
}
