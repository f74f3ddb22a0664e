//! Carries commands to a live run from another process, through a named pipe that only its user can
//! open.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, WrapErr, eyre};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;

use super::stored;
use crate::protocol::Command;
use crate::util::{durable, named_pipe};

/// Sends a command to the run with this id.
pub fn send(data: &Path, run: &str, command: &Command) -> Result<()> {
    let mut line = serde_json::to_vec(command)?;
    line.push(b'\n');
    let mut pipe = writer(&place(data, run)).map_err(|_| eyre!("run {run} is not live"))?;
    pipe.write_all(&line).wrap_err_with(|| format!("run {run} did not take the command"))
}

fn place(data: &Path, run: &str) -> PathBuf {
    data.join("control").join(run.replace('/', "_"))
}

/// Fails at once if nothing reads the pipe.
fn writer(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// A run's end of its pipe, which is removed on drop.
pub struct Mailbox {
    path: PathBuf,
    lines: Lines<BufReader<pipe::Receiver>>,
}

impl Mailbox {
    pub fn open(data: &Path, run: &str) -> io::Result<Self> {
        let path = place(data, run);
        let dir = path.parent().unwrap_or(data);
        durable::private_folder(dir)?;
        // Under the lock, every pipe without a reader is one that a killed host left.
        let lock = File::open(dir)?;
        lock.lock()?;
        stored::list(dir, "")
            .iter()
            .filter(|(_, old)| writer(old).is_err())
            .for_each(|(_, old)| _ = fs::remove_file(old));
        let lines = BufReader::new(pipe::Receiver::from_file(named_pipe::create(&path)?)?).lines();
        Ok(Self { lines, path })
    }

    /// Passes over what is not a command. Safe to cancel.
    pub async fn next(&mut self) -> Option<Command> {
        loop {
            if let Ok(command) = serde_json::from_str(&self.lines.next_line().await.ok()??) {
                return Some(command);
            }
        }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
