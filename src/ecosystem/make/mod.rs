//! Projects that are tested by a target of a Makefile, when nothing else says how. Any project's
//! Makefile may also declare its checks.

use itertools::Itertools;

use super::detect::quote;
use super::{Ecosystem, Embedded, Folder, ReadFile, Suite, all, embed, gate};

/// These are in the order that make looks for them.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const TEST_TARGETS: [&str; 3] = ["test", "tests", "check"];

pub struct Make;

impl Ecosystem for Make {
    fn embedded(&self) -> Embedded {
        embed![]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let (name, text) = makefile(folder)?;
        let target = TEST_TARGETS.into_iter().find(|name| targets(&text).contains(name))?;
        // A check that the target depends on is taken to be done, since it runs by itself.
        let steps = steps_of(target, &text);
        let done = steps
            .iter()
            .filter_map(|step| step.strip_prefix("make "))
            .filter(|it| gate::is_check(it));
        let done: String = done.map(|target| format!("-o {} ", quote(target))).collect();
        Some(Suite::new(name, format!("make {done}{target}"), folder.is_installed("make")))
    }

    fn gate(&self, folder: &Folder<'_, '_>, tests: &str) -> Vec<(String, String)> {
        let Some((_, text)) = makefile(folder) else { return Vec::new() };
        let (targets, own) =
            (targets(&text), tests.strip_prefix("make ").and_then(|it| it.rsplit(' ').next()));
        let declared = TEST_TARGETS.into_iter().flat_map(|target| {
            let steps = steps_of(target, &text).into_iter();
            steps.filter(move |step| own != Some(target) || step.starts_with("make "))
        });
        let named = gate::CHECK_NAMES.split_whitespace().filter(|name| targets.contains(name));
        let steps = declared
            .map(|step| step.replace("$(MAKE)", "make"))
            .chain(named.map(|name| format!("make {name}")));
        let is_plain = |step: &String| {
            !step.contains('$') && gate::split(step).is_some_and(|it| it.len() == 1)
        };
        let checks =
            steps.filter(|step| is_plain(step) && gate::is_check(step) && gate::ends(step));
        checks.unique().filter_map(|step| Some((gate::name_of(&step)?.to_owned(), step))).collect()
    }

    /// Gives the recipes of the targets, and a call of make for their prerequisites.
    fn scripts(&self, words: &[&str], read: ReadFile<'_>) -> Vec<String> {
        if !matches!(words.first(), Some(&("make" | "gmake" | "$(MAKE)"))) {
            return Vec::new();
        }
        let makefile = MAKEFILES.into_iter().find_map(read);
        let makefile = String::from_utf8_lossy(&makefile.unwrap_or_default()).replace("\\\n", " ");
        let operands =
            words.windows(2).filter(|pair| !all().commands.folder_flags.contains(pair[0]));
        let mut targets: Vec<&str> = operands.map(|pair| pair[1]).collect();
        targets.retain(|word| {
            !word.contains('=') && !word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        });
        let (mut wanted, mut lines) = (false, Vec::new());
        for line in makefile.lines().filter(|line| !line.starts_with('#')) {
            if let Some(command) = line.strip_prefix('\t') {
                lines.extend(wanted.then(|| command.to_owned()));
            } else if let Some((made, needed)) = line.split_once(':') {
                let is_rule = !made.contains('=') && !needed.starts_with('=');
                if targets.is_empty() && is_rule && !made.starts_with('.') {
                    targets.extend(made.split_whitespace().next());
                }
                wanted = made.split_whitespace().any(|target| targets.contains(&target));
                let needed = needed.split('#').next().unwrap_or_default().trim();
                lines.extend((wanted && !needed.is_empty()).then(|| format!("make {needed}")));
            }
        }
        lines
    }
}

fn makefile(folder: &Folder<'_, '_>) -> Option<(&'static str, String)> {
    MAKEFILES.into_iter().find_map(|name| Some((name, folder.text(name)?)))
}

fn targets(makefile: &str) -> Vec<&str> {
    let rules = makefile.lines().filter(|line| !line.starts_with(['\t', '#']));
    (rules.filter_map(|line| line.split_once(':')))
        .filter(|(targets, rest)| !targets.contains('=') && !rest.starts_with('='))
        .flat_map(|(targets, _)| targets.split_whitespace())
        .collect()
}

/// A call of make for each prerequisite of the target, and then the lines of its recipe. A line
/// whose failure make ignores is left out.
fn steps_of(target: &str, makefile: &str) -> Vec<String> {
    let lines = Make.scripts(&["make", target], &|_| Some(makefile.into()));
    let steps = |line: &String| match line.strip_prefix("make ") {
        Some(needed) => needed.split_whitespace().map(|target| format!("make {target}")).collect(),
        None => vec![line.trim_start_matches('@').trim().to_owned()],
    };
    lines
        .iter()
        .filter(|line| !line.trim_start_matches('@').starts_with('-'))
        .flat_map(steps)
        .collect()
}
