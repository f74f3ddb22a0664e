//! Implements `--annotations` and `--sarif`, which put a verdict on the lines of a pull request.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use color_eyre::eyre::{OptionExt, Result, WrapErr, ensure};

use super::output::Output;
use super::{Code, Failure, Outcome};
use crate::dossier::Dossier;
use crate::report::{Report, annotations, sarif};
use crate::review;
use crate::util::text;

#[derive(Args)]
pub struct Flags {
    /// Also print failures, findings and lines to read as a CI service's commands; implies --plain
    #[arg(long, value_name = "SERVICE", help_heading = "Output")]
    pub annotations: Option<Service>,
    /// Also write failures, findings and lines to read to this file, as SARIF 2.1.0
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub sarif: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Service {
    Github,
}

impl Flags {
    /// Calls `show`, which prints a run, and then adds what the flags ask for. A flag that cannot
    /// be met is an error before that.
    pub fn around(
        &self,
        output: Output,
        show: impl FnOnce() -> Result<(Code, Dossier), Failure>,
    ) -> Outcome {
        self.check(output)?;
        let pause = self.annotations.map(|Service::Github| Pause::start(output));
        let (code, dossier) = show()?;
        drop(pause);
        if self.annotations.is_some() || self.sarif.is_some() {
            self.write(output, &dossier)?;
        }
        Ok(code)
    }

    fn check(&self, output: Output) -> Result<()> {
        ensure!(
            self.annotations.is_none() || !output.is_json,
            "--annotations cannot be used with --json, which prints nothing but JSON; --sarif can"
        );
        self.sarif.iter().try_for_each(|path| probe(path).wrap_err_with(|| cannot_write(path)))
    }

    fn write(&self, output: Output, dossier: &Dossier) -> Result<()> {
        let state = review::open_sealed(dossier)?;
        let report = Report::of(&state).ok_or_eyre("this run has no verdict yet")?;
        let all = annotations::of(&report, &|blob| dossier.blob(&blob.sha256).ok());
        if self.annotations.is_some() {
            all.iter().for_each(|annotation| output.line(&annotation.command()));
        }
        if let Some(path) = &self.sarif {
            let log = format!("{:#}\n", sarif::log(&report, &all));
            fs::write(path, log).wrap_err_with(|| cannot_write(path))?;
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the SARIF file {}", path.display())
}

/// Leaves no new file, since in the working tree it would become part of the patch.
fn probe(path: &Path) -> io::Result<()> {
    match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            File::options().append(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    }
}

/// While this lives, GitHub's runner takes every printed line as text. Only a line with the random
/// token ends that, and no patch can know it.
struct Pause {
    output: Output,
    token: String,
}

impl Pause {
    fn start(output: Output) -> Self {
        let token = text::random_id(32);
        output.line(&format!("::stop-commands::{token}"));
        Self { output, token }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.output.line(&format!("::{}::", self.token));
    }
}
