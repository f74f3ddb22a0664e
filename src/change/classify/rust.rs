//! Telling a Rust file's tests from its source, and joining the halves of two versions.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::lex::{Code, Kind, Lang, Token};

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

pub struct File<'a> {
    code: Code<'a>,
    root: Body,
}

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Self {
        let code = Code::new(Lang::Rust, text);
        let root = body(&code, 0..code.tokens.len(), 0..text.len(), 0);
        Self { code, root }
    }

    pub fn text(&self) -> &'a str {
        self.code.text
    }

    /// Whether the file starts with `#![cfg(test)]`.
    pub fn is_all_tests(&self) -> bool {
        let code = &self.code;
        std::iter::successors(Some(0), |&at| Some(code.after(at + 2)))
            .take_while(|&at| code.reads(at, &["#", "!", "["]))
            .any(|at| marks_test(code, at + 2))
    }

    /// Each `mod name;` at the top level, and whether only tests build it.
    pub fn modules(&self) -> impl Iterator<Item = (&str, bool)> {
        let items = self.root.items.iter().filter(|item| item.body.is_none());
        items.filter_map(|item| Some((item.key.strip_prefix("mod ")?, item.is_test)))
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

    /// The test items and the lines of doctests.
    pub fn tests(&self) -> (Vec<&str>, Vec<&str>) {
        let items = self.test_spans().into_iter().map(|span| self.code.text[span].trim());
        (items.collect(), examples(&self.code.comments).into_iter().map(|it| it.1).collect())
    }

    pub fn without_tests(&self) -> String {
        let mut source = String::new();
        let mut done = 0;
        for span in self.test_spans() {
            source += &self.code.text[done..span.start];
            done = span.end;
        }
        source + &self.code.text[done..]
    }

    /// This version's source with the tests and doctests of `other`.
    pub fn with_tests_of(&self, other: &File<'_>) -> String {
        let mut splice = Splice { source: &self.code, tests: &other.code, out: String::new() };
        splice.body(&self.root, Some(&other.root));
        splice.out
    }
}

fn is_doc(comment: &Token<'_>) -> bool {
    ["///", "//!", "/**", "/*!"].iter().any(|start| comment.text.starts_with(start))
}

/// The lines of the doctests in these comments, with their opening fences and line numbers.
pub fn examples<'a>(comments: &[Token<'a>]) -> Vec<(u32, &'a str)> {
    let docs = comments.iter().filter(|comment| is_doc(comment));
    fenced_examples(docs.flat_map(|doc| (doc.line..).zip(doc.text[3..].lines())))
}

/// The same in numbered lines of Markdown.
pub fn fenced_examples<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> Vec<(u32, &'a str)> {
    let mut found = Vec::new();
    let (mut fenced, mut runs) = (false, false);
    for (number, line) in lines {
        let line = line.trim().trim_start_matches("* ");
        if let Some(tags) = line.strip_prefix("```").or(line.strip_prefix("~~~")) {
            let known = "rust ignore no_run should_panic compile_fail";
            fenced = !fenced;
            runs = fenced
                && tags.split([',', ' ', '`']).all(|tag| {
                    tag.is_empty() || tag.starts_with("edition") || super::listed(known, tag)
                });
        }
        if runs {
            found.push((number, line));
        }
    }
    found
}

/// Whether the attribute whose `[` is at `open` keeps its item out of builds without tests.
pub fn marks_test(code: &Code<'_>, open: usize) -> bool {
    if code.reads(open + 1, &["cfg", "("]) {
        return needs_test(code, open + 3, 0);
    }
    let name = code.level(code.inside(open)).take_while(|&at| !matches!(code.at(at), "(" | "="));
    let names = "test rstest test_case quickcheck proptest wasm_bindgen_test";
    name.last().is_some_and(|at| super::listed(names, code.at(at)))
}

fn needs_test(code: &Code<'_>, at: usize, depth: usize) -> bool {
    let parts = || code.split(code.inside(at + 1), ",").into_iter();
    let holds = |part: Range<usize>| needs_test(code, part.start, depth + 1);
    match code.at(at) {
        "test" | "doctest" => true,
        "all" if depth < MAX_DEPTH => parts().any(holds),
        "any" if depth < MAX_DEPTH => parts().next().is_some() && parts().all(holds),
        _ => false,
    }
}

fn body(code: &Code<'_>, tokens: Range<usize>, bytes: Range<usize>, depth: usize) -> Body {
    let mut at = tokens.start;
    let mut done = bytes.start;
    while at < tokens.end && code.reads(at, &["#", "!", "["]) {
        at = code.after(at + 2).min(tokens.end);
        done = code.tokens[at - 1].end();
    }
    let limit = |at: usize| if at < tokens.end { code.tokens[at].start } else { bytes.end };
    let inner = |comment: &&Token<'_>| is_doc(comment) && comment.text.as_bytes()[2] == b'!';
    done = comments_in(code, done..limit(at)).iter().rfind(inner).map_or(done, Token::end);
    if done > 0 {
        done = line_end(code, done, limit(at));
    }
    let head = bytes.start..done;
    let mut items = Vec::new();
    let mut seen: HashMap<String, usize> = HashMap::new();
    while at < tokens.end {
        let mut is_test = false;
        while at < tokens.end && code.reads(at, &["#", "["]) {
            is_test |= marks_test(code, at + 1);
            at = code.after(at + 1);
        }
        if at >= tokens.end {
            break;
        }
        let (mut key, last) = header(code, at..tokens.end);
        is_test |= key == "mod tests";
        let next = code.after(last).min(tokens.end);
        let span = done..line_end(code, code.tokens[next - 1].end(), limit(next));
        let holds_items = ["mod ", "impl ", "trait "].iter().any(|start| key.starts_with(start));
        let closed = code.at(last) == "{" && code.at(next - 1) == "}";
        let body = (holds_items && closed && !is_test && depth < MAX_DEPTH).then(|| {
            let bytes = code.tokens[last].end()..code.tokens[next - 1].start;
            body(code, last + 1..next - 1, bytes, depth + 1)
        });
        let earlier = seen.entry(key.clone()).or_default();
        if *earlier > 0 {
            key += &format!(" {earlier}");
        }
        *earlier += 1;
        let lead = done..code.tokens[at].start;
        (at, done) = (next, span.end);
        items.push(Item { span, lead, key, is_test, body });
    }
    Body { head, items, tail: done..bytes.end }
}

/// The key of the item that starts `range`, and the index of its `{` or its last token.
fn header(code: &Code<'_>, range: Range<usize>) -> (String, usize) {
    let keywords = "fn mod impl trait struct enum union type use static const macro_rules";
    let keyword = code
        .level(range.clone())
        .take_while(|&at| !matches!(code.at(at), "{" | ";"))
        .find(|&at| {
            let qualifies = code.at(at) == "const"
                && matches!(code.at(at + 1), "fn" | "unsafe" | "async" | "extern");
            code.is(at, Kind::Word) && super::listed(keywords, code.at(at)) && !qualifies
        })
        .unwrap_or(range.start);
    let word = code.at(keyword);
    let to_semicolon = matches!(word, "use" | "static" | "const" | "type");
    let last = code
        .level(keyword..range.end)
        .find(|&at| code.at(at) == ";" || code.at(at) == "{" && !to_semicolon)
        .unwrap_or(range.end - 1);
    let named = match word {
        "impl" | "use" => last,
        _ => (keyword + if code.at(keyword + 1) == "!" { 3 } else { 2 }).min(last),
    };
    let words: Vec<&str> = code.slice(keyword..named).iter().map(|token| token.text).collect();
    (words.join(" "), last)
}

fn comments_in<'c, 'a>(code: &'c Code<'a>, bytes: Range<usize>) -> &'c [Token<'a>] {
    let from = |offset: usize| code.comments.partition_point(|comment| comment.start < offset);
    code.comments.get(from(bytes.start)..from(bytes.end)).unwrap_or_default()
}

/// The end of the line at `from`, if only space or a plain line comment is left on it.
fn line_end(code: &Code<'_>, from: usize, limit: usize) -> usize {
    let gap = code.text.get(from..limit).unwrap_or_default();
    match gap.split_once('\n') {
        Some((rest, _)) if rest.trim().is_empty() || rest.trim_start().starts_with("// ") => {
            from + rest.len() + 1
        }
        _ => from,
    }
}

struct Splice<'c> {
    source: &'c Code<'c>,
    tests: &'c Code<'c>,
    out: String,
}

impl Splice<'_> {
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
        let own = comments_in(self.source, ours.clone());
        let other = theirs.map_or(own, |bytes| comments_in(self.tests, bytes));
        if examples(own).iter().map(|it| it.1).eq(examples(other).iter().map(|it| it.1)) {
            return self.copy(ours);
        }
        let mut old_docs = own.iter().filter(|comment| is_doc(comment)).peekable();
        let mut done = old_docs.peek().map_or(ours.end, |first| first.start);
        self.copy(ours.start..done);
        let indent = self.out[self.out.trim_end_matches([' ', '\t']).len()..].to_owned();
        for doc in other.iter().filter(|comment| is_doc(comment)) {
            self.out.extend([doc.text, "\n", &indent]);
        }
        for doc in old_docs {
            self.copy(done..doc.start);
            done = ours.end - self.source.text[doc.end()..ours.end].trim_start().len();
        }
        self.copy(done..ours.end);
    }
}
