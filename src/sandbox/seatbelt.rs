//! Implements the `seatbelt` tier, which runs macOS's `sandbox-exec` with a profile for each command.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use super::spec::Spec;

const BASE: &str = include_str!("../../assets/sandbox/seatbelt.sb");
const NETWORK: &str = include_str!("../../assets/sandbox/seatbelt-network.sb");

/// The command that runs `program` under the profile.
pub(super) fn command(spec: &Spec, program: &str) -> io::Result<Command> {
    let file = spec.scratch.join("profile.sb");
    fs::write(&file, profile(spec))?;
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.arg("-f").arg(file).args(["--", program]);
    Ok(command)
}

fn profile(spec: &Spec) -> String {
    let mut profile = BASE.to_owned();
    for path in spec.readable().map(quoted) {
        _ = writeln!(profile, "(allow file-read* file-map-executable (subpath {path}))");
    }
    for path in spec.listable().map(quoted) {
        _ = writeln!(profile, "(allow file-read* (literal {path}))");
    }
    for path in spec.writable().map(quoted) {
        for rights in [
            "file-read* file-map-executable file-write* file-link",
            "network-bind network-inbound network-outbound",
        ] {
            _ = writeln!(profile, "(allow {rights} (subpath {path}))");
        }
    }
    for port in spec.relays() {
        _ = writeln!(profile, "(allow network-outbound (remote tcp \"localhost:{port}\"))");
    }
    profile + if spec.network { NETWORK } else { "" }
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Tier;
    use crate::sandbox::spec::Program;
    use crate::sandbox::{Env, Limits, Mount};

    fn rules(network: bool, folder: &str) -> Vec<String> {
        let spec = Spec {
            tier: Tier::Seatbelt,
            network,
            limits: Limits::new(&Default::default(), Path::new("/")),
            scratch: "/work".into(),
            mounts: vec![
                Mount::ReadOnly { from: "/tools".into(), at: "/tools".into() },
                Mount::Writable { at: folder.into() },
            ],
            cwd: folder.into(),
            env: Env::new(),
            program: Program::Agent { argv: Vec::new(), ports: vec![4100] },
        };
        let profile = profile(&spec);
        profile.lines().filter(|line| line.starts_with('(')).map(str::to_owned).collect()
    }

    #[test]
    fn nothing_is_allowed_but_the_copy_the_toolchains_and_the_relays() {
        let rules = rules(false, "/copy");
        assert_eq!(rules[..2], ["(version 1)", "(deny default)"]);
        let having =
            |word: &str| rules.iter().filter(|rule| rule.contains(word)).collect::<Vec<_>>();
        assert_eq!(
            having("/tools"),
            ["(allow file-read* file-map-executable (subpath \"/tools\"))"]
        );
        assert_eq!(having("file-write*").len(), 1);
        assert!(having("file-write*")[0].ends_with("(subpath \"/copy\"))"));
        assert_eq!(having("(remote"), ["(allow network-outbound (remote tcp \"localhost:4100\"))"]);
    }

    #[test]
    fn a_network_opens_addresses_but_no_other_socket_files() {
        let (closed, open) = (rules(false, "/copy"), rules(true, "/copy"));
        let added = &open[closed.len()..];
        assert!(added.contains(&"(allow network-outbound (remote ip))".to_owned()));
        assert!(!added.iter().any(|rule| rule.contains("network*") || rule.contains("file-write")));
    }

    #[test]
    fn a_path_cannot_add_a_rule() {
        let rules = rules(false, r#"/a\")) (allow default) ;"#);
        assert!(
            rules.iter().any(|rule| rule.ends_with(r#"(subpath "/a\\\")) (allow default) ;"))"#))
        );
    }
}
