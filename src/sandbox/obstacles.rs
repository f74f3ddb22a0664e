//! Tells from a failure's words, or from the code around it, what the sandbox kept from it.
//!
//! Each answer is two sentences: what the failure seems to need, and the setting that gives it.

use std::path::Path;

use super::cleanup::is_scratch;
use super::{Mount, Sandbox};
use crate::ecosystem::runners::{is_refused_connection, lacks_file};
use crate::protocol::Tier;
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::one_line;
use crate::util::text::words::listed;

static PORT: Pattern = pattern!(
    r"(?:(?:localhost|127\.0\.0\.1|::1\]?)(?:['\x22]?, ?|:)|(?i-u:port)['\x22]?[ =:]+|PGSQL\.)([0-9]{2,5})(?-u:\b)"
);
static DENIED: Pattern =
    pattern!(r"[Pp]ermission denied|Operation not permitted|Read-only file system|EACCES|EROFS");
/// A name as code reads it from the environment, or as a message says that it is missing.
static VARIABLE: Pattern = pattern!(
    r"['\x22`]([A-Z][A-Z0-9_]+)['\x22`]|(?:env\.|\$\{?)([A-Z][A-Z0-9_]+)|(?-u:\b)([A-Z][A-Z0-9]*_[A-Z0-9_]+)"
);
/// Every shell has these, or tools suggest them with any failure, so a mention of one says nothing.
const EVERYDAY: &str = "PWD OLDPWD SHELL SHLVL TMPDIR HOSTNAME NAME MAIL DEBUG RUST_BACKTRACE RUST_LOG PATCH_DESK_HOME";

/// The names of the variables that `text` seems to read.
pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    let names = VARIABLE.captures_iter(text);
    let names = names.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    names.filter(|name| !listed(EVERYDAY, name))
}

impl Sandbox {
    /// What the sandbox refused, going by what a failed command or test printed.
    pub fn obstacle_in_output(&self, output: &str) -> Option<String> {
        let contained = self.tier != Tier::None;
        let refusal = || self.closed_port(output).or_else(|| self.closed_file(output));
        contained.then(refusal).flatten().or_else(|| self.withheld_variable(output))
    }

    /// A variable that the user has, that `text` names, and that a check does not get.
    pub fn withheld_variable(&self, text: &str) -> Option<String> {
        let name = variables_in(text).find(|name| self.withheld.iter().any(|it| it == name))?;
        Some(format!(
            "It seems to need the variable `{name}`, which checks do not get. To pass it on, set \
             `[sandbox] env = [\"{name}\"]`."
        ))
    }

    /// Whether checks have `CI` set, and the user does not.
    pub fn adds_ci(&self) -> bool {
        self.adds_ci
    }

    fn closed_port(&self, output: &str) -> Option<String> {
        if self.settings.network || !is_refused_connection(output) {
            return None;
        }
        let ports = PORT.captures_iter(output).filter_map(|found| found[1].parse::<u16>().ok());
        let ports = Vec::from_iter(ports.take(100));
        Some(
            match ports.iter().find(|port| !self.settings.ports.contains(port)).or(ports.first()) {
                Some(port) if self.settings.ports.contains(port) => {
                    format!(
                        "It cannot connect to port {port}, although `--port` opens that. Start the service."
                    )
                }
                Some(port) => format!(
                    "It seems to need a service on port {port} of this machine, which checks cannot \
                 reach. To let them, pass `--port {port}`."
                ),
                None => {
                    "It seems to need a service on this machine, which checks cannot reach. To let \
                     them, pass `--port` with the number of its TCP port."
                        .to_owned()
                }
            },
        )
    }

    fn closed_file(&self, output: &str) -> Option<String> {
        let is_ours = |path: &Path| {
            path.starts_with(&self.repo)
                || path.iter().any(|part| is_scratch(&part.to_string_lossy()))
        };
        let is_shown = |path: &Path| {
            let around = self.mounts.iter().rfind(|mount| path.starts_with(mount.at()));
            matches!(
                around,
                Some(Mount::ReadOnly { .. } | Mount::Cache { .. } | Mount::Symlink { .. })
            )
        };
        let in_line = |line: &str| {
            let words = line.split([' ', '\'', '"', '`', '‘', '’', ':', '(', ')', ',']);
            let all = Vec::from_iter(words.filter(|word| word.starts_with('/')).map(Path::new));
            let (is_denied, mut paths) =
                (DENIED.is_match(line), all.iter().filter(|it| !is_ours(it)));
            let is_unseen = |path: &&&Path| {
                !is_shown(path)
                    && path.exists()
                    && !["/proc", "/dev", "/sys"].iter().any(|it| path.starts_with(it))
            };
            if let Some(path) =
                paths.clone().find(is_unseen).filter(|_| !line.contains("Read-only"))
            {
                let path = one_line(&path.to_string_lossy(), 200);
                return Some(format!(
                    "It seems to need `{path}`, which checks cannot see. To let them read it, set \
                     `[sandbox] mounts = [{path:?}]`."
                ));
            }
            let is_outside = paths.next().is_some() || all.is_empty() && line.contains("[Errno");
            (is_denied && is_outside).then(|| match self.tier {
                Tier::Namespaces => "It seems to write outside the repository, which no check may. Have \
                                     it write to a temporary folder."
                    .to_owned(),
                tier => format!(
                    "It seems to need what the `{}` sandbox refuses, such as `/tmp` itself, UDP or a \
                     terminal. Have it use `$TMPDIR`, or see `patch-desk doctor` for how to get the \
                     `namespaces` sandbox.",
                    tier.name()
                ),
            })
        };
        output
            .lines()
            .filter(|line| lacks_file(line) || DENIED.is_match(line))
            .take(1000)
            .find_map(in_line)
    }
}
