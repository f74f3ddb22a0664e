//! Projects that are tested by a target of a Makefile, when nothing else says how.

use super::{Ecosystem, Embedded, Folder, ReadFile, Suite, all, embed};

/// These are in the order that make looks for them.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub struct Make;

impl Ecosystem for Make {
    fn embedded(&self) -> Embedded {
        embed![]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let (name, text) =
            MAKEFILES.into_iter().find_map(|name| Some((name, folder.text(name)?)))?;
        let rules = text.lines().filter(|line| !line.starts_with(['\t', '#']));
        let targets: Vec<_> = (rules.filter_map(|line| line.split_once(':')))
            .filter(|(targets, rest)| !targets.contains('=') && !rest.starts_with('='))
            .flat_map(|(targets, _)| targets.split_whitespace())
            .collect();
        let target = ["test", "tests", "check"].into_iter().find(|name| targets.contains(name))?;
        Some(Suite::new(name, format!("make {target}"), folder.is_installed("make")))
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
