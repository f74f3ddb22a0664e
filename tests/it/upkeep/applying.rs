//! `apply`: all of a patch or none, whatever happens to it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{approve, approved_change, contents, draw, exits, refused, reset, verified};
use crate::require;
use crate::support::{Desk, FIXED, is_running, wait_for};

const FILES: usize = 150;
const STAGE: &str = ".patch-desk-apply";

fn name(index: usize) -> String {
    format!("many/{index:03}.txt")
}

/// A desk whose last run is approved, and changes enough files to be caught half way.
fn with_large_patch() -> Desk {
    let desk = Desk::with_bug();
    (0..FILES).for_each(|index| desk.write(&name(index), "old\n"));
    desk.commit();
    approved_change(&desk, || (0..FILES).for_each(|index| desk.write(&name(index), "new\n")));
    desk
}

/// Starts `apply`, and returns once `reached` holds or the command has ended.
fn apply_until(desk: &Desk, reached: impl Fn() -> bool) -> Child {
    let mut child = desk.command(&["apply", "last"]).stdout(Stdio::null()).spawn().unwrap();
    // No pause between looks: the renames take only milliseconds.
    while !reached() && child.try_wait().unwrap().is_none() {}
    child
}

fn is_new(desk: &Desk, index: usize) -> bool {
    fs::read(desk.repo.join(name(index))).is_ok_and(|bytes| bytes == b"new\n")
}

fn changed(desk: &Desk) -> usize {
    desk.git(&["status", "--porcelain"]).lines().count()
}

fn signal(child: &mut Child, signal: Signal) {
    if child.try_wait().unwrap().is_none() {
        kill_process(Pid::from_child(child), signal).unwrap();
    }
}

#[test]
fn a_kill_at_any_point_leaves_all_or_none() {
    require!("ps");
    let desk = with_large_patch();
    for (round, point) in draw(8, 0..FILES).into_iter().enumerate() {
        let staged = desk.repo.join(format!("{STAGE}/new-{point}"));
        let mut child = apply_until(&desk, || round < 2 && staged.exists() || is_new(&desk, point));
        signal(&mut child, Signal::KILL);
        child.wait().unwrap();
        wait_for("the guard to end", || (!is_running(desk.repo.to_str().unwrap())).then_some(()));
        assert!([0, FILES + 1].contains(&changed(&desk)), "half a patch at file {point}");
        assert!(!desk.repo.join(STAGE).exists());
        let row = desk.run(&["list"]).last().clone();
        assert_eq!(row["presence"] == "in-tree", changed(&desk) > 0, "{row}");
        reset(&desk);
    }
}

#[test]
fn a_patch_is_listed_as_applied_even_if_apply_was_killed_before_it_could_say_so() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    approve(&desk, &ran);
    assert_eq!(desk.run(&["list"]).last()["applied"], false);
    exits(0, desk.run(&["apply", "last"]));
    fs::remove_file(ran.dossier().join("applied.jsonl")).unwrap();
    assert_eq!(desk.run(&["list"]).last()["applied"], true);
}

#[test]
fn a_program_that_reads_the_tree_meanwhile_never_finds_a_file_absent() {
    let desk = with_large_patch();
    let mut child = desk.command(&["apply", "last"]).stdout(Stdio::null()).spawn().unwrap();
    // The files are replaced in order, so this always reads the one whose turn is next.
    let mut index = 0;
    while index < FILES && child.try_wait().unwrap().is_none() {
        let text = desk.read(&name(index));
        assert!(text == "old\n" || text == "new\n", "{text:?}");
        index += usize::from(text == "new\n");
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_signal_that_can_be_caught_lets_it_finish() {
    let desk = with_large_patch();
    for sent in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut child = apply_until(&desk, || desk.repo.join(STAGE).exists());
        signal(&mut child, sent);
        assert!(child.wait().unwrap().success());
        assert_eq!(changed(&desk), FILES + 1);
        reset(&desk);
    }
}

#[test]
fn the_next_apply_mends_what_a_power_cut_left() {
    require!("pgrep");
    let desk = with_large_patch();
    wait_for("a cut in the middle of the renames", || {
        reset(&desk);
        let mut child = apply_until(&desk, || is_new(&desk, 0));
        signal(&mut child, Signal::STOP);
        let guards = Command::new("pgrep").args(["-P", &child.id().to_string()]).output().unwrap();
        for guard in String::from_utf8_lossy(&guards.stdout).lines() {
            _ = kill_process(Pid::from_raw(guard.parse().unwrap()).unwrap(), Signal::KILL);
        }
        signal(&mut child, Signal::KILL);
        child.wait().unwrap();
        (1..=FILES).contains(&changed(&desk)).then_some(())
    });
    exits(0, desk.run(&["apply", "last"]));
    assert!((0..FILES).all(|index| is_new(&desk, index)));
    assert!(!desk.repo.join(STAGE).exists());
}

#[test]
fn every_kind_of_change_arrives_as_it_was_checked() {
    let desk = Desk::with_bug();
    for path in ["moved.txt", "gone/deep/x", "file", "folder/x", "tool.sh", "private", "link"] {
        desk.write(path, format!("{path}\n"));
    }
    desk.commit();
    let at = |path: &str| desk.repo.join(path);
    let chmod =
        |path, bits| fs::set_permissions(at(path), fs::Permissions::from_mode(bits)).unwrap();
    let mut wanted = None;
    approved_change(&desk, || {
        fs::rename(at("moved.txt"), at("là bas.txt")).unwrap();
        ["gone", "folder"].iter().for_each(|path| fs::remove_dir_all(at(path)).unwrap());
        ["file", "link"].iter().for_each(|path| fs::remove_file(at(path)).unwrap());
        desk.write("file/inner", b"\0\xff");
        desk.write("folder", "a\r\nb");
        desk.write("private", "changed\n");
        symlink("private", at("link")).unwrap();
        chmod("tool.sh", at("tool.sh").metadata().unwrap().permissions().mode() | 0o111);
        chmod("private", 0o600);
        wanted = Some(contents(&desk.repo));
    });
    chmod("private", 0o600);
    assert_eq!(exits(0, desk.run(&["apply", "last"])).last()["already"], false);
    assert_eq!(Some(contents(&desk.repo)), wanted);
    assert_eq!(exits(0, desk.run(&["apply", "last"])).last()["already"], true);
    exits(0, desk.run(&["audit", "last"]));
}

#[test]
fn drift_in_one_file_stops_all_of_it() {
    let desk = Desk::with_bug();
    approved_change(&desk, || desk.write("notes/new.txt", "from the patch\n"));
    desk.write("notes/new.txt", "mine\n");
    let before = contents(&desk.repo);
    refused(1, desk.run(&["apply", "last"]), "notes/new.txt changed since the run");
    assert_eq!(contents(&desk.repo), before);

    fs::remove_dir_all(desk.repo.join("notes")).unwrap();
    symlink(desk.root.join("tmp"), desk.repo.join("notes")).unwrap();
    refused(1, desk.run(&["apply", "last"]), "`notes` is now a symlink");
    assert!(!desk.root.join("tmp/new.txt").exists());
}

#[test]
fn only_a_standing_approval_applies() {
    let desk = Desk::with_bug();
    let ran = verified(&desk);
    refused(1, desk.run(&["apply", "last"]), "has no decision");
    approve(&desk, &ran);
    exits(0, desk.run(&["decide", "last", "reject"]));
    refused(1, desk.run(&["apply", "last"]), "was rejected");

    let (path, log) = (ran.dossier().join("decisions.jsonl"), ran.text("decisions.jsonl"));
    for doctored in [log.replace("rejected", "approved"), log[..log.len() - 9].to_owned()] {
        fs::write(&path, doctored).unwrap();
        refused(1, desk.run(&["apply", "last"]), "decisions.jsonl was altered");
    }
    approve(&desk, &ran);
    exits(0, desk.run(&["apply", "last"]));
    assert_eq!(desk.read("src/greet.sh"), FIXED);
}
