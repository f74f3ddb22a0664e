//! `gc`.

use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::json;

use super::{FIX, approve, copy, exits, listed, refused, verified, verify_patch};
use crate::support::{Desk, Ran, fingerprint};

fn backdate(dossier: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
    for path in fingerprint(dossier).keys() {
        std::fs::File::open(path).unwrap().set_modified(then).unwrap();
    }
}

fn rejected(desk: &Desk, days_ago: u64) -> Ran {
    let ran = verified(desk);
    exits(0, desk.run(&["decide", ran.id(), "reject"]));
    backdate(&ran.dossier(), days_ago);
    ran
}

/// The runs that `gc` deleted.
fn gc(desk: &Desk, flags: &[&str]) -> Vec<String> {
    let ran = exits(0, desk.run(&[&["gc"], flags].concat()));
    let deleted = ran.events("deleted");
    assert_eq!(ran.last()["kept"], listed(desk).len());
    deleted.iter().map(|it| it["run"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn with_no_flags_only_finished_business_of_a_month_ago_goes() {
    let desk = Desk::with_bug();
    assert!(gc(&desk, &[]).is_empty());
    let [applied, undecided, damaged] = [(); 3].map(|()| verified(&desk));
    let unapplied = verify_patch(&desk, FIX.replace("hello", "hello there")).is("verified");
    [&applied, &unapplied].iter().for_each(|ran| approve(&desk, ran));
    exits(0, desk.run(&["apply", applied.id()]));
    desk.commit();
    desk.git(&["revert", "--no-edit", "HEAD"]);
    std::fs::write(damaged.dossier().join("run.json"), "garbage").unwrap();
    [&applied, &unapplied, &undecided, &damaged]
        .iter()
        .zip((40..44).rev())
        .for_each(|(it, days)| backdate(&it.dossier(), days));
    let (old, recent) = (rejected(&desk, 31), rejected(&desk, 29));

    let before = fingerprint(&desk.home);
    let dry = exits(0, desk.run(&["gc", "--dry-run"]));
    let reasons: Vec<_> = dry.events("kept").iter().map(|it| &it["reason"]).collect();
    assert_eq!(reasons, ["unapplied", "undecided", "undecided"]);
    assert_eq!(dry.events("would_delete").len(), 2);
    assert!(fingerprint(&desk.home) == before);

    assert_eq!(gc(&desk, &[]), [applied.id(), old.id()]);
    assert_eq!(gc(&desk, &["--undecided"]), [undecided.id(), damaged.id()]);
    assert_eq!(gc(&desk, &["--unapplied"]), [unapplied.id()]);
    assert_eq!(gc(&desk, &["--older-than", "7d"]), [recent.id()]);
    assert_eq!(fingerprint(&desk.home.join("unsealed")).len(), 1);
}

#[test]
fn a_size_limit_takes_the_oldest_first_and_no_more_than_it_must() {
    let desk = Desk::with_bug();
    let runs = [90, 80, 70].map(|days| rejected(&desk, days));
    let total = desk.run(&["gc", "--max-size", "1GB"]).last()["kept_bytes"].as_u64().unwrap();
    assert!(gc(&desk, &["--max-size", &total.to_string()]).is_empty());
    assert_eq!(gc(&desk, &["--max-size", &(total / 2).to_string()]), [runs[0].id(), runs[1].id()]);
    refused(2, desk.run(&["gc", "--max-size", "lots"]), "`lots` is not a size");
}

#[test]
fn a_live_run_is_never_deleted() {
    let desk = Desk::with_bug();
    let mut running = desk.start_script(&[json!({ "delay": 600 })], &["--sandbox", "none"]);
    running.until("model_requested");
    let ran = exits(0, desk.run(&["gc", "--older-than", "0", "--undecided", "--unapplied"]));
    assert_eq!((&ran.lines[0]["reason"], listed(&desk).len()), (&json!("live"), 1));
}

#[test]
fn a_run_that_is_approved_while_gc_works_is_kept_or_the_approval_fails() {
    let desk = Desk::with_bug();
    let ran = rejected(&desk, 40);
    let older = (0..300).map(|n| desk.home.join(format!("runs/20200101T000000.0-{n:012}")));
    let older: Vec<_> = older.collect();
    for dossier in &older {
        copy(&ran.dossier(), dossier);
        backdate(dossier, 50);
    }
    let collecting = desk.start(&["gc"]);
    // No pause between looks, so that `gc` is caught with most of its work left.
    while older[0].exists() {}
    collecting.signal(Signal::STOP);
    let digest = ran.last()["digest"].as_str().unwrap();
    let decided = desk.run(&["decide", ran.id(), "approve", "--digest", digest]);
    collecting.signal(Signal::CONT);
    exits(0, collecting.finish());
    assert_eq!(ran.dossier().exists(), decided.code == 0, "{decided:?}");
    assert!(older.iter().all(|dossier| !dossier.exists()));
}
