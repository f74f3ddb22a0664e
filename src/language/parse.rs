//! Parses a text, runs its language's queries, and copies the result into a [`Document`].
//!
//! The copy lets a node find its parent in constant time, and lets the second parse of a macro's
//! arguments take their place in the same tree. The work is bounded by the text's size and by
//! processor time, since recovery from syntax errors can take tree-sitter quadratic time.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Duration;

use foldhash::HashMap;
use rustix::time::{ClockId, clock_gettime};
use tree_sitter::{
    ParseOptions, ParseState, Parser, Query, QueryCursor, QueryCursorOptions, QueryCursorState,
    StreamingIterator, Tree,
};

use super::tree::Entry;
use super::{Document, Language, Part, REGISTRY, Tag};

pub const MAX_BYTES: usize = 1 << 20;
/// A file may take this much processor time, and [`TIME_PER_BYTE`] for each of its bytes.
const BASE_TIME: Duration = Duration::from_millis(500);
const TIME_PER_BYTE: Duration = Duration::from_micros(10);
/// Macros that nest deeper than this are left as tokens.
const MAX_REPARSES: usize = 4;

/// Why there is no tree. The caller must then treat the text as unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unparsed {
    #[error("its language has no grammar")]
    NoGrammar,
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("parsing it takes too long")]
    TooSlow,
}

impl Language {
    /// Parses `text` and runs every query. A syntax error leaves the rest of the tree readable.
    pub fn parse<'t>(&self, text: &'t str) -> Result<Document<'t>, Unparsed> {
        self.parse_with(text, 0, self.queries)
    }

    /// Parses `text`, and tags only what `layout.scm` captures.
    pub fn parse_layout<'t>(&self, text: &'t str) -> Result<Document<'t>, Unparsed> {
        self.parse_with(text, 1, &[])
    }

    /// Parses `text`, and tags its syntax and what `mutants.scm` captures.
    pub fn parse_for_mutants<'t>(&self, text: &'t str) -> Result<Document<'t>, Unparsed> {
        let mutants = self.mutation.map_or(&[][..], |mutation| mutation.queries);
        self.parse_with(text, 2, &[&self.queries[..self.queries.len().min(1)], mutants].concat())
    }

    /// `set` numbers the three sets of queries, each of which is compiled once.
    fn parse_with<'t>(
        &self,
        text: &'t str,
        set: usize,
        queries: &[&str],
    ) -> Result<Document<'t>, Unparsed> {
        static COMPILED: [[OnceLock<Compiled>; 3]; REGISTRY.len()] =
            [const { [OnceLock::new(), OnceLock::new(), OnceLock::new()] }; REGISTRY.len()];
        let place = REGISTRY.iter().position(|language| language.extensions == self.extensions);
        let (grammar, place) = self.grammar.zip(place).ok_or(Unparsed::NoGrammar)?;
        if text.len() > MAX_BYTES {
            return Err(Unparsed::TooLarge);
        }
        let compiled = COMPILED[place][set].get_or_init(|| {
            Compiled::new(&grammar(), &(self.layout.to_owned() + &queries.concat()))
        });
        let mut parser = Parser::new();
        parser.set_language(&grammar()).map_err(|_| Unparsed::NoGrammar)?;
        let deadline = processor_time() + BASE_TIME + TIME_PER_BYTE * text.len() as u32;
        let document = Document { text, grammar: Some(grammar()), ..Document::default() };
        let mut builder = Builder { parser, compiled, deadline, document };
        let tree =
            builder.parse(self.prepare.map(|prepare| prepare(text)).as_deref().unwrap_or(text))?;
        builder.copy(tree.root_node(), text, Origin { byte: 0, line: 1, reparses: 0 }, 0)?;
        builder.document.has_error = tree.root_node().has_error();
        builder.document.find_definitions();
        Ok(builder.document)
    }
}

/// The time that this thread has run for, which a busy machine does not inflate.
fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn stop_after(deadline: Duration) -> ControlFlow<()> {
    if processor_time() > deadline { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

struct Compiled {
    query: Query,
    /// What each of the query's captures stands for.
    captures: Vec<(Option<Tag>, Option<Part>)>,
}

impl Compiled {
    /// Queries are constants, so a mistake in one panics, and a test compiles them all.
    #[expect(clippy::expect_used)]
    fn new(grammar: &tree_sitter::Language, source: &str) -> Self {
        let query = Query::new(grammar, source).expect("a built-in query is valid");
        let meaning = |name: &&str| {
            let (tag, part) = (name.parse().ok(), name.parse().ok());
            assert!(tag.is_some() || part.is_some() || name.starts_with('_'), "@{name} is unknown");
            (tag, part)
        };
        Self { captures: query.capture_names().iter().map(meaning).collect(), query }
    }
}

/// Where a parsed text starts in the document, and how many macros enclose it.
#[derive(Clone, Copy)]
struct Origin {
    byte: usize,
    line: usize,
    reparses: usize,
}

/// What the queries found in one tree, by tree-sitter's node ids.
#[derive(Default)]
struct Captured {
    /// The tags of each captured node, and its index in the document once it is copied.
    nodes: HashMap<usize, (u128, Option<u32>)>,
    /// Each part's pattern, owner, name and node.
    parts: Vec<(usize, usize, Part, usize)>,
}

struct Builder<'t> {
    parser: Parser,
    compiled: &'static Compiled,
    deadline: Duration,
    document: Document<'t>,
}

impl Builder<'_> {
    fn parse(&mut self, source: &str) -> Result<Tree, Unparsed> {
        let mut watch = |_: &ParseState| stop_after(self.deadline);
        let options = ParseOptions::new().progress_callback(&mut watch);
        let mut read = |offset, _| source.as_bytes().get(offset..).unwrap_or_default();
        self.parser.parse_with_options(&mut read, None, Some(options)).ok_or(Unparsed::TooSlow)
    }

    fn query(&self, root: tree_sitter::Node<'_>, source: &str) -> Result<Captured, Unparsed> {
        let Compiled { query, captures } = self.compiled;
        let mut watch = |_: &QueryCursorState| stop_after(self.deadline);
        let options = QueryCursorOptions::new().progress_callback(&mut watch);
        let (mut cursor, mut captured) = (QueryCursor::new(), Captured::default());
        let mut matches = cursor.matches_with_options(query, root, source.as_bytes(), options);
        while let Some(found) = matches.next() {
            let nodes = found.captures().iter();
            let nodes = nodes.map(|capture| (capture.node.id(), captures[capture.index as usize]));
            for (id, (tag, _)) in nodes.clone() {
                captured.nodes.entry(id).or_default().0 |= tag.map_or(0, Tag::bit);
                let parts = nodes.clone().filter_map(|(piece, (_, part))| {
                    Some((found.pattern_index, tag.and(Some(id))?, part?, piece))
                });
                captured.parts.extend(parts);
            }
        }
        captured.parts.sort_by_key(|(pattern, ..)| *pattern);
        stop_after(self.deadline).continue_value().and(Some(captured)).ok_or(Unparsed::TooSlow)
    }

    /// Appends the tree at `root` to the document, each node before its children.
    fn copy(
        &mut self,
        root: tree_sitter::Node<'_>,
        source: &str,
        origin: Origin,
        mut parent: u32,
    ) -> Result<(), Unparsed> {
        let mut captured = self.query(root, source)?;
        let mut cursor = root.walk();
        'nodes: loop {
            let (node, index) = (cursor.node(), self.document.entries.len() as u32);
            let tags = captured.nodes.get_mut(&node.id()).map_or(0, |(tags, place)| {
                *place = Some(index);
                *tags
            });
            let byte = origin.byte + node.start_byte();
            let here = Origin { byte, line: origin.line + node.start_position().row, ..origin };
            let bracketed =
                source.get(node.byte_range()).filter(|_| tags & Tag::Reparse.bit() != 0);
            if self.reparse(bracketed.unwrap_or_default(), here, parent)? {
                self.document.entries[index as usize].tags |= tags;
            } else {
                self.document.entries.push(Entry {
                    tags,
                    kind: node.kind_id(),
                    is_named: node.is_named(),
                    span: byte as u32..(origin.byte + node.end_byte()) as u32,
                    line: here.line as u32,
                    parent,
                    after: index + 1,
                    definition: None,
                });
                if tags & Tag::Comment.bit() == 0 && cursor.goto_first_child() {
                    parent = index;
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    break 'nodes;
                }
                let after = self.document.entries.len() as u32;
                let finished = &mut self.document.entries[parent as usize];
                (finished.after, parent) = (after, finished.parent);
            }
        }
        let index_of = |id| captured.nodes.get(id)?.1;
        let parts = captured.parts.iter();
        self.document.parts.extend(parts.filter_map(|(_, owner, part, piece)| {
            Some(((index_of(owner)?, *part), index_of(piece)?))
        }));
        Ok(())
    }

    /// Appends `{ … }` as statements, and `( … )` or `[ … ]` as one expression. Returns whether
    /// the text could be read in that way.
    fn reparse(&mut self, text: &str, origin: Origin, parent: u32) -> Result<bool, Unparsed> {
        if text.is_empty() || origin.reparses == MAX_REPARSES {
            return Ok(false);
        }
        let statements = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let source = format!("{};", statements.unwrap_or(text));
        let tree = self.parse(&source)?;
        let root = match statements {
            Some(_) => Some(tree.root_node()),
            None => (tree.root_node().descendant_for_byte_range(0, text.len()))
                .filter(|node| node.end_byte() == text.len() && !node.is_error()),
        };
        let Some(root) = root else { return Ok(false) };
        let byte = origin.byte + usize::from(statements.is_some());
        self.copy(root, &source, Origin { byte, reparses: origin.reparses + 1, ..origin }, parent)?;
        Ok(true)
    }
}
