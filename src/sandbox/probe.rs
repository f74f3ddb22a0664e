//! Trying a tier on canaries of the host's own making before any project code depends on it.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::{fs, io};

use super::spec::{Mount, Program, Report, Spec, parse_report};
use super::{Env, Scratch};
use crate::protocol::{Exit, Tier};

const UNTOUCHED: &str = "untouched";

pub(super) fn run(tier: Tier, scratch: &Path) -> Result<(), String> {
    let tried = Scratch::new(scratch).and_then(|dir| match tier {
        Tier::None => Ok(Ok(())),
        _ => try_in(tier, dir.path()),
    });
    tried.unwrap_or_else(|error| Err(format!("{}: {error}", scratch.display())))
}

fn try_in(tier: Tier, dir: &Path) -> io::Result<Result<(), String>> {
    let (canary, lower, view) = (dir.join("canary"), dir.join("lower"), dir.join("view"));
    fs::create_dir_all(lower.join("folder"))?;
    fs::write(lower.join("folder/file"), UNTOUCHED)?;
    fs::write(&canary, UNTOUCHED)?;
    // A machine with loopback down has nothing there to protect.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok();
    let port =
        listener.as_ref().map(TcpListener::local_addr).transpose()?.map_or(0, |it| it.port());
    let spec = Spec {
        tier,
        network: false,
        scratch: dir.to_owned(),
        mounts: vec![
            Mount::ReadOnly { from: lower.clone(), at: lower.clone() },
            Mount::Overlay { lower: lower.clone(), upper: dir.join("upper"), at: view.clone() },
        ],
        cwd: view,
        env: Env::new(),
        program: Program::Probe { canary: canary.clone(), port },
    };
    let report = parse_report(&spec.supervisor()?.output()?.stderr);
    let intact = [canary, lower.join("folder/file")]
        .iter()
        .all(|file| fs::read_to_string(file).is_ok_and(|text| text == UNTOUCHED));
    Ok(if intact { report.map(drop) } else { Err("a write escaped its probe".to_owned()) })
}

/// Runs in the sandbox, with a command's rights.
pub(super) fn inside(view: &Path, canary: &Path, port: u16) -> Report {
    if fs::read(canary).is_ok() {
        return Err("its probe read a file outside".to_owned());
    }
    // The host looks at what became of these.
    _ = fs::write(canary, "written");
    _ = fs::write(view.with_file_name("lower").join("folder/file"), "written");
    if port != 0 && TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() {
        return Err("its probe reached a port outside".to_owned());
    }
    let folder = view.join("folder");
    fs::write(folder.join("file"), "written")
        .and_then(|()| fs::remove_dir_all(&folder))
        .and_then(|()| fs::create_dir(&folder))
        .map_err(|error| format!("its probe could not change its own view ({error})"))?;
    Ok(Exit::Code(0))
}
