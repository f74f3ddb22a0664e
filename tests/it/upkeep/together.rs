//! Many processes on one store.

use std::collections::BTreeSet;

use super::{FIX, QUICKLY, approved_change, exits, listed, verified};
use crate::support::{Desk, FIXED, Running, fingerprint};

#[test]
fn twenty_runs_at_once_lose_nothing() {
    let desk = Desk::with_bug();
    let (before, patch) = (fingerprint(&desk.repo), desk.file("fix.diff", FIX));
    let start = |_| desk.start(&[&["verify", "--patch", &patch], &QUICKLY[..]].concat());
    let runs: Vec<Running> = (0..20).map(start).collect();
    let ids: BTreeSet<String> =
        runs.into_iter().map(|run| run.finish().is("verified").id().to_owned()).collect();
    assert_eq!((ids.len(), listed(&desk).len(), desk.leftovers().len()), (20, 20, 0));
    ids.iter().for_each(|id| _ = exits(0, desk.run(&["audit", id])));
    assert!(fingerprint(&desk.repo) == before);
}

#[test]
fn every_reviewer_of_one_run_is_recorded() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    let digest = ran.last()["digest"].as_str().unwrap();
    let decide = |index: usize| {
        let choice = ["approve", "reject"][index % 2];
        let mut command = desk.command(&["--json", "decide", "last", choice, "--digest", digest]);
        Running::spawn(command.env("PATCH_DESK_USER", format!("reviewer {index}")))
    };
    let deciding: Vec<Running> = (0..10).map(decide).collect();
    deciding.into_iter().for_each(|it| _ = exits(0, it.finish()));
    let shown = desk.run(&["show", "last"]);
    let decisions = shown.last()["decisions"].as_array().unwrap();
    let names: BTreeSet<&str> = decisions.iter().filter_map(|it| it["who"].as_str()).collect();
    assert_eq!(names.len(), 10);
    assert_eq!(shown.last()["decision"], decisions[9]["decision"]);
    exits(0, desk.run(&["audit", "last"]));
}

#[test]
fn of_several_applies_at_once_one_writes() {
    let desk = Desk::with_bug();
    approved_change(&desk, || desk.write("new.txt", "new\n"));
    let applying: Vec<Running> = (0..6).map(|_| desk.start(&["apply", "last"])).collect();
    let done = applying.into_iter().map(|it| exits(0, it.finish()));
    assert_eq!(done.filter(|it| it.last()["already"] == false).count(), 1);
    assert_eq!(desk.read("src/greet.sh"), FIXED);
}
