//! A parsed file, and the ways to move about in its tree.
//!
//! The nodes lie in one list, each before its children, so a node's descendants are the entries
//! that follow it. Comments are in the tree, but only the methods that say so return them.

use std::hash::{Hash, Hasher};
use std::iter::successors;
use std::ops::Range;

use foldhash::HashMap;

use super::literal::unquote;
use super::{Part, Tag};
use crate::util::text::one_line;

/// A search upwards ends after this many nodes, so that deep nesting cannot make it quadratic.
const MAX_ANCESTORS: usize = 96;

#[derive(Default)]
pub struct Document<'t> {
    pub text: &'t str,
    pub(super) grammar: Option<tree_sitter::Language>,
    pub has_error: bool,
    pub(super) entries: Vec<Entry>,
    pub(super) parts: HashMap<(u32, Part), u32>,
    /// The title of each definition, and the index of its first decorator or else its own.
    pub(super) titles: HashMap<u32, (String, u32)>,
}

pub(super) struct Entry {
    pub tags: u128,
    pub kind: u16,
    pub is_named: bool,
    pub span: Range<u32>,
    pub line: u32,
    pub parent: u32,
    /// The index after its last descendant.
    pub after: u32,
    /// The innermost definition that it belongs to.
    pub definition: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    /// A class, a module or a `describe`.
    Group,
    Function,
}

impl Document<'_> {
    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }

    pub fn node(&self, id: NodeId) -> Node<'_> {
        self.root().at(id.0)
    }

    pub fn tagged(&self, tag: Tag) -> impl Iterator<Item = Node<'_>> {
        self.root().descendants().filter(move |node| node.is(tag))
    }

    /// The tests, groups and functions, in order.
    pub fn definitions(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().descendants().filter(|node| node.role().is_some())
    }

    pub fn comments(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().descendants().filter(|node| node.is_comment())
    }

    /// Each line without its comments and trailing space, or `None` after a syntax error. A line
    /// that ends inside a string gains a `\`, so that only lines without code are empty.
    pub fn code_lines(&self) -> Option<Vec<String>> {
        if self.has_error {
            return None;
        }
        let (mut code, mut done) = (String::new(), 0);
        for leaf in self.root().leaves() {
            code += self.text.get(done..leaf.start())?;
            match leaf.is_comment() {
                true => code.extend(leaf.text().matches('\n')),
                false if leaf.is_named() => code += &leaf.text().replace('\n', "\\\n"),
                false => code += leaf.text(),
            }
            done = leaf.end();
        }
        code += self.text.get(done..)?;
        Some(code.lines().map(|line| line.trim_ascii_end().to_owned()).collect())
    }

    /// Gives each node its definition. The first pass runs backwards, so that a decorator can
    /// take the definition of the sibling below it.
    pub(super) fn find_definitions(&mut self) {
        for index in (0..self.entries.len() as u32).rev() {
            let node = self.root().at(index);
            let title = node.part(Part::Title).filter(|_| node.role().is_some());
            let definition = if let Some(title) = title {
                let text =
                    if title.is(Tag::String) { &unquote(title.text()) } else { title.text() };
                self.titles.insert(index, (one_line(text, 200), index));
                Some(index)
            } else {
                let decorated = node.next_sibling().filter(|_| node.is(Tag::Decorator));
                decorated.and_then(|sibling| sibling.entry().definition)
            };
            if let Some((_, first)) = definition.and_then(|owner| self.titles.get_mut(&owner)) {
                *first = index;
            }
            self.entries[index as usize].definition = definition;
        }
        for index in 0..self.entries.len() {
            let Entry { definition, parent, tags, .. } = self.entries[index];
            let definition = definition.or(self.entries[parent as usize].definition);
            self.entries[index].definition = definition;
            if let Some(function) = definition.filter(|_| tags & Tag::TestAttribute.bit() != 0) {
                self.entries[function as usize].tags |= Tag::Test.bit();
            }
        }
    }
}

/// A node of a [`Document`]. Only nodes of the same document can be compared.
#[derive(Clone, Copy)]
pub struct Node<'d> {
    document: &'d Document<'d>,
    index: u32,
}

/// Names a node without borrowing its document.
#[derive(Clone, Copy)]
pub struct NodeId(u32);

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl<'d> Node<'d> {
    fn entry(self) -> &'d Entry {
        &self.document.entries[self.index as usize]
    }

    fn at(self, index: u32) -> Self {
        Self { index, ..self }
    }

    pub fn id(self) -> NodeId {
        NodeId(self.index)
    }

    pub fn is(self, tag: Tag) -> bool {
        self.entry().tags & tag.bit() != 0
    }

    pub fn is_any(self, tags: &[Tag]) -> bool {
        tags.iter().any(|tag| self.is(*tag))
    }

    pub fn is_comment(self) -> bool {
        self.is(Tag::Comment) && !self.is(Tag::Directive)
    }

    /// Keywords and punctuation are the nodes that are not named.
    pub fn is_named(self) -> bool {
        self.entry().is_named
    }

    /// The grammar's name for it.
    pub fn kind(self) -> &'d str {
        let grammar = self.document.grammar.as_ref();
        grammar.and_then(|grammar| grammar.node_kind_for_id(self.entry().kind)).unwrap_or_default()
    }

    pub fn start(self) -> usize {
        self.entry().span.start as usize
    }

    pub fn end(self) -> usize {
        self.entry().span.end as usize
    }

    pub fn text(self) -> &'d str {
        self.document.text.get(self.start()..self.end()).unwrap_or_default()
    }

    /// Lines count from 1.
    pub fn line(self) -> u32 {
        self.entry().line
    }

    pub fn last_line(self) -> u32 {
        self.line() + self.text().trim_end_matches('\n').matches('\n').count() as u32
    }

    pub fn span(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn starts_line(self) -> bool {
        let above = self.document.text.get(..self.start()).unwrap_or_default();
        matches!(above.trim_end_matches([' ', '\t']).bytes().next_back(), None | Some(b'\n'))
    }

    /// The number of nodes in its subtree, with itself.
    pub fn size(self) -> usize {
        (self.entry().after - self.index) as usize
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.entry().after).contains(&other.index)
    }

    pub fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.at(self.entry().parent))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> + Clone {
        successors(self.parent(), |node| node.parent()).take(MAX_ANCESTORS)
    }

    /// Each step upwards from this node, as a child and its parent.
    pub fn steps_up(self) -> impl Iterator<Item = (Self, Self)> {
        [self].into_iter().chain(self.ancestors()).zip(self.ancestors())
    }

    /// Itself and everything below it, comments included, in order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index..self.entry().after).map(move |index| self.at(index))
    }

    /// The nodes from `first` on that lie side by side within this one.
    fn row_from(self, first: u32) -> impl Iterator<Item = Self> {
        let within = move |index| (index < self.entry().after).then(|| self.at(index));
        successors(within(first), move |node| within(node.entry().after))
    }

    /// Its children, with keywords, punctuation and comments.
    pub fn all_children(self) -> impl Iterator<Item = Self> {
        self.row_from(self.index + 1)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.all_children().filter(|child| child.is_named() && !child.is_comment())
    }

    pub fn next_sibling(self) -> Option<Self> {
        self.parent()?
            .row_from(self.entry().after)
            .find(|node| node.is_named() && !node.is_comment())
    }

    /// The smallest pieces of its text, comments included. A literal is one piece.
    pub fn leaves(self) -> impl Iterator<Item = Self> {
        let is_leaf = |node: &Self| node.size() == 1 || node.is_literal();
        let next = move |node: &Self| {
            let index = if is_leaf(node) { node.entry().after } else { node.index + 1 };
            (index < self.entry().after).then(|| self.at(index))
        };
        successors(Some(self), next).filter(is_leaf)
    }

    /// Its words, literals and punctuation, in order.
    pub fn tokens(self) -> impl Iterator<Item = Self> {
        self.leaves()
            .filter(|leaf| !leaf.is_comment() && !leaf.text().trim_ascii_start().is_empty())
    }

    pub fn part(self, part: Part) -> Option<Self> {
        self.document.parts.get(&(self.index, part)).map(|&index| self.at(index))
    }

    /// The text of a part, which is empty if there is no such part.
    pub fn text_of(self, part: Part) -> &'d str {
        self.part(part).map_or("", Self::text)
    }

    /// The name of a call or a member. For any other node, it is the whole text.
    pub fn name(self) -> &'d str {
        self.part(Part::Name).unwrap_or(self).text()
    }

    pub fn arguments(self) -> Vec<Self> {
        let arguments = self.part(Part::Arguments).into_iter().flat_map(Self::children);
        arguments.filter(|argument| !argument.is(Tag::Ignored)).map(Self::unwrapped).collect()
    }

    /// What is inside any parentheses and other wrappers.
    pub fn unwrapped(self) -> Self {
        let inside = |node: &Self| {
            let mut children = node.children().take_while(|_| node.is(Tag::Wrapper));
            children.next().filter(|_| children.next().is_none())
        };
        successors(Some(self), inside).take(MAX_ANCESTORS).last().unwrap_or(self)
    }

    /// The operator of a binary expression. For any other node, it is empty.
    pub fn operator(self) -> &'d str {
        let mut children = self.all_children().take_while(|_| self.is(Tag::Binary));
        children.find(|child| !child.is_named()).map_or("", Self::kind)
    }

    /// The operands of a run of these operators, such as `a && b && c`, or else the node itself.
    pub fn split_at(self, operators: &[&str]) -> Vec<Self> {
        let (mut pending, mut operands) = (vec![self], Vec::new());
        while let Some(node) = pending.pop().map(Self::unwrapped) {
            match operators.contains(&node.operator()) {
                true => pending.extend(node.children()),
                false => operands.push(node),
            }
        }
        operands.reverse();
        operands
    }

    /// What kind of definition it is, if it is one.
    pub fn role(self) -> Option<Role> {
        let roles =
            [(Tag::Group, Role::Group), (Tag::Test, Role::Test), (Tag::Function, Role::Function)];
        roles.into_iter().find(|(tag, _)| self.is(*tag)).map(|(_, role)| role)
    }

    /// The name of a definition, without quotes.
    pub fn title(self) -> &'d str {
        self.document.titles.get(&self.index).map_or("", |(title, _)| title)
    }

    pub fn title_line(self) -> u32 {
        self.part(Part::Title).unwrap_or(self).line()
    }

    /// The tokens of a definition and its decorators, without its title.
    pub fn tokens_around_title(self) -> impl Iterator<Item = Self> {
        let first = self.document.titles.get(&self.index).map_or(self.index, |(_, first)| *first);
        let row = self.parent().into_iter().flat_map(move |parent| parent.row_from(first));
        let title = self.part(Part::Title);
        let tokens = row.take_while(move |node| node.index <= self.index).flat_map(Self::tokens);
        tokens.filter(move |token| !title.is_some_and(|title| title.contains(*token)))
    }

    /// The definitions that it belongs to, from the inside out. A definition belongs to itself.
    pub fn definitions(self) -> impl Iterator<Item = Self> + Clone {
        let innermost = |node: Self| Some(node.at(node.entry().definition?));
        successors(innermost(self), move |definition| innermost(definition.parent()?)).take(8)
    }

    /// The titles of its definitions, from the inside out.
    pub fn titles(self) -> Vec<&'d str> {
        self.definitions().map(Self::title).collect()
    }

    /// Its test, or else its outermost function, or else its group.
    pub fn owner(self) -> Option<Self> {
        let with_role = |role| self.definitions().filter(move |node| node.role() == Some(role));
        let test = with_role(Role::Test).next();
        test.or_else(|| with_role(Role::Function).last()).or_else(|| self.definitions().next())
    }

    /// The title of its owner, which is empty at the top of a file.
    pub fn owner_title(self) -> &'d str {
        self.owner().map_or("", Self::title)
    }

    pub fn is_within(self, role: Role) -> bool {
        self.definitions().any(|definition| definition.role() == Some(role))
    }
}
