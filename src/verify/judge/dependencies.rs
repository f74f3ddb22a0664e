//! Says which dependency a patch raises, and whether the tests ran with the new version.

use std::collections::BTreeMap;

use super::Evidence;
use crate::change::classify::{ClassifiedEdit, manifest, names, text_of};
use crate::protocol::Class;
use crate::util::pattern::{Pattern, pattern};

/// A name and then a version, as the manifests of Python, Node, Rust, Go and Ruby write them.
static REQUIREMENT: Pattern = pattern!(
    r#"([@A-Za-z][A-Za-z0-9_./-]*)(?:\[[a-z, -]*\])?["']?(?: *[=~>]=|["']?[:,] *["'][\^~>= ]*| = (?:\{ *version = )?"[\^~=]?| v) *([0-9]+(?:\.[0-9A-Za-z]+)*)"#
);

/// The packages whose versions the patch's manifests change, each with its old and its new version.
fn changed(changes: &[ClassifiedEdit]) -> Vec<[String; 3]> {
    let lists = changes.iter().filter(|file| {
        manifest::is_manifest(&file.edit.path)
            || names::is_dependency(&file.edit.path) && !file.edit.path.contains("lock")
    });
    let in_file = |file: ClassifiedEdit| {
        let [old, new] = [&file.edit.old, &file.edit.new].map(|content| {
            let found = REQUIREMENT.captures_iter(text_of(content).unwrap_or_default());
            BTreeMap::from_iter(found.map(|found| (found[1].to_owned(), found[2].to_owned())))
        });
        let differs = |(name, now): (String, String)| {
            let before =
                old.get(&name).filter(|before| **before != now && !name.contains("version"))?;
            Some([name, before.clone(), now])
        };
        Vec::from_iter(new.into_iter().filter_map(differs))
    };
    lists.cloned().flat_map(in_file).collect()
}

/// Whether the patch changes dependencies that the checks, and so `base` too, may have run with.
pub(super) fn may_be_installed(evidence: &Evidence<'_>) -> bool {
    let is_about_them = |file: ClassifiedEdit| {
        let (path, texts) = (&file.edit.path, text_of(&file.edit.old).zip(text_of(&file.edit.new)));
        match texts.and_then(|(old, new)| manifest::changes(path, old, new)) {
            Some(entries) => entries.iter().any(|(_, part)| *part == manifest::Part::Dependencies),
            None => names::is_dependency(path),
        }
    };
    let harness = evidence.changes.iter().filter(|file| file.class != Class::Source);
    let versions = changed(evidence.changes);
    let is_still_old =
        |[name, before, _]: &[String; 3]| (evidence.installed)(name).as_ref() == Some(before);
    harness.cloned().any(is_about_them)
        && (versions.is_empty() || !versions.iter().all(is_still_old))
}

pub(super) fn sentence(evidence: &Evidence<'_>) -> Option<String> {
    let all = changed(evidence.changes);
    let [name, before, now] = all.first()?;
    let numbers = |version: &str| {
        Vec::from_iter(version.split('.').map(|part| part.parse::<u64>().unwrap_or(0)))
    };
    let verb = if numbers(now) < numbers(before) { "Lowers" } else { "Raises" };
    let others =
        if all.len() > 1 { format!(", and changes {} more", all.len() - 1) } else { String::new() };
    let tested = match (evidence.installed)(name) {
        Some(installed) if numbers(&installed).starts_with(&numbers(now)) => {
            "The tests pass with that version.".to_owned()
        }
        Some(installed) => format!("The tests ran with {installed}, so this is untested."),
        None => "The tests pass, but may not have used it.".to_owned(),
    };
    Some(format!("{verb} `{name}` to {now}{others}. {tested}"))
}
