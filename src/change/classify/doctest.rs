//! Finds the examples of doctests, and moves Python's from one version of a module to another.

use std::collections::HashMap;
use std::ops::Range;

use super::names::listed;
use crate::language::{Document, Node, Part};

/// The lines of examples, each with its number.
type Lines<'a> = Vec<(u32, &'a str)>;

/// Whether two versions have the same examples, on whatever lines.
pub fn same(one: Lines<'_>, other: Lines<'_>) -> bool {
    one.into_iter().map(|(_, line)| line).eq(other.into_iter().map(|(_, line)| line))
}

/// Each `>>>` line, and the output that is expected below it.
pub fn python_examples(text: &str) -> Lines<'_> {
    let mut open = false;
    let lines = text.lines().map(|line| line.trim().trim_end_matches("\"\"\"").trim_end());
    let is_example = |(_, line): &(u32, &str)| {
        open = line.starts_with(">>>") || open && !matches!(*line, "" | "```" | "'''");
        open
    };
    (1..).zip(lines).filter(is_example).collect()
}

pub fn is_rust_doc(comment: &Node<'_>) -> bool {
    ["///", "//!", "/**", "/*!"].iter().any(|start| comment.text().starts_with(start))
}

/// The examples in these comments of Rust, with their opening fences.
pub fn rust_examples<'a, 'd>(text: &'a str, comments: impl Iterator<Item = Node<'d>>) -> Lines<'a> {
    let lines =
        |doc: Node<'_>| (doc.line()..).zip(text[doc.start() + 3..doc.end()].split_terminator('\n'));
    fenced_examples(comments.filter(is_rust_doc).flat_map(lines))
}

/// The examples that rustdoc would run in these numbered lines of Markdown.
pub fn fenced_examples<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> Lines<'a> {
    let (mut fenced, mut runs) = (false, false);
    let is_example = |(_, line): &(u32, &str)| {
        if let Some(tags) = line.strip_prefix("```").or(line.strip_prefix("~~~")) {
            let known = "rust ignore no_run should_panic compile_fail";
            let is_known =
                |tag: &str| tag.is_empty() || tag.starts_with("edition") || listed(known, tag);
            fenced = !fenced;
            runs = fenced && tags.split([',', ' ', '`']).all(is_known);
        }
        runs
    };
    lines
        .map(|(number, line)| (number, line.trim().trim_start_matches("* ")))
        .filter(is_example)
        .collect()
}

/// The examples of a docstring, which may start right after its quotes.
pub fn in_docstring(docstring: &str) -> Lines<'_> {
    python_examples(docstring.trim_start_matches(['r', '"']))
}

/// The source of `ours` with the docstrings of `theirs`, where their examples differ.
pub fn splice(ours: &Document<'_>, theirs: &Document<'_>) -> String {
    let others: HashMap<_, _> = docstrings(theirs).into_iter().collect();
    let (mut out, mut done) = (String::new(), 0);
    for (name, own) in docstrings(ours) {
        let Some(other) = others.get(&name).map(|bytes| &theirs.text[bytes.clone()]) else {
            continue;
        };
        if own.start < done || same(in_docstring(&ours.text[own.clone()]), in_docstring(other)) {
            continue;
        }
        out += &ours.text[done..own.start];
        let indent = out[out.trim_end_matches([' ', '\t']).len()..].to_owned();
        out += if other.is_empty() { "\"\"" } else { other };
        if own.is_empty() {
            out.extend(["\n", &indent]);
        }
        done = own.end;
    }
    out + &ours.text[done..]
}

/// A definition's titles and a count, since an overload or a setter shares its titles with another.
type Key<'d> = (Vec<&'d str>, usize);

/// The bytes of each docstring, or the empty range where one would go.
fn docstrings<'d>(module: &'d Document<'_>) -> Vec<(Key<'d>, Range<usize>)> {
    let bodies = module.definitions().filter_map(|definition| definition.part(Part::Body));
    let mut seen: HashMap<Vec<&str>, usize> = HashMap::new();
    let docstring = |body: Node<'d>| {
        let first = body.all_children().find(|child| !child.text().starts_with('#'))?;
        let count = seen.entry(body.titles()).and_modify(|count| *count += 1).or_default();
        let bytes = first.start()..if first.is_comment() { first.end() } else { first.start() };
        (first.is_comment() || first.starts_line()).then(|| ((body.titles(), *count), bytes))
    };
    [module.root()].into_iter().chain(bodies).filter_map(docstring).collect()
}
