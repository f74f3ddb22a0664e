//! Makes a check's environment: those of the user's variables that an ecosystem or the settings
//! list, and more that make tools run unattended and offline.

use super::Env;
use crate::config::SandboxSettings;
use crate::ecosystem::{self, cargo::config::find_rust_homes};
use crate::secret;

pub(super) fn for_checks(user: &Env, settings: &SandboxSettings) -> Env {
    let matches = |pattern: &str, name: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    let needs = &ecosystem::all().sandbox;
    let allowed = |name: &str| needs.variables.contains(name) && !secret::is_secret_name(name);
    let mut env: Env = user.clone().into_iter().filter(|(name, _)| allowed(name)).collect();
    env.extend(needs.unattended.clone());
    env.extend(needs.offline.clone().into_iter().filter(|_| !settings.network));
    env.entry("PATH".to_owned()).or_insert_with(|| "/usr/local/bin:/usr/bin:/bin".to_owned());
    if env.get("HOME").is_none_or(|home| !home.starts_with('/') || home == "/") {
        env.insert("HOME".to_owned(), "/tmp".to_owned());
    }
    find_rust_homes(&mut env);
    for entry in &settings.env {
        match entry.split_once('=') {
            Some((name, value)) => _ = env.insert(name.to_owned(), value.to_owned()),
            None => {
                env.retain(|name, _| name != entry || !needs.unattended.contains_key(name));
                env.extend(user.clone().into_iter().filter(|(name, _)| matches(entry, name)));
            }
        }
    }
    env
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_variables_reach_a_check() {
        let user =
            [("LC_ALL", "C"), ("OPENAI_API_KEY", "k"), ("LC_TOKEN", "t"), ("DB", "d"), ("X", "x")];
        let user: Env = user.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect();
        let settings =
            SandboxSettings { env: vec!["DB".into(), "MODE=test".into()], ..Default::default() };
        let env = for_checks(&user, &settings);
        let get = |name| env.get(name).map(String::as_str);
        assert_eq!(
            [get("LC_ALL"), get("DB"), get("MODE"), get("CI")],
            ["C", "d", "test", "true"].map(Some)
        );
        assert_eq!([get("OPENAI_API_KEY"), get("LC_TOKEN"), get("X")], [None; 3]);
    }
}
