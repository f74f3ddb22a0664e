//! Keeping the good part of a patch.

use super::*;
use crate::support::fingerprint;

/// The working tree has a good hunk, one that breaks the tests, and a new file.
fn mixed() -> (Desk, Ran) {
    let desk = desk();
    desk.write(SHOP, shop(&[(5, "five=on"), (30, "exit 1"), (32, "last=on")]));
    desk.write("notes: 1.md", "Scratch.\n");
    let whole = verify(&desk, &[]).is("failed");
    (desk, whole)
}

fn without(desk: &Desk, run: &Ran, drop: &str) -> Ran {
    desk.run(&["verify", "--sandbox", "none", "--from", run.id(), "--drop", drop])
}

#[test]
fn what_is_left_is_judged_afresh_and_apply_takes_the_rest_out_of_the_tree() {
    let (desk, whole) = mixed();
    let before = fingerprint(&desk.repo);
    let lines = without(&desk, &whole, "src/shop.sh:30-30").is("verified");
    assert!(lines.text("patch.diff").contains("+last=on"));
    let hunk = without(&desk, &whole, "src/shop.sh:30").is("verified");
    let rest = without(&desk, &hunk, "notes: 1.md").is("verified");
    assert_eq!(changed_lines(&rest.text("patch.diff")), ["-setting_5=off", "+five=on"]);
    assert_eq!(rest.last()["previous"], hunk.id());
    assert!(fingerprint(&desk.repo) == before);

    refuses(desk.run(&["apply", rest.id()]), 1, "has no decision");
    refuses(approve(&desk, &hunk), 1, "only what is left can be approved");
    assert!(approve(&desk, &rest).last()["message"].as_str().unwrap().contains("patch-desk apply"));

    desk.write("notes: 1.md", "Written since.\n");
    refuses(desk.run(&["apply", rest.id()]), 1, "drift");
    assert!(desk.read(SHOP).contains("exit 1"), "all or nothing");
    desk.write("notes: 1.md", "Scratch.\n");
    assert_eq!(desk.run(&["apply", rest.id()]).code, 0);
    assert_eq!(desk.git(&["status", "--short"]), " M src/shop.sh\n");
    assert_eq!(desk.read(SHOP), shop(&[(5, "five=on")]));
    assert_eq!(desk.run(&["apply", rest.id()]).last()["already"], true);
    assert!(
        whole.text("patch.diff").contains("+Scratch.")
            && desk.run(&["audit", whole.id()]).code == 0
    );
    let feedback = show(&desk, &rest, &["--feedback"])["feedback"].to_string();
    assert!(feedback.contains("`src/shop.sh:30`, `notes: 1.md`"), "{feedback}");
}

#[test]
fn a_part_of_a_branch_keeps_its_base_whatever_the_tree_does() {
    let desk = on_topic();
    desk.write(SHOP, shop(&[(5, "five=on"), (30, "exit 1")]));
    commit(&desk, "Switch on");
    desk.git(&["checkout", "-q", "main"]);
    let whole = verify(&desk, &["topic"]).is("failed");
    desk.write("src/other.sh", "mine=1\n");
    let rest = without(&desk, &whole, "src/shop.sh:30").is("verified");
    approve(&desk, &rest);
    assert_eq!(desk.run(&["apply", rest.id()]).code, 0);
    assert_eq!(
        (desk.read(SHOP), desk.read("src/other.sh")),
        (shop(&[(5, "five=on")]), "mine=1\n".into())
    );
}

#[test]
fn a_drop_that_names_nothing_or_everything_is_refused() {
    let (desk, whole) = mixed();
    refuses(without(&desk, &whole, "src/shop.sh:18"), 2, "its hunks start at line 5, 30");
    refuses(without(&desk, &whole, "src/shop.sh:0"), 2, "is no line");
    refuses(without(&desk, &whole, "src/other.sh"), 2, "does not change `src/other.sh`");
    let both = ["verify", "--from", whole.id(), "--drop", SHOP, "--drop", "notes: 1.md"];
    refuses(desk.run(&both), 2, "nothing would be left");
}

#[test]
fn apply_says_that_the_index_still_has_a_part_that_was_dropped_from_it() {
    let desk = desk();
    desk.write(SHOP, shop(&[(5, "five=on")]));
    desk.write("src/junk.sh", "junk=1\n");
    desk.git(&["add", "-A"]);
    let whole = verify(&desk, &["--staged"]);
    let cut = verify(&desk, &["--from", whole.id(), "--drop", "src/junk.sh"]);
    approve(&desk, &cut);
    let said = desk.run(&["apply", cut.id()]).last()["message"].to_string();
    assert!(said.contains("The index still has the dropped parts"), "{said}");
}
