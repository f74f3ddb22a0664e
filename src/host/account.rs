//! Picks, from all the commands that an agent ran elsewhere, those that ran tests.

use crate::config::Settings;
use crate::ecosystem::gate::runs_tests;
use crate::protocol::{Account, CommandRun};
use crate::util::text::{self, words::listed};

const MOST_COMMANDS: usize = 30;
/// These programs name tests without running them.
const READERS: &str = "cat grep rg ls echo printf sed awk head tail find git pip pip3 which cd mkdir \
    touch rm mv cp wc less diff apply_patch";
/// These run a script or a target, which is taken for tests if its name says so.
const STARTERS: &str =
    "npm pnpm yarn bun deno node make just task rake mvn gradle gradlew sh bash tox nox";

pub(super) fn with_only_tests(account: &Account, settings: &Settings) -> Account {
    let checks = Vec::from_iter(settings.all_checks().map(|check| check.line.display()));
    let is_tests = |step: &str| {
        let mut words = step.split_whitespace().skip_while(|word| word.contains('='));
        let program = text::base_name(words.next().unwrap_or("cat"));
        let is_named = listed(STARTERS, program) && words.any(|word| word.contains("test"));
        !listed(READERS, program)
            && (is_named || runs_tests(step) || checks.iter().any(|it| step.contains(it)))
    };
    let test_run = |run: &CommandRun| {
        // The lines of a here-document are no commands.
        let line = run.command.split("<<").next().unwrap_or_default().replace("&&", "\0");
        let steps = Vec::from_iter(line.trim().split(['|', ';', '\n']));
        let last = steps.iter().rposition(|steps| steps.split('\0').any(is_tests))?;
        // The code of a pipe or a list is that of its end.
        let exit_code = run.exit_code.filter(|_| last + 1 == steps.len());
        Some(CommandRun { command: run.command.clone(), exit_code })
    };
    let mut commands = Vec::from_iter(account.commands.iter().filter_map(test_run));
    commands.drain(..commands.len().saturating_sub(MOST_COMMANDS));
    Account { commands, ..account.clone() }
}
