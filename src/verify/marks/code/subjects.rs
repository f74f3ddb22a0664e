//! Turns the statements that are to be judged into subjects, with their probes and mutants.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::{Planner, Ref};
use crate::change::diff::Change;
use crate::language::{Node, Part, Tag};
use crate::protocol::Side;
use crate::verify::marks::harmless::without_mutants;
use crate::verify::marks::matching::{Pair, Run};
use crate::verify::marks::mutants::{self, Candidate, Replacement};
use crate::verify::marks::plan::{
    Body, Fallback, Lines, Mutant, MutantChange, Probe, ProbeForm, Subject,
};
use crate::verify::marks::statements::Statement;

/// The most strong mutants of one line, and the most weak ones.
const MOST_STRONG: usize = 8;
const MOST_WEAK: usize = 4;
const OLD_VERSION: &str = "No test tells old from new.";

impl<'s> Planner<'_, '_, 's> {
    pub(super) fn candidates(&self, statement: Ref<'s>, side: Side) -> Vec<Candidate> {
        // A call that has only moved here is no more in doubt than it was.
        let words = &self.counterpart_words[side as usize];
        let is_new = |node: Node<'_>| {
            !(node.size() == 1
                && node.is_word()
                && words.contains(node.text())
                && node.value().is_none())
        };
        mutants::of(statement, self.mutation, &is_new)
    }

    /// Gives each of a statement's changed lines the mutants that it has already, and then its own.
    pub(super) fn add_lines(
        &mut self,
        statement: Ref<'s>,
        lines: Vec<(Lines, Vec<usize>)>,
        candidates: Vec<Candidate>,
    ) {
        let mut by_line: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for (index, candidate) in candidates.iter().enumerate() {
            by_line.entry(candidate.lines.start).or_default().push(index);
        }
        let spans = Vec::from_iter(candidates.iter().map(|it| (it.lines.clone(), it.is_strong)));
        let wide =
            Vec::from_iter((0..spans.len()).filter(|index| spans[*index].0.len() > 1).take(64));
        let mut candidates = Vec::from_iter(candidates.into_iter().map(Some));
        let mut made: HashMap<usize, usize> = HashMap::new();
        let probe = self.reach_probe(statement, Side::New);
        for (lines, mut mutants) in lines {
            let own = by_line.range(lines.line..=lines.end).filter(|_| lines.removed.is_none());
            let mut own = Vec::from_iter(own.flat_map(|(_, indexes)| indexes).copied());
            if own.is_empty() && lines.removed.is_none() {
                own.extend(
                    wide.iter()
                        .rev()
                        .filter(|index| spans[**index].0.contains(&lines.line))
                        .take(2),
                );
            }
            let (strong, weak): (Vec<usize>, Vec<usize>) =
                own.into_iter().partition(|index| spans[*index].1);
            for index in
                strong.into_iter().take(MOST_STRONG).chain(weak.into_iter().take(MOST_WEAK))
            {
                if let Some(candidate) = candidates[index].take() {
                    made.insert(index, self.add_candidate(candidate, statement, Side::New));
                }
                mutants.push(made[&index]);
            }
            let fallback = without_mutants(statement);
            self.add_subject(statement, Subject::new(lines, probe, mutants, fallback));
        }
    }

    pub(super) fn add_subject(&mut self, statement: Ref<'s>, subject: Subject) {
        self.judged.push(statement);
        self.plan.subjects.push(subject);
    }

    pub(super) fn add_candidate(
        &mut self,
        candidate: Candidate,
        statement: Ref<'s>,
        side: Side,
    ) -> usize {
        let Candidate { replacement, shown, change, is_strong, trap, .. } = candidate;
        let why = match side {
            Side::New => format!("The tests still pass {change}."),
            Side::Old => format!(
                "No test can notice that this is gone: before the patch, they passed {change}."
            ),
        };
        let trap = trap.map(|trap| self.add_mutant(vec![trap], statement, side, String::new()));
        let index = self.add_mutant(vec![replacement], statement, side, why);
        let mutant = &mut self.plan.mutants[index];
        (mutant.shown, mutant.is_strong, mutant.trap) = (Some(shown), is_strong, trap);
        index
    }

    pub(super) fn old_version(
        &mut self,
        replacements: Vec<Replacement>,
        statement: Ref<'s>,
    ) -> usize {
        self.add_mutant(replacements, statement, Side::New, OLD_VERSION.to_owned())
    }

    fn add_mutant(
        &mut self,
        replacements: Vec<Replacement>,
        statement: Ref<'s>,
        side: Side,
        why: String,
    ) -> usize {
        let function = statement.node.ancestors().filter(|node| node.is(Tag::Function)).last();
        let holds_all = |body: &Body| {
            replacements
                .iter()
                .all(|it| body.span.start < it.span.start && it.span.end < body.span.end)
        };
        let body =
            function.filter(|_| self.mutation.switch.is_some()).and_then(body_of).filter(holds_all);
        // The probe must not lie inside what is replaced.
        let is_clear = |probe: &Probe| {
            replacements.iter().all(|it| match probe.form {
                ProbeForm::Before => {
                    it.span.start >= probe.span.start || it.span.end <= probe.span.start
                }
                _ => probe.span.start <= it.span.start && it.span.end <= probe.span.end,
            })
        };
        self.plan.mutants.push(Mutant {
            side,
            probe: probe_at(statement, side).filter(is_clear),
            change: MutantChange::Text(replacements),
            shown: None,
            why,
            is_strong: true,
            is_about_names: statement.is(Tag::Import) || statement.is(Tag::Exports),
            body,
            trap: None,
        });
        self.plan.mutants.len() - 1
    }

    /// The probe that shows which tests get to a statement. For a header, that is in its body.
    pub(super) fn reach_probe(&mut self, statement: Ref<'s>, side: Side) -> Option<usize> {
        let is_header = statement.definition().is_some_and(|it| it.is(Tag::Function))
            || statement.node.is(Tag::Handler);
        let first = statement.body().next().filter(|_| is_header);
        let probe = probe_at(first.unwrap_or(statement), side)?;
        let probes = &mut self.plan.probes;
        Some(*self.probes.entry(probe).or_insert_with_key(|probe| {
            probes.push(probe.clone());
            probes.len() - 1
        }))
    }

    /// The replacement that turns these changes of a statement's own tokens back.
    pub(super) fn undo(&self, Pair { old, new }: Pair<'_>, changes: &[Change]) -> Replacement {
        let spans = changes.first().zip(changes.last()).and_then(|(first, last)| {
            Some((
                around(old, first.old.start..last.old.end)?,
                around(new, first.new.start..last.new.end)?,
            ))
        });
        let (before, span) = spans.unwrap_or((old.node.span(), new.node.span()));
        Replacement { span, text: self.texts[0][before].to_owned() }
    }

    /// The replacement that puts a removed statement back among the new ones, on lines of its own.
    pub(super) fn put_back(&self, statement: &Statement<'_>, run: &Run<'_>) -> Option<Replacement> {
        let [old, new] = self.texts;
        let indentation = |text: &'s str, at: usize| {
            let line = text[..at].rsplit('\n').next().unwrap_or_default();
            line.trim_start().is_empty().then_some(line)
        };
        let (text, before) = (&old[statement.span()], indentation(old, statement.start)?);
        let paired = run.pairs.iter().map(|pair| (pair.old.start > statement.start, pair.new));
        let next = paired.clone().find(|(is_later, _)| *is_later).map(|(_, it)| it).or(run.next);
        let previous =
            paired.filter(|(is_later, _)| !is_later).map(|(_, it)| it).next_back().or(run.previous);
        let is_sibling =
            |it: &Ref<'_>| it.body == statement.body && indentation(new, it.start) == Some(before);
        let (at, text) = match (next.filter(is_sibling), previous.filter(is_sibling)) {
            (Some(next), _) => (next.start, format!("{text}\n{before}")),
            (_, Some(previous)) => (previous.node.end(), format!("\n{before}{text}")),
            _ => return None,
        };
        Some(Replacement { span: at..at, text })
    }

    /// Lets each subject that may have no telling mutant follow its body, or the uses of its name.
    pub(super) fn link_followers(&mut self) {
        let mut order = Vec::from_iter(0..self.judged.len());
        let place =
            |index: usize| (self.plan.subjects[index].side, self.judged[index].node.start());
        order.sort_by_key(|index| place(*index));
        let mut links = Vec::new();
        for (at, &index) in order.iter().enumerate() {
            let (statement, side) = (self.judged[index], place(index).0);
            let scope = statement.node.ancestors().find(|node| node.is(Tag::Function));
            let names = Vec::from_iter(
                statement.nodes.iter().filter(|it| it.is(Tag::Local)).map(|it| it.text()),
            );
            let end = match scope {
                _ if names.is_empty() || !statement.children.is_empty() => statement.node.end(),
                scope => scope.map_or(usize::MAX, Node::end),
            };
            let later =
                order[at + 1..].iter().copied().take_while(|other| place(*other) < (side, end));
            let follows = |other: &usize| {
                let other = self.judged[*other];
                !std::ptr::eq(other, statement)
                    && (statement.node.contains(other.node)
                        || other.tokens.iter().any(|it| names.contains(&&*it.spelling)))
            };
            links.push((index, Vec::from_iter(later.take(500).filter(follows))));
        }
        for (index, followed) in links {
            let subject = &mut self.plan.subjects[index];
            if matches!(subject.fallback, Fallback::Unknown) && !followed.is_empty() {
                subject.fallback = Fallback::Follows(followed);
            } else if matches!(subject.fallback, Fallback::Unknown)
                && (subject.mutants.is_empty() || self.judged[index].is_empty_method())
                && self.judged[index].is(Tag::Header)
            {
                subject.fallback =
                    Fallback::InertOnceRun("This only introduces code that is unchanged or inert.");
            }
        }
    }
}

/// The probe before the statement, or before the nearest one around it that can have one.
fn probe_at(statement: &Statement<'_>, side: Side) -> Option<Probe> {
    let around = || [statement.node].into_iter().chain(statement.node.ancestors());
    let is_past = |node: &Node<'_>| {
        *node != statement.node && node.is(Tag::Function) && !statement.node.is(Tag::Decorator)
    };
    if around().any(|node| node.is(Tag::Constant)) {
        return None;
    }
    let form = |node: Node<'_>| match () {
        _ if node.is(Tag::NoProbe) => None,
        _ if node.is(Tag::Statement) => Some(ProbeForm::Before),
        _ if node.is(Tag::Block) => None,
        _ if node.is(Tag::Lone) => Some(ProbeForm::Braced),
        _ => node.is(Tag::LoneValue).then_some(ProbeForm::Value),
    };
    let (node, form) =
        around().take_while(|node| !is_past(node)).find_map(|node| Some((node, form(node)?)))?;
    let start = node.start().min(statement.start);
    let conditions = statement
        .children
        .iter()
        .filter(|it| node == statement.node && it.node.is(Tag::BuildCondition));
    let conditions = conditions.map(|it| it.node.text()).collect();
    Some(Probe { side, span: start..node.end(), form, conditions, depth: modules_around(node) })
}

fn modules_around(node: Node<'_>) -> usize {
    node.ancestors().filter(|around| around.is(Tag::Module)).count()
}

pub(super) fn body_of(function: Node<'_>) -> Option<Body> {
    let body = function.part(Part::Body).filter(|_| !function.is(Tag::Constant))?;
    let result = function.text_of(Part::Value).to_owned();
    Some(Body { span: body.span(), result, depth: modules_around(function) })
}

/// The bytes between the neighbours of these own tokens, unless a child lies among the tokens.
fn around(statement: &Statement<'_>, tokens: Range<usize>) -> Option<Range<usize>> {
    let all = &statement.tokens;
    let mut start = all[..tokens.start].last().map_or(statement.node.start(), |it| it.node.end());
    let mut end = all.get(tokens.end).map_or(statement.node.end(), |it| it.node.start());
    let inner = all[tokens].iter().map(|token| token.node.span());
    let inner = inner.reduce(|first, last| first.start..last.end).unwrap_or(start..start);
    for child in statement.body() {
        if child.node.end() <= inner.start {
            start = start.max(child.node.end());
        } else if child.start >= inner.end {
            end = end.min(child.start);
        } else {
            return None;
        }
    }
    (start <= end).then_some(start..end)
}
