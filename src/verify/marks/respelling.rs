//! Recognises two statements as ways to write the same thing, such as a linter's fixes give.
//!
//! The old version of such a statement would survive any test, and so raise a false alarm. Each
//! language lists the spellings that mean the same, in its [`Mutation`].

use itertools::Itertools;

use super::matching::Pair;
use super::mutants::without_parentheses;
use super::statements::{Statement, is_layout};
use crate::language::{Mutation, Node, Tag};

/// Statements of more nodes than this are not searched for equivalent shapes.
const LARGEST: usize = 400;

/// Whether the own texts of the two statements mean the same. Their children are judged apart.
pub fn is_respelt(pair: Pair<'_>, mutation: &Mutation) -> bool {
    let children = pair.old.children.iter().chain(&pair.new.children);
    let apart = Vec::from_iter(children.map(|child| child.node.text().as_bytes().as_ptr_range()));
    are_synonyms(pair, mutation)
        || Shapes { mutation, apart }.are_same_statements(pair)
        || returns_known_nil(pair.old, pair.new)
}

/// Whether the two statements mean the same, with all that is inside them.
pub fn is_wholly_respelt(pair: Pair<'_>, mutation: &Mutation) -> bool {
    let has_decorators = |it: &Statement<'_>| it.start != it.node.start();
    pair.old.hash != pair.new.hash
        && pair.old.body == pair.new.body
        && !has_decorators(pair.old)
        && !has_decorators(pair.new)
        && Shapes { mutation, apart: Vec::new() }.are_same_statements(pair)
}

fn are_synonyms(Pair { old, new }: Pair<'_>, mutation: &Mutation) -> bool {
    // A token can hold spaces, so tokens are set apart by a character that none holds.
    let joined = |tokens: &str| {
        format!("\0{}", tokens.split_terminator(' ').map(|it| format!("{it}\0")).join(""))
    };
    let written = [old, new]
        .map(|it| format!("\0START\0{}\0", it.tokens.iter().map(|it| &it.spelling).join("\0")));
    let plain = |text: &String| {
        let respell =
            |text: String, (one, same): &(&str, &str)| text.replace(&joined(one), &joined(same));
        mutation.synonyms.iter().fold(text.clone(), respell)
    };
    written[0] != written[1] && plain(&written[0]) == plain(&written[1])
}

/// The nodes that a shape's holes stand for, by the holes' names.
type Holes<'d> = Vec<(&'static str, Node<'d>)>;

struct Shapes<'a> {
    mutation: &'a Mutation,
    /// The texts of the statements that are left out of the comparison.
    apart: Vec<std::ops::Range<*const u8>>,
}

impl Shapes<'_> {
    fn are_same_statements(&self, Pair { old, new }: Pair<'_>) -> bool {
        let own_size = |it: &Statement<'_>| {
            if self.apart.is_empty() { it.node.size() } else { it.nodes.len() }
        };
        own_size(old).max(own_size(new)) <= LARGEST && self.are_same(old.node, new.node)
    }

    fn are_same(&self, one: Node<'_>, other: Node<'_>) -> bool {
        let (one, other) = (without_parentheses(one), without_parentheses(other));
        let is_leaf = |node: Node<'_>| node.size() == 1 || node.is_literal();
        let is_alike = match is_leaf(one) || is_leaf(other) {
            true => one.text() == other.text(),
            false => {
                let (ours, theirs) = (self.parts(one), self.parts(other));
                one.kind() == other.kind()
                    && ours.len() == theirs.len()
                    && ours.into_iter().zip(theirs).all(|(one, other)| self.are_same(one, other))
            }
        };
        let mut rules = self.mutation.equivalents.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
        is_alike
            || rules.any(|(ours, theirs)| {
                holes(ours, one).is_some_and(|ours| {
                    holes(theirs, other).is_some_and(|theirs| {
                        let pairs = ours.iter().cartesian_product(&theirs);
                        pairs
                            .filter(|(one, other)| one.0 == other.0)
                            .all(|(one, other)| self.are_same(one.1, other.1))
                    })
                })
            })
    }

    fn parts<'d>(&self, node: Node<'d>) -> Vec<Node<'d>> {
        let counts = |part: &Node<'_>| {
            let is_apart = self.apart.contains(&part.text().as_bytes().as_ptr_range());
            !(is_apart || part.is_comment() || part.size() == 1 && is_layout(*part))
        };
        node.all_children().filter(counts).collect()
    }
}

/// What the holes stand for, if all of `node` has this shape.
fn holes<'d>(shape: &'static str, node: Node<'d>) -> Option<Holes<'d>> {
    let shape = Vec::from_iter(shape.split(' '));
    match shape[..] {
        [name] if name.starts_with('$') => Some(vec![(name, node)]),
        _ if node.size() > LARGEST => None,
        _ => fill(&shape, &Vec::from_iter(node.tokens()), node),
    }
}

/// A hole takes the tokens of one whole node, so no shape can cut across an operator's operands.
fn fill<'d>(shape: &[&'static str], tokens: &[Node<'d>], top: Node<'d>) -> Option<Holes<'d>> {
    let (Some((&word, rest)), Some(&first)) = (shape.split_first(), tokens.first()) else {
        return (shape.is_empty() && tokens.is_empty()).then(Vec::new);
    };
    if !word.starts_with('$') {
        return (first.text() == word).then(|| fill(rest, &tokens[1..], top))?;
    }
    let around = first.ancestors().take_while(|it| *it != top && it.start() == first.start());
    [first].into_iter().chain(around).filter(|node| node.is_named()).find_map(|node| {
        let mut holes =
            fill(rest, &tokens[tokens.partition_point(|it| it.start() < node.end())..], top)?;
        // Code that a shape names twice runs twice, which must make no difference.
        let acts = |it: Node<'_>| {
            it.is_any(&[Tag::Call, Tag::Assignment]) || ["++", "--", "<-"].contains(&it.text())
        };
        let fits = |again: &(&str, Node<'_>)| {
            again.0 != word || again.1.text() == node.text() && !node.descendants().any(acts)
        };
        holes.iter().all(fits).then(|| holes.push((word, node)))?;
        Some(holes)
    })
}

/// Whether `return err` has become `return nil` below a check that leaves with any other `err`.
fn returns_known_nil(old: &Statement<'_>, new: &Statement<'_>) -> bool {
    let Some(block) = new.node.parent() else { return false };
    let above = Vec::from_iter(block.children().take_while(|sibling| *sibling != new.node));
    let last_use = above.into_iter().rfind(|it| it.tokens().any(|token| token.text() == "err"));
    let leaves = |check: Node<'_>| {
        let last_line = check.text().trim_end_matches('}').trim_end().lines().last();
        check.text().starts_with("if err != nil {")
            && !check.text().contains("} else")
            && last_line.is_some_and(|line| line.trim_start().starts_with("return"))
    };
    old.node.text().strip_suffix(" err").is_some_and(|start| {
        new.is(Tag::Return) && new.node.text().strip_suffix(" nil") == Some(start)
    }) && last_use.is_some_and(leaves)
}
