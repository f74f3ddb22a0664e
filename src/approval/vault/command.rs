//! Runs a handler from the user's config, and reads from its exit whether it may have had its
//! effect.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;
use tokio::time::timeout;

use super::fire::{Call, Outcome};
use crate::config::CommandLine;
use crate::sandbox::Env;
use crate::secret;
use crate::util::text::{self, words};

/// What every handler gets of the user's environment.
const INHERITED: &str = "PATH HOME USER LOGNAME LANG LC_ALL TZ TMPDIR \
    PATCH_DESK_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME";
/// The exit code by which a handler says that it did nothing. It is `EX_TEMPFAIL` in sysexits.h.
const NOTHING_DONE: i32 = 75;
/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// How much of the end of the output is read, for its last line.
const TAIL: u64 = 16 << 10;

pub(super) async fn run(
    line: &CommandLine,
    folder: &Path,
    listed: &[String],
    call: &Call<'_>,
) -> Outcome {
    let (mut child, mut output) = match start(line, folder, environment(listed, call), call) {
        Ok(started) => started,
        Err(error) => {
            let (line, folder) = (line.display(), folder.display());
            return Outcome::NothingDone(format!("`{line}` could not start in {folder}: {error}"));
        }
    };
    let Some(status) = finish(&mut child, call.time).await else {
        let time = words::duration(call.time.as_millis() as u64);
        return Outcome::Unknown(format!("its handler was stopped after {time}"));
    };
    let said = last_line(&mut output).map(|line| format!(": {line}")).unwrap_or_default();
    match status.code() {
        Some(0) => Outcome::Done(format!("its handler succeeded{said}")),
        Some(NOTHING_DONE) => {
            Outcome::NothingDone(format!("its handler exited with {NOTHING_DONE}{said}"))
        }
        // A shell reports in this way a child of its own that was killed.
        Some(code @ 129..=159) => {
            Outcome::Unknown(format!("its handler exited with {code}, as after a signal{said}"))
        }
        Some(code) => Outcome::Failed(format!("its handler exited with {code}{said}")),
        None => Outcome::Unknown(format!("its handler ended with {status}")),
    }
}

fn environment(listed: &[String], call: &Call<'_>) -> Env {
    let variable = |entry: &str| match entry.split_once('=') {
        Some((name, value)) => Some((name.to_owned(), value.to_owned())),
        None => Some((entry.to_owned(), call.env.get(entry)?.clone())),
    };
    let about = [
        ("PATCH_DESK_IDEMPOTENCY_KEY", call.key),
        ("PATCH_DESK_ACTION_ID", call.id),
        ("PATCH_DESK_ACTION_TYPE", &call.action.kind),
        ("PATCH_DESK_ACTION_SOURCE", &call.action.source),
    ];
    let entries = INHERITED.split_whitespace().chain(listed.iter().map(String::as_str));
    let about = about.map(|(name, value)| (name.to_owned(), value.to_owned()));
    entries.filter_map(variable).chain(about).collect()
}

/// Input and output are files, not pipes, so a handler whose poll is killed still has its whole
/// payload and can finish.
fn start(
    line: &CommandLine,
    folder: &Path,
    env: Env,
    call: &Call<'_>,
) -> io::Result<(Child, File)> {
    let (mut input, output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(format!("{}\n", call.action.payload).as_bytes())?;
    input.rewind()?;
    let argv = line.argv();
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let program = if program.contains('/') { folder.join(program) } else { program.into() };
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(env).current_dir(folder).process_group(0);
    command.stdin(input).stdout(output.try_clone()?).stderr(output.try_clone()?);
    Ok((tokio::process::Command::from(command).spawn()?, output))
}

/// `None` if it ran out of time, in which case its process group has been ended.
async fn finish(child: &mut Child, time: Duration) -> Option<ExitStatus> {
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    if let Ok(Ok(status)) = timeout(time, child.wait()).await {
        return Some(status);
    }
    for signal in [Signal::TERM, Signal::KILL] {
        _ = kill_process_group(group?, signal);
        _ = timeout(GRACE, child.wait()).await;
    }
    None
}

fn last_line(output: &mut File) -> Option<String> {
    let mut tail = Vec::new();
    let start = output.metadata().ok()?.len().saturating_sub(TAIL);
    output.seek(SeekFrom::Start(start)).ok()?;
    output.take(TAIL).read_to_end(&mut tail).ok()?;
    let log = secret::mask(&text::clean_log(&tail)).into_owned();
    // A line that was cut may begin with the end of a secret, which cannot be recognised.
    let whole_lines = log.lines().skip(usize::from(start > 0));
    whole_lines.filter(|line| !line.trim().is_empty()).last().map(|line| text::one_line(line, 200))
}
