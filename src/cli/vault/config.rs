//! Reading the config that a vault is worked with.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{OptionExt, Report, Result, WrapErr};

use super::Arguments;
use crate::approval::bridge::Link;
use crate::approval::vault::Setup;
use crate::change::workspace::Repo;
use crate::cli::args;
use crate::cli::context::Context;
use crate::config::{REPO_FILE, Settings};
use crate::host;

/// The config as it is on disk, and a warning if some of it was ignored.
pub(super) type Reading = Result<(Setup, Option<String>)>;

pub(super) fn read_setup(context: &Context, arguments: &Arguments) -> Reading {
    let here = std::env::current_dir().wrap_err("no current folder")?;
    let layers = context.layers(&args::Common::with_config(arguments.config.clone()))?;
    let chat_without_repo =
        Settings::merge(layers.all().cloned().collect()).map(|merged| merged.chat);
    let mut settings = host::settings_in(&here, layers, &context.machine).map_err(Report::msg)?;
    settings.ignored.retain(|key| key.starts_with("vault") || key.starts_with("chat"));
    let warning = (!settings.ignored.is_empty()).then(|| {
        format!(
            "patch-desk.toml is not trusted, so these were ignored: {}. To accept the file as it \
             is, run `patch-desk trust`.",
            settings.ignored.join(", ")
        )
    });
    let dir = arguments.dir.clone().or(settings.vault.dir.clone());
    let dir = dir.ok_or_eyre("no vault is named; pass --dir DIR, or set `dir` under [vault]")?;
    settings.vault.resources = arguments.resources.clone().or(settings.vault.resources);

    let mut config_files = Vec::from_iter(arguments.config.as_deref().map(full_path));
    if chat_without_repo.ok().as_ref() != Some(&settings.chat) {
        config_files.push(Repo::open(&here).map_or(here, |repo| repo.root).join(REPO_FILE));
    }
    let (env, data) = (context.machine.env.clone(), context.machine.data.clone());
    let link = Link { settings: settings.chat, env, data };
    Ok((Setup { dir, settings: settings.vault, link, config_files }, warning))
}

/// One name for a file, from whichever folder it is given.
fn full_path(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.to_owned())
}
