//! A disk that really is full: a small tmpfs in a user and mount namespace of the test's own.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{FIX, QUICKLY, approved_change, contents, copy, exits};
use crate::require;
use crate::support::{BINARY, Desk, Ran, Running, fingerprint};

const PAGE: u64 = 4096;

/// Lasts as long as the process that holds its namespace.
struct SmallDisk {
    holder: Child,
    /// Where this process sees the disk.
    seen: PathBuf,
}

impl SmallDisk {
    fn at(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let mut command = Command::new("unshare");
        command.args(["-Urm", "sh", "-c", "mount -t tmpfs -o size=1m small \"$0\" && echo && cat"]);
        let mut holder =
            command.arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("a tmpfs can be mounted");
        let seen = format!("/proc/{}/root{}", holder.id(), folder.display()).into();
        Self { holder, seen }
    }

    fn fill(&self, free_pages: u64) {
        let mut file = fs::File::create(self.seen.join("filler")).unwrap();
        while file.write_all(&[1; PAGE as usize]).is_ok() {}
        file.set_len(file.metadata().unwrap().len() - free_pages * PAGE).unwrap();
    }

    fn make_room(&self) {
        fs::remove_file(self.seen.join("filler")).unwrap();
    }

    fn run(&self, desk: &Desk, arguments: &[&str]) -> Ran {
        let (mut command, holder) = (desk.program("nsenter"), self.holder.id().to_string());
        command.args(["-t", &holder, "-U", "-m", "--preserve-credentials", BINARY, "--json"]);
        Running::spawn(command.args(arguments)).finish()
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = self.holder.wait();
    }
}

#[test]
fn a_full_store_gives_no_verdict_without_a_dossier_and_is_mended_later() {
    require!("sandbox", "unshare", "nsenter");
    let desk = Desk::with_bug();
    let (disk, patch) = (SmallDisk::at(&desk.home), desk.file("fix.diff", FIX));
    let before = fingerprint(&desk.repo);
    let verify = ["verify", "--repo", desk.repo.to_str().unwrap(), "--patch", &patch];
    let enough = (0..200).find(|&free_pages| {
        disk.fill(free_pages);
        let ran = disk.run(&desk, &[&verify[..], &QUICKLY].concat());
        assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
        assert!([0, 2].contains(&ran.code), "{free_pages}: {ran:?}");
        for row in exits(0, disk.run(&desk, &["list"])).lines {
            assert!(row["status"] != "verified" || ran.code == 0, "{free_pages}: {row}");
        }
        disk.make_room();
        let rows = disk.run(&desk, &["list"]).lines;
        assert!(rows.len() == 1 || ran.events("run_started").is_empty(), "{ran:?}");
        for row in rows {
            let said = ran.events("desk_completed").first().map(|it| it["status"].clone());
            assert_eq!(row["status"], said.unwrap_or("aborted".into()), "{free_pages}: {ran:?}");
            exits(0, disk.run(&desk, &["audit", "last"]));
        }
        _ = fs::remove_dir_all(disk.seen.join("runs"));
        ran.code == 0
    });
    assert!(enough.is_some_and(|pages| pages > 5), "{enough:?}");
    assert!(fingerprint(&desk.repo) == before);

    exits(0, disk.run(&desk, &[&verify[..], &QUICKLY].concat()));
    disk.fill(1);
    let decided = exits(2, disk.run(&desk, &["decide", "last", "reject"]));
    assert!(decided.stderr.contains("the decision was not recorded"), "{}", decided.stderr);
    assert!(disk.run(&desk, &["list"]).last()["decision"].is_null());
    exits(0, disk.run(&desk, &["audit", "last"]));
    let freed = exits(0, disk.run(&desk, &["gc", "--max-size", "0", "--undecided"]));
    assert_eq!(freed.last()["deleted"], 1);
}

#[test]
fn a_check_that_finds_its_disk_full_says_nothing_of_the_patch() {
    require!("sandbox", "unshare", "nsenter");
    let desk = Desk::with_bug();
    let (disk, patch) = (SmallDisk::at(&desk.home), desk.file("fix.diff", FIX));
    let verify = |test: &str| {
        let repo = desk.repo.to_str().unwrap();
        disk.run(&desk, &["verify", "--repo", repo, "--patch", &patch, "--test", test])
    };
    let ran = exits(2, verify("head -c 9000000 /dev/zero > large; rm large; exit 1"));
    // The check finds the disk full, or the host does while the check fills it.
    let said = format!("{ran:?}");
    assert!(said.contains("is full") || said.contains("No space left"), "{said}");
    exits(1, verify("exit 1"));
}

#[test]
fn a_full_tree_gets_none_of_the_patch() {
    require!("sandbox", "unshare", "nsenter");
    let desk = Desk::with_bug();
    approved_change(&desk, || desk.write("zoo/large.txt", "line\n".repeat(4000)));
    let mount = desk.root.join("small");
    let (disk, repo) = (SmallDisk::at(&mount), mount.join("repo"));
    let tree = disk.seen.join("repo");
    ["src", "tests"].iter().for_each(|it| copy(&desk.repo.join(it), &tree.join(it)));
    let before = contents(&tree);
    let enough = (0..50).find(|&free_pages| {
        disk.fill(free_pages);
        let ran = disk.run(&desk, &["apply", "last", "--repo", repo.to_str().unwrap()]);
        disk.make_room();
        if ran.code != 0 {
            assert!(ran.stderr.contains("nothing was applied: No space left"), "{}", ran.stderr);
            assert_eq!(contents(&tree), before);
        }
        ran.code == 0
    });
    assert!(enough.is_some_and(|pages| pages > 5), "{enough:?}");
    assert_eq!(fs::read(tree.join("zoo/large.txt")).unwrap().len(), 20_000);
}
