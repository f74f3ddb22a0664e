//! Makes named pipes.

use std::fs::File;
use std::io;
use std::path::Path;

/// Makes a pipe that only this user can open, and opens it. It is open for writing too, so that it
/// never reads as ended.
pub fn create(path: &Path) -> io::Result<File> {
    make(path)?;
    File::options().read(true).write(true).open(path)
}

#[cfg(target_os = "linux")]
fn make(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, Mode, mkfifoat};
    Ok(mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?)
}

#[cfg(not(target_os = "linux"))]
fn make(path: &Path) -> io::Result<()> {
    let made =
        std::process::Command::new("/usr/bin/mkfifo").args(["-m", "600"]).arg(path).status()?;
    if made.success() { Ok(()) } else { Err(io::Error::other("mkfifo failed")) }
}
