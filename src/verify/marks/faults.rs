//! Finds the two faults that pass any mutation: a new function that ignores its parameters and
//! returns a constant, and a new handler that catches every error and drops it.

use super::mutants::quoted;
use super::statements::Statement;
use crate::language::{Node, Part, Tag};
use crate::protocol::FindingKind;
use crate::util::text::words::listed;

/// The fault of a statement that the patch wrote, with its line and a sentence about it.
pub fn of(statement: &Statement<'_>) -> Option<(FindingKind, u32, String)> {
    stub(statement).or_else(|| swallowed_error(statement))
}

fn stub(statement: &Statement<'_>) -> Option<(FindingKind, u32, String)> {
    let function = statement.definition().filter(|definition| definition.is(Tag::Function))?;
    let names =
        statement.nodes.iter().filter(|node| node.is(Tag::Parameter)).map(|node| node.text());
    let mut parameters = names.filter(|name| !listed("self cls", name) && !name.starts_with('_'));
    let mut body = statement.body().filter(|child| !child.is(Tag::Logging));
    let only = body.next().filter(|_| body.next().is_none())?;
    let value = match only.node.unwrapped() {
        node if node.is(Tag::Return) => node.part(Part::Value)?,
        // Only some languages return a last expression, and the others have no use for one.
        node => node,
    };
    let is_constant = |node: Node<'_>| {
        let has_hole = node.is(Tag::String) && node.text().contains('{');
        node.value().is_some() && !has_hole || !node.is_named() || listed("Ok Some", node.text())
    };
    let is_stub = parameters.next().is_some()
        && value.tokens().all(is_constant)
        && !only.is(Tag::Declaration);
    let message = || {
        format!(
            "The new function {} ignores its parameters and always returns {}.",
            quoted(function.title()),
            quoted(value.text())
        )
    };
    is_stub.then(|| (FindingKind::Stub, only.node.line(), message()))
}

fn swallowed_error(statement: &Statement<'_>) -> Option<(FindingKind, u32, String)> {
    let handler = Some(statement.node).filter(|node| node.is(Tag::CatchAll))?;
    let error = handler
        .descendants()
        .take_while(|node| !node.is(Tag::Block))
        .filter(|node| node.is_word() && node.size() == 1 && node.is_named())
        .last();
    let error = error
        .map(Node::text)
        .filter(|name| !name.ends_with("Exception") && !name.ends_with("Error"));
    let reports = |word: &str| {
        let word = word.to_lowercase();
        [
            "log",
            "warn",
            "print",
            "puts",
            "traceback",
            "exc_info",
            "report",
            "reject",
            "fail",
            "exit",
            "abort",
            "err",
        ]
        .iter()
        .any(|part| word.contains(part))
    };
    let passes_it_on = |child: &Statement<'_>| {
        let mut words =
            child.node.descendants().filter(|node| node.size() == 1 && !node.is_comment());
        child.node.descendants().any(|node| node.is_any(&[Tag::Raise, Tag::Logging]))
            || words
                .any(|word| Some(word.text()) == error || word.is_word() && reports(word.text()))
    };
    let message = "A new handler catches every error, and neither raises, logs nor returns it.";
    (!statement.body().any(passes_it_on))
        .then(|| (FindingKind::ErrorSwallowed, handler.line(), message.to_owned()))
}
