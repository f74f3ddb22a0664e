//! Runs syntect over lines, and reduces its scopes to a theme's roles. For a line that is too long to
//! parse, it guesses what that line means for the ones after it.

use std::ops::Range;
use std::sync::LazyLock;

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::Spans;
use crate::console::theme::Role;
use crate::console::viewer::model::Source;

/// A grammar can take time quadratic in a line's length. Of a longer line, only a head is coloured.
const LONGEST_LINE: usize = 8 << 10;
const HEAD: usize = 1 << 10;

/// The first entry that is a prefix of a scope decides. `None` is plain text.
const ROLES: &[(&str, Option<Role>)] = &[
    ("comment", Some(Role::Comment)),
    ("constant.character.escape", Some(Role::Escape)),
    ("constant.other.placeholder", Some(Role::Escape)),
    ("constant.numeric", Some(Role::Number)),
    ("constant", Some(Role::Constant)),
    ("string.regexp", Some(Role::Escape)),
    ("string", Some(Role::String)),
    ("keyword.operator.word", Some(Role::Keyword)),
    ("keyword.operator.new", Some(Role::Keyword)),
    ("keyword.operator.expression", Some(Role::Keyword)),
    ("keyword.operator", Some(Role::Operator)),
    ("keyword", Some(Role::Keyword)),
    ("storage", Some(Role::Keyword)),
    ("entity.name.function", Some(Role::Function)),
    ("entity.name.tag", Some(Role::Function)),
    ("entity.name.constant", Some(Role::Constant)),
    ("entity.name.section", Some(Role::Heading)),
    ("entity.other.attribute-name", Some(Role::Attribute)),
    ("entity", Some(Role::Type)),
    ("support.function", Some(Role::Function)),
    ("support.macro", Some(Role::Function)),
    ("support.constant", Some(Role::Constant)),
    ("support.type", Some(Role::Type)),
    ("support.class", Some(Role::Type)),
    ("variable.function", Some(Role::Function)),
    ("variable.parameter", Some(Role::Parameter)),
    ("variable.language", Some(Role::Constant)),
    ("variable.annotation", Some(Role::Attribute)),
    ("meta.annotation", Some(Role::Attribute)),
    ("meta.decorator", Some(Role::Attribute)),
    ("punctuation.definition.template-expression", Some(Role::Escape)),
    ("punctuation.section.interpolation", Some(Role::Escape)),
    ("meta.template.expression", None),
    ("meta.interpolation", None),
    ("markup.heading", Some(Role::Heading)),
    ("markup.bold", Some(Role::Heading)),
    ("markup.raw.inline", Some(Role::String)),
    ("markup.underline.link", Some(Role::Function)),
    ("markup.quote", Some(Role::Comment)),
];

/// Loaded on the highlighting thread, and kept for the next viewer with its compiled patterns.
static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

#[derive(Clone)]
pub struct State {
    parser: ParseState,
    scopes: ScopeStack,
}

pub struct Grammars {
    roles: Vec<(Scope, Option<Role>)>,
}

impl Grammars {
    pub fn load() -> Self {
        let roles = ROLES.iter().filter_map(|(name, role)| Some((Scope::new(name).ok()?, *role)));
        Self { roles: roles.collect() }
    }

    /// The state at the top of a file, whose language its name or its first line tells.
    pub fn start(&self, source: &Source) -> State {
        let name = source.path.rsplit('/').next().unwrap_or_default();
        let extension = match name.rsplit('.').next().unwrap_or_default() {
            "mjs" | "cjs" => "js",
            "mts" | "cts" => "ts",
            "jsx" => "tsx",
            other => other,
        };
        let first = source.body(0);
        let syntax = (SYNTAXES.find_syntax_by_extension(name))
            .or_else(|| SYNTAXES.find_syntax_by_extension(extension))
            .or_else(|| {
                SYNTAXES.find_syntax_by_first_line(&first[..first.floor_char_boundary(200)])
            })
            .unwrap_or_else(|| SYNTAXES.find_syntax_plain_text());
        State { parser: ParseState::new(syntax), scopes: ScopeStack::new() }
    }

    pub fn parse(&self, state: &mut State, source: &Source, lines: Range<usize>) -> Vec<Spans> {
        let lines = lines.take_while(|&line| line < source.lines()).map(|line| source.body(line));
        let colour = |text: &str| {
            if text.len() <= LONGEST_LINE {
                return self.line(state, text);
            }
            let spans = self.line(&mut state.clone(), &text[..text.floor_char_boundary(HEAD)]);
            let inside = self.role(&state.scopes);
            self.line(state, &stand_in(text, inside));
            spans
        };
        lines.map(colour).collect()
    }

    /// A line that the grammar fails on stays plain.
    fn line(&self, state: &mut State, text: &str) -> Spans {
        let steps = state.parser.parse_line(&format!("{text}\n"), &SYNTAXES).unwrap_or_default();
        let mut spans: Vec<(usize, Option<Role>)> = Vec::new();
        let mut extend = |end: usize, scopes: &ScopeStack| {
            if end > spans.last().map_or(0, |span| span.0) {
                let role = self.role(scopes);
                spans.pop_if(|last| last.1 == role);
                spans.push((end, role));
            }
        };
        for (at, step) in steps {
            extend(at, &state.scopes);
            _ = state.scopes.apply(&step);
        }
        extend(text.len(), &state.scopes);
        spans.into()
    }

    /// The role of the innermost scope that has one.
    fn role(&self, scopes: &ScopeStack) -> Option<Role> {
        let mut inner_first = scopes.as_slice().iter().rev();
        let known =
            |scope: &Scope| self.roles.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        inner_first.find_map(known)?.1
    }
}

/// Delimiters of the comments and strings that can span lines, in most languages.
const SPANNING: [(&str, &str, Role); 5] = [
    ("/*", "*/", Role::Comment),
    ("<!--", "-->", Role::Comment),
    ("\"\"\"", "\"\"\"", Role::String),
    ("'''", "'''", Role::String),
    ("`", "`", Role::String),
];

/// A short line that closes and opens the same comments and strings as `line` does.
/// `inside` is the role of the text just before it.
pub fn stand_in(line: &str, inside: Option<Role>) -> String {
    let (mut rest, mut short) = (line.as_bytes(), String::new());
    if let Some(role @ (Role::Comment | Role::String)) = inside {
        // Python's documentation strings count as comments.
        let closers = SPANNING
            .iter()
            .filter(|spanning| spanning.2 == role || spanning.1.starts_with(['"', '\'']));
        let ends = closers.filter_map(|(_, close, _)| Some((after(rest, close)?, *close)));
        let Some((after, close)) = ends.max_by_key(|(after, _)| after.len()) else { return short };
        (rest, short) = (after, format!("{close} "));
    }
    loop {
        let spanning = SPANNING.iter().find(|(open, ..)| rest.starts_with(open.as_bytes()));
        rest = match (spanning, rest) {
            (Some((open, close, _)), _) => match after(&rest[open.len()..], close) {
                Some(after) => after,
                None => return short + open,
            },
            (None, [] | [b'/', b'/', ..] | [b'#', b' ', ..]) => return short,
            (None, [b'"', tail @ ..]) => after(tail, "\"").unwrap_or_default(),
            (None, [b'\'', tail @ ..]) => after(tail, "'").unwrap_or_default(),
            (None, [b'\\', _, tail @ ..] | [_, tail @ ..]) => tail,
        };
    }
}

/// What follows the first `close` that no backslash escapes.
fn after<'a>(mut text: &'a [u8], close: &str) -> Option<&'a [u8]> {
    while !text.starts_with(close.as_bytes()) {
        text = text.get(if *text.first()? == b'\\' { 2 } else { 1 }..)?;
    }
    text.get(close.len()..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_open_or_gets_closed_is_kept() {
        for (line, inside, expected) in [
            (r#"f("/*", '`', "\"`"); /* x */ // `"#, None, ""),
            ("a = 1; /* open", None, "/*"),
            ("still a comment", Some(Role::Comment), ""),
            ("end */ s = `open", Some(Role::Comment), "*/ `"),
            (r#"end""" + x"#, Some(Role::String), r#"""" "#),
        ] {
            assert_eq!(stand_in(line, inside), expected, "{line}");
        }
    }
}
