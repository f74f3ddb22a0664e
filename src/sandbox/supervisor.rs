//! The process between the host and a command. On Linux it is PID 1 of the command's namespace.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::handover;
use super::spec::{Program, Report, Spec};
use crate::protocol::{Exit, Tier};

/// The first argument that makes this binary a supervisor. The second is the spec's path.
pub const ARGUMENT: &str = "__supervise";

/// Must be called before any thread starts.
pub fn supervise(spec: &Path) -> ExitCode {
    // Away from the terminal: its Ctrl-C is for the host, and no command may type into it.
    _ = process::setsid();
    let report = std::fs::read(spec)
        .and_then(|bytes| Ok(serde_json::from_slice::<Spec>(&bytes)?))
        .map_err(|error| format!("cannot read {}: {error}", spec.display()))
        .and_then(|spec| contain_and_run(&spec));
    match serde_json::to_writer(io::stderr(), &report) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn contain_and_run(spec: &Spec) -> Report {
    match spec.tier {
        #[cfg(target_os = "linux")]
        Tier::Namespaces => super::namespaces::enter(spec)?,
        #[cfg(not(target_os = "linux"))]
        Tier::Namespaces => return Err("it needs Linux".to_owned()),
        Tier::None => adopt_orphans(),
    }
    match &spec.program {
        Program::Command(argv) | Program::Agent { argv, .. } => {
            run(spec, argv).map_err(|error| error.to_string())
        }
        Program::Probe { canary, port } => super::probe::inside(&spec.cwd, canary, *port),
    }
}

fn run(spec: &Spec, argv: &[String]) -> io::Result<Exit> {
    let (program, arguments) = argv.split_first().ok_or_else(|| io::Error::other("no command"))?;
    let [input, output, errors] = streams(spec)?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(&spec.env)
        .env("PWD", &spec.cwd)
        .current_dir(&spec.cwd);
    command.stdin(input).stdout(output).stderr(errors).process_group(0);
    let child = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => return Ok(Exit::NotStarted(format!("{program}: {error}"))),
    };
    // An agent must see its pipes close, and the host too.
    drop(command);
    std::thread::Builder::new().spawn(move || obey_host(child))?;
    let exit = loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == child => {
                let signal = status.terminating_signal().map(Exit::Signal);
                break signal.unwrap_or(Exit::Code(status.exit_status().unwrap_or(-1)));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    };
    end_descendants(child);
    Ok(exit)
}

fn streams(spec: &Spec) -> io::Result<[Stdio; 3]> {
    let Program::Agent { ports, .. } = &spec.program else {
        let output = || io::stdout().as_fd().try_clone_to_owned().map(Stdio::from);
        return Ok([Stdio::null(), output()?, output()?]);
    };
    for &port in ports.iter().filter(|_| spec.has_own_loopback()) {
        handover::send(io::stdin(), TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.as_fd())?;
    }
    let next = || handover::receive(io::stdin()).map(Stdio::from);
    Ok([next()?, next()?, next()?])
}

/// A byte from the host asks for TERM. The end of the pipe, however it came, ends everything.
fn obey_host(child: Pid) {
    while matches!(io::stdin().read(&mut [0]), Ok(1)) {
        _ = process::kill_process_group(child, Signal::TERM);
    }
    end_descendants(child);
    std::process::exit(0);
}

/// When PID 1 exits, the kernel ends its namespace. Elsewhere, each generation that is killed
/// leaves its children to the supervisor, until there are none.
fn end_descendants(child: Pid) {
    if process::getpid().is_init() {
        return;
    }
    _ = process::kill_process_group(child, Signal::KILL);
    while !matches!(process::wait(WaitOptions::NOHANG), Err(Errno::CHILD)) {
        let killed = children().filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok());
        let killed: Vec<Pid> = killed.collect();
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}

fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// None where there is no `/proc`.
fn children() -> impl Iterator<Item = Pid> {
    let me = process::getpid().as_raw_nonzero().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        (str::from_utf8(after_name).ok()?.split_whitespace().nth(1)? == me).then_some(pid)
    })
}
