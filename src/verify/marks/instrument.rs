//! Writes the text of a file with probes in it, or with mutants applied.
//!
//! In a compiled language, the probed file also holds a mutated copy of a function's body for each
//! mutant in that function, behind a switch. One build then serves them all.

use std::cmp::Reverse;
use std::ops::Range;

use super::mutants::Replacement;
use super::plan::{FilePlan, Mutant, MutantChange, Probe, ProbeForm};
use crate::change::classify::is_program;
use crate::language::{Mutation, PROBE_NAME};
use crate::protocol::{Content, ShownMutant, Side};
use crate::secret;
use crate::util::text::{self, words::listed};

/// Past this many bytes of copies in one file, each further mutant is built by itself.
const MOST_COPIED: usize = 2 << 20;
/// How many lines of each side of a mutant are shown, and how much of a line.
const SHOWN_LINES: usize = 6;
const SHOWN_BYTES: usize = 240;

pub struct ProbedFile {
    pub content: Content,
    /// The lines of each copy, with its mutant. A copy's first line is its switch.
    pub copies: Vec<(Range<u32>, usize)>,
    /// The line that defines the language's empty value.
    pub helper_line: Option<u32>,
}

/// The file with all of one side's probes, and with copies for the `switched` mutants. A file that
/// takes no probes gets a change that alters nothing, so that a test of its bytes shows itself.
pub fn probed(file: &FilePlan<'_>, side: Side, switched: &[usize]) -> Option<ProbedFile> {
    let original = file.content(side).filter(|_| file.subjects.iter().any(|it| it.side == side))?;
    let Some(mutation) = file.mutation else {
        let extension = file.path().rsplit('.').next().unwrap_or_default();
        let ignores_blank_line = is_program(file.path()) || listed("json toml yaml yml", extension);
        let content = Content { bytes: [&original.bytes[..], b"\n"].concat().into(), ..original };
        return ignores_blank_line.then_some(ProbedFile {
            content,
            copies: Vec::new(),
            helper_line: None,
        });
    };
    let mut writer = Writer::new(file, mutation, str::from_utf8(&original.bytes).ok()?);
    for (index, probe) in file.probes.iter().enumerate().filter(|(_, probe)| probe.side == side) {
        writer.probe(probe, file.probe_number(index));
    }
    let mut room = MOST_COPIED;
    for &index in switched {
        let Some((body, forms)) = file.mutants[index].body.as_ref().zip(mutation.switch) else {
            continue;
        };
        let Some(left) = room.checked_sub(body.span.len()) else { break };
        room = left;
        let mut copy = Writer::new(file, mutation, writer.text);
        copy.mutant(index);
        writer.needs_helper |= copy.needs_helper;
        let switch = writer.fill(
            forms[usize::from(!body.result.is_empty())],
            file.mutant_number(index),
            body.depth,
        );
        let code = switch
            .replace("RESULT", &body.result)
            .replace("CODE", &copy.write(body.span.clone()).0);
        writer.insert(body.span.start + 1, Order::Copy(index), format!("\n{code}"));
    }
    let needs_helper = writer.needs_helper;
    let (text, copies) = writer.whole_file(side);
    let helper_line = needs_helper.then(|| text.lines().count() as u32);
    Some(ProbedFile {
        content: Content { bytes: text.into_bytes().into(), ..original },
        copies,
        helper_line,
    })
}

/// The file with these mutants, each with its own probe. They must not overlap.
pub fn mutated(file: &FilePlan<'_>, mutants: &[usize]) -> Option<Content> {
    let first = &file.mutants[*mutants.first()?];
    if matches!(first.change, MutantChange::OldFile) {
        return file.change.repro.clone();
    }
    let original = file.content(first.side)?;
    let source = str::from_utf8(&original.bytes).ok()?;
    let text = match file.mutation {
        Some(mutation) => {
            let mut writer = Writer::new(file, mutation, source);
            mutants.iter().for_each(|&index| writer.mutant(index));
            writer.whole_file(first.side).0
        }
        None => {
            let all = mutants.iter().flat_map(|&index| replacements(&file.mutants[index]));
            splice(
                source,
                0..source.len(),
                all.map(|it| (it.span.clone(), Order::Replacement, it.text.clone())).collect(),
            )
            .0
        }
    };
    Some(Content { bytes: text.into_bytes().into(), ..original })
}

/// Whether two mutants of one file can be applied together.
pub fn are_apart(one: &Mutant, other: &Mutant) -> bool {
    let extent = |mutant: &Mutant| {
        let spans = replacements(mutant).iter().map(|it| it.span.clone());
        let spans = spans.chain(mutant.probe.iter().map(|probe| match probe.form {
            ProbeForm::Before => probe.span.start..probe.span.start,
            _ => probe.span.clone(),
        }));
        spans.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end))
    };
    extent(one)
        .zip(extent(other))
        .is_some_and(|(one, other)| one.end <= other.start || other.end <= one.start)
}

/// The lines that a mutant changes, before and after.
pub fn shown(file: &FilePlan<'_>, mutant: &Mutant) -> Option<ShownMutant> {
    let original = file.content(mutant.side)?;
    let source = str::from_utf8(&original.bytes).ok()?;
    let all = replacements(mutant);
    let (first, last) =
        (all.iter().map(|it| it.span.start).min()?, all.iter().map(|it| it.span.end).max()?);
    let start = source[..first].rfind('\n').map_or(0, |newline| newline + 1);
    let ends_line =
        last > first && source[..last].ends_with('\n') || first == start && last == first;
    let end = if ends_line {
        last
    } else {
        source[last..].find('\n').map_or(source.len(), |at| last + at)
    };
    let edits = all.iter().map(|it| {
        (
            it.span.clone(),
            Order::Replacement,
            mutant.shown.clone().unwrap_or_else(|| it.text.clone()),
        )
    });
    let texts = [source[start..end].to_owned(), splice(source, start..end, edits.collect()).0];
    let texts = texts.each_ref().map(|text| secret::mask(text));
    let [mut before, mut after] = texts
        .each_ref()
        .map(|text| Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty())));
    let same = before.iter().zip(&after).take_while(|(one, other)| one == other).count();
    before.drain(..same);
    after.drain(..same);
    while before.last().is_some() && before.last() == after.last() {
        _ = (before.pop(), after.pop());
    }
    let indentation =
        before.iter().chain(&after).map(|line| line.len() - line.trim_ascii_start().len()).min()?;
    let cut = |lines: Vec<&str>| {
        let more = (lines.len() > SHOWN_LINES).then(|| "…".to_owned());
        let lines = lines.into_iter().take(SHOWN_LINES);
        lines
            .map(|line| text::head(line[indentation..].trim_end(), SHOWN_BYTES).into_owned())
            .chain(more)
            .collect()
    };
    Some(ShownMutant { before: cut(before), after: cut(after) })
}

pub fn replacements(mutant: &Mutant) -> &[Replacement] {
    match &mutant.change {
        MutantChange::Text(replacements) => replacements,
        MutantChange::OldFile => &[],
    }
}

/// The order of what is written at one place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    /// What closes a probe, the innermost first.
    Closing(Reverse<usize>),
    Prelude,
    Copy(usize),
    /// What opens a probe, the outermost first.
    Opening(Reverse<usize>),
    Replacement,
}

type Splice = (Range<usize>, Order, String);

struct Writer<'a> {
    file: &'a FilePlan<'a>,
    mutation: &'a Mutation,
    text: &'a str,
    name: String,
    splices: Vec<Splice>,
    needs_helper: bool,
}

impl<'a> Writer<'a> {
    fn new(file: &'a FilePlan<'a>, mutation: &'a Mutation, text: &'a str) -> Self {
        let name = format!("{PROBE_NAME}{}x", file.first_number);
        Self { file, mutation, text, name, splices: Vec::new(), needs_helper: false }
    }

    fn fill(&self, template: &str, number: u32, depth: usize) -> String {
        let name = self.mutation.module_step.repeat(depth) + &self.name;
        template.replace(PROBE_NAME, &name).replace("NUMBER", &number.to_string())
    }

    fn insert(&mut self, at: usize, order: Order, text: String) {
        self.splices.push((at..at, order, text));
    }

    fn probe(&mut self, probe: &Probe, number: u32) {
        let call = probe.conditions.clone() + &self.fill(self.mutation.probe, number, probe.depth);
        let Range { start, end } = probe.span;
        let line = self.text[..start].rsplit('\n').next().unwrap_or_default();
        let (opening, closing) = match probe.form {
            ProbeForm::Before if line.trim_start().is_empty() => (format!("{call};\n{line}"), ""),
            ProbeForm::Before => (format!("{call}; "), ""),
            ProbeForm::Braced => (format!("{{ {call}; "), " }"),
            ProbeForm::Value => (format!("[{call}, ("), ")][1]"),
        };
        self.insert(start, Order::Opening(Reverse(end)), opening);
        if !closing.is_empty() {
            self.insert(end, Order::Closing(Reverse(start)), closing.to_owned());
        }
    }

    fn mutant(&mut self, index: usize) {
        let mutant = &self.file.mutants[index];
        for Replacement { span, text } in replacements(mutant) {
            self.needs_helper |= needs_helper(self.mutation, text);
            self.splices.push((
                span.clone(),
                Order::Replacement,
                text.replace(PROBE_NAME, &self.name),
            ));
        }
        if let Some(probe) = &mutant.probe {
            self.probe(probe, self.file.mutant_number(index));
        }
    }

    fn write(self, span: Range<usize>) -> (String, Vec<(Range<u32>, usize)>) {
        splice(self.text, span, self.splices)
    }

    fn whole_file(mut self, side: Side) -> (String, Vec<(Range<u32>, usize)>) {
        let Mutation { prelude, postlude, nothing_needs, .. } = *self.mutation;
        let after_mark = if self.text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let at = self.file.prelude_at[side as usize].max(after_mark);
        let newline = if at > after_mark { "\n" } else { "" };
        self.insert(at, Order::Prelude, format!("{newline}{}", self.fill(prelude, 0, 0)));
        let end = format!("\n{postlude}{}", if self.needs_helper { nothing_needs } else { "" });
        let (end, whole) = (self.fill(&end, 0, 0), 0..self.text.len());
        let (text, copies) = self.write(whole);
        (text + &end, copies)
    }
}

pub fn needs_helper(mutation: &Mutation, text: &str) -> bool {
    let call = mutation.nothing.split("CODE").next().unwrap_or_default();
    !mutation.nothing_needs.is_empty() && text.contains(call)
}

/// Returns `span` of the text with the splices in it, and the lines of each copy among them.
fn splice(
    text: &str,
    span: Range<usize>,
    mut splices: Vec<Splice>,
) -> (String, Vec<(Range<u32>, usize)>) {
    splices.sort_by_key(|(span, order, _)| (span.start, *order, span.end));
    let (mut out, mut done, mut line, mut copies) = (String::new(), span.start, 1, Vec::new());
    let newlines = |text: &str| text.matches('\n').count() as u32;
    for (at, order, new) in splices {
        let Some(kept) = text.get(done..at.start).filter(|_| at.end <= span.end) else { continue };
        line += newlines(kept);
        if let Order::Copy(mutant) = order {
            copies.push((line + 1..line + newlines(&new), mutant));
        }
        line += newlines(&new);
        out.extend([kept, &new]);
        done = at.end;
    }
    (out + &text[done..span.end], copies)
}
