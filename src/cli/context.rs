//! Looks up the user's environment, folders and config, once, for every command to use.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Report, Result, WrapErr};
use directories::ProjectDirs;

use super::args::Common;
use super::output::Output;
use crate::config::{CommandLine, ConfigFile, Layer, TESTS};
use crate::console::Appearance;
use crate::dossier::Store;
use crate::host::{Layers, Machine};
use crate::review::Via;
use crate::sandbox::{Env, Scratch};
use crate::secret;
use crate::util::{durable, text};

#[derive(Clone)]
pub struct Context {
    pub machine: Machine,
    pub config_dir: PathBuf,
    pub output: Output,
    /// Whether a run or a review opens the console.
    pub has_console: bool,
}

impl Context {
    /// Also clears up after any run that was killed.
    pub fn new(output: Output, plain: bool) -> Result<Self> {
        let env: Env = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        secret::learn_environment(&env);
        let chosen_home = std::env::var_os("PATCH_DESK_HOME").filter(|home| !home.is_empty());
        let is_own = chosen_home.is_none();
        let [config_dir, data, cache] = match chosen_home {
            Some(home) => {
                let home = std::path::absolute(home).wrap_err("PATCH_DESK_HOME")?;
                [home.clone(), home.clone(), home]
            }
            None => {
                let dirs = ProjectDirs::from("", "", "patch-desk")
                    .ok_or_eyre("there is no home folder; set PATCH_DESK_HOME")?;
                [dirs.config_dir(), dirs.data_dir(), dirs.cache_dir()].map(Path::to_owned)
            }
        };
        // A failure shows when something is first stored there, and many commands store nothing.
        [&data, &cache].iter().for_each(|folder| _ = durable::make_private(folder, is_own));
        let mut scratch = vec![cache.join("work"), std::env::temp_dir(), "/dev/shm".into()];
        // These paths go into PATH and other lists, where such a character is syntax.
        scratch.sort_by_key(|dir| dir.to_str().is_none_or(|dir| dir.contains([':', '"', '\\'])));
        let store = Store::new(&data);
        // Copies first, so that a disk that they filled has room to seal a dossier.
        scratch.iter().for_each(|dir| Scratch::sweep(dir));
        store.recover();
        let has_console = !plain
            && !output.is_json
            && io::stdout().is_terminal()
            && env.get("TERM").is_none_or(|term| term != "dumb")
            && (io::stdin().is_terminal() || File::open("/dev/tty").is_ok());
        let machine = Machine { env, store, data, cache, scratch };
        Ok(Self { machine, config_dir, output, has_console })
    }

    /// The name on decisions and comments.
    pub fn who(&self) -> String {
        let names = ["PATCH_DESK_USER", "USER", "LOGNAME"].map(|name| self.machine.env.get(name));
        let name = names.into_iter().flatten().find(|name| !name.is_empty()).cloned();
        let uid = rustix::process::getuid().as_raw().to_string();
        name.or_else(|| account(&uid)).unwrap_or_else(|| format!("uid {uid}"))
    }

    /// How an answer that is given on this command line is recorded.
    pub fn via(&self) -> Via {
        if io::stdin().is_terminal() { Via::Terminal } else { Via::Scripted }
    }

    /// The theme and the keys that these layers choose.
    pub fn appearance(&self, layers: &Layers) -> Result<Appearance> {
        let sections = || layers.all().map(|layer| &layer.file.console);
        let theme = sections().filter_map(|section| section.theme.as_deref()).next_back();
        let keys = sections().flat_map(|section| section.bindings()).collect();
        Appearance::new(theme, &self.config_dir.join("themes"), &keys, &self.machine.env)
            .map_err(Report::msg)
    }

    /// The user's config, then `--config`, then the flags.
    pub fn layers(&self, common: &Common) -> Result<Layers> {
        let user = Some(self.config_dir.join("config.toml")).filter(|file| file.exists());
        let Common { test, conditions, .. } = common;
        let mut flags = ConfigFile { allow: conditions.allow.clone(), ..ConfigFile::default() };
        flags.checks.extend(test.clone().map(|line| (TESTS.to_owned(), CommandLine::Shell(line))));
        flags.sandbox.tier = conditions.sandbox;
        flags.sandbox.ports.clone_from(&conditions.port);
        flags.budgets.time = conditions.timeout;
        flags.shell = conditions.shell.then_some(true);
        flags.approvals.mode = conditions.approvals;
        flags.approvals.timeout = conditions.approval_timeout;
        let given = conditions.config.as_deref().map(layer).transpose()?;
        let under: Vec<Layer> = user.as_deref().map(layer).transpose()?.into_iter().collect();
        let flags = Layer { origin: "the command line".to_owned(), file: flags, trusted: true };
        Ok(Layers {
            under,
            over: given.into_iter().chain([flags]).collect(),
            files: user.into_iter().chain(conditions.config.clone()).collect(),
        })
    }
}

/// Containers and cron jobs often set no `USER`.
fn account(uid: &str) -> Option<String> {
    let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
    let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(uid))?;
    account.split(':').next().map(str::to_owned)
}

fn layer(path: &Path) -> Result<Layer> {
    let origin = path.display().to_string();
    let mut file = ConfigFile::parse(&origin, &text::read_text(path)?)?;
    let place = std::path::absolute(path).wrap_err_with(|| origin.clone())?;
    file.vault.anchor(place.parent().unwrap_or(&place));
    Ok(Layer { file, origin, trusted: true })
}
