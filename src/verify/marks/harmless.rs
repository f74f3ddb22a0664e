//! Recognises the statements and the edits that cannot alter behaviour, although their code differs.
//!
//! Each rule here spares the reviewer a false alarm, since no test could notice such an edit.

use std::collections::HashSet;
use std::ops::Range;

use super::matching::Pair;
use super::plan::Fallback;
use super::statements::{Statement, Token};
use crate::change::diff::Change;
use crate::language::{Node, Part, Tag};
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::words::listed;

static VERSION: Pattern = pattern!(
    r#"^[A-Za-z_ ]*(?-u:\b)_*(?i-u:version)_*(?::[ &'a-z]+| string)? *= *["']v?[0-9]+\.[0-9][0-9A-Za-z.+-]*["'](?:\.freeze)?[;,]?$"#
);

static COMMAND: Pattern =
    pattern!(r#"^#!|process\.argv|parseArgs|["'](?:commander|yargs|cac|citty|meow|minimist)["'/]"#);
/// How much of a file is searched for a sign that it is a command-line program.
const SEARCHED_BYTES: usize = 32 << 10;

pub fn only_sets_version(Pair { old, new }: Pair<'_>) -> bool {
    // A number of two parts is as likely to be that of a protocol.
    let is_of_package = |text: &str| {
        text.contains("__")
            || text.split(['"', '\'']).nth(1).is_some_and(|it| it.matches('.').count() > 1)
    };
    [old, new]
        .iter()
        .map(|it| it.node.text())
        .all(|text| VERSION.is_match(text) && is_of_package(text))
}

/// Whether a decorator gives this function a path, so that its place among the others matters.
pub fn is_route(function: &Statement<'_>) -> bool {
    let decorators = function.children.iter().filter(|child| child.node.is(Tag::Decorator));
    decorators.flat_map(|it| &it.tokens).any(|token| token.spelling.starts_with("\"/"))
}

/// Whether the tokens that a list of exports gains are new entries, and no other shape or alias.
pub fn keeps_form(Pair { old, new }: Pair<'_>, changes: &[Change]) -> bool {
    let has_braces = |it: &Statement<'_>| it.tokens.iter().any(|token| token.spelling == "{");
    let is_alias =
        |change: &Change| new.tokens.get(change.new.start).is_some_and(|it| it.spelling == "as");
    has_braces(old) == has_braces(new) && !changes.iter().any(is_alias)
}

/// Whether a list of names in strings, such as `__all__`, differs only in order or by new names.
pub fn keeps_listed_names(Pair { old, new }: Pair<'_>) -> bool {
    let parts = |statement: &Statement<'_>, is_string: bool| {
        let tokens = statement
            .tokens
            .iter()
            .filter(|it| !it.is_punctuation() && it.node.is(Tag::String) == is_string);
        Vec::from_iter(tokens.map(|token| token.spelling.to_string()))
    };
    let names: HashSet<String> = parts(new, true).into_iter().collect();
    new.tokens.first().is_some_and(|first| first.spelling.starts_with("__"))
        && parts(old, false) == parts(new, false)
        && parts(old, true).iter().all(|name| names.contains(name))
}

pub fn only_logs(statement: &Statement<'_>) -> bool {
    let is_guard = statement.is(Tag::Branch) || statement.node.is(Tag::Else);
    let calls_only_loggers = || {
        statement
            .nodes
            .iter()
            .all(|node| !node.is(Tag::Call) || node.text().to_lowercase().contains("log"))
    };
    statement.is(Tag::Logging) && !is_output(statement)
        || is_guard
            && !statement.children.is_empty()
            && statement.children.iter().all(only_logs)
            && calls_only_loggers()
}

/// Whether this prints in a file that is a command-line program.
fn is_output(statement: &Statement<'_>) -> bool {
    let file = || statement.node.ancestors().last().map_or(&[][..], |file| file.text().as_bytes());
    let is_command = |file: &[u8]| COMMAND.is_match(&String::from_utf8_lossy(file));
    statement.is(Tag::Printing) && is_command(&file()[..file().len().min(SEARCHED_BYTES)])
}

/// What a statement falls back on if it has no mutant. One that has only keywords, such as the
/// last `continue` of a loop, cannot be written in another way.
pub fn without_mutants(statement: &Statement<'_>) -> Fallback {
    let is_keyword = |token: &Token<'_>| {
        !token.node.is_named() && token.spelling != "fallthrough"
            || listed("Ok break continue next retry", &token.spelling)
    };
    match statement.children.is_empty() && statement.tokens.iter().all(is_keyword) {
        true => Fallback::InertOnceRun("This only ends its block, and a passing test runs it."),
        false => Fallback::Unknown,
    }
}

/// Why a modified statement is inert once it has run, if only a log or a message differs.
pub fn quiet_reason(Pair { old, new }: Pair<'_>, changes: &[Change]) -> Option<&'static str> {
    if only_logs(old) && only_logs(new) {
        return Some("This only logs, and a passing test runs it.");
    }
    let is_wording = |statement: &Statement<'_>, tokens: Range<usize>| {
        let spans =
            Vec::from_iter(statement.tokens.iter().filter_map(|token| message_around(token.node)));
        let is_inside = |token: &Token<'_>| {
            token.is_punctuation() || spans.iter().any(|span| span.contains(&token.node.start()))
        };
        !spans.is_empty() && statement.tokens[tokens].iter().all(is_inside)
    };
    let is_reworded = |change: &Change| {
        is_wording(old, change.old.clone()) && is_wording(new, change.new.clone())
    };
    // Go's `%w` wraps an error, so that callers can tell which it is.
    let wraps = |statement: &Statement<'_>| statement.node.text().matches("%w").count();
    (!changes.is_empty()
        && changes.len() < 20
        && changes.iter().all(is_reworded)
        && wraps(old) == wraps(new))
    .then_some("Only the wording of a message differs, and a passing test runs it.")
}

/// If this is a sentence in a message, the expression that puts it together.
fn message_around(string: Node<'_>) -> Option<Range<usize>> {
    let is_sentence = string.is(Tag::String) && string.text().contains(' ');
    [string]
        .into_iter()
        .chain(string.ancestors())
        .find(|node| is_sentence && node.is(Tag::Wording))?;
    let formats = |node: Node<'_>| {
        node.is(Tag::Call)
            && listed(
                "format Sprintf Errorf panic bail anyhow eyre to_string to_owned into",
                node.name(),
            )
    };
    let joins = |node: &Node<'_>| {
        let holds_arguments = node
            .parent()
            .is_some_and(|call| formats(call) && call.part(Part::Arguments) == Some(*node));
        let is_strings =
            node.children().all(|child| child.is(Tag::String)) && !node.is(Tag::Wording);
        !node.is(Tag::Statement)
            && (node.is_any(&[Tag::Binary, Tag::Member, Tag::Wrapper])
                || formats(*node)
                || holds_arguments
                || is_strings)
    };
    Some(string.ancestors().take_while(joins).last().unwrap_or(string).span())
}
