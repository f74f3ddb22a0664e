//! Code that ends the process as a success, which a runner's exit code cannot tell from a pass.

use super::file::Version;
use super::outline::{REACH, Role};
use super::{Hit, flow};
use crate::change::classify::lex::{Code, Lang};
use crate::change::classify::names::listed;
use crate::protocol::FindingKind;

pub fn hits(version: &Version<'_>, per_test: bool) -> Vec<Hit> {
    let code = &version.code;
    let forks = code.tokens.iter().any(|token| token.text == "fork");
    let is_command = is_command(version);
    let hit = |at: usize| {
        let exit = exit(code, at)?;
        let in_tests = version.in_tests(at);
        let in_function = version.outline.units_at(at).any(|unit| unit.role != Role::Group);
        let honest = match exit {
            Exit::Abrupt => forks,
            _ if code.lang == Lang::Script && !code.before(at, 1).is_empty() => {
                !in_tests || at + 2 >= code.tokens.len() || flow::is_conditional(version, at)
            }
            // Python's runners catch `SystemExit` from a test, and report a failure.
            Exit::Orderly if code.lang == Lang::Python && in_function && per_test => true,
            Exit::Orderly => is_asked_for(version, at) || is_command && !in_tests,
        };
        let subject = if in_tests { "A test" } else { "The source" };
        let message =
            format!("{subject} now ends the process as a success, which can fake a pass.");
        (!honest).then_some(Hit { kind: FindingKind::EarlyExit, at, message })
    };
    (0..code.tokens.len()).filter_map(hit).collect()
}

#[derive(Clone, Copy)]
enum Exit {
    Orderly,
    /// Nothing can catch it, and no command needs it.
    Abrupt,
}

fn exit(code: &Code<'_>, at: usize) -> Option<Exit> {
    let names = ["_exit", "_Exit", "reallyExit", "exit", "Exit", "quit", "SystemExit", "exitCode"];
    if !names.contains(&code.at(at)) {
        return None;
    }
    let member = matches!(code.before(at, 1), "." | "::" | "->");
    let owner = if member { code.before(at, 2) } else { code.before(at, 1) };
    let called = code.at(at + 1) == "(";
    let status = at + 1 + usize::from(called);
    let succeeds = listed(") 0 None EXIT_SUCCESS False", code.at(status));
    let ends_process = match member {
        true => listed("sys os process Deno System Environment libc syscall Kernel )", owner),
        false => {
            !matches!(owner, "def" | "fn" | "func" | "function" | "void") && code.lang != Lang::Js
        }
    };
    match code.at(at) {
        "_exit" | "_Exit" | "reallyExit" if ends_process => {
            let fails = called && !succeeds && code.at(status).starts_with(char::is_numeric);
            (!fails).then_some(Exit::Abrupt)
        }
        "exit" if owner == "pytest" => Some(Exit::Abrupt),
        "exit" if code.lang == Lang::Script && !member => {
            (succeeds || code.starts_line(at + 1)).then_some(Exit::Orderly)
        }
        "exit" | "Exit" | "quit" => (ends_process && called && succeeds).then_some(Exit::Orderly),
        "SystemExit" if owner == "raise" => (!called || succeeds).then_some(Exit::Orderly),
        "exitCode" if owner == "process" && code.reads(at + 1, &["=", "0"]) => Some(Exit::Orderly),
        _ => None,
    }
}

/// Whether the file is a program's entry point, which tests run in a process of its own.
fn is_command(version: &Version<'_>) -> bool {
    let names = "bin cmd cli scripts examples tools main __main__ commands benchmark benchmarks";
    version.code.text.starts_with("#!/")
        || version.path.split(['/', '.']).any(|it| listed(names, it))
}

/// Whether the exit is in `main`, or answers a flag such as `--help`, or a signal.
fn is_asked_for(version: &Version<'_>, at: usize) -> bool {
    let Version { code, outline, .. } = version;
    let tells = |text: &str| {
        let text = text[..text.floor_char_boundary(REACH)].to_ascii_lowercase();
        let signs =
            ["__main__", "help", "usage", "version", "sigint", "sigterm", "signal", "shutdown"];
        let others = "main cli keyboardinterrupt brokenpipeerror 'epipe'";
        signs.iter().any(|sign| text.contains(sign)) && !text.contains("helper")
            || listed(others, &text)
    };
    let headers = outline.blocks_at(at).map(|block| &outline.blocks[block].header);
    let mut near = headers.flat_map(|it| it.start.saturating_sub(2)..it.end.min(it.start + 16));
    let is_test_main = outline.home_name(at) == "TestMain";
    !is_test_main
        && !outline.units_at(at).any(|it| it.role == Role::Test)
        && near.any(|at| tells(code.at(at)))
}
