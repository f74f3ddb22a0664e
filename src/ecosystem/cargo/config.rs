//! Finds the user's Rust installation, and makes a cargo config that a check may read: one with no
//! token, proxy or password.

use std::fs;
use std::hash::{Hash, Hasher};
use std::path::Path;

use rustc_stable_hash::StableSipHasher128;
use toml::Value;

use crate::ecosystem::Env;
use crate::secret;
use crate::util::text;

pub struct CargoConfig {
    pub text: String,
    /// Cargo names a registry's folders after a hash of its address. These are the old and the new
    /// hash of each address that has lost its login.
    pub renamed_registries: Vec<(String, String)>,
}

impl CargoConfig {
    pub fn read(cargo_home: &Path) -> Option<Self> {
        let read = |name: &&str| fs::read_to_string(cargo_home.join(name)).ok();
        let table: toml::Table = ["config.toml", "config"].iter().find_map(read)?.parse().ok()?;
        let (mut config, mut renamed_registries) = (Value::Table(table), Vec::new());
        remove_credentials(&mut config, &mut renamed_registries);
        Some(Self { text: config.as_table()?.to_string(), renamed_registries })
    }
}

fn remove_credentials(value: &mut Value, renamed: &mut Vec<(String, String)>) {
    match value {
        Value::Table(table) => {
            table.retain(|key, _| !secret::is_secret_name(key) && key != "proxy");
            table.iter_mut().for_each(|(_, value)| remove_credentials(value, renamed));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove_credentials(item, renamed)),
        Value::String(address) => {
            if let Some((bare, _)) = secret::without_login(address) {
                renamed.push((registry_hash(address), registry_hash(&bare)));
                *address = bare;
            }
        }
        _ => {}
    }
}

/// The hash that cargo 1.85 and later puts in the names of a registry's folders.
fn registry_hash(address: &str) -> String {
    // Cargo hashes the kind of source by its place in an enum, and then the address.
    let kind: isize = if address.starts_with("sparse+") { 3 } else { 2 };
    let mut hasher = StableSipHasher128::new();
    (kind, address).hash(&mut hasher);
    text::hex(&Hasher::finish(&hasher).to_le_bytes())
}

/// Rustup's proxies look under `HOME`, which need not be where the ones on `PATH` were installed.
pub fn find_rust_homes(env: &mut Env) {
    let installed = env["PATH"].split(':').find_map(|dir| dir.strip_suffix("/.cargo/bin"));
    let homes = [Some(env["HOME"].clone()), installed.map(str::to_owned)];
    for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        let mut paths = homes.iter().flatten().map(|home| format!("{home}/{folder}"));
        if let Some(path) = paths.find(|path| Path::new(path).is_dir()) {
            env.entry(name.to_owned()).or_insert(path);
        }
    }
}
