//! Runs the process that stands between the host and a command. It builds the containment and reports
//! how the command ended. In the `namespaces` tier it is PID 1.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::spec::{Program, Report, Spec};
use super::{control, process_tree, seatbelt, system};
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
        Tier::Namespaces | Tier::Landlock => return Err("it needs Linux".to_owned()),
        _ => adopt_orphans(),
    }
    let argv = match &spec.program {
        Program::Command(argv) | Program::Agent(argv) => argv,
        Program::Probe(canaries) => return super::probe::inside(&spec.cwd, canaries),
    };
    let (program, arguments) = argv.split_first().ok_or("no command")?;
    let command = command(spec, program, arguments).map_err(|error| error.to_string())?;
    // The command is dropped at once, so that the other ends of its pipes see them close.
    let start = move || {
        let mut command = command;
        command.spawn()
    };
    let started = match spec.tier {
        #[cfg(target_os = "linux")]
        Tier::Landlock => super::landlock::confined(spec, start)?,
        _ => start(),
    };
    match started {
        Ok(child) => attend(Pid::from_child(&child)).map_err(|error| error.to_string()),
        Err(error) => Ok(Exit::NotStarted(format!("{program}: {error}"))),
    }
}

fn command(spec: &Spec, program: &str, arguments: &[String]) -> io::Result<Command> {
    system::withhold_open_files()?;
    let [input, output, errors] = streams(spec)?;
    let mut command = match spec.tier {
        Tier::Seatbelt => seatbelt::command(spec, program)?,
        _ => Command::new(program),
    };
    command.args(arguments).env_clear().envs(&spec.env).env("PWD", &spec.cwd);
    command.current_dir(&spec.cwd).stdin(input).stdout(output).stderr(errors).process_group(0);
    Ok(command)
}

fn attend(child: Pid) -> io::Result<Exit> {
    std::thread::Builder::new()
        .spawn(move || obey_host(child))
        .inspect_err(|_| end_descendants(child))?;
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
    for &port in spec.ports.iter().filter(|_| spec.has_own_loopback()) {
        control::send_file(io::stdin(), TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.as_fd())?;
    }
    if !matches!(spec.program, Program::Agent(_)) {
        let output = || io::stdout().as_fd().try_clone_to_owned().map(Stdio::from);
        return Ok([Stdio::null(), output()?, output()?]);
    }
    let next = || control::receive_file(io::stdin()).map(Stdio::from);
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

/// When PID 1 exits, the kernel ends its namespace. Elsewhere, whatever is missed falls to the
/// supervisor as an orphan, until it has no children.
fn end_descendants(child: Pid) {
    if process::getpid().is_init() {
        return;
    }
    _ = process::kill_process_group(child, Signal::KILL);
    // A list can miss a process that is changing parents, and `sudo` makes one that is out of reach.
    let mut fruitless = 0;
    while fruitless < 100 {
        match process::wait(WaitOptions::NOHANG) {
            Err(Errno::CHILD) => return,
            Ok(Some(_)) => continue,
            _ => {}
        }
        let below = process_tree::descendants(process::getpid().as_raw_pid(), usize::MAX);
        let below = below.into_iter().filter_map(Pid::from_raw);
        let killed = below.filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok()).count();
        fruitless = if killed == 0 { fruitless + 1 } else { 0 };
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
}
