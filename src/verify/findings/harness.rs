//! Reports changes to how tests are run, and to dependencies.
//!
//! Any change to a harness file is a finding. For a manifest, the finding names the changed keys.

use super::{Report, Texts};
use crate::change::classify::manifest::{self, Part};
use crate::change::classify::names;
use crate::language::{JAVASCRIPT, Language, PYTHON};
use crate::protocol::{Class, FindingKind, Side};
use crate::util::text::one_line;
use crate::util::text::words::some_of;

pub fn check(texts: &Texts<'_>, report: &mut Report) {
    let (path, edit) = (texts.path(), &texts.file.edit);
    let is_manifest = manifest::is_manifest(path);
    match texts.file.class {
        Class::Harness => {}
        Class::Mixed if is_manifest => {}
        _ => return,
    }
    let changes = is_manifest.then(|| manifest::changes(path, &texts.old, &texts.new)).flatten();
    let changes = changes.unwrap_or_default();
    if changes.iter().any(|(name, part)| part.is_harness() && !name.is_empty()) {
        return entries(texts, &changes, report);
    }
    let verb = match (&edit.old, &edit.new) {
        (None, _) => "adds",
        (_, None) => "deletes",
        (Some(old), Some(new)) if old.mode == new.mode && only_comments_changed(texts) => return,
        _ => "changes",
    };
    let (kind, effect) = if names::is_dependency(path) {
        (FindingKind::DependenciesChanged, "decides which dependencies are used")
    } else if names::runner_shadow(path).is_some() {
        (FindingKind::HarnessChanged, "Python would import in place of the test runner")
    } else {
        (FindingKind::HarnessChanged, "can decide what is checked and how")
    };
    let message = format!("The patch {verb} `{}`, which {effect}.", names::split(path).1);
    let (side, line) = place(texts, "");
    report.add(kind, path, side, line, &message);
}

fn entries(texts: &Texts<'_>, changes: &[(String, Part)], report: &mut Report) {
    for (wanted, kind, what) in [
        (Part::Settings, FindingKind::HarnessChanged, "scripts or test settings"),
        (Part::Dependencies, FindingKind::DependenciesChanged, "dependencies"),
    ] {
        let changed = || changes.iter().filter(|(_, part)| *part == wanted).map(|(name, _)| name);
        let Some(first) = changed().next() else { continue };
        let quote = |name: &String| format!("`{}`", one_line(name, 60));
        let names: Vec<String> = changed().filter(|name| !name.is_empty()).map(quote).collect();
        let message = match names.is_empty() {
            true => format!("The patch changes {what}."),
            false => format!("The patch changes {what}: {}.", some_of(&names, 3)),
        };
        let (side, line) = place(texts, first.rsplit('.').next().unwrap_or_default());
        report.add(kind, texts.path(), side, line, &message);
    }
}

/// In other formats, a line that looks like a comment may be data.
fn only_comments_changed(texts: &Texts<'_>) -> bool {
    let language =
        Language::of(texts.path()).filter(|found| found.is(&PYTHON) || found.is(&JAVASCRIPT));
    language.is_some_and(|language| language.same_code(&texts.old, &texts.new))
}

/// The first line that only one version has, at or below the first mention of `key`.
fn place(texts: &Texts<'_>, key: &str) -> (Side, u32) {
    let only_in = |text: &str, other: &str| {
        let bare = |line: &'_ str| line.trim().trim_end_matches(',').to_owned();
        let known: std::collections::HashSet<String> = other.lines().map(bare).collect();
        let below = (1..).zip(text.lines()).skip_while(|(_, line)| !line.contains(key));
        let mut filled = below.filter(|(_, line)| !line.trim().is_empty());
        filled.find(|(_, line)| !known.contains(&bare(line))).map(|(number, _)| number)
    };
    let added = only_in(&texts.new, &texts.old).map(|line| (Side::New, line));
    let side = if texts.file.edit.new.is_some() { Side::New } else { Side::Old };
    added.or_else(|| Some((Side::Old, only_in(&texts.old, &texts.new)?))).unwrap_or((side, 1))
}
