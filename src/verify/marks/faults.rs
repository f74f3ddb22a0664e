//! Finds the two faults that pass any mutation: a new function that ignores its parameters and
//! returns a constant, and a new handler that catches every error and drops it.

use heck::ToSnakeCase;

use super::matching::Pair;
use super::mutants::quoted;
use super::statements::Statement;
use crate::language::{Node, Part, Tag};
use crate::protocol::FindingKind;
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::words::listed;

/// A name with one of these words in it is taken to tell someone of an error.
const REPORTS: &str = "log logs logf logger logging slog warn warnf warning warnings print printf \
    println fprintf fprintln puts traceback exc exception report reject fail failed failure failures \
    fatal fatalf exit abort err errs error errorf errors onerror stderr";

static UNFINISHED: Pattern = pattern!(
    r"(?i-u)\b(?:todo|fixme|stub|placeholder|simplified|for now|in production|in a real|not implemented)\b"
);

/// The kind of a fault, its line, and a sentence about it.
pub type Fault = (FindingKind, u32, String);

/// The fault of a statement that the patch wrote.
pub fn of_new(statement: &Statement<'_>) -> Option<Fault> {
    stub(statement).or_else(|| silent_handlers(statement).next().map(swallowed_error))
}

/// The fault that the patch gave to a statement which was there before.
pub fn of_modified(pair @ Pair { old, new }: Pair<'_>) -> Option<Fault> {
    let handler = silent_handlers(new).nth(silent_handlers(old).count());
    handler.map(swallowed_error).or_else(|| no_longer_passed_on(pair))
}

fn stub(statement: &Statement<'_>) -> Option<Fault> {
    let function = statement.definition().filter(|definition| definition.is(Tag::Function))?;
    let names =
        statement.nodes.iter().filter(|node| node.is(Tag::Parameter)).map(|node| node.text());
    let parameters =
        Vec::from_iter(names.filter(|name| !listed("self cls", name) && !name.starts_with('_')));
    let mut body = statement.body().filter(|child| !child.is(Tag::Logging));
    let only = body.next().filter(|only| body.next().is_none() && !only.is(Tag::Declaration))?;
    let value = match only.node.unwrapped() {
        node if node.is(Tag::Return) => node.part(Part::Value)?,
        // Only some languages return a last expression, and the others have no use for one.
        node => node,
    };
    let is_ignored = |name: &&&str| !value.text().contains(**name);
    let ignored = parameters.iter().find(is_ignored).filter(|_| !only.is(Tag::Raise));
    let admits_it = |node: Node<'_>| node.is_comment() && UNFINISHED.is_match(node.text());
    let what = if !parameters.is_empty() && value.tokens().all(is_constant) {
        format!("ignores its parameters and always returns {}", quoted(value.text()))
    } else {
        let ignored = ignored.filter(|_| function.descendants().any(admits_it))?;
        format!("ignores {}, and a comment says that it is unfinished", quoted(ignored))
    };
    let message = format!("The new function {} {what}.", quoted(function.title()));
    Some((FindingKind::Stub, only.node.line(), message))
}

/// Whether this token of a value is the same at each call: a literal, a sign, or a key or a type
/// that only gives literals their place.
fn is_constant(token: Node<'_>) -> bool {
    let has_hole = token.is(Tag::String) && token.text().contains('{');
    let is_key = |entry: Node<'_>| {
        entry.is_any(&[Tag::Pair, Tag::Keyword]) && entry.part(Part::Key) == Some(token)
    };
    let is_capital = token.text().starts_with(char::is_uppercase);
    let is_type =
        is_capital && token.next_sibling().is_some_and(|next| next.text().starts_with('{'));
    token.value().is_some() && !has_hole
        || !token.is_named()
        || (is_capital || token.is(Tag::Property)) && token.ancestors().take(2).any(is_key)
        || is_type
        || listed("Ok Some Promise resolve", token.text())
}

/// The handlers in the statement's own text that catch every error and drop it.
fn silent_handlers<'d>(statement: &Statement<'d>) -> impl Iterator<Item = Node<'d>> {
    statement.nodes.iter().copied().filter(|node| node.is(Tag::CatchAll) && !passes_it_on(*node))
}

fn swallowed_error(handler: Node<'_>) -> Fault {
    let message = "A new handler catches every error, and neither raises, logs nor returns it.";
    (FindingKind::ErrorSwallowed, handler.line(), message.to_owned())
}

/// Whether a handler's body raises, reports or uses the error.
fn passes_it_on(handler: Node<'_>) -> bool {
    let Some(body) = handler.part(Part::Body) else { return false };
    let is_name = |node: &Node<'_>| node.is_word() && node.size() == 1 && node.is_named();
    let header = handler.descendants().take_while(|node| node.start() < body.start());
    let error = handler.part(Part::Key).or_else(|| header.filter(is_name).last()).map(Node::text);
    let error = error.filter(|name| !name.ends_with("Exception") && !name.ends_with("Error"));
    let reports = |name: &str| {
        // Ruby has the last error as `$!`.
        Some(name) == error
            || name == "$!"
            || name.to_snake_case().split('_').any(|word| listed(REPORTS, word))
    };
    body.descendants().any(|node| {
        node.is_any(&[Tag::Raise, Tag::Logging]) || is_name(&node) && reports(node.text())
    })
}

/// The place where a modified statement goes on after an error that it used to pass on with `?`.
fn no_longer_passed_on(Pair { old, new }: Pair<'_>) -> Option<Fault> {
    let count = |statement: &Statement<'_>| {
        let passed_on = statement.tokens.iter().filter(|token| token.spelling == "?").count();
        (passed_on, statement.nodes.iter().filter(|node| node.is(Tag::Discard)).count())
    };
    let (before, now) = (count(old), count(new));
    let discard = new.nodes.iter().find(|node| node.is(Tag::Discard))?;
    let message = "This used to pass its error on with `?`, and now drops it.";
    (now.0 < before.0 && now.1 > before.1)
        .then(|| (FindingKind::ErrorSwallowed, discard.last_line(), message.to_owned()))
}
