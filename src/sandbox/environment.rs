//! The environment of a check: an allowlist of the user's, and settings for running unattended.

use std::path::Path;

use super::Env;
use crate::config::SandboxSettings;
use crate::secret;

/// Where toolchains are and how they build. A trailing `*` stands for any ending.
const ALLOWED: &str = "PATH HOME USER LOGNAME LANG LANGUAGE LC_* TZ \
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT \
    CARGO_HOME CARGO_INCREMENTAL CARGO_PROFILE_* CARGO_BUILD_JOBS RUSTUP_HOME RUSTUP_TOOLCHAIN \
    RUSTFLAGS RUSTDOCFLAGS \
    VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT PYENV_VERSION \
    NODE_PATH NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME \
    GOROOT GOPATH GOCACHE GOMODCACHE GOFLAGS CGO_ENABLED \
    JAVA_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT ASDF_DIR ASDF_DATA_DIR";

const UNATTENDED: &[(&str, &str)] = &[
    ("CI", "true"),
    ("TERM", "dumb"),
    ("npm_config_update_notifier", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

/// Without these, tools retry a network that is not there.
const OFFLINE: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("GOPROXY", "off"),
    ("UV_OFFLINE", "1"),
    ("UV_NO_SYNC", "1"),
    ("npm_config_offline", "true"),
    ("COREPACK_ENABLE_NETWORK", "0"),
];

pub(super) fn for_checks(user: &Env, settings: &SandboxSettings) -> Env {
    let matches = |pattern: &str, name: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    let allowed = |name: &str| {
        ALLOWED.split_whitespace().any(|it| matches(it, name)) && !secret::is_secret_name(name)
    };
    let mut env: Env = user.clone().into_iter().filter(|(name, _)| allowed(name)).collect();
    let fixed = UNATTENDED.iter().chain(if settings.network { &[] } else { OFFLINE });
    env.extend(fixed.map(|&(name, value)| (name.to_owned(), value.to_owned())));
    env.entry("PATH".to_owned()).or_insert_with(|| "/usr/local/bin:/usr/bin:/bin".to_owned());
    if env.get("HOME").is_none_or(|home| !home.starts_with('/') || home == "/") {
        env.insert("HOME".to_owned(), "/tmp".to_owned());
    }
    find_rust_homes(&mut env);
    for entry in &settings.env {
        match entry.split_once('=') {
            Some((name, value)) => _ = env.insert(name.to_owned(), value.to_owned()),
            None => env.extend(user.clone().into_iter().filter(|(name, _)| matches(entry, name))),
        }
    }
    env
}

/// Rustup's proxies look under `HOME`, which need not be where the ones on `PATH` were installed.
fn find_rust_homes(env: &mut Env) {
    let installed = env["PATH"].split(':').find_map(|dir| dir.strip_suffix("/.cargo/bin"));
    let homes = [Some(env["HOME"].clone()), installed.map(str::to_owned)];
    for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
        let mut paths = homes.iter().flatten().map(|home| format!("{home}/{folder}"));
        if let Some(path) = paths.find(|path| Path::new(path).is_dir()) {
            env.entry(name.to_owned()).or_insert(path);
        }
    }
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
