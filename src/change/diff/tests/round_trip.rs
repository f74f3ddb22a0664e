use super::*;
use crate::change::diff::render;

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
        [b"\0old", b"\0new"].map(|it| Files::from([("x".into(), Content::regular(it))]));
    folder.write("back", &new);
    folder.save("patch", render(&edits(&old, &new)));
    folder.run("cd back && git apply -R ../patch");
    assert_eq!(folder.read("back"), old);
}

#[test]
fn entries_count_lines_and_pair_renames() {
    let (old, new) = every_change();
    let mut edits = edits(&old, &new);
    let entries = crate::change::diff::render_to::<()>(&edits, |_| Ok(())).unwrap();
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

fn put(random: &mut Random, tree: &mut Files, root: &str, bytes: Vec<u8>) {
    let names = ["a", "b", "a/b", "b/a", "b/b/c", "x y", "x y/z ", "é", "q\"\\", "x b/x", "x.orig"];
    let path = format!("{root}{}", random.pick(&names));
    let within = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));
    tree.retain(|other, _| !within(other, &path) && !within(&path, other));
    let content = match random.below(10) {
        0 => with_mode(random.pick(&["a", "../t"]), FileMode::Symlink),
        1 => with_mode(bytes, FileMode::Executable),
        2 => Content::regular([&[0], &bytes[..]].concat()),
        _ => Content::regular(bytes),
    };
    tree.insert(path, content);
}

fn random_trees(random: &mut Random, root: &str) -> (Files, Files) {
    let (mut old, mut new) = (Files::new(), Files::new());
    for _ in 0..random.below(6) {
        let text = random.text(25);
        put(random, &mut old, root, text);
    }
    let mut moved = Vec::new();
    for (path, content) in &old {
        let bytes = random.edited(&content.bytes);
        match random.below(5) {
            0 => moved.push(content.bytes.to_vec()),
            1 => moved.push(bytes),
            _ if content.mode == FileMode::Symlink => _ = new.insert(path.clone(), content.clone()),
            _ => _ = new.insert(path.clone(), with_mode(bytes, content.mode)),
        }
    }
    moved.push(random.text(5));
    moved.into_iter().for_each(|bytes| put(random, &mut new, root, bytes));
    (old, new)
}

#[test]
fn random_trees_survive_render_and_apply() {
    let mut random = Random(4);
    for _ in 0..1500 {
        let (old, new) = random_trees(&mut random, "");
        assert_gives(&old, render(&edits(&old, &new)), &new);
    }
}

#[test]
fn git_agrees_on_random_trees_in_both_directions() {
    let (mut old, mut new, mut random) = (Files::new(), Files::new(), Random(5));
    for nth in 0..200 {
        let (before, after) = random_trees(&mut random, &format!("t{nth}/"));
        old.extend(before);
        new.extend(after);
    }
    let folder = Folder::repository(&old);
    folder.write("tree", &old);
    folder.save("patch", render(&edits(&old, &new)));
    folder.run("cd tree && git apply ../patch");
    assert_eq!(edits(&folder.read("tree"), &new), []);
    folder.commit(&new, "Change");
    for options in ["", "-U0", "--no-prefix", "-C -C", "-B --no-renames"] {
        let patch = folder.run(&format!("git -C repo diff --binary {options} HEAD~ HEAD"));
        assert_eq!(
            apply(&old, patch).map(|found| found == edits(&old, &new)),
            Ok(true),
            "{options}"
        );
    }
}

#[test]
fn a_damaged_patch_gives_sound_edits_or_an_error_with_a_line() {
    let mut random = Random(6);
    let insertions = ["4294967295", "0", "\n", "\r", "../", "\"", "\\", " ", "\n\\ x\n", "/", "é"];
    let mut refused = 0;
    for _ in 0..6000 {
        let (old, new) = random_trees(&mut random, "");
        let mut patch = render(&edits(&old, &new));
        for _ in 0..=random.below(3) {
            let at = random.below(patch.len() + 1);
            match random.below(5) {
                0 => patch.truncate(at),
                1 => _ = patch.drain(at..patch.len().min(at + random.below(30))),
                2 => patch.insert(at, random.below(256) as u8),
                3 => patch = random.edited(&patch),
                _ => _ = patch.splice(at..at, random.pick(&insertions).bytes()),
            }
        }
        match apply(&old, &patch) {
            Ok(edits) => edits.iter().for_each(|edit| {
                assert!(edit.path.split('/').all(|part| !matches!(part, "" | "." | "..")));
                assert_eq!(edit.old.as_ref(), old.get(&edit.path));
            }),
            Err(error) => {
                assert!(error.split(':').nth(1).unwrap().parse::<usize>().is_ok(), "{error}");
                assert!(!error.contains(char::is_control), "{error}");
                refused += 1;
            }
        }
    }
    assert!((3000..6000).contains(&refused), "{refused}");
}
