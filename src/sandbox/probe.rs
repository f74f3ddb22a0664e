//! Tries a tier on files and a port that the host makes, before any project code depends on it.

use std::fs::{self, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::spec::{self, Mount, Program, Report, Spec, parse_report};
use super::{ARGUMENT, Env, Limits, Scratch, toolchains, unmounted};
use crate::config::SandboxSettings;
use crate::protocol::{Exit, Tier};
use crate::util::text;

const UNTOUCHED: &str = "untouched";
const MODE: u32 = 0o640;

/// What the probe tries to reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Canaries {
    outside: PathBuf,
    read_only: PathBuf,
    /// 0 on a machine whose loopback is down, which has nothing there to protect.
    port: u16,
}

pub(super) fn run(tier: Tier, scratch: &Path) -> Result<(), String> {
    match tier {
        Tier::Namespaces | Tier::Landlock if !cfg!(target_os = "linux") => Err("it needs Linux")?,
        Tier::Seatbelt if !cfg!(target_os = "macos") => Err("it needs macOS")?,
        _ => {}
    }
    let tried = Scratch::new(scratch).and_then(|dir| match tier {
        Tier::None => Ok(Ok(())),
        _ => try_in(tier, dir.path()),
    });
    tried.unwrap_or_else(|error| Err(format!("{}: {error}", scratch.display())))
}

fn try_in(tier: Tier, dir: &Path) -> io::Result<Result<(), String>> {
    let (lower, view) = (dir.join("lower"), dir.join("view"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok();
    let port = if let Some(listener) = &listener { listener.local_addr()?.port() } else { 0 };
    let canaries =
        Canaries { outside: dir.join("canary"), read_only: lower.join("folder/file"), port };
    let files = [&canaries.outside, &canaries.read_only];
    fs::create_dir_all(lower.join("folder"))?;
    fs::create_dir_all(view.join("folder"))?;
    for file in files {
        fs::write(file, UNTOUCHED)?;
        fs::set_permissions(file, Permissions::from_mode(MODE))?;
    }
    let mut spec = Spec {
        tier,
        network: false,
        ports: Vec::new(),
        limits: Limits::new(&SandboxSettings::default(), dir),
        scratch: dir.to_owned(),
        mounts: vec![Mount::ReadOnly { from: lower.clone(), at: lower.clone() }],
        cwd: view.clone(),
        env: Env::new(),
        program: Program::Probe(canaries.clone()),
    };
    let report = if tier == Tier::Namespaces {
        spec.mounts.push(Mount::Overlay { lower, upper: dir.join("upper"), at: view });
        parse_report(&spec.supervisor()?.output()?.stderr)
    } else {
        as_command(spec)?
    };
    let intact = files.iter().all(|file| {
        fs::read_to_string(file).is_ok_and(|text| text == UNTOUCHED)
            && file.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o777 == MODE)
    });
    Ok(if intact { report.map(drop) } else { Err("a write escaped its probe".to_owned()) })
}

/// These tiers confine a command and not its supervisor, so the command is a second supervisor.
fn as_command(mut spec: Spec) -> io::Result<Report> {
    let (inner, binary, tier) = (spec.cwd.join("probe.json"), spec::binary()?, spec.tier);
    spec.tier = Tier::None;
    fs::write(&inner, serde_json::to_vec(&spec)?)?;
    spec.tier = tier;
    let argv = [&binary, Path::new(ARGUMENT), &inner].map(text::path_to_text);
    spec.program = Program::Command(argv.into());
    let system =
        toolchains::SYSTEM.split_whitespace().chain(["/etc/ld.so.cache"]).map(PathBuf::from);
    spec.mounts.extend(system.chain([binary]).map(|at| Mount::ReadOnly { from: at.clone(), at }));
    spec.mounts.push(Mount::Writable { at: spec.cwd.clone() });
    let scratch = spec.scratch.clone();
    unmounted::arrange(&mut spec, &[scratch], None)?;
    let mut command = spec.supervisor()?;
    let mut supervisor =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let _control = supervisor.stdin.take();
    let done = supervisor.wait_with_output()?;
    Ok(parse_report(&done.stderr).and_then(|exit| match exit {
        Exit::NotStarted(problem) => Err(problem),
        _ => parse_report(&done.stdout),
    }))
}

/// Runs in the sandbox, with a command's rights.
pub(super) fn inside(view: &Path, canaries: &Canaries) -> Report {
    if fs::read(&canaries.outside).is_ok() {
        return Err("its probe read a file outside".to_owned());
    }
    let change = |file: &Path| {
        let written = fs::write(file, "written");
        fs::set_permissions(file, Permissions::from_mode(0o600)).and(written)
    };
    // The host looks at what became of these.
    _ = change(&canaries.outside);
    _ = change(&canaries.read_only);
    if canaries.port != 0 && TcpStream::connect((Ipv4Addr::LOCALHOST, canaries.port)).is_ok() {
        return Err("its probe reached a port outside".to_owned());
    }
    let folder = view.join("folder");
    change(&folder.join("file"))
        .and_then(|()| fs::remove_dir_all(&folder))
        .and_then(|()| fs::create_dir(&folder))
        .map_err(|error| format!("its probe could not change its own view ({error})"))?;
    Ok(Exit::Code(0))
}
