//! Tells a check that could not start in the sandbox from one that ran and failed.

use super::{Job, Ran, Report};
use crate::protocol::{Exit, Outcome, TestResult};
use crate::util::pattern::{Pattern, groups, matches, pattern};
use crate::util::text;

static NOT_FOUND: Pattern = pattern!(
    r"(?m)^(?:\S*sh|\S*make(?:\[\d+\])?|\S*env|\S+\.sh|\./\S+): (?:line )?(?:\d+: )?(?:exec: )?",
    r#"['‘"]?([^\s:'‘’"]+)['’"]?: (?:(?:command )?not found|No such file or directory)$"#,
);
static NOT_FOUND_BY_TOOL: Pattern = pattern!(
    r"(?m)^(?:error: no such (?:sub)?command: |error: Failed to spawn: |Command not found: |pyenv: )",
    r"`?([^\s`:]+)",
);
static NO_RUNNER_MODULE: Pattern = pattern!(r"(?m)^(\S*python[\d.]*): No module named (\S+)$");
static NO_SCRIPT: Pattern = pattern!(
    r#"(?m)^(?:npm (?:error|ERR!) [Mm]issing script: |.*ERR_PNPM_NO_SCRIPT.*script: |error Command )"#,
    r#""?([\w:.-]+)"?(?:$| not found)"#,
);
static NO_TARGET: Pattern =
    pattern!(r"(?m)^g?make: \*\*\* No rule to make target [`']([^']+)'\.  Stop");
static NO_PROJECT: Pattern = pattern!(
    r"could not find `Cargo\.toml`|Could not read package\.json|no makefile found",
    r"|go\.mod file not found|does not contain main module|Error: no test specified",
    r"|(?m)^ERROR: file or directory not found",
);
static NO_TOOLCHAIN: Pattern = pattern!(
    r"(?m)^error: (?:toolchain '.*' is not installed|rustup could not choose|linker `.*` not found)",
    r"|^pyenv: version .* is not installed|: bad interpreter: ",
);
static NOT_DOWNLOADED: Pattern = pattern!(
    r"but --offline was specified|you're using offline mode|offline mode \(via `--offline`\)",
    r"|module lookup disabled by GOPROXY=off|(?m)^go: .*(?:dial tcp|toolchain not available)",
    r"|\.go:\d+:\d+: .*dial tcp|Network connectivity is disabled|ENOTCACHED",
    r"|npx canceled due to missing packages|Couldn't find the node_modules state file",
    r"|node_modules missing, did you mean to install",
);
static NETWORK: Pattern = pattern!(
    r"Temporary failure in name resolution|Name or service not known|[Nn]etwork is unreachable",
    r"|nodename nor servname provided|Could(?: not|n't) resolve host|failed to lookup address",
    r"|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|dial tcp: lookup |UnknownHostException",
);
static NO_PYTHON_MODULE: Pattern = pattern!(r"ModuleNotFoundError: No module named '(\w+)'");
static NO_NODE_PACKAGE: Pattern =
    pattern!(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)[^']*'");
static MISSING_FILE: Pattern = pattern!(
    r"(?i)no such file|ENOENT|not ?found|does not exist|missing|permission denied",
    r"|could(?: not|n't) (?:find|open|read|load)|(?:cannot|can't) (?:find|open|read)",
);

const ALLOW_NETWORK: &str = "set `[sandbox] network = true`";

/// Why a failed check could not start, with the fix. `None` for a failure of the tests or the build.
/// `setting` says how its command is named, such as "with `--test`".
pub fn diagnose(
    exit: &Exit,
    output: &str,
    report: &Report,
    hidden: &[String],
    setting: &str,
) -> Option<String> {
    match exit {
        Exit::NotStarted(reason) => {
            let reason = text::one_line(reason, 200);
            return Some(format!("The command could not start ({reason}). {}", install(setting)));
        }
        Exit::Code(0) | Exit::Signal(_) | Exit::Cancelled => return None,
        Exit::Code(_) | Exit::Timeout => {}
    }
    if report.tests.iter().any(|test| test.outcome != Outcome::Error) {
        // In `a && b`, `b` may be missing though `a` ran its tests.
        let gave_up = *exit == Exit::Code(127);
        return missing_command(exit, last_lines(output, 3), setting).filter(|_| gave_up);
    }
    if matches(&NOT_DOWNLOADED, output) {
        return Some(format!(
            "Dependencies are not installed, and checks have no network. \
             Run the command once yourself to fetch them, or {ALLOW_NETWORK}."
        ));
    }
    // A test script's own errors can look like any of the rest, so its last words must be these.
    let tail = last_lines(output, 15);
    let cause = missing_command(exit, tail, setting)
        .or_else(|| Some(install_package(report.uninstalled.as_deref()?, setting)));
    cause.or_else(|| hint(if report.tests.is_empty() { tail } else { output }, hidden))
}

fn install(setting: &str) -> String {
    format!(
        "Install it, or name another command {setting}. If it is installed outside PATH and the \
         repository, add its folder to `[sandbox] mounts = [...]`."
    )
}

fn missing_command(exit: &Exit, tail: &str, setting: &str) -> Option<String> {
    let (install, name_it) = (install(setting), format!("Name the command {setting}."));
    let short = |name| text::one_line(name, 100);
    // Make passes on its recipe's 127 only in words.
    let shell_gave_up = *exit == Exit::Code(127) || tail.contains("Error 127");
    let program = groups(&NOT_FOUND, tail).filter(|_| shell_gave_up);
    if matches(&NO_TOOLCHAIN, tail) {
        Some(format!("The toolchain that the project asks for was not found. {install}"))
    } else if let Some([program]) = program.or_else(|| groups(&NOT_FOUND_BY_TOOL, tail)) {
        let by_script = tail.lines().any(|line| line.starts_with("> ") || line.starts_with("$ "));
        let packages = if by_script { " Are the project's packages installed?" } else { "" };
        Some(format!("`{}` was not found in the sandbox.{packages} {install}", short(program)))
    } else if let Some([python, module]) = groups(&NO_RUNNER_MODULE, tail) {
        Some(format!(
            "`{}` has no module `{}`. Install it there, or name another interpreter {setting}.",
            short(python),
            short(module)
        ))
    } else if let Some([script]) = groups(&NO_SCRIPT, tail) {
        Some(format!("package.json has no `{}` script. {name_it}", short(script)))
    } else if let Some([target]) = groups(&NO_TARGET, tail) {
        Some(format!("The Makefile has no `{}` target. {name_it}", short(target)))
    } else if matches(&NO_PROJECT, tail) {
        Some(format!("The command found no project or tests where it looked. {name_it}"))
    } else {
        None
    }
}

fn install_package(package: &str, setting: &str) -> String {
    format!(
        "No test could run, because `{package}` is not installed. Install the project's \
         dependencies, or name a command that has them {setting}. If they are outside the \
         repository, list their folder in `[sandbox] mounts = [...]` and any variable that points \
         to it in `[sandbox] env = [...]`."
    )
}

pub(super) fn manifests(job: &Job<'_>) -> String {
    let names = [
        "package.json",
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
        "Pipfile",
        "requirements.txt",
        "requirements-dev.txt",
    ];
    names.into_iter().filter_map(|name| job.text(name)).collect::<Vec<_>>().join("\n")
}

/// The package whose absence kept every test from running. One that no manifest names is left
/// out: a missing module may be the very bug.
pub(super) fn uninstalled(ran: &Ran<'_>, report: &Report, manifests: &str) -> Option<String> {
    fn missing(text: &str) -> Option<[&str; 1]> {
        groups(&NO_PYTHON_MODULE, text).or_else(|| groups(&NO_NODE_PACKAGE, text))
    }
    let explained =
        |test: &TestResult| test.outcome == Outcome::Error && missing(&test.output).is_some();
    if ran.exit.success() || !report.tests.iter().all(explained) {
        return None;
    }
    let [name] = missing(ran.output)?;
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    let wanted = [plain(name), format!("py{}", plain(name)), format!("python-{}", plain(name))];
    let manifests = plain(manifests);
    let mut words = manifests.split(|c: char| !c.is_alphanumeric() && !"-.@/".contains(c));
    words.any(|word| wanted.iter().any(|name| name == word)).then(|| text::one_line(name, 100))
}

/// What the sandbox withheld that the output complains of: the network, or one of `hidden`.
pub fn hint(output: &str, hidden: &[String]) -> Option<String> {
    let lines = output.lines().filter(|line| !hidden.is_empty() && matches(&MISSING_FILE, line));
    let complaints: Vec<_> = lines.take(1000).collect();
    let wanted = hidden.iter().find(|path| {
        let name = path.rsplit('/').next().unwrap_or(path);
        complaints.iter().any(|line| names_file(line, name))
    });
    if let Some(path) = wanted {
        return Some(format!(
            "The check seems to need `{path}`, which is hidden because it may hold secrets. \
             To let checks read it, set `[sandbox] secrets = [{path:?}]`."
        ));
    }
    matches(&NETWORK, output).then(|| {
        format!("The check seems to need the network, which is off. To allow it, {ALLOW_NETWORK}.")
    })
}

/// Whether `name` stands by itself in `line`, unlike the `.env` of `process.env`.
fn names_file(line: &str, name: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    line.match_indices(name).any(|(at, _)| {
        let after = &line[at + name.len()..];
        !line[..at].ends_with(joins) && !after.strip_prefix('.').unwrap_or(after).starts_with(joins)
    })
}

fn last_lines(output: &str, count: usize) -> &str {
    let output = output.trim_end();
    output.rmatch_indices('\n').nth(count).map_or(output, |(at, _)| &output[at + 1..])
}
