//! Implements the `seatbelt` tier, which runs macOS's `sandbox-exec` with a profile for each command.

use std::collections::BTreeSet;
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
    let listed = Command::new("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output()?;
    let taken =
        listed.status.success().then(|| listening(&String::from_utf8_lossy(&listed.stdout)));
    fs::write(&file, profile(spec, taken.as_ref()))?;
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.arg("-f").arg(file).args(["--", program]);
    Ok(command)
}

/// The ports that `netstat` lists a server on.
fn listening(table: &str) -> BTreeSet<u16> {
    let servers = table.lines().filter(|row| row.trim_end().ends_with("LISTEN"));
    servers
        .filter_map(|row| row.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok())
        .collect()
}

/// The loopback is shared, so a command may connect to any port of it but those that are `taken` by
/// the user's own servers. If they are not known, it may connect to none. A later rule wins.
fn profile(spec: &Spec, taken: Option<&BTreeSet<u16>>) -> String {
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
    if let Some(taken) = taken.filter(|_| !spec.network) {
        _ = writeln!(profile, "(allow network-outbound (remote tcp \"localhost:*\"))");
        for port in taken {
            _ = writeln!(profile, "(deny network-outbound (remote tcp \"localhost:{port}\"))");
        }
    }
    for port in &spec.ports {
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
            ports: vec![4100],
            limits: Limits::new(&Default::default(), Path::new("/")),
            scratch: "/work".into(),
            mounts: vec![
                Mount::ReadOnly { from: "/tools".into(), at: "/tools".into() },
                Mount::Writable { at: folder.into() },
            ],
            cwd: folder.into(),
            env: Env::new(),
            program: Program::Agent(Vec::new()),
        };
        let table = "Proto Recv-Q Send-Q  Local Address   Foreign Address  (state)\n\
                     tcp4       0      0  127.0.0.1.4100  *.*              LISTEN\n\
                     tcp46      0      0  *.5432          *.*              LISTEN  \n\
                     tcp4       0      0  10.0.0.2.50211  10.0.0.1.443     ESTABLISHED\n";
        let profile = profile(&spec, Some(&listening(table)));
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
        let ports = [("allow", "*"), ("deny", "4100"), ("deny", "5432"), ("allow", "4100")];
        let rule =
            |(verb, port)| format!("({verb} network-outbound (remote tcp \"localhost:{port}\"))");
        assert_eq!(having("(remote"), ports.map(rule).each_ref());
    }

    #[test]
    fn what_ordinary_tests_need_is_allowed() {
        let needs = "pseudo-tty /dev/ptmx ipc-posix-shm ipc-posix-sem /private/etc/apache2/mime.types \
                     /opt/homebrew/etc/openssl@3/openssl.cnf /usr/local/etc/openssl@3/openssl.cnf";
        needs.split_whitespace().for_each(|need| assert!(BASE.contains(need), "{need}"));
        assert!(BASE.contains("(allow network-bind network-inbound (local tcp \"localhost:*\"))"));
    }

    #[test]
    fn a_network_opens_addresses_but_no_other_socket_files() {
        let (closed, mut added) = (rules(false, "/copy"), rules(true, "/copy"));
        added.retain(|rule| !closed.contains(rule));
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
