//! Tells a check that could not start in the sandbox from one that ran and failed.
//!
//! A check with no results is matched against the `[errors]` patterns of every ecosystem. A match
//! gives a sentence that names the cause and the fix.

use std::sync::LazyLock;

use super::data::{Rewrites, all, any_of, names_in};
use super::runners::{Ran, Report};
use crate::protocol::{Exit, Outcome, TestResult};
use crate::util::pattern::{Pattern, groups, matches, pattern};
use crate::util::text;

static NOT_FOUND: Pattern = pattern!(
    r"(?m)^(?:\S*sh|\S*make(?:\[\d+\])?|\S*env|\S+\.sh|\./\S+): (?:line )?(?:\d+: )?(?:exec: )?",
    r#"['‘"]?([^\s:'‘’"]+)['’"]?: (?:(?:command )?not found|No such file or directory)$"#,
);
static NO_PACKAGE: Pattern = LazyLock::new(|| any_of(&all().errors.no_package));
static NO_PROGRAM: Pattern = LazyLock::new(|| any_of(&all().errors.no_program));
static NO_TOOLCHAIN: Pattern = LazyLock::new(|| any_of(&all().errors.no_toolchain));
static NO_PROJECT: Pattern = LazyLock::new(|| any_of(&all().errors.no_project));
static NO_NETWORK: Pattern = LazyLock::new(|| any_of(&all().errors.no_network));
static REFUSED: Pattern = LazyLock::new(|| any_of(&all().errors.refused_connection));
static NOT_DOWNLOADED: Pattern = LazyLock::new(|| any_of(&all().errors.not_downloaded));
static ADVICE: LazyLock<Rewrites> = LazyLock::new(|| Rewrites::new(&all().errors.advice));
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
    let install = install(setting);
    // Make passes on its recipe's 127 only in words.
    let shell_gave_up = *exit == Exit::Code(127) || tail.contains("Error 127");
    let program = groups(&NOT_FOUND, tail).filter(|_| shell_gave_up).map(|[name]| name);
    if matches(&NO_TOOLCHAIN, tail) {
        Some(format!("The toolchain that the project asks for was not found. {install}"))
    } else if let Some(program) = program.or_else(|| names_in(&NO_PROGRAM, tail).next()) {
        let by_script = tail.lines().any(|line| line.starts_with("> ") || line.starts_with("$ "));
        let packages = if by_script { " Are the project's packages installed?" } else { "" };
        let program = text::one_line(program, 100);
        Some(format!("`{program}` was not found in the sandbox.{packages} {install}"))
    } else if let Some((_, advice)) = ADVICE.apply(tail) {
        Some(text::one_line(&advice, 400).replace("{setting}", setting))
    } else if matches(&NO_PROJECT, tail) {
        Some(format!(
            "The command found no project or tests where it looked. Name the command {setting}."
        ))
    } else {
        None
    }
}

pub fn install_package(package: &str, setting: &str) -> String {
    format!(
        "No test could run, because `{package}` is not installed. Install the project's \
         dependencies, or name a command that has them {setting}. If they are outside the \
         repository, list their folder in `[sandbox] mounts = [...]` and any variable that points \
         to it in `[sandbox] env = [...]`."
    )
}

/// The package whose absence kept every test from running. One that no manifest names is left
/// out: a missing module may be the very bug.
pub(super) fn uninstalled(ran: &Ran<'_>, report: &Report, manifests: &str) -> Option<String> {
    let explained =
        |test: &TestResult| test.outcome == Outcome::Error && matches(&NO_PACKAGE, &test.output);
    if ran.exit.success() || !report.tests.iter().all(explained) {
        return None;
    }
    let name = names_in(&NO_PACKAGE, ran.output).next()?;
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
        return Some(needs_secret(path));
    }
    matches(&NO_NETWORK, output).then(|| {
        format!("It seems to need the network, which is off. To allow it, {ALLOW_NETWORK}.")
    })
}

pub fn needs_secret(path: &str) -> String {
    format!(
        "It seems to need `{path}`, which is hidden because it may hold secrets. To let checks \
         read it, set `[sandbox] secrets = [{path:?}]`."
    )
}

/// Whether the output says that nothing answered at an address on this machine.
pub fn is_refused_connection(output: &str) -> bool {
    matches(&REFUSED, output)
}

/// Whether this line says that a file cannot be opened.
pub fn lacks_file(line: &str) -> bool {
    matches(&MISSING_FILE, line)
}

/// Whether `name` stands by itself in `line`, unlike the `.env` of `process.env`.
pub fn names_file(line: &str, name: &str) -> bool {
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
