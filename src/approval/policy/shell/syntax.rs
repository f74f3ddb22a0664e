//! Walks the syntax tree of a script and hands over each simple command.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::expand::Source;
use super::line::{Data, Line, UNKNOWN};

/// Recovering from a syntax error takes the parser quadratic time, so a longer script is given up.
const MAX_RECOVERED: usize = 2 << 10;
/// The same goes for a long pipeline or chain of definitions, which the grammar finds ambiguous.
const MAX_LINKS: usize = 1000;

/// The redirections of one command.
#[derive(Default)]
struct Redirects<'t> {
    input: Option<Data>,
    outputs: Vec<String>,
    /// Arguments written after a redirection, which the grammar files under it.
    words: Vec<Node<'t>>,
    /// What follows a here-document's marker on its line, such as `| sh`.
    sequels: Vec<Node<'t>>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn is_redirect(node: &Node) -> bool {
    node.kind().ends_with("_redirect")
}

/// Parses a copy in which what the grammar misreads is replaced by letters, byte for byte.
/// Words are read from the original, so nothing is lost.
fn parse(text: &str) -> Option<Tree> {
    let bytes = text.as_bytes();
    let mut masked: Vec<u8> =
        bytes.iter().map(|&b| if b.is_ascii() && b > 3 { b } else { b'x' }).collect();
    for (at, pair) in bytes.windows(2).enumerate() {
        let before = at.checked_sub(1).map_or(b'\n', |before| bytes[before]);
        match pair {
            [b'\\', next] if before == b'\n' && next.is_ascii_alphanumeric() => masked[at] = b'x',
            [b'{', next] if b"\n ;|&".contains(&before) && next.is_ascii_alphabetic() => {
                masked[at] = b'x';
            }
            [b'<', b'>'] => masked[at] = b' ',
            _ => {}
        }
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut watch = |state: &ParseState| match state.has_error() && text.len() > MAX_RECOVERED {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    parser.parse_with_options(&mut |at, _| masked.get(at..).unwrap_or(&[]), None, Some(options))
}

/// Where each substitution and expansion ends, by where it starts.
fn substitution_ends(root: Node) -> HashMap<usize, usize> {
    let (mut ends, mut pending) = (HashMap::new(), vec![root]);
    while let Some(node) = pending.pop() {
        if node.kind().ends_with("substitution") || node.kind() == "expansion" {
            ends.insert(node.start_byte(), node.end_byte());
        }
        pending.extend(children(node));
    }
    ends
}

impl Line<'_> {
    /// Judges every command in `text`, and returns what it would print.
    pub fn script(&mut self, text: &str, input: &Data) -> Data {
        let links = text.matches('|').count() + text.matches("()").count();
        let affordable = self.afford(text.len() + 64) && links <= MAX_LINKS;
        let Some(tree) = affordable.then(|| parse(text)).flatten() else {
            self.raise("shell.too-complex");
            return Data::Unknown;
        };
        let root = tree.root_node();
        if root.has_error() {
            self.raise("shell.syntax");
        }
        self.statement(&Source { text, ends: substitution_ends(root) }, root, input, &[])
    }

    /// The grammar hangs a redirection on a whole list. `outer` carries it to the last command.
    fn statement(&mut self, source: &Source, node: Node, input: &Data, outer: &[Node]) -> Data {
        self.nested(|line| match node.kind() {
            "redirected_statement" => {
                let (mut redirects, body): (Vec<_>, Vec<_>) =
                    children(node).into_iter().partition(is_redirect);
                redirects.extend(outer);
                match body.first() {
                    Some(body) => line.statement(source, *body, input, &redirects),
                    None => line.bare_redirect(source, node, &redirects),
                }
            }
            "list" | "negated_command" | "pipeline" => line.chain(source, node, input, outer),
            "command" | "declaration_command" | "unset_command" => {
                line.simple(source, node, input, outer)
            }
            _ => {
                let redirects = line.redirects(source, outer);
                let output = line.compound(source, node, redirects.input.as_ref().unwrap_or(input));
                line.deliver(source, redirects, output)
            }
        })
    }

    fn chain(&mut self, source: &Source, node: Node, input: &Data, outer: &[Node]) -> Data {
        // A long `a && b && c` nests to the left. Flattening it keeps the depth for real nesting.
        let mut parts = children(node);
        parts.reverse();
        while let Some(first) = parts.pop_if(|first| first.kind() == "list") {
            parts.extend(children(first).into_iter().rev());
        }
        let piped = node.kind() == "pipeline";
        let mut output = if piped { input.clone() } else { Data::Nothing };
        while let Some(part) = parts.pop() {
            let outer = if parts.is_empty() { outer } else { &[] };
            output = match piped {
                true => self.statement(source, part, &output, outer),
                false => output.then(self.statement(source, part, input, outer)),
            };
        }
        output
    }

    fn compound(&mut self, source: &Source, node: Node, input: &Data) -> Data {
        match node.kind() {
            "subshell" => return self.subshell(|line| line.sequence(source, node, input)),
            "for_statement" => return self.for_loop(source, node, input),
            "function_definition" => self.define(source, node),
            "variable_assignment" => {
                let assignment = self.unsplit(source, node.byte_range());
                self.assign(&assignment);
            }
            "file_redirect" => return self.bare_redirect(source, node, &[node]),
            "word"
            | "string"
            | "concatenation"
            | "expansion"
            | "command_substitution"
            | "process_substitution"
            | "regex"
            | "extglob_pattern" => {
                self.unsplit(source, node.byte_range());
            }
            _ => return self.sequence(source, node, input),
        }
        Data::Nothing
    }

    fn sequence(&mut self, source: &Source, node: Node, input: &Data) -> Data {
        let judge = |output: Data, part| output.then(self.statement(source, part, input, &[]));
        children(node).into_iter().fold(Data::Nothing, judge)
    }

    fn for_loop(&mut self, source: &Source, node: Node, input: &Data) -> Data {
        let name = node.child_by_field_name("variable").map_or("", |n| source.get(n.byte_range()));
        let listed: Vec<Node> = node.children_by_field_name("value", &mut node.walk()).collect();
        let mut values = self.words_of(source, &listed);
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        let Some(body) = node.child_by_field_name("body") else { return Data::Unknown };
        values.into_iter().fold(Data::Nothing, |output, value| {
            self.variables.insert(name.into(), value);
            output.then(self.statement(source, body, input, &[]))
        })
    }

    fn define(&mut self, source: &Source, node: Node) {
        let field =
            |name| node.child_by_field_name(name).map_or("", |n| source.get(n.byte_range()));
        let (name, body) = (field("name"), field("body"));
        let calls_itself = |part: &&str| part.split_whitespace().next() == Some(name);
        if body.split(['{', '(', ';', '|', '&', '}']).filter(calls_itself).count() > 1
            && body.contains(['|', '&'])
        {
            return self.raise("system.fork-bomb");
        }
        self.subshell(|line| line.sequence(source, node, &Data::Unknown));
        self.functions.insert(name.into(), body.into());
    }

    fn simple(&mut self, source: &Source, node: Node, input: &Data, outer: &[Node]) -> Data {
        let (mut own, mut words): (Vec<Node>, Vec<Node>) =
            node.children(&mut node.walk()).partition(is_redirect);
        own.extend(outer);
        let mut redirects = self.redirects(source, &own);
        words.append(&mut redirects.words);
        // The grammar takes the keyword `time` for a program, and `time (a; b)` for its call.
        let is_statement = |word: &mut Node| {
            word.kind() == "subshell"
                || word.kind() == "variable_assignment" && node.kind() == "command"
        };
        for statement in words.extract_if(.., is_statement).collect::<Vec<_>>() {
            self.statement(source, statement, input, &[]);
        }
        let name = node.child_by_field_name("name").map_or("", |n| source.get(n.byte_range()));
        let file = name.rsplit('/').next().unwrap_or(name);
        if file.replace("$'", "").contains(['$', '`']) && !name.contains("$@") {
            self.raise("shell.computed");
        }
        let words = match node.kind() {
            "declaration_command" => {
                words.iter().map(|word| self.unsplit(source, word.byte_range())).collect()
            }
            _ => self.words_of(source, &words),
        };
        let output = self.command(&words, redirects.input.as_ref().unwrap_or(input));
        self.deliver(source, redirects, output)
    }

    /// Neighbours are expanded together, as the grammar splits some words that the shell does not.
    fn words_of(&mut self, source: &Source, nodes: &[Node]) -> Vec<String> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for node in nodes {
            match ranges.last_mut() {
                Some(last) if matches!(source.get(last.end..node.start_byte()), "" | "\\\n") => {
                    last.end = node.end_byte();
                }
                _ => ranges.push(node.byte_range()),
            }
        }
        ranges.into_iter().flat_map(|range| self.words(source, range)).collect()
    }

    fn redirects<'t>(&mut self, source: &Source, nodes: &[Node<'t>]) -> Redirects<'t> {
        let mut all = Redirects::default();
        for node in nodes {
            self.redirect(source, *node, &mut all);
        }
        all
    }

    fn redirect<'t>(&mut self, source: &Source, node: Node<'t>, all: &mut Redirects<'t>) {
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "file_descriptor");
        if node.kind() == "heredoc_redirect" {
            return self.here_document(source, node, &parts, all);
        }
        let Some((target, words)) = parts.split_first() else { return };
        all.words.extend(words);
        let operator = source.get(node.start_byte()..target.start_byte()).trim();
        let target = self.unsplit(source, target.byte_range());
        if operator.ends_with("<<<") {
            all.input = Some(Data::Text(target));
        } else if !operator.contains('>') {
            all.input = Some(self.read(&target));
        } else if !(operator.ends_with('&') && target.parse::<u8>().is_ok()) {
            all.outputs.push(target);
        }
    }

    fn here_document<'t>(
        &mut self,
        source: &Source,
        node: Node<'t>,
        parts: &[Node<'t>],
        all: &mut Redirects<'t>,
    ) {
        let arguments: Vec<_> = node.children_by_field_name("argument", &mut node.walk()).collect();
        let mut quoted = false;
        for part in parts {
            let text = source.get(part.byte_range());
            match part.kind() {
                "heredoc_start" => quoted = text.contains(['\'', '"', '\\']),
                "heredoc_body" if quoted => all.input = Some(Data::Text(text.into())),
                "heredoc_body" => {
                    all.input = Some(Data::Text(self.document(source, part.byte_range())));
                }
                "heredoc_end" => {}
                "file_redirect" | "herestring_redirect" => self.redirect(source, *part, all),
                _ if arguments.contains(part) => all.words.push(*part),
                _ => all.sequels.push(*part),
            }
        }
    }

    /// `> file` empties a file, and `$(< file)` reads one.
    fn bare_redirect(&mut self, source: &Source, node: Node, nodes: &[Node]) -> Data {
        let mut redirects = self.redirects(source, nodes);
        let input = redirects.input.take().unwrap_or_default();
        let output = match self.words_of(source, &redirects.words) {
            words if words.is_empty() && !node.has_error() => input,
            words => self.command(&words, &input),
        };
        self.deliver(source, redirects, output)
    }

    fn deliver(&mut self, source: &Source, redirects: Redirects, mut output: Data) -> Data {
        for path in &redirects.outputs {
            self.write(path, &output);
        }
        for sequel in redirects.sequels {
            output = self.statement(source, sequel, &output, &[]);
        }
        output
    }
}
