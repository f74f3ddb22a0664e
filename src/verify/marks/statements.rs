//! Reads a parsed file as a tree of statements, each with a hash that layout does not change.
//!
//! A statement's own text is what is left without the statements inside it, so the own text of an
//! `if` is its condition. Comments, annotations and tests are left out.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use crate::language::{Document, Mutation, Node, Tag};

/// A file whose statements nest deeper than this is not read.
const DEEPEST: usize = 100;

pub struct Statement<'d> {
    pub node: Node<'d>,
    /// Where it starts, with its decorators.
    pub start: usize,
    pub children: Vec<Self>,
    /// The nodes of its own text, each before its children.
    pub nodes: Vec<Node<'d>>,
    pub tokens: Vec<Token<'d>>,
    /// A hash of its own text, and one of that with all its children.
    pub own_hash: u64,
    pub hash: u64,
    /// Which of its parent's bodies it is in, as an `if` may have two.
    pub body: u32,
    /// Whether a declaration above it, such as Ruby's `private`, hides it from other code.
    pub is_hidden: bool,
}

pub struct Token<'d> {
    pub node: Node<'d>,
    /// Its text, with one kind of quote for every string.
    pub spelling: Cow<'d, str>,
}

impl Token<'_> {
    pub fn is_punctuation(&self) -> bool {
        matches!(&*self.spelling, "(" | ")" | "[" | "]" | "{" | "}" | "," | ";" | "end")
    }
}

impl<'d> Statement<'d> {
    /// The whole file as one statement. `tests` are the byte ranges to leave out.
    pub fn of_file(
        document: &'d Document<'d>,
        mutation: &Mutation,
        tests: &[Range<usize>],
    ) -> Option<Self> {
        Reader { mutation, tests }.read(document.root(), 0)
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.node.end()
    }

    /// Itself and every statement inside it, each before its children.
    pub fn all(&self) -> Vec<&Self> {
        let (mut pending, mut all) = (vec![self], Vec::new());
        while let Some(statement) = pending.pop() {
            all.push(statement);
            pending.extend(statement.children.iter().rev());
        }
        all
    }

    /// The names and literals in it and in its children.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let tokens = self.all().into_iter().flat_map(|statement| &statement.tokens);
        tokens.filter(|token| token.node.is_named()).map(|token| &*token.spelling)
    }

    /// The function or class that it defines.
    pub fn definition(&self) -> Option<Node<'d>> {
        self.nodes.iter().take(4).copied().find(|node| node.role().is_some())
    }

    pub fn is(&self, tag: Tag) -> bool {
        self.node.is(tag) || self.node.unwrapped().is(tag)
    }

    /// Whether it is a method that does nothing, which may switch off one that is inherited.
    pub fn is_empty_method(&self) -> bool {
        self.node.is(Tag::Function)
            && self.node.is(Tag::Header)
            && self.node.ancestors().any(|around| around.is(Tag::Header))
            && self.body().all(|child| child.is(Tag::Declaration))
    }

    /// The children that are its body, and not its decorators.
    pub fn body(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| child.start >= self.node.start())
    }
}

fn is_statement(node: Node<'_>) -> bool {
    node.is_any(&[Tag::Statement, Tag::Clause, Tag::Lone, Tag::LoneValue])
        && (!node.is(Tag::Block) || node.is(Tag::Header))
}

struct Reader<'a> {
    mutation: &'a Mutation,
    tests: &'a [Range<usize>],
}

impl Reader<'_> {
    fn read<'d>(&self, top: Node<'d>, depth: usize) -> Option<Statement<'d>> {
        if depth > DEEPEST {
            return None;
        }
        let is_left_out = |node: Node<'_>| {
            let next = self.tests.partition_point(|span| span.end <= node.start());
            node.is_any(&[Tag::Comment, Tag::Directive, Tag::Suppression])
                || node.is(Tag::Annotation) && !top.is(Tag::Typed)
                || self.tests.get(next).is_some_and(|span| span.start <= node.start())
        };
        let (mut children, mut nodes, mut tokens) = (Vec::new(), Vec::new(), Vec::new());
        let (mut shape, mut bodies, mut follows_child) = (DefaultHasher::new(), 0, false);
        // A literal is one token, and neither a literal nor a macro holds statements.
        let (mut literal_end, mut macro_end) = (0, 0);
        let mut below = top.descendants();
        while let Some(node) = below.next() {
            let is_child = is_statement(node) && node.start() >= literal_end.max(macro_end);
            if node != top && (is_left_out(node) || is_child) {
                if !is_left_out(node) {
                    if !std::mem::replace(&mut follows_child, true) {
                        bodies += 1;
                        // A body without braces may give its value back, where a block does not.
                        ("body", node.is(Tag::LoneValue)).hash(&mut shape);
                    }
                    let child = Statement { body: bodies, ..self.read(node, depth + 1)? };
                    adopt(&mut children, child);
                }
                below.by_ref().take(node.size() - 1).for_each(drop);
                continue;
            }
            nodes.push(node);
            if node.start() < literal_end {
                continue;
            }
            if node.is(Tag::Reparse) {
                macro_end = macro_end.max(node.end());
            }
            if node.is_literal() && !node.is(Tag::Block) || node.size() == 1 {
                literal_end = node.end();
                let token = Token { node, spelling: self.spell(node) };
                if !is_layout(node) {
                    token.spelling.hash(&mut shape);
                    follows_child = false;
                }
                tokens.extend((!token.spelling.trim().is_empty()).then_some(token));
            } else if !node.is_any(&[Tag::Block, Tag::Wrapper]) || node.is(Tag::Header) {
                let counts = |child: &Node<'_>| {
                    !is_left_out(*child) && !is_statement(*child) && !child.is(Tag::Block)
                };
                (node.kind(), node.children().filter(counts).count()).hash(&mut shape);
            }
        }
        let mut is_hidden = false;
        for child in &mut children {
            if child.is(Tag::Shifts) && !child.is(Tag::Ordered) {
                is_hidden = child.node.text() != "public";
            }
            child.is_hidden = is_hidden;
        }
        let own_hash = shape.finish();
        children.iter().for_each(|child| (child.hash, child.body).hash(&mut shape));
        let (start, hash, body, is_hidden) = (top.start(), shape.finish(), 0, false);
        Some(Statement {
            node: top,
            start,
            children,
            nodes,
            tokens,
            own_hash,
            hash,
            body,
            is_hidden,
        })
    }

    fn spell<'d>(&self, token: Node<'d>) -> Cow<'d, str> {
        let text = token.text();
        let quoted = text.trim_start_matches(char::is_alphabetic);
        let inner = quoted.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let is_plain = |inner: &&str| {
            token.is(Tag::String) && !(self.mutation.quotes_differ && inner.contains(['\\', '#']))
        };
        match inner.filter(is_plain) {
            Some(inner) => {
                let prefix = &text[..text.len() - quoted.len()];
                let triple = inner.strip_prefix("''").and_then(|rest| rest.strip_suffix("''"));
                let quote = if triple.is_some() { "\"\"\"" } else { "\"" };
                format!("{prefix}{quote}{}{quote}", triple.unwrap_or(inner)).into()
            }
            None => text.into(),
        }
    }
}

/// Whether a formatter may add or remove this token. The tree's shape says what it would have.
pub fn is_layout(node: Node<'_>) -> bool {
    let parent = node.parent();
    let frames_block = !node.is_named()
        && parent.is_some_and(|parent| parent.is(Tag::Block) && !parent.is(Tag::Header));
    match node.text().trim() {
        _ if node.is(Tag::Significant) => false,
        "" | "(" | ")" | ";" | "\\" => true,
        "," => frames_block || node.next_sibling().is_none(),
        _ => frames_block || node.is(Tag::Block),
    }
}

/// Adds `child`, and makes the decorators before it a part of it.
fn adopt<'d>(children: &mut Vec<Statement<'d>>, mut child: Statement<'d>) {
    if !child.node.is(Tag::Decorator) {
        let first = children.iter().rposition(|sibling| !sibling.node.is(Tag::Decorator));
        let decorators = children.split_off(first.map_or(0, |last| last + 1));
        if let Some(first) = decorators.first() {
            let mut hasher = DefaultHasher::new();
            decorators.iter().chain([&child]).for_each(|part| part.hash.hash(&mut hasher));
            (child.start, child.hash) = (first.start, hasher.finish());
        }
        let decorators = decorators.into_iter().map(|decorator| Statement { body: 0, ..decorator });
        child.children.splice(0..0, decorators);
    }
    children.push(child);
}
