//! Shows actions and a resource request in a temporary vault, which has its own config and no chat.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use color_eyre::eyre::Result;
use tokio::runtime::Handle;

use super::folders::{Folder, Folders};
use super::{Note, Poll, Setup, Vault, cannot};
use crate::approval::Response;
use crate::approval::bridge::Link;
use crate::config::{ConfigFile, Layer, Settings};
use crate::sandbox::Env;
use crate::util::text;

const CONFIG: &str = include_str!("../../../assets/vault/demo/config.toml");
const NOTES: &str = include_str!("../../../assets/vault/demo/notes.json");
const FILES: [(&str, &str); 4] = [
    ("notes.json", NOTES),
    ("tidy.json", include_str!("../../../assets/vault/demo/tidy.json")),
    ("invoice.json", include_str!("../../../assets/vault/demo/invoice.json")),
    ("staging-db.md", include_str!("../../../assets/vault/demo/staging-db.md")),
];
const RESULTS: [&str; 3] = ["published.jsonl", "deleted.jsonl", "vault/RESOURCES.md"];

/// `narrate` gets a heading for each part, and the text of a file where the heading names one.
pub fn run(
    env: &Env,
    runtime: &Handle,
    tell: &dyn Fn(Note),
    narrate: &dyn Fn(&str, &str),
) -> Result<()> {
    let home = tempfile::tempdir().map_err(cannot("write to", &std::env::temp_dir()))?;
    let folders = Folders::create(&home.path().join("vault"))?;
    let mut vault = open(home.path(), folders.root(), env, tell)?;
    let stop = AtomicBool::new(false);
    let poll = |vault: &mut Vault<'_>| Poll::new(vault, runtime, &stop).work();

    narrate("A program files three actions and a resource request. The first poll:", "");
    FILES.iter().try_for_each(|(name, content)| folders.write(Folder::Pending, name, content))?;
    poll(&mut vault)?;

    narrate("The demo answers in your place, as `patch-desk vault approve` would:", "");
    for id in ["staging-db", "tidy"] {
        let who = "the demo".to_owned();
        let response = Response { who, ..Response::automatic(true, "scripted", None) };
        vault.answer(&vault.find(id)?.0, response)?;
    }

    narrate("The program files `notes` again. The second poll:", "");
    folders.write(Folder::Pending, "notes.json", NOTES)?;
    poll(&mut vault)?;

    for name in RESULTS {
        let content = fs::read(home.path().join(name)).map_err(cannot("read", name.as_ref()))?;
        narrate(&format!("{name} now holds:"), &text::decode(&content)?);
    }
    Ok(())
}

fn open<'a>(home: &Path, dir: &Path, env: &Env, tell: &'a dyn Fn(Note)) -> Result<Vault<'a>> {
    let origin = "the demo's config".to_owned();
    let mut file = ConfigFile::parse(&origin, CONFIG)?;
    file.vault.anchor(home);
    let settings = Settings::merge(vec![Layer { origin, file, trusted: true }])?;
    let env = env.clone().into_iter().filter(|(name, _)| name == "PATH").collect();
    let link = Link { settings: settings.chat, env, data: home.join("data") };
    let (dir, settings) = (dir.to_owned(), settings.vault);
    Vault::open(Setup { dir, settings, link, config_files: Vec::new() }, tell)
}
