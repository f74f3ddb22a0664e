//! Telling a test that saw the bug from one that only asked for a name that the patch brings.

use crate::change::classify::ClassifiedEdit;
use crate::protocol::{Content, Missing, MissingKind};
use crate::verify::findings::Probes;

/// The first of the `missing` names that the source has only with the patch.
pub(super) fn new_name<'a>(
    missing: &'a [Missing],
    sorted: &[ClassifiedEdit],
    probes: &Probes<'_>,
) -> Option<&'a Missing> {
    let mut names = missing.iter().filter(|missing| missing.kind.is_identifier());
    names.find(|missing| is_new(&missing.name, sorted) || probes.uses_new(&missing.name))
}

/// Says that the tests failed only for want of a name that the patch adds.
pub(super) fn explain(Missing { kind, name }: &Missing) -> String {
    let what = match kind {
        MissingKind::Import => "import",
        MissingKind::Keyword => "pass the keyword",
        MissingKind::Attribute => "use the attribute",
        _ => "use the name",
    };
    format!(
        "Without the source change the tests fail because they {what} `{name}`, which the patch \
         adds. That does not show the bug."
    )
}

fn is_new(name: &str, sorted: &[ClassifiedEdit]) -> bool {
    let has = |content: &Option<Content>| {
        let content = content.clone();
        let bytes = content.as_ref().map_or(&[][..], |content| &content.bytes);
        let in_word =
            |at: Option<&u8>| at.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        memchr::memmem::find_iter(bytes, name).any(|at| {
            !in_word(bytes.get(at.wrapping_sub(1))) && !in_word(bytes.get(at + name.len()))
        })
    };
    let source = || sorted.iter().filter(|file| file.changes_source());
    let new_module = |file: &ClassifiedEdit| {
        file.edit.old.is_none() && file.edit.path.split(['/', '.']).any(|it| it == name)
    };
    // A name that the old source used, though nothing defined it, was the bug itself.
    !source().any(|file| has(&file.old_source()))
        && source().any(|file| has(&file.guard) || new_module(file))
}
