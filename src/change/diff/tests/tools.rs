//! Patches as the real git and diff write them.

use super::*;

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
