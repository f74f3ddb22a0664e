//! Makes the mutants of one statement.
//!
//! A strong mutant is one of the mistakes that get made: a wrong value, boundary, condition or
//! operator, or a statement that is left out. Each must be noticed. A weak one only empties a value,
//! and is tried where a line has too few strong ones.

use std::ops::Range;

use itertools::Itertools;

use super::statements::Statement;
use crate::language::{Mutation, Node, Part, Tag};
use crate::secret;
use crate::util::text::one_line;
use crate::util::text::words::listed;

const OPERATORS: &[(&str, &str)] = &[
    ("<", "<="),
    ("<=", "<"),
    (">", ">="),
    (">=", ">"),
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("in", "not in"),
    ("not in", "in"),
    ("is", "is not"),
    ("is not", "is"),
    ("+", "-"),
    ("-", "+"),
    ("*", "/"),
    ("/", "*"),
    ("//", "*"),
    ("%", "*"),
    ("**", "*"),
    ("<<", ">>"),
    (">>", "<<"),
    ("&", "|"),
    ("|", "&"),
    ("^", "|"),
    ("+=", "-="),
    ("-=", "+="),
    ("*=", "/="),
    ("/=", "*="),
    ("|=", "&="),
    ("&=", "|="),
    ("++", "--"),
    ("--", "++"),
    ("..=", ".."),
    ("...", ".."),
];
const OPPOSITES: &[(&str, &str)] = &[
    ("min", "max"),
    ("any", "all"),
    ("some", "every"),
    ("floor", "ceil"),
    ("any?", "all?"),
    ("is_some", "is_none"),
    ("is_ok", "is_err"),
    ("startswith", "endswith"),
    ("startsWith", "endsWith"),
    ("starts_with", "ends_with"),
    ("HasPrefix", "HasSuffix"),
    ("start_with?", "end_with?"),
];
/// Calls that give back their receiver or their first argument, cleaned up or cut down.
const ADJUSTMENTS: &str = "strip lstrip rstrip trim trimStart trimEnd trim_start trim_end TrimSpace \
    Trim TrimPrefix TrimSuffix TrimLeft TrimRight trim_matches trim_start_matches trim_end_matches \
    removeprefix removesuffix chomp lower upper casefold toLowerCase toUpperCase to_lowercase \
    to_uppercase to_ascii_lowercase ToLower ToUpper downcase upcase replace replaceAll ReplaceAll \
    gsub filter select reject compact uniq sort sorted toSorted reverse reversed rev slice take skip \
    abs round floor ceil min max clamp escape quote unquote encodeURIComponent decodeURIComponent \
    QueryEscape normalize normpath deepcopy dbg";
/// Calls that take a set of characters, to which one more would make no difference.
const TAKE_CHARACTERS: &str =
    "strip lstrip rstrip tr squeeze delete Trim TrimLeft TrimRight ContainsAny IndexAny";
/// Receivers that are namespaces, so that it is the argument which the call adjusts.
const NAMESPACES: &str = "Math math strings bytes url html re shlex copy np os.path urllib.parse";

/// Replaces some bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub span: Range<usize>,
    pub text: String,
}

pub struct Candidate {
    pub replacement: Replacement,
    /// The new text as a person would write it.
    pub shown: String,
    /// Completes "The tests still pass".
    pub change: String,
    pub lines: Range<u32>,
    pub is_strong: bool,
    /// For a mutant that shifts the boundary of a branch, code that crashes just where that makes a
    /// difference. If a test gets there and passes either way, both sides agree at the boundary.
    pub trap: Option<Replacement>,
}

/// Quotes code for a sentence.
pub fn quoted(code: &str) -> String {
    format!("`{}`", one_line(&secret::mask(code).lines().map(str::trim).join(" "), 48))
}

/// The mutants of the statement's own text, the most telling first. `is_new` says whether the patch
/// wrote some code, since a mutant of what was there before is weak.
pub fn of<'d>(
    statement: &Statement<'d>,
    mutation: &Mutation,
    is_new: &dyn Fn(Node<'d>) -> bool,
) -> Vec<Candidate> {
    let mut maker = Maker { mutation, made: Vec::new() };
    let (mut nodes, mut skipped_until, mut wording_until) = (Vec::new(), 0, 0);
    for &node in &statement.nodes {
        if node.is(Tag::Ignored) && !node.is(Tag::Binary) && node.size() < 8 || node.is(Tag::Import)
        {
            skipped_until = skipped_until.max(node.end());
        }
        if node.is(Tag::Wording) {
            wording_until = wording_until.max(node.end());
        }
        if node.is(Tag::String) && node.start() < wording_until {
            skipped_until = skipped_until.max(node.end());
        }
        if node.start() >= skipped_until && (node.start() >= wording_until || node.is_literal()) {
            nodes.push(node);
        }
    }
    nodes.iter().for_each(|&node| maker.condition(node, is_new(node)));
    maker.drop_statement(statement, is_new(statement.node));
    for &node in &nodes {
        maker.operator(node, statement, node.parent().is_some_and(is_new));
        maker.literal(node, is_new(node));
        maker.call(node, is_new);
        maker.discard(node, is_new);
    }
    nodes.iter().for_each(|&node| maker.empty_value(node));
    maker.made
}

struct Maker<'a> {
    mutation: &'a Mutation,
    made: Vec<Candidate>,
}

impl Maker<'_> {
    /// `template` may name the node's text as `CODE`.
    fn replace(&mut self, node: Node<'_>, template: &str, shown: &str, is_strong: bool) {
        let change = format!("with {} for {}", quoted(shown), quoted(node.text()));
        let text = if template == shown {
            shown.to_owned()
        } else {
            template.replace("CODE", node.text())
        };
        self.made.push(Candidate {
            trap: self.trap(node, &text),
            replacement: Replacement { span: node.span(), text },
            shown: shown.to_owned(),
            change,
            lines: node.line()..node.last_line() + 1,
            is_strong,
        });
    }

    fn trap(&self, node: Node<'_>, text: &str) -> Option<Replacement> {
        let comparison = node.parent().filter(|it| listed("< <= > >=", it.operator()))?;
        let joins = |around: &Node<'_>| {
            around.is_any(&[Tag::Wrapper, Tag::Not]) || listed("&& || and or", around.operator())
        };
        let condition = comparison.ancestors().take_while(joins).last().unwrap_or(comparison);
        // The trap evaluates the operands more than once.
        let is_pure = comparison.descendants().all(|part| {
            (!part.is(Tag::Call) || listed("len size length", part.name()))
                && !part.is(Tag::Assignment)
                && !listed("++ -- := <- await yield", part.text())
        });
        let is_branch = condition.parent()?.part(Part::Condition) == Some(condition);
        let (code, at) = (comparison.text(), node.start() - comparison.start());
        let other = [&code[..at], text, &code[at + node.text().len()..]].concat();
        let filled = self.mutation.trap.split("CODE").map(|part| part.replace("OTHER", &other));
        (is_pure && is_branch && node.is_any(&[Tag::Operator, Tag::Number]))
            .then(|| Replacement { span: comparison.span(), text: filled.format(code).to_string() })
    }

    fn swap(&mut self, node: Node<'_>, text: &str, is_strong: bool) {
        self.replace(node, text, text, is_strong);
    }

    fn force(&mut self, condition: Node<'_>, truth: bool, is_strong: bool) {
        let (condition, truth) = (without_parentheses(condition), usize::from(truth));
        if !condition.is(Tag::Ignored) && condition.value().is_none() {
            self.replace(
                condition,
                self.mutation.forced[truth],
                self.mutation.truth[truth],
                is_strong,
            );
        }
    }

    fn condition(&mut self, node: Node<'_>, is_new: bool) {
        let of_branch = node.parent().filter(|parent| parent.is(Tag::Branch));
        if of_branch.is_some_and(|branch| branch.part(Part::Condition) == Some(node))
            || node.is(Tag::Guard)
        {
            self.force(node, false, is_new);
            self.force(node, true, is_new);
        } else if node.is(Tag::Repeat) {
            self.force(node, false, is_new);
        }
        // Each operand of `and` or `or` must matter, so each is given the value that has no effect.
        let neutral = match node.operator() {
            "&&" | "and" => Some(true),
            "||" | "or" | "??" => Some(false),
            _ => None,
        };
        for operand in node.children().filter(|_| neutral.is_some() && !node.is(Tag::Ignored)) {
            let is_chain = without_parentheses(operand).operator() == node.operator();
            match (node.operator(), neutral) {
                _ if is_chain || operand.value().is_some() => {}
                ("??", _) => self.swap(operand, self.mutation.nothing, is_new),
                (_, truth) => self.force(operand, truth == Some(true), is_new),
            }
        }
    }

    fn drop_statement(&mut self, statement: &Statement<'_>, is_new: bool) {
        let (node, inner) = (statement.node, statement.node.unwrapped());
        let is_decorator = node.is(Tag::Decorator);
        let leaves = inner.is_any(&[Tag::Return, Tag::Jump]);
        if !is_decorator && !node.is(Tag::Droppable) && !statement.is_empty_method()
            || leaves && changes_nothing(node, inner)
            || first_binds(inner)
            || inner.part(Part::Value).is_some() && inner.is(Tag::Return) && is_whole_branch(node)
        {
            return;
        }
        let is_cut_out = is_decorator || node.is(Tag::Function) && self.mutation.switch.is_some();
        let template = if is_cut_out { "" } else { self.mutation.dropped };
        let is_simple = statement.children.is_empty() && !inner.is_any(&[Tag::Return, Tag::Branch]);
        self.replace(node, template, "", is_new && is_simple);
        if let Some(made) = self.made.last_mut() {
            made.change =
                format!("without {}", quoted(node.text().lines().next().unwrap_or_default()));
        }
    }

    fn operator(&mut self, node: Node<'_>, statement: &Statement<'_>, is_new: bool) {
        let Some(operation) = node.parent().filter(|_| node.is(Tag::Operator)) else { return };
        let swapped = match node.text() {
            ".." if self.mutation.switch.is_some() => Some("..="),
            ".." => Some("..."),
            text => OPERATORS.iter().find(|(from, _)| *from == text).map(|(_, to)| *to),
        };
        let is_boundary =
            node.text().trim_end_matches('=').len() == 1 && node.text().starts_with(['<', '>']);
        let joins_text = operation.children().any(|operand| operand.is(Tag::String))
            && listed("+ += % *", node.text());
        // A condition that is forced both ways needs no negation too.
        let is_forced = |made: &Candidate| made.replacement.span == operation.span();
        let is_covered = !is_boundary
            && !listed("+ - * / & |", node.text())
            && self.made.iter().rev().take(16).any(is_forced);
        if let Some(swapped) = swapped.filter(|_| !joins_text && !is_covered)
            && !(is_boundary && only_clamps(operation, statement))
        {
            self.swap(node, swapped, is_new);
        }
    }

    fn literal(&mut self, node: Node<'_>, is_new: bool) {
        let text = node.text();
        if let Some(truth) = self.mutation.truth.iter().position(|truth| *truth == text) {
            if node.is_named() && node.parent().is_none_or(|parent| !parent.is(Tag::String)) {
                self.swap(node, self.mutation.truth[1 - truth], is_new);
            }
        } else if node.is(Tag::Number) {
            let next =
                text.replace('_', "").parse::<u64>().ok().and_then(|number| number.checked_add(1));
            // As a marker for "none", -2 would serve as well as -1.
            let is_marker = node.parent().filter(|it| it.text() == "-1").is_some_and(|number| {
                number.is(Tag::Outcome) || number.parent().is_some_and(|it| it.is(Tag::Binary))
            });
            let next = if is_marker { Some(0) } else { next };
            let one = if text.contains('.') { "1.0" } else { "1" };
            // One more would take a rate out of its range, which even a loose test notices.
            let rate = text.parse::<f64>().ok().filter(|rate| 0.0 < *rate && *rate < 1.0);
            let other =
                next.map(|next| next.to_string()).or(rate.map(|it| format!("{:?}", it / 2.0)));
            self.swap(node, &other.unwrap_or_else(|| format!("({text} + {one})")), is_new);
        } else if node.is(Tag::String)
            && !is_key(node)
            && let Some(other) = self.other_string(node)
        {
            self.swap(node, &other, is_new);
        }
    }

    /// A string, a character, a pattern or a symbol with another content.
    fn other_string(&self, node: Node<'_>) -> Option<String> {
        let text = node.text();
        let quoted = text.trim_start_matches(|sign: char| sign.is_alphabetic() || sign == '#');
        let prefix = &text[..text.len() - quoted.len()];
        let is_triple =
            quoted.len() >= 6 && listed("\"\"\" '''", quoted.get(..3).unwrap_or_default());
        let takes_characters =
            |call: Node<'_>| call.is(Tag::Call) && listed(TAKE_CHARACTERS, call.name());
        let opening = match quoted.chars().next()? {
            '\'' if self.mutation.switch.is_some() => {
                return Some(format!("{prefix}'{}'", if quoted == "'X'" { 'Y' } else { 'X' }));
            }
            _ if is_triple => 3,
            quote @ ('"' | '\'') if node.ancestors().nth(1).is_some_and(takes_characters) => {
                return Some(format!("{prefix}{quote}XX{quote}"));
            }
            // In the tag of a field of Go, it is the name in `json:"name"` that counts.
            '`' if self.mutation.switch.is_some() => quoted.find(":\"").map_or(1, |at| at + 2),
            // The body of a here-document starts with its line break.
            '"' | '\'' | '`' | '\n' => 1,
            '/' | ':' if prefix.is_empty() && node.is(Tag::Outcome) => 1,
            _ => return None,
        };
        Some(format!("{prefix}{}XX{}", &quoted[..opening], &quoted[opening..]))
    }

    fn call<'d>(&mut self, node: Node<'d>, is_new: &dyn Fn(Node<'d>) -> bool) {
        let Some(name) = node.part(Part::Name).filter(|name| node.is(Tag::Call) && is_new(*name))
        else {
            return;
        };
        let arguments = node.arguments();
        let receiver = node.part(Part::Receiver).filter(|it| !listed(NAMESPACES, it.text()));
        let is_statement = node.parent().is_some_and(|parent| {
            parent.is_any(&[Tag::Droppable, Tag::Block]) && !parent.is(Tag::Return)
        });
        let is_aggregate =
            listed("min max", name.text()) && arguments.len() + usize::from(receiver.is_some()) < 2;
        if listed(ADJUSTMENTS, name.text())
            && !is_aggregate
            && !is_statement
            && !receiver.is_some_and(|it| listed("self this", it.text()))
        {
            let plain = arguments.iter().copied().find(|argument| argument.value().is_none());
            if let Some(kept) = receiver.or(plain).filter(|kept| !kept.is(Tag::Keyword)) {
                let text = if kept.is(Tag::Binary) {
                    format!("({})", kept.text())
                } else {
                    kept.text().to_owned()
                };
                self.swap(node, &text, true);
                if let Some(made) = self.made.last_mut() {
                    made.change = format!("without the call to {}", quoted(name.text()));
                    made.lines.start = name.line();
                }
            }
        }
        let mut both_ways = OPPOSITES.iter().flat_map(|&(one, other)| [(one, other), (other, one)]);
        if let Some((_, opposite)) = both_ways.find(|(from, _)| *from == name.text()) {
            self.swap(name, opposite, true);
        }
    }

    /// A fallback is a branch that no probe can see, so its mutant crashes where it is taken.
    fn discard<'d>(&mut self, node: Node<'d>, is_new: &dyn Fn(Node<'d>) -> bool) {
        if node.is(Tag::Discard)
            && let Some(subject) = node.part(Part::Subject).filter(|subject| is_new(*subject))
            && let Some(crashing) = self.mutation.crashing_discard
            && !node.descendants().any(|it| it.is(Tag::Raise) && it.start() > subject.start())
        {
            let (before, rest) = node.text().split_at(subject.start() - node.start());
            self.swap(node, &crashing(before, &rest[subject.text().len()..]), true);
            if let Some(made) = self.made.last_mut() {
                made.change = "with a crash in place of this fallback".to_owned();
                made.lines.start = subject.line();
            }
        }
    }

    fn empty_value(&mut self, node: Node<'_>) {
        let Mutation { nothing, nothing_shown, something, switch, .. } = *self.mutation;
        let is_keyed =
            node.parent().is_some_and(|parent| parent.is_any(&[Tag::Keyword, Tag::Pair]));
        if node.is(Tag::MemberEntry) {
            self.swap(node, "...{}", false);
            if let Some(made) = self.made.last_mut() {
                (made.shown, made.change) =
                    (String::new(), format!("without {}", quoted(node.text())));
            }
        }
        // A compiler refuses most of these at no cost, so a compiled language can afford more.
        let is_entry = node.is(Tag::Entry) && (is_keyed || node.starts_line() || switch.is_some());
        if !node.is(Tag::Outcome) && !is_entry
            || node.is_any(&[Tag::Closure, Tag::Keyword, Tag::Pair])
            || node.unwrapped().is(Tag::Raise)
            || node.is(Tag::Block) && node.is_literal()
        {
            return;
        }
        let is_empty = node.is(Tag::Call)
            && node.arguments().is_empty()
            && listed("new default vec", node.name())
            || switch.is_some()
                && ["{}", "(nil)"]
                    .iter()
                    .any(|end| node.text().strip_suffix(end).is_some_and(is_plain_name));
        match (node.value().as_deref(), node.name()) {
            (Some("null"), _) if node.is(Tag::Outcome) => {
                self.replace(node, something[0], something[1], false)
            }
            (Some(_), _) if !node.is(Tag::Outcome) || !listed("{} []", node.text()) => {}
            _ if is_empty || node.text().starts_with(['*', '.']) && switch.is_none() => {}
            (_, "Ok" | "Err") if node.is(Tag::Call) => {
                if node.text() != "Ok(())" {
                    self.swap(node, &format!("Ok({nothing_shown})"), false);
                }
            }
            _ if switch.is_some() && returns_result(node) => {
                self.swap(node, &format!("Ok({nothing_shown})"), false);
            }
            _ => self.replace(node, nothing, nothing_shown, false),
        }
    }
}

fn is_plain_name(text: &str) -> bool {
    text.chars().all(|sign| sign.is_alphanumeric() || "_.".contains(sign))
}

/// Whether a function of Rust gives this value back as its `Result`, which has no default.
fn returns_result(value: Node<'_>) -> bool {
    let is_callable = |around: &Node<'_>| around.is_any(&[Tag::Function, Tag::Closure]);
    value.ancestors().find(is_callable).is_some_and(|function| {
        let is_returned =
            |parent: Node<'_>| parent.is(Tag::Return) || function.part(Part::Body) == Some(parent);
        let result = function.text_of(Part::Value);
        (result.contains("Result<") || result.ends_with("::Result"))
            && value.parent().is_some_and(is_returned)
    })
}

pub fn without_parentheses(mut node: Node<'_>) -> Node<'_> {
    while node.is(Tag::Wrapper)
        && node.text().starts_with('(')
        && !node.all_children().any(|sign| sign.is(Tag::Significant))
        && let Some(inside) = node.children().next()
    {
        node = inside;
    }
    node
}

/// Whether this string names an entry of a map. Its value has the mutant that tells more.
fn is_key(string: Node<'_>) -> bool {
    string.parent().is_some_and(|pair| pair.is(Tag::Pair) && pair.part(Part::Key) == Some(string))
}

/// Whether the statement is all that an `if` runs, so that dropping it repeats a forced condition.
fn is_whole_branch(statement: Node<'_>) -> bool {
    let holds_only_it = |around: &Node<'_>| around.is(Tag::Block) && around.children().count() == 1;
    let mut further = statement.ancestors().skip_while(holds_only_it);
    further.next().is_some_and(|around| around.is(Tag::Branch))
}

/// Whether this `return` or `continue` is the last thing that its function or loop does anyway.
fn changes_nothing(statement: Node<'_>, jump: Node<'_>) -> bool {
    for (child, parent) in statement.steps_up() {
        if parent.is(Tag::Block) && child.next_sibling().is_some_and(|next| !next.is(Tag::Clause)) {
            return false;
        } else if parent.is(Tag::Loop) {
            return jump.text().starts_with("continue");
        } else if parent.is_any(&[Tag::Function, Tag::Closure]) {
            return true;
        } else if parent.is(Tag::Arm) {
            return false;
        }
    }
    false
}

/// Whether this assignment brings a name into being, so that dropping it only leaves that undefined.
fn first_binds(node: Node<'_>) -> bool {
    let Some(key) = node.part(Part::Key).filter(|_| node.is(Tag::Assignment)) else { return false };
    let mut names = key.descendants().filter(|name| name.is(Tag::Local));
    let is_bound_earlier = |name: Node<'_>| {
        let scope = node.ancestors().find(|around| around.is(Tag::Function));
        let mut earlier = scope
            .into_iter()
            .flat_map(Node::descendants)
            .take(5000)
            .take_while(|it| it.start() < node.start());
        earlier.any(|it| it.is_any(&[Tag::Local, Tag::Parameter]) && it.text() == name.text())
    };
    !key.is(Tag::Member) && names.next().is_some_and(|name| !is_bound_earlier(name))
}

/// Whether the comparison guards a body such as `most = size`, which does nothing at the boundary.
fn only_clamps(comparison: Node<'_>, statement: &Statement<'_>) -> bool {
    let [body] = &statement.children[..] else { return false };
    let (body, operands) =
        (body.node.unwrapped(), Vec::from_iter(comparison.children().map(Node::text)));
    let is_operand = |part| body.part(part).is_some_and(|it| operands.contains(&it.text()));
    let returns_other = || {
        statement
            .node
            .next_sibling()
            .is_some_and(|next| operands.contains(&next.unwrapped().text_of(Part::Value)))
    };
    is_operand(Part::Value) && (is_operand(Part::Key) || body.is(Tag::Return) && returns_other())
}
