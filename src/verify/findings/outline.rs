//! The shape of a file: its blocks, and its tests, groups of tests and functions.
//!
//! Every search from a token is cut off after a fixed number of steps, which keeps the whole linear.

use std::ops::Range;

use super::literal::unquote;
use crate::change::classify::lex::{Code, Kind, Lang};
use crate::change::classify::names::listed;
use crate::change::classify::rust::marks_test;

pub const REACH: usize = 64;

/// A `{ }` or an indented suite. The ranges here and in `Unit` are of tokens.
pub struct Block {
    /// What introduces it, such as `if x` or `except E`.
    pub header: Range<usize>,
    pub body: Range<usize>,
    pub parent: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Test,
    /// A class, a module or a `describe`.
    Group,
    Function,
}

pub struct Unit {
    pub name: String,
    pub role: Role,
    /// With its decorators or attributes.
    pub span: Range<usize>,
    /// The token that holds its name.
    pub named_at: usize,
    pub parent: Option<usize>,
}

pub struct Outline {
    /// Both in order, so a parent comes before its children.
    pub blocks: Vec<Block>,
    pub units: Vec<Unit>,
    block_of: Vec<Option<u32>>,
    unit_of: Vec<Option<u32>>,
}

impl Outline {
    pub fn new(code: &Code<'_>) -> Self {
        let indented = matches!(code.lang, Lang::Python | Lang::Script);
        let mut blocks = if indented { suites(code) } else { braces(code) };
        let mut units: Vec<Unit> = match indented {
            true => blocks.iter().filter_map(|block| indented_unit(code, block)).collect(),
            false => (0..code.tokens.len()).filter_map(|at| braced_unit(code, at)).collect(),
        };
        units.sort_by_key(|unit| unit.span.start);
        let count = code.tokens.len();
        let block_of = nest(count, blocks.iter_mut().map(|it| (it.body.clone(), &mut it.parent)));
        let unit_of = nest(count, units.iter_mut().map(|it| (it.span.clone(), &mut it.parent)));
        Self { blocks, units, block_of, unit_of }
    }

    /// The indexes of the blocks around a token, from the inside out.
    pub fn blocks_at(&self, at: usize) -> impl Iterator<Item = usize> {
        let first = self.block_of.get(at).copied().flatten().map(|index| index as usize);
        std::iter::successors(first, |&index| self.blocks[index].parent).take(16)
    }

    /// The units around a token, from the inside out.
    pub fn units_at(&self, at: usize) -> impl Iterator<Item = &Unit> {
        let first = self.unit_of.get(at).copied().flatten().map(|index| index as usize);
        let indexes = std::iter::successors(first, |&index| self.units[index].parent);
        indexes.take(8).map(|index| &self.units[index])
    }

    /// What a token belongs to: its test, or else its outermost function, or else its group.
    pub fn home(&self, at: usize) -> Option<&Unit> {
        let with_role = |role| self.units_at(at).filter(move |unit| unit.role == role);
        let test = with_role(Role::Test).next();
        test.or_else(|| with_role(Role::Function).last()).or_else(|| self.units_at(at).next())
    }

    /// The name of a token's home; empty at the top of the file.
    pub fn home_name(&self, at: usize) -> &str {
        self.home(at).map_or("", |unit| &unit.name)
    }

    /// A unit's name and those of the units around it.
    pub fn key(&self, unit: &Unit) -> Vec<&str> {
        self.units_at(unit.named_at).map(|unit| unit.name.as_str()).collect()
    }
}

/// The innermost span of each token. Also sets each span's parent.
fn nest<'a>(
    count: usize,
    spans: impl Iterator<Item = (Range<usize>, &'a mut Option<usize>)>,
) -> Vec<Option<u32>> {
    let mut spans = spans.enumerate().peekable();
    let mut open: Vec<(usize, usize)> = Vec::new();
    let innermost = |at: usize| {
        while open.pop_if(|(_, end)| *end <= at).is_some() {}
        while let Some((index, (span, parent))) = spans.next_if(|it| it.1.0.start <= at) {
            *parent = open.last().map(|it| it.0);
            if span.end > at {
                open.push((index, span.end));
            }
        }
        open.last().map(|it| it.0 as u32)
    };
    (0..count).map(innermost).collect()
}

/// The indexes before `at` that are within the same brackets, backwards. A group is given by
/// its opening bracket.
pub fn backwards<'c>(code: &'c Code<'_>, at: usize) -> impl Iterator<Item = usize> + 'c {
    let step = |&at: &usize| {
        let previous = at.checked_sub(1)?;
        let opens = matches!(code.at(previous), "(" | "[" | "{");
        (!opens).then(|| code.partner(previous).min(previous))
    };
    std::iter::successors(step(&at), step).take(REACH)
}

/// Where the statement or list element that holds `at` ends.
pub fn statement_end(code: &Code<'_>, at: usize) -> usize {
    let continues = |next: usize| {
        code.lang != Lang::Python
            && (matches!(code.at(next), "." | "?" | ":" | "&&" | "||")
                || matches!(code.before(next, 1), "=" | "=>" | "&&" | "||" | "." | "+" | "?"))
    };
    let ends = |&next: &usize| {
        matches!(code.at(next), ";" | ")" | "]" | "}")
            || next > at && code.starts_line(next) && !continues(next)
    };
    let mut steps = code.level(at..usize::MAX).take(4 * REACH).peekable();
    let mut end = at;
    while let Some(next) = steps.next_if(|next| !ends(next)) {
        end = code.after(next);
    }
    end
}

fn suites(code: &Code<'_>) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut open: Vec<(u32, usize)> = Vec::new();
    let end = code.tokens.len();
    for (at, token) in code.tokens.iter().enumerate() {
        let Some(indent) = token.indent else { continue };
        while let Some((_, block)) = open.pop_if(|(column, _)| *column >= indent) {
            blocks[block].body.end = at;
        }
        let next_line = (at + 1..).find(|&next| code.starts_line(next)).unwrap_or(end);
        let body = if code.lang == Lang::Python {
            let openers =
                "def class async if elif else for while try except finally with match case";
            let colon = code.level(at..next_line).find(|&next| code.at(next) == ":");
            colon.filter(|_| listed(openers, token.text)).map(|colon| (colon, colon + 1))
        } else {
            let deeper = code.tokens.get(next_line).is_some_and(|next| next.indent > Some(indent));
            deeper.then_some((next_line, next_line))
        };
        if let Some((header_end, start)) = body {
            open.push((indent, blocks.len()));
            blocks.push(Block { header: at..header_end, body: start..end, parent: None });
        }
    }
    blocks
}

fn braces(code: &Code<'_>) -> Vec<Block> {
    let block = |open: usize| {
        let mut start = open;
        for at in backwards(code, open) {
            // Go's headers hold `;` and `,`.
            if code.at(at) == "{" || matches!(code.at(at), ";" | ",") && code.lang != Lang::Go {
                break;
            }
            start = at;
            if code.starts_line(at) && !matches!(code.at(at), "&&" | "||" | ".") {
                break;
            }
        }
        Block { header: start..open, body: code.inside(open), parent: None }
    };
    (0..code.tokens.len()).filter(|&at| code.at(at) == "{").map(block).collect()
}

fn unit(code: &Code<'_>, role: Role, span: Range<usize>, named_at: usize) -> Unit {
    let text = code.at(named_at);
    let name = if code.is(named_at, Kind::Text) { unquote(text) } else { text.to_owned() };
    Unit { name: crate::util::text::one_line(&name, 200), role, span, named_at, parent: None }
}

fn function_role(is_test: bool) -> Role {
    if is_test { Role::Test } else { Role::Function }
}

fn indented_unit(code: &Code<'_>, block: &Block) -> Option<Unit> {
    let at = block.header.start + usize::from(matches!(code.at(block.header.start), "async" | "@"));
    let at = at + if code.at(at) == "RSpec" { 2 } else { 0 };
    let by_name = |at: usize| (function_role(code.at(at).starts_with("test")), at);
    let (role, named_at) = match code.at(at) {
        "def" | "function" | "sub" => by_name(at + 1),
        "class" | "describe" | "context" => (Role::Group, at + 1),
        "it" | "xit" | "test" | "specify" if code.is(at + 1, Kind::Text) => (Role::Test, at + 1),
        _ if code.reads(at + 1, &["(", ")", "{"]) => by_name(at),
        _ => return None,
    };
    let lines_above = backwards(code, block.header.start).filter(|&at| code.starts_line(at));
    let decorators = lines_above.take_while(|&at| code.lang == Lang::Python && code.at(at) == "@");
    let start = decorators.last().unwrap_or(block.header.start);
    Some(unit(code, role, start..block.body.end, named_at))
}

fn braced_unit(code: &Code<'_>, at: usize) -> Option<Unit> {
    if !code.is(at, Kind::Word) {
        return None;
    }
    match (code.lang, code.at(at)) {
        (Lang::Rust, "fn" | "mod") if code.is(at + 1, Kind::Word) => {
            let start = declaration_start(code, at);
            let mut attributes = code.level(start..at).filter(|&at| code.at(at) == "[");
            let is_test = attributes.any(|at| code.at(at + 1) != "cfg" && marks_test(code, at));
            let role = if code.at(at) == "mod" { Role::Group } else { function_role(is_test) };
            Some(unit(code, role, start..body_end(code, at)?, at + 1))
        }
        (Lang::Go, "func") if code.starts_line(at) => {
            let name = if code.at(at + 1) == "(" { code.after(at + 1) } else { at + 1 };
            let is_test =
                ["Test", "Example", "Fuzz"].iter().any(|it| code.at(name).starts_with(it));
            let role = function_role(is_test && code.at(name) != "TestMain");
            let end = body_end(code, at)?;
            (code.is(name, Kind::Word) && name < end).then(|| unit(code, role, at..end, name))
        }
        (Lang::Js, _) => titled(code, at).or_else(|| arrow(code, at)).or_else(|| method(code, at)),
        (Lang::Braces, "class") if code.is(at + 1, Kind::Word) => {
            Some(unit(code, Role::Group, declaration_start(code, at)..body_end(code, at)?, at + 1))
        }
        (Lang::Braces, _) => method(code, at),
        _ => None,
    }
}

fn declaration_start(code: &Code<'_>, at: usize) -> usize {
    backwards(code, at).take_while(|&at| !matches!(code.at(at), ";" | "{")).last().unwrap_or(at)
}

fn body_end(code: &Code<'_>, from: usize) -> Option<usize> {
    let ends = |&at: &usize| {
        matches!(code.at(at), "{" | ";" | "}")
            && !matches!(code.before(at, 1), "interface" | "struct")
    };
    let open = code.level(from..usize::MAX).take(4 * REACH).find(ends)?;
    (code.at(open) == "{").then(|| code.after(open))
}

/// `test("title", ...)`, with any of `.skip`, `.each(...)` and the like between.
fn titled(code: &Code<'_>, at: usize) -> Option<Unit> {
    let role = match code.at(at) {
        "it" | "test" | "specify" | "xit" | "xtest" | "fit" => Role::Test,
        "describe" | "suite" | "context" | "xdescribe" | "fdescribe" => Role::Group,
        _ => return None,
    };
    let mut open = at + 1;
    for _ in 0..6 {
        if code.at(open) == "." {
            open += 2;
        } else if matches!(code.at(open), "(") && code.at(code.after(open)) == "("
            || code.at(open).starts_with('`')
        {
            open = code.after(open);
        }
    }
    // `pattern.test("text")` has one argument.
    let has_body = code.level(code.inside(open)).take(REACH).any(|at| code.at(at) == ",");
    let is_call = code.at(open) == "(" && (has_body || code.before(at, 1) != ".");
    let is_titled = code.is(open + 1, Kind::Text) || has_body && code.before(at, 1) != "function";
    (is_call && is_titled).then(|| unit(code, role, at..code.after(open), open + 1))
}

/// `name = (...) => ...` or `name = function (...) {...}`.
fn arrow(code: &Code<'_>, at: usize) -> Option<Unit> {
    let value = at + 2 + usize::from(code.at(at + 2) == "async");
    let is_function = code.at(value) == "function" || code.at(code.after(value)) == "=>";
    (code.at(at + 1) == "=" && is_function)
        .then(|| unit(code, Role::Function, at..statement_end(code, at), at))
}

/// `name(...) {`, perhaps with a return type or `throws` before the brace.
fn method(code: &Code<'_>, at: usize) -> Option<Unit> {
    let after = code.after(at + 1);
    let keywords = "if for foreach while switch catch function using lock synchronized try return";
    if code.at(at + 1) != "(" || !matches!(code.at(after), "{" | ":" | "throws") {
        return None;
    }
    let end = body_end(code, after).filter(|_| !listed(keywords, code.at(at)))?;
    if code.lang == Lang::Js {
        let typed = code.at(after) == "{" || code.before(at, 1) == "function";
        return typed.then(|| unit(code, Role::Function, at..end, at));
    }
    if code.at(at).starts_with("TEST") && at + 2 < after - 1 {
        return Some(unit(code, Role::Test, at..end, after - 2));
    }
    let start = declaration_start(code, at);
    let annotations = "Test ParameterizedTest Fact Theory TestMethod TestCase";
    let annotated = code
        .level(start..at)
        .any(|at| matches!(code.at(at), "@" | "[") && listed(annotations, code.at(at + 1)));
    Some(unit(code, function_role(annotated || code.at(at).starts_with("test")), start..end, at))
}
