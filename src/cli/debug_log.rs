//! Writes the debug log to the file that `PATCH_DESK_LOG` names. Without it, nothing is logged.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;

use color_eyre::eyre::{Result, WrapErr};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::secret;

const VARIABLE: &str = "PATCH_DESK_LOG";

pub fn start() -> Result<()> {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    let file =
        file.wrap_err_with(|| format!("cannot write {}, which {VARIABLE} names", path.display()))?;
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().with_writer(Mutex::new(Masked(file)));
    Ok(tracing_subscriber::registry().with(lines).with(own_events).try_init()?)
}

/// Each write is one whole event, so no secret is split between two of them.
struct Masked(File);

impl Write for Masked {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.write_all(secret::mask(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
