//! Collects the assertions in test code, each in a form that can be compared with any other.
//!
//! The queries tag what asserts. `claim` says what it claims, and `flow` whether it can be heard.
//! A call of a helper that asserts counts too, and so does each row of a table of cases.

use std::collections::HashSet;

use itertools::Itertools;

use super::Version;
use super::claim::{self, Claim, Strength, tokens};
use super::flow::{self, Flow, Obstacle};
use crate::language::{Node, Part, Role, Tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Claim,
    /// A call of a helper that asserts, or a bare `fail()`. It could stand for any claim.
    Opaque,
    /// A row of a table that the test loops over.
    Row,
    /// A row that the runner reports as a test of its own.
    Case,
}

pub struct Assertion<'d> {
    pub node: Node<'d>,
    pub form: Form,
    pub claim: Claim<'d>,
    pub obstacle: Obstacle,
    /// It is equal for two spellings of the same claim.
    pub signature: String,
    /// The names and values in its operands, and the values alone.
    pub atoms: Vec<String>,
    pub values: Vec<String>,
}

impl<'d> Assertion<'d> {
    fn new(node: Node<'d>, form: Form, claim: Claim<'d>, obstacle: Obstacle) -> Self {
        let operands = || claim.operands.iter().copied().map(tokens);
        let parts = operands().map(Node::spell).sorted().join("| ");
        let signature = format!("{:?} {:?} {parts}", claim.strength, claim.slack);
        let atoms = operands().flatten().filter_map(Node::atom).collect();
        let values = operands().flatten().filter_map(Node::value).collect();
        Self { node, form, claim, obstacle, signature, atoms, values }
    }

    pub fn can_fail(&self) -> bool {
        self.claim.strength > Strength::Vacuous && self.obstacle < Obstacle::Swallowed
    }

    pub fn is_row(&self) -> bool {
        matches!(self.form, Form::Row | Form::Case)
    }

    /// What is left of it when every name is changed.
    pub fn shape(&self) -> (Strength, &[String], usize) {
        (self.claim.strength, &self.values, self.atoms.len())
    }
}

/// The names of the functions in test code that assert something.
pub fn helpers<'v>(version: &'v Version<'_>) -> impl Iterator<Item = &'v str> {
    let owners = version.test_nodes().filter(|node| read(*node).is_some()).filter_map(Node::owner);
    owners.filter(|owner| owner.role() == Some(Role::Function)).map(Node::title)
}

pub fn assertions<'v>(version: &'v Version<'_>, helpers: &HashSet<&str>) -> Vec<Assertion<'v>> {
    let (flow, mut found) = (Flow::new(version), Vec::new());
    for node in version.test_nodes() {
        let form = if node.is(Tag::Rows) { Form::Row } else { Form::Case };
        let rows = node.children().take_while(|_| node.is_any(&[Tag::Rows, Tag::Cases]));
        for row in rows.chain(node.is(Tag::Case).then_some(node)) {
            let claim = Claim::new(Strength::Exact, vec![row]);
            found.push(Assertion::new(row, form, claim, Obstacle::None));
        }
        let helper = || calls_helper(node, helpers).then(|| opaque(node.arguments()));
        let Some((form, claims)) = read(node).or_else(helper) else { continue };
        let obstacle = flow.obstacle(node, own_branch(node));
        found.extend(claims.into_iter().map(|claim| Assertion::new(node, form, claim, obstacle)));
    }
    found
}

fn opaque(operands: Vec<Node<'_>>) -> (Form, Vec<Claim<'_>>) {
    (Form::Opaque, vec![Claim::new(Strength::Exact, operands)])
}

/// The `if` of `if got != want { fail() }`, which is a part of the assertion.
fn own_branch(node: Node<'_>) -> Option<Node<'_>> {
    node.is_any(&[Tag::Failure, Tag::Abort]).then(|| flow::branch_around(node))?
}

fn read(node: Node<'_>) -> Option<(Form, Vec<Claim<'_>>)> {
    let claims = if let Some(branch) = own_branch(node) {
        let condition = branch.part(Part::Condition)?;
        match branch.is(Tag::Unless) {
            true => claim::of_condition(condition),
            false => vec![claim::denial(condition)],
        }
    } else if node.is(Tag::Failure) {
        return Some(opaque(Vec::new()));
    } else if node.is(Tag::Assert) {
        claim::of_condition(node.children().next()?)
    } else if node.is(Tag::Expectation) {
        claim::of_chain(node)
    } else if node.is(Tag::Assertion) && !ends_chain(node) {
        claim::of_call(node)
    } else if node.is(Tag::Check) && node.starts_line() {
        vec![Claim::new(Strength::Exact, vec![node])]
    } else {
        return None;
    };
    Some((Form::Claim, claims))
}

/// Whether a call is the `equal` of `expect(a).to.equal(b)`, which is read from the chain's start.
fn ends_chain(call: Node<'_>) -> bool {
    let receivers = std::iter::successors(Some(call), |link| link.part(Part::Receiver));
    receivers.take(16).any(|link| link.is(Tag::Expectation))
}

fn calls_helper(node: Node<'_>, helpers: &HashSet<&str>) -> bool {
    let sounds_like = |start: &&str| node.name().trim_start_matches('_').starts_with(start);
    node.is(Tag::Call)
        && node.part(Part::Arguments).is_some()
        && matches!(node.text_of(Part::Receiver), "" | "self" | "this" | "$this")
        && (helpers.contains(node.name())
            || ["check", "verify", "expect"].iter().any(sounds_like) && node.starts_line())
}
