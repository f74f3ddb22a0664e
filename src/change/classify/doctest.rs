//! Python's doctests: finding them, and moving them from one version of a module to another.

use std::collections::HashMap;
use std::ops::Range;

use super::lex::Code;

/// Each `>>>` line with the output expected below it, and the line numbers.
pub fn examples(text: &str) -> Vec<(u32, &str)> {
    let mut open = false;
    let lines = text.lines().map(|line| line.trim().trim_end_matches("\"\"\"").trim_end());
    (1..)
        .zip(lines)
        .filter(|(_, line)| {
            open = line.starts_with(">>>") || open && !matches!(*line, "" | "```" | "'''");
            open
        })
        .collect()
}

pub fn same_examples(one: &str, other: &str) -> bool {
    examples(one).iter().map(|it| it.1).eq(examples(other).iter().map(|it| it.1))
}

pub fn docstrings(code: &Code<'_>) -> String {
    let strings = code.comments.iter().filter(|comment| !comment.text.starts_with('#'));
    strings.flat_map(|string| [string.text.trim_start_matches(['r', '"']), "\n\n"]).collect()
}

/// The source of `ours` with the docstrings of `theirs`, where their examples differ.
pub fn splice(ours: &Code<'_>, theirs: &Code<'_>) -> String {
    let others: HashMap<String, Range<usize>> = slots(theirs).into_iter().collect();
    let (mut out, mut done) = (String::new(), 0);
    for (name, slot) in slots(ours) {
        let Some(other) = others.get(&name).map(|bytes| &theirs.text[bytes.clone()]) else {
            continue;
        };
        let opened = |text: &'_ str| text.trim_start_matches(['r', '"']).to_owned();
        if slot.start < done || same_examples(&opened(&ours.text[slot.clone()]), &opened(other)) {
            continue;
        }
        out += &ours.text[done..slot.start];
        let indent = out[out.trim_end_matches([' ', '\t']).len()..].to_owned();
        out += if other.is_empty() { "\"\"" } else { other };
        if slot.is_empty() {
            out.extend(["\n", &indent]);
        }
        done = slot.end;
    }
    out + &ours.text[done..]
}

/// The dotted name of the module and of each function and class, with the bytes of its
/// docstring, or the empty range where one would go.
fn slots(code: &Code<'_>) -> Vec<(String, Range<usize>)> {
    let slot = |next: usize| {
        let from = code.tokens.get(next.wrapping_sub(1)).map_or(0, |token| token.end());
        let to = code.tokens.get(next).map_or(code.text.len(), |token| token.start);
        let comments = &code.comments[code.comments.partition_point(|it| it.start < from)..];
        let mut between = comments.iter().take_while(|comment| comment.start < to);
        between.find(|it| !it.text.starts_with('#')).map_or(to..to, |it| it.start..it.end())
    };
    let mut found = vec![(String::new(), slot(0))];
    let mut outer: Vec<(u32, &str)> = Vec::new();
    for (at, token) in code.tokens.iter().enumerate() {
        let Some(indent) = token.indent else { continue };
        outer.truncate(outer.partition_point(|(column, _)| *column < indent));
        let keyword = at + usize::from(token.text == "async");
        let body = (at + 1..).find(|&next| code.starts_line(next)).unwrap_or(at);
        if matches!(code.at(keyword), "def" | "class") && code.before(body, 1) == ":" {
            outer.push((indent, code.at(keyword + 1)));
            let names: Vec<&str> = outer.iter().rev().take(8).map(|(_, name)| *name).collect();
            found.push((names.join("."), slot(body)));
        }
    }
    // An overload or a setter shares its name with another definition.
    let mut seen: HashMap<String, usize> = HashMap::new();
    for (name, _) in &mut found {
        let count = seen.entry(name.clone()).or_default();
        *count += 1;
        *name += &format!(" {count}");
    }
    found
}
