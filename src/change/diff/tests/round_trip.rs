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
        assert_eq!(
            apply(&old, patch).map(|found| found == edits(&old, &new)),
            Ok(true),
            "{options}"
        );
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
