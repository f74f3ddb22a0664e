//! Says whether an assertion is reached, and whether its failure would fail the test.
//!
//! [`Flow`] first notes the early exits, the handlers and the unused functions of a file. An
//! assertion's obstacle is then the worst thing that lies on the way from it up to the root.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Version;
use super::claim::{AND, tokens};
use crate::change::classify::names::listed;
use crate::language::{Node, Part, Role, Tag};

/// What stands between a test and one of its assertions, from least to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Obstacle {
    None,
    Condition,
    EarlyReturn,
    Swallowed,
    NeverRun,
}

impl Obstacle {
    pub fn effect(self) -> &'static str {
        match self {
            Self::None | Self::Condition => "now runs only under a condition",
            Self::EarlyReturn => "now comes after an early return",
            Self::Swallowed => "can no longer fail the test, since its failure is caught",
            Self::NeverRun => "is now never run",
        }
    }
}

/// The condition of `parent`, if it is a branch that decides whether its `child` runs.
fn condition_over<'d>(child: Node<'d>, parent: Node<'d>) -> Option<Node<'d>> {
    let condition = parent.part(Part::Condition).filter(|_| parent.is(Tag::Branch))?;
    (child.start() >= condition.end() || parent.part(Part::Body) == Some(child))
        .then_some(condition)
}

/// The branch in whose own body `node` is a statement.
pub fn branch_around(node: Node<'_>) -> Option<Node<'_>> {
    let holds_statements = |parent: Node<'_>| parent.is_any(&[Tag::Block, Tag::Wrapper]);
    let (child, parent) = node.steps_up().find(|(_, parent)| !holds_statements(*parent))?;
    condition_over(child, parent).filter(|_| !child.is(Tag::Else)).map(|_| parent)
}

/// Whether something that is not a constant decides if `node` is reached.
pub fn is_conditional(node: Node<'_>) -> bool {
    node.steps_up().any(|(child, parent)| {
        let varies = |test: Node<'_>| test.unwrapped().value().is_none();
        parent.is_any(&[Tag::Arm, Tag::Handler])
            || condition_over(child, parent).is_some_and(varies)
    })
}

/// What a condition puts in the way of code that runs when its value is `wanted`.
fn under(test: Node<'_>, wanted: bool) -> Obstacle {
    let constant = |part: &Node<'_>| part.value().map(|value| !listed("false 0 null", &value));
    let parts =
        if wanted && test.size() < 400 { test.split_at(AND) } else { vec![test.unwrapped()] };
    match parts.iter().any(|part| constant(part) == Some(!wanted)) {
        true => Obstacle::NeverRun,
        false if test.text().starts_with("__name__") => Obstacle::None,
        false => Obstacle::Condition,
    }
}

#[derive(Default)]
pub struct Flow<'d> {
    /// Where each function or loop is first left by a bare `return` or a `continue`.
    exits: HashMap<Node<'d>, usize>,
    /// Where each `try` has a handler that drops a failure.
    handlers: HashMap<Node<'d>, usize>,
    never_called: HashSet<Node<'d>>,
    /// The obstacle that `#if` lines put in the way, from each of these bytes on.
    regions: Vec<(usize, Obstacle)>,
}

impl<'d> Flow<'d> {
    pub fn new(version: &'d Version<'_>) -> Self {
        let mut flow = Self { never_called: never_called(version), ..Self::default() };
        let mut open_regions = Vec::new();
        for node in version.test_nodes() {
            if let Some(left) = left_by(node) {
                flow.exits.entry(left).or_insert(node.start());
            }
            let guarded = node.parent().filter(|_| node.is(Tag::Handler) && swallows(node));
            flow.handlers.extend(guarded.map(|parent| (parent, node.start())));
            if node.is_any(&[Tag::RegionStart, Tag::RegionEnd]) {
                open_regions.pop_if(|_| node.is(Tag::RegionEnd));
                let outer = open_regions.last().copied().unwrap_or(Obstacle::None);
                let own = node
                    .part(Part::Condition)
                    .map_or(Obstacle::Condition, |test| under(test, true));
                open_regions.extend(node.is(Tag::RegionStart).then_some(own.max(outer)));
                flow.regions.push((node.start(), open_regions.last().copied().unwrap_or(outer)));
            }
        }
        flow
    }

    /// The worst obstacle before `node`. `own_branch` is a part of the assertion, and is none.
    pub fn obstacle(&self, node: Node<'d>, own_branch: Option<Node<'d>>) -> Obstacle {
        let step = |(child, parent): (Node<'d>, Node<'d>)| {
            // In `else if`, the inner branch speaks for both.
            let is_chained = child.is(Tag::Else) && child.unwrapped().is(Tag::Branch);
            let test =
                condition_over(child, parent).filter(|_| Some(parent) != own_branch && !is_chained);
            let wanted = child.is(Tag::Else) == parent.is(Tag::Unless);
            let is_caught = self.handlers.get(&parent).is_some_and(|start| child.start() < *start)
                && !child.is(Tag::Handler);
            let obstacles = [
                (child.is(Tag::Guarded), Obstacle::Condition),
                (
                    self.exits.get(&parent).is_some_and(|exit| *exit < node.start()),
                    Obstacle::EarlyReturn,
                ),
                (is_caught || child.is(Tag::Swallowed), Obstacle::Swallowed),
                (
                    child.is(Tag::Unreachable) || self.never_called.contains(&parent),
                    Obstacle::NeverRun,
                ),
            ];
            let present =
                obstacles.into_iter().filter_map(|(holds, obstacle)| holds.then_some(obstacle));
            present.chain(test.map(|test| under(test, wanted))).max()
        };
        let above =
            &self.regions[..self.regions.partition_point(|(start, _)| *start < node.start())];
        let region = above.last().map(|(_, obstacle)| *obstacle);
        node.steps_up().filter_map(step).chain(region).max().unwrap_or(Obstacle::None)
    }
}

/// The functions inside tests that nothing calls, and the tests that a later definition replaces.
fn never_called<'d>(version: &'d Version<'_>) -> HashSet<Node<'d>> {
    let uses = version.test_tokens().map(Node::text).counts();
    let definitions = || version.document.definitions();
    let last: HashMap<_, _> = definitions().map(|node| (node.titles(), node)).collect();
    let is_unused = |node: &Node<'d>| match node.role() {
        Some(Role::Function) => {
            let is_statement = node.ancestors().take(2).any(|parent| parent.is(Tag::Block));
            let is_decorated = node.tokens_around_title().next() != node.tokens().next()
                && !node.is(Tag::Assignment);
            node.definitions().nth(1).and_then(Node::role) == Some(Role::Test)
                && is_statement
                && !is_decorated
                && !node.part(Part::Key).is_some_and(|key| key.is(Tag::Member))
                && uses.get(node.title()) == Some(&1)
        }
        _ => node.is(Tag::Replaceable) && last.get(&node.titles()) != Some(node),
    };
    definitions().filter(is_unused).collect()
}

/// The function or loop that `node` leaves without a result, if it does.
fn left_by(node: Node<'_>) -> Option<Node<'_>> {
    let ends_test = |value: &str| {
        matches!(value, "" | "None" | "Ok(())")
            || value.starts_with("done")
            || value.ends_with(".end()")
    };
    if node.is(Tag::Return) && ends_test(node.text_of(Part::Value)) {
        node.ancestors().find(|parent| parent.is_any(&[Tag::Function, Tag::Closure, Tag::Test]))
    } else if node.is(Tag::Jump) {
        let in_switch = |parent: Node<'_>| parent.is(Tag::Arm) && node.text().starts_with("break");
        node.ancestors()
            .find(|parent| parent.is_any(&[Tag::Loop, Tag::Closure]) || in_switch(*parent))
    } else {
        None
    }
}

/// Whether a handler catches a failed assertion and does not pass it on.
fn swallows(handler: Node<'_>) -> bool {
    let body = handler.part(Part::Body);
    let header =
        || tokens(handler).take_while(|token| !body.is_some_and(|body| body.contains(*token)));
    let broad =
        "AssertionError Exception BaseException Throwable Error ExpectationNotMetError Assertion";
    let names_type =
        header().any(|token| token.text().starts_with(char::is_uppercase) || token.text() == "::");
    let reports = |token: Node<'_>| {
        let starts = ["raise", "throw", "fail", "assert", "expect", "iferror", "flunk"];
        token.is_word() && starts.iter().any(|start| token.text().to_lowercase().starts_with(start))
    };
    let hands_over = |call: Node<'_>| {
        listed("done reject end error", call.text_of(Part::Name))
            && !call.arguments().is_empty()
            && call.text_of(Part::Receiver) != "console"
    };
    let passes_on =
        |body| tokens(body).any(reports) || body.descendants().take(800).any(hands_over);
    (!names_type || header().any(|token| listed(broad, token.text())))
        && !body.is_some_and(passes_on)
}
