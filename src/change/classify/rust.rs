//! Tells a Rust file's tests from its source, and joins the source of one version with the tests
//! of another.
//!
//! A file is read as a tree of items. An item is a test if an attribute keeps it out of builds
//! without tests, and so is a whole file whose `mod` item has such an attribute.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::doctest::{self, is_rust_doc, rust_examples};
use super::names::{in_test_folder, split};
use super::text_of;
use crate::change::Files;
use crate::language::{Document, Node, RUST, Tag};
use crate::protocol::Edit;

/// Modules nested deeper than this are left whole.
const MAX_DEPTH: usize = 32;

/// The items of a file, module, `impl` or trait. The ranges here and in `Item` are of bytes.
struct Body {
    /// Inner attributes and inner docs.
    head: Range<usize>,
    items: Vec<Item>,
    tail: Range<usize>,
}

struct Item {
    /// With the blank lines and comments above it, and the rest of its last line.
    span: Range<usize>,
    /// Its docs and attributes.
    lead: Range<usize>,
    /// What identifies it among its siblings, from one version to the next.
    key: String,
    is_test: bool,
    body: Option<Body>,
}

pub struct File<'d> {
    pub text: &'d str,
    comments: Vec<Node<'d>>,
    root: Body,
    /// Whether the file starts with `#![cfg(test)]`.
    pub is_all_tests: bool,
}

impl<'d> File<'d> {
    pub fn new(document: &'d Document<'_>) -> Self {
        let (text, root) = (document.text, document.root());
        let is_all_tests = root.children().take_while(is_inner).any(marks_test);
        let root = Body::new(text, root, 0..text.len(), 0);
        Self { text, comments: document.comments().collect(), root, is_all_tests }
    }

    /// The byte ranges of the test items, in order.
    pub fn test_spans(&self) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        let mut pending: Vec<&Item> = self.root.items.iter().rev().collect();
        while let Some(item) = pending.pop() {
            if item.is_test {
                spans.push(item.span.clone());
            }
            pending.extend(item.body.iter().flat_map(|body| body.items.iter().rev()));
        }
        spans
    }

    pub fn has_same_tests(&self, other: &Self) -> bool {
        let items = |file: &Self| {
            file.test_spans().into_iter().map(|span| file.text[span].trim()).collect::<Vec<_>>()
        };
        let examples = |file: &Self| rust_examples(file.text, file.comments.iter().copied());
        items(self) == items(other) && doctest::same(examples(self), examples(other))
    }

    /// This version's source with the tests and doctests of `other`.
    pub fn with_tests_of(&self, other: &File<'_>) -> String {
        let mut splice = Splice { source: self, tests: other, out: String::new() };
        splice.body(&self.root, Some(&other.root));
        splice.out
    }

    fn docs_in(&self, bytes: &Range<usize>) -> impl Iterator<Item = Node<'d>> {
        let first = self.comments.partition_point(|comment| comment.start() < bytes.start);
        let comments = self.comments[first..].iter().copied();
        comments.take_while(|comment| comment.start() < bytes.end).filter(is_rust_doc)
    }
}

/// Whether a node is an attribute or a doc comment of the module around it.
fn is_inner(node: &Node<'_>) -> bool {
    node.kind() == "inner_attribute_item" || is_rust_doc(node) && node.text()[2..].starts_with('!')
}

/// Whether an attribute keeps its item out of builds without tests.
fn marks_test(item: Node<'_>) -> bool {
    let name = item.children().next().and_then(|attribute| attribute.children().next());
    let conditions = name.filter(|name| name.text() == "cfg").and_then(Node::next_sibling);
    item.is(Tag::TestAttribute) || conditions.is_some_and(|list| need_tests(list, 0) == [true])
}

/// For each condition in a bracketed list, whether it holds only when tests are built.
fn need_tests(list: Node<'_>, depth: usize) -> Vec<bool> {
    let holds = |name: Node<'_>| {
        let inner = || {
            name.next_sibling()
                .filter(|_| depth < MAX_DEPTH)
                .map(|list| need_tests(list, depth + 1))
        };
        match name.text() {
            "test" | "doctest" => true,
            "all" => inner().is_some_and(|parts| parts.contains(&true)),
            "any" => inner().is_some_and(|parts| !parts.is_empty() && !parts.contains(&false)),
            _ => false,
        }
    };
    list.children().filter(|child| child.kind() == "identifier").map(holds).collect()
}

impl Body {
    fn new(text: &str, list: Node<'_>, bytes: Range<usize>, depth: usize) -> Self {
        let leading = list.all_children().filter(|node| node.is_named());
        let inner =
            leading.take_while(|node| node.is_comment() || is_inner(node)).filter(is_inner).last();
        // A line comment holds its own line break.
        let start = inner.map_or(bytes.start, |node| node.start() + node.text().trim_end().len());
        let mut done = if start > 0 { line_end(text, start, bytes.end) } else { 0 };
        let head = bytes.start..done;
        let (mut items, mut is_test) = (Vec::<Item>::new(), false);
        let mut seen: HashMap<String, usize> = HashMap::new();
        for node in
            list.children().filter(|node| node.start() >= head.end && node.end() <= bytes.end)
        {
            let span = done..line_end(text, node.end(), bytes.end);
            match (node.kind(), items.last_mut()) {
                ("attribute_item", _) => {
                    is_test |= marks_test(node);
                    continue;
                }
                // The grammar parts a macro's call from its semicolon.
                ("empty_statement", Some(last)) => last.span.end = span.end,
                _ => {
                    let mut key = key(node);
                    let is_test = std::mem::take(&mut is_test) || key == "mod_item tests";
                    let is_body = |list: &Node<'_>| {
                        list.kind() == "declaration_list" && list.text().ends_with('}')
                    };
                    let list =
                        node.children().find(is_body).filter(|_| !is_test && depth < MAX_DEPTH);
                    let body = list.map(|list| {
                        Self::new(text, list, list.start() + 1..list.end() - 1, depth + 1)
                    });
                    let earlier =
                        seen.entry(key.clone()).and_modify(|count| *count += 1).or_default();
                    if *earlier > 0 {
                        key += &format!(" {earlier}");
                    }
                    items.push(Item {
                        span: span.clone(),
                        lead: done..node.start(),
                        key,
                        is_test,
                        body,
                    });
                }
            }
            done = span.end;
        }
        Self { head, items, tail: done..bytes.end }
    }
}

fn key(item: Node<'_>) -> String {
    let header = item
        .children()
        .filter(|child| !matches!(child.kind(), "declaration_list" | "visibility_modifier"));
    let name = match item.kind() {
        "impl_item" | "use_declaration" => Node::spell(header.flat_map(Node::tokens)),
        _ => header
            .filter(|child| child.kind().ends_with("identifier"))
            .map(Node::text)
            .take(1)
            .collect(),
    };
    format!("{} {name}", item.kind())
}

/// Moves `end` past its line, if only space or a plain comment is left on that line.
fn line_end(text: &str, end: usize, limit: usize) -> usize {
    let rest = text.get(end..limit).unwrap_or_default().trim_start_matches([' ', '\t', '\r']);
    let is_blank = rest.starts_with('\n') || rest.starts_with("// ");
    is_blank
        .then(|| rest.find('\n'))
        .flatten()
        .map_or(end, |length| limit - rest.len() + length + 1)
}

struct Splice<'c> {
    source: &'c File<'c>,
    tests: &'c File<'c>,
    out: String,
}

impl<'c> Splice<'c> {
    fn copy(&mut self, bytes: Range<usize>) {
        self.out += &self.source.text[bytes];
    }

    /// Each test item goes after the nearest item above it that both versions have, since a
    /// macro must be defined before its use. Test items that end the body still end it.
    fn body(&mut self, ours: &Body, theirs: Option<&Body>) {
        let kept = || ours.items.iter().filter(|item| !item.is_test);
        let keys: HashSet<&str> = kept().map(|item| item.key.as_str()).collect();
        let items = theirs.map_or(&[][..], |body| &body.items);
        let trailing = items.iter().rposition(|item| !item.is_test).map_or(0, |last| last + 1);
        let mut twins: HashMap<&str, &Item> = HashMap::new();
        let mut following: HashMap<Option<&str>, Vec<&Item>> = HashMap::new();
        let mut anchor = None;
        for item in &items[..trailing] {
            if item.is_test {
                following.entry(anchor).or_default().push(item);
            } else if keys.contains(item.key.as_str()) {
                anchor = Some(item.key.as_str());
                twins.insert(&item.key, item);
            }
        }
        self.docs(ours.head.clone(), theirs.map(|body| body.head.clone()));
        self.insert(following.remove(&None).unwrap_or_default());
        for item in kept() {
            let twin = twins.get(item.key.as_str());
            self.docs(item.lead.clone(), twin.map(|twin| twin.lead.clone()));
            let mut done = item.lead.end;
            if let Some(body) = &item.body {
                self.copy(done..body.head.start);
                self.body(body, twin.and_then(|twin| twin.body.as_ref()));
                done = body.tail.end;
            }
            self.copy(done..item.span.end);
            self.insert(following.remove(&Some(item.key.as_str())).unwrap_or_default());
        }
        self.insert(items[trailing..].iter().collect());
        self.copy(ours.tail.clone());
    }

    fn insert(&mut self, items: Vec<&Item>) {
        for item in items {
            // What came last may end in a line comment.
            if !self.out.is_empty() && !self.out.ends_with('\n') {
                self.out.push('\n');
            }
            self.out += &self.tests.text[item.span.clone()];
        }
    }

    /// Copies `ours`, with the docs in `theirs` instead of its own if their doctests differ.
    fn docs(&mut self, ours: Range<usize>, theirs: Option<Range<usize>>) {
        let (source, tests) = (self.source, self.tests);
        let examples =
            |file: &File<'c>, bytes: &Range<usize>| rust_examples(file.text, file.docs_in(bytes));
        let differ = |theirs: &&Range<usize>| {
            !doctest::same(examples(source, &ours), examples(tests, theirs))
        };
        let Some(theirs) = theirs.as_ref().filter(differ) else { return self.copy(ours) };
        let mut done = source.docs_in(&ours).next().map_or(ours.end, Node::start);
        self.copy(ours.start..done);
        let indent = self.out[self.out.trim_end_matches([' ', '\t']).len()..].to_owned();
        for doc in tests.docs_in(theirs) {
            self.out.extend([doc.text().trim_end_matches('\n'), "\n", &indent]);
        }
        for doc in source.docs_in(&ours) {
            self.copy(done..doc.start());
            done = ours.end
                - source.text.get(doc.end()..ours.end).unwrap_or_default().trim_start().len();
        }
        self.copy(done..ours.end);
    }
}

/// Says which files only tests build, going by the `mod` items that declare them.
pub struct Modules<'a> {
    base: &'a dyn Files,
    edits: HashMap<&'a str, &'a Edit>,
    /// For each folder, its declared modules, and whether every declaration is for tests only.
    declared: HashMap<String, HashMap<String, bool>>,
}

impl<'a> Modules<'a> {
    pub fn new(edits: &'a [Edit], base: &'a dyn Files) -> Self {
        let edits = edits.iter().map(|edit| (edit.path.as_str(), edit)).collect();
        Self { base, edits, declared: HashMap::new() }
    }

    /// Whether this file, or a module above it, is declared for tests only. `None` if no
    /// declaration was found, or the crate is itself test data.
    pub fn is_for_tests(&mut self, path: &str) -> Option<bool> {
        let mut module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs"))?;
        let mut declared = true;
        while !module.is_empty() {
            let (folder, name) = split(module);
            match self.declared_in(folder).get(name) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => declared = false,
            }
            if split(folder).1 == "src" {
                return (declared && !in_test_folder(split(folder).0)).then_some(false);
            }
            module = folder;
        }
        None
    }

    fn declared_in(&mut self, folder: &str) -> &HashMap<String, bool> {
        self.declared.entry(folder.to_owned()).or_insert_with(|| {
            let mut found = HashMap::new();
            let mut read = |text: &str| {
                let Ok(document) = RUST.parse_layout(text) else { return };
                for item in File::new(&document).root.items {
                    if let Some(name) =
                        item.key.strip_prefix("mod_item ").filter(|_| item.body.is_none())
                    {
                        *found.entry(name.to_owned()).or_insert(true) &= item.is_test;
                    }
                }
            };
            for end in [".rs", "/mod.rs", "/lib.rs", "/main.rs"] {
                let parent = format!("{folder}{end}");
                let parent = parent.trim_start_matches('/');
                if let Some(edit) = self.edits.get(parent) {
                    [&edit.old, &edit.new].into_iter().filter_map(text_of).for_each(&mut read);
                } else if let Some(bytes) = self.base.read(parent) {
                    read(&String::from_utf8_lossy(&bytes));
                }
            }
            found
        })
    }
}
