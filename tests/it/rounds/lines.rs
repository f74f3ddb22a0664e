//! Which run follows which, and what is said to have changed between them.

use super::*;

#[track_caller]
fn follows(desk: &Desk, target: &[&str], previous: Option<&Ran>) -> Ran {
    let ran = verify(desk, target);
    assert_eq!(ran.last()["previous"].as_str(), previous.map(Ran::id));
    assert_eq!(show(desk, &ran, &[])["previous"].as_str(), previous.map(Ran::id));
    ran
}

fn since_last(desk: &Desk, run: &Ran) -> String {
    show(desk, run, &["--since-last"])["diff"].as_str().unwrap().to_owned()
}

#[test]
fn a_branch_is_one_line_from_the_working_tree_through_an_amend_a_rebase_and_a_new_name() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    desk.write("src/other.sh", "other=2\n");
    let first = follows(&desk, &[], None);
    commit(&desk, "Switch on");
    let committed = follows(&desk, &["topic"], Some(&first));
    assert_eq!(since_last(&desk, &committed), "");

    desk.write(SHOP, shop(&[(5, "five=on"), (30, "thirty=on")]));
    desk.write("src/other.sh", "other=1\n");
    amend(&desk);
    let amended = follows(&desk, &["topic"], Some(&committed));
    let expected = ["-other=2", "+other=1", "-setting_30=off", "+thirty=on"];
    assert_eq!(changed_lines(&since_last(&desk, &amended)), expected);

    rebase(&desk);
    let rebased = follows(&desk, &["topic"], Some(&amended));
    assert_ne!(rebased.last()["digest"], amended.last()["digest"]);
    assert_eq!(since_last(&desk, &rebased), "");

    desk.git(&["branch", "-m", "settings"]);
    let renamed = follows(&desk, &["settings"], Some(&rebased));
    let waiting = desk.run(&["list", "--awaiting"]);
    assert_eq!((waiting.lines.len(), waiting.id()), (1, renamed.id()));
    assert_eq!(desk.run(&["list"]).lines.len(), 5);
}

#[test]
fn a_commit_follows_the_one_that_it_amends_and_not_its_neighbours() {
    let desk = desk();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    commit(&desk, "Change");
    let first = follows(&desk, &["HEAD"], None);
    desk.write(SHOP, shop(&[(5, "five=high")]));
    amend(&desk);
    follows(&desk, &["HEAD"], Some(&first));
    desk.write(SHOP, shop(&[(5, "five=low")]));
    commit(&desk, "Change");
    follows(&desk, &["HEAD"], None);
}

#[test]
fn other_work_starts_a_line_of_its_own() {
    let desk = desk();
    let edit = |line: usize, text: &str| desk.write(SHOP, shop(&[(line, text)]));
    edit(5, "five=on");
    let first = follows(&desk, &[], None);
    edit(5, "five=high");
    follows(&desk, &[], Some(&first));
    // The first change is thrown away, and then the second is committed.
    edit(30, "thirty=on");
    follows(&desk, &[], None);
    commit(&desk, "Switch thirty on");
    edit(30, "thirty=high");
    follows(&desk, &[], None);

    for (branch, line, text) in [("one", 10, "ten=on"), ("two", 10, "ten=on")] {
        desk.git(&["checkout", "-qfb", branch, "main"]);
        edit(line, text);
        commit(&desk, "Switch ten on");
        follows(&desk, &[branch], None);
    }
    desk.git(&["branch", "-D", "one"]);
    desk.git(&["checkout", "-qb", "one", "main"]);
    desk.write(SHOP, shop(&[(20, "twenty=on"), (30, "thirty=on")]));
    commit(&desk, "Switch twenty on");
    follows(&desk, &["one"], None);

    let elsewhere = super::desk();
    elsewhere.write(SHOP, shop(&[(30, "thirty=high")]));
    follows(&desk, &["--repo", elsewhere.repo.to_str().unwrap()], None);
}

#[test]
fn the_very_patch_that_was_rejected_says_so_on_any_branch_and_after_a_rebase() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    commit(&desk, "Switch five on");
    desk.run(&[
        "decide",
        verify(&desk, &["topic"]).id(),
        "reject",
        "--note",
        "Five must stay off.",
    ]);
    let is_recalled = |ran: &Ran| {
        let noticed =
            ran.events("notice").iter().any(|it| it.to_string().contains("Five must stay off."));
        assert_eq!(
            noticed,
            show(&desk, ran, &[])["rejected_before"]["note"] == "Five must stay off."
        );
        for flag in ["--markdown", "--feedback"] {
            assert_eq!(
                show(&desk, ran, &[flag]).to_string().contains("Five must stay off"),
                noticed
            );
        }
        noticed
    };
    desk.git(&["branch", "again"]);
    assert!(is_recalled(&verify(&desk, &["again"])));
    rebase(&desk);
    assert!(is_recalled(&verify(&desk, &["topic"])));
    desk.write("src/other.sh", "other=2\n");
    amend(&desk);
    assert!(!is_recalled(&verify(&desk, &["topic"])));
}

#[test]
fn an_earlier_round_is_kept_for_as_long_as_the_newest_waits() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    desk.run(&["decide", verify(&desk, &[]).id(), "reject"]);
    desk.write(SHOP, shop(&[(5, "five=high")]));
    let newest = verify(&desk, &[]);
    assert_eq!(desk.run(&["gc", "--max-size", "1"]).last()["deleted"], 0);
    desk.run(&["decide", newest.id(), "reject"]);
    assert_eq!(desk.run(&["gc", "--max-size", "1"]).last()["deleted"], 2);
}

#[test]
fn a_line_in_a_changelog_or_a_file_that_is_half_staged_links_no_other_work() {
    let desk = desk();
    for name in ["one", "two"] {
        desk.git(&["stash", "-uq"]);
        desk.write("NEWS", "## Unreleased\n");
        desk.write(&format!("src/{name}.sh"), format!("{name}_a=1\n{name}_b=2\n{name}_c=3\n"));
        follows(&desk, &[], None);
    }
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    desk.git(&["add", "-A"]);
    desk.write(SHOP, shop(&[(5, "five=on"), (30, "thirty=on")]));
    follows(&desk, &["--unstaged"], None);
    follows(&desk, &["--staged"], None);
}
