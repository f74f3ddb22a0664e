//! Telling a test that saw the bug from one that only asked for a name that the patch brings.

use std::sync::LazyLock;

use regex::Regex;

use crate::change::classify::ClassifiedEdit;
use crate::protocol::Content;
use crate::verify::findings::Probes;

/// How Python and JavaScript say that a name does not exist. Compilers say it as a build error.
static MISSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        r"cannot import name '(\w+)'",
        r"No module named '(?:[\w.]+\.)?(\w+)'",
        r"has no attribute '(\w+)'",
        r"does not have the attribute '(\w+)'",
        r"unexpected keyword argument '(\w+)'",
        r"name '(\w+)' is not defined",
        r"([\w$]+)\)? is not (?:a function|a constructor|defined)",
        r"does not provide an export named '([\w$]+)'",
        r"Cannot find (?:module|package) '(?:[^'\n]*/)?([\w-]+)(?:\.\w+)?'",
    ];
    Regex::new(&forms.join("|").replace(r"\w", "[0-9A-Za-z_]")).ok()
});

/// Whether `output` fails over a name that the source has only with the patch.
pub(super) fn needs_new_name(output: &str, sorted: &[ClassifiedEdit], probes: &Probes<'_>) -> bool {
    let Some(missing) = MISSING.as_ref() else { return false };
    let names =
        missing.captures_iter(output).filter_map(|found| found.iter().skip(1).flatten().next());
    // Nothing could have given `None` the attribute: the `None` is the bug.
    let names =
        names.filter(|it| !output[..it.start()].ends_with("'NoneType' object has no attribute '"));
    names.take(20).any(|name| is_new(name.as_str(), sorted) || probes.uses_new(name.as_str()))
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
