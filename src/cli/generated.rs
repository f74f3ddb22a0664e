//! Keeps the completions, man pages and config schema in `assets/` equal to what the code makes.
//! `UPDATE=1 cargo test --bin patch-desk generated` rewrites them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::args::Cli;
use super::setup::completion_script;
use crate::config::ConfigFile;

/// Every file in these folders is generated.
const FOLDERS: [&str; 2] = ["completions", "man"];

fn files() -> BTreeMap<String, String> {
    let shells = [
        (Shell::Bash, "patch-desk.bash"),
        (Shell::Zsh, "_patch-desk"),
        (Shell::Fish, "patch-desk.fish"),
    ];
    let scripts =
        shells.map(|(shell, name)| (format!("completions/{name}"), completion_script(shell)));
    let mut files = BTreeMap::from(scripts);
    files.insert("config.schema.json".to_owned(), schema());
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    add_pages(&command, &mut files);
    files
}

fn add_pages(command: &Command, files: &mut BTreeMap<String, String>) {
    let (man, mut page) = (Man::new(command.clone()).source("patch-desk"), Vec::new());
    man.render(&mut page).unwrap();
    files.insert(format!("man/{}", man.get_filename()), String::from_utf8(page).unwrap());
    let shown = command.get_subcommands().filter(|sub| !sub.is_hide_set());
    shown.for_each(|sub| add_pages(sub, files));
}

/// Draft 7, which is what editors' TOML plug-ins read.
fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<ConfigFile>();
    schema.insert("title".to_owned(), "Patch Desk config".into());
    serde_json::to_string_pretty(&schema).unwrap() + "\n"
}

#[test]
fn the_assets_match_the_code() {
    let (assets, files) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("assets"), files());
    if std::env::var_os("UPDATE").is_some_and(|value| value == "1") {
        for folder in FOLDERS.map(|folder| assets.join(folder)) {
            _ = fs::remove_dir_all(&folder);
            fs::create_dir(folder).unwrap();
        }
        files.iter().for_each(|(name, text)| fs::write(assets.join(name), text).unwrap());
    }
    let present = FOLDERS.iter().flat_map(|folder| {
        let entries = fs::read_dir(assets.join(folder)).into_iter().flatten().flatten();
        entries.map(move |entry| format!("{folder}/{}", entry.file_name().display()))
    });
    let names = present.filter(|name| !files.contains_key(name)).chain(files.keys().cloned());
    let stale: Vec<String> = names
        .filter(|name| fs::read_to_string(assets.join(name)).ok().as_ref() != files.get(name))
        .collect();
    assert!(stale.is_empty(), "run `UPDATE=1 cargo test --bin patch-desk generated`: {stale:?}");
}
