//! Plans the marks of one file in a language that can be mutated.
//!
//! Each statement that the patch modifies, adds or removes is either inert by a rule here, or gives
//! a subject for each of its changed lines. The first mutant of a modified statement is its old
//! version. Removed code is put back, and failing that it is mutated in the old source.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::faults;
use super::harmless::{self, only_logs, quiet_reason, without_mutants};
use super::imports::Imports;
use super::matching::{self, Pair, Run};
use super::mutants::{self, Candidate, Replacement};
use super::plan::{
    Body, Fallback, FilePlan, Lines, Mutant, MutantChange, Probe, ProbeForm, Reason, Subject,
};
use super::statements::{Statement, Token};
use super::survey::{Survey, placed_hash};
use crate::change::classify::{ClassifiedEdit, manifest, test_spans, text_of};
use crate::change::diff::{self, Change};
use crate::language::{Document, Language, Mutation, Node, Part, Tag};
use crate::protocol::{Finding, Mark, Side};
use crate::util::text::words::listed;

/// The most strong mutants of one line, and the most weak ones.
const MOST_STRONG: usize = 8;
const MOST_WEAK: usize = 4;
/// The most mutants of a removed statement.
const MOST_FOR_REMOVED: usize = 3;
const OLD_VERSION: &str = "No test tells old from new.";

type Ref<'s> = &'s Statement<'s>;

/// Both versions of a file, parsed. A version that does not exist is empty.
pub struct Versions<'t> {
    file: &'t ClassifiedEdit,
    mutation: &'static Mutation,
    documents: [Document<'t>; 2],
    tests: [Vec<Range<usize>>; 2],
}

impl<'t> Versions<'t> {
    /// Gives `None` for a file that can only be judged by its hunks, and an error that completes
    /// "because" for one that cannot be judged.
    pub fn parse(file: &'t ClassifiedEdit) -> Result<Option<Self>, String> {
        let (path, sides) = (&file.edit.path, [&file.edit.old, &file.edit.new]);
        let language = Language::of(path).filter(|_| !manifest::is_manifest(path));
        let texts =
            sides.map(|content| if content.is_some() { text_of(content) } else { Some("") });
        let (Some((language, Some(mutation))), [Some(old), Some(new)]) =
            (language.map(|language| (language, language.mutation)), texts)
        else {
            return Ok(None);
        };
        let changes_mode =
            sides[0].as_ref().zip(sides[1].as_ref()).is_some_and(|(old, new)| old.mode != new.mode);
        let parse = |text| language.parse_for_mutants(text).map_err(|why| why.to_string());
        let documents = [parse(old)?, parse(new)?];
        if documents[1].has_error {
            return Err("the parser finds a syntax error in it".to_owned());
        } else if documents[0].has_error || changes_mode {
            return Ok(None);
        }
        let tests = documents.each_ref().map(|document| test_spans(path, document));
        Ok(Some(Self { file, mutation, documents, tests }))
    }

    pub fn statements(&self) -> Option<[Statement<'_>; 2]> {
        let read = |side: usize| {
            Statement::of_file(&self.documents[side], self.mutation, &self.tests[side])
        };
        Some([read(0)?, read(1)?])
    }
}

pub fn plan(versions: &Versions<'_>, survey: &Survey, plan: &mut FilePlan<'_>) {
    let Some([old, new]) = &versions.statements() else {
        let reason = Reason::Unread("its statements nest too deeply".to_owned());
        return plan.settle_all(versions.file, Mark::Unknown, &reason);
    };
    plan.mutation = Some(versions.mutation);
    plan.prelude_at = [old, new].map(|file| end_of_preamble(file.node));
    let texts = versions.documents.each_ref().map(|document| document.text);
    let lines = texts.map(|text| diff::split_lines(text.as_bytes()));
    let mut planner = Planner {
        plan,
        survey,
        mutation: versions.mutation,
        texts,
        changes: diff::changes(&lines[0], &lines[1]),
        line_count: lines[1].len() as u32,
        imports: [Imports::of(old), Imports::of(new)],
        probes: HashMap::new(),
        leaving: HashMap::new(),
        arriving: HashMap::new(),
        counterpart_words: Default::default(),
        judged: Vec::new(),
    };
    let mut runs = matching::runs(old, new);
    let extractions = Vec::from_iter(runs.iter_mut().map(|run| planner.undo_extraction(run)));
    planner.index_moves(&runs);
    for (run, is_extraction) in runs.iter().zip(extractions) {
        planner.run(run, is_extraction);
    }
    planner.link_followers();
    planner.directives(versions);
    planner.remaining_lines(versions, &lines);
}

/// The end of the lines that must stay at the top of the file.
fn end_of_preamble(file: Node<'_>) -> usize {
    let is_preamble = |node: &Node<'_>| node.is_any(&[Tag::Preamble, Tag::Directive]);
    let top = file.all_children().take_while(|node| is_preamble(node) || node.is_comment());
    top.filter(is_preamble).last().map_or(0, Node::end)
}

struct Planner<'p, 'a, 's> {
    plan: &'p mut FilePlan<'a>,
    survey: &'p Survey,
    mutation: &'static Mutation,
    texts: [&'s str; 2],
    /// The runs of changed lines.
    changes: Vec<Change>,
    line_count: u32,
    imports: [Imports<'s>; 2],
    probes: HashMap<Probe, usize>,
    /// By the hash of their own text, the removed statements that no added one has claimed, each
    /// with the replacement that would put it back.
    leaving: HashMap<u64, Vec<Option<Replacement>>>,
    /// How many added statements have each hash, and have not been claimed by a removed one.
    arriving: HashMap<u64, usize>,
    /// The words of the added code, against which removed code is new, and of the removed code.
    counterpart_words: [HashSet<&'s str>; 2],
    /// The statement of each subject.
    judged: Vec<Ref<'s>>,
}

/// Sorts the changed statements.
impl<'s> Planner<'_, '_, 's> {
    /// Where code has gone into a new function that the run calls, its old version says nothing.
    /// The old statements then count as removed, and the new ones as added.
    fn undo_extraction(&self, run: &mut Run<'s>) -> bool {
        let is_simple =
            |pair: &Pair<'_>| pair.old.children.is_empty() && pair.new.children.is_empty();
        let simple = || run.pairs.iter().copied().filter(is_simple);
        let calls = simple().map(|pair| pair.new).chain(run.added.iter().copied());
        let calls = calls
            .filter(|it| it.definition().is_none() && !it.is(Tag::Exports) && !it.is(Tag::Import));
        let called: HashSet<&str> = calls.flat_map(Statement::words).collect();
        let bodies =
            Vec::from_iter(called.iter().filter_map(|word| self.survey.new_functions.get(*word)));
        let old = simple().map(|pair| pair.old).chain(run.removed.iter().copied());
        let old: HashSet<&str> = old.flat_map(Statement::words).collect();
        let has_gone_in = |word: &&&str| bodies.iter().any(|body| body.contains(**word));
        let is_extraction = 2 * old.iter().filter(has_gone_in).count() >= old.len()
            && old.iter().filter(has_gone_in).any(|word| !called.contains(word));
        if is_extraction {
            for Pair { old, new } in run.pairs.extract_if(.., |pair| is_simple(pair)) {
                run.removed.push(old);
                run.added.push(new);
            }
        }
        is_extraction
    }

    fn index_moves(&mut self, runs: &[Run<'s>]) {
        for run in runs {
            for &top in &run.removed {
                for statement in top.all() {
                    let put_back =
                        std::ptr::eq(statement, top).then(|| self.put_back(top, run)).flatten();
                    self.leaving.entry(statement.own_hash).or_default().push(put_back);
                }
                self.counterpart_words[Side::New as usize].extend(top.words());
            }
            for top in &run.added {
                top.all().iter().for_each(|it| *self.arriving.entry(it.own_hash).or_default() += 1);
                self.counterpart_words[Side::Old as usize].extend(top.words());
            }
        }
    }

    fn run(&mut self, run: &Run<'s>, is_extraction: bool) {
        for &pair in &run.pairs {
            if pair.old.hash == pair.new.hash {
                pair.new
                    .all()
                    .into_iter()
                    .for_each(|it| self.settle(it, Side::New, Mark::Inert, Reason::Moved));
            } else if pair.old.own_hash != pair.new.own_hash {
                self.modified(pair, pair.outermost_function(run.function));
            }
        }
        let is_code = |statement: &Statement<'_>| {
            statement.definition().is_none() && !statement.is(Tag::Import)
        };
        let is_rewrite =
            !is_extraction && run.pairs.is_empty() && run.old.iter().chain(run.new).all(is_code);
        let spans = [run.old, run.new].map(|all| Some(all.first()?.start..all.last()?.node.end()));
        let old_version = match spans {
            [Some(old), Some(new)] if is_rewrite => {
                let text = self.texts[0][old].to_owned();
                Some(self.old_version(vec![Replacement { span: new, text }], &run.new[0]))
            }
            _ => None,
        };
        for &statement in &run.added {
            self.added(statement, old_version, Arrival::Top);
        }
        for &statement in &run.removed {
            let put_back = self.put_back(statement, run).filter(|_| run.added.is_empty());
            let put_back =
                put_back.map(|replacement| self.old_version(vec![replacement], statement));
            if let Some(mutant) = put_back {
                let mutant = &mut self.plan.mutants[mutant];
                (mutant.probe, mutant.body) = (
                    None,
                    run.function
                        .and_then(|it| self.mutation.switch.and(body_of(it.new.definition()?))),
                );
            }
            self.removed(statement, put_back);
        }
    }

    fn modified(&mut self, pair: Pair<'s>, function: Option<Pair<'s>>) {
        let Pair { old, new } = pair;
        let mut changes = pair.token_changes();
        let matters = |change: &Change| {
            let mut tokens =
                old.tokens[change.old.clone()].iter().chain(&new.tokens[change.new.clone()]);
            tokens.any(|token| !token.is_punctuation())
        };
        let whole = self.undo(pair, &changes);
        if changes.iter().any(matters) {
            changes.retain(matters);
        }
        let only_adds = changes.iter().all(|change| change.old.is_empty());
        let both = |tag| old.is(tag) && new.is(tag);
        let is_hidden = old.node.text().starts_with("pub ") && !new.node.text().starts_with("pub ");
        let inert = if self.survey.is_rename(pair, function) {
            Some(Reason::Renamed)
        } else if function.is_none() && harmless::only_sets_version(pair) {
            Some(Reason::Version)
        } else if harmless::is_respelt(pair, self.mutation) {
            Some(Reason::Respelt)
        } else {
            let is_import = both(Tag::Import)
                && self.is_inert_import(old, Side::Old)
                && self.is_inert_import(new, Side::New);
            (is_import
                || both(Tag::Exports) && harmless::keeps_listed_names(pair)
                || only_adds && (both(Tag::Exports) || both(Tag::Declaration)))
            .then_some(Reason::Declaration)
        };
        let places = self.changed_places(pair, &changes);
        if let Some((mark, reason)) = is_hidden
            .then_some((Mark::NotRun, Reason::NoLongerPublic))
            .or(inert.map(|reason| (Mark::Inert, reason)))
            .or(new.is(Tag::ExportedType).then_some((Mark::NotRun, Reason::ExportedType)))
        {
            return self
                .plan
                .settled
                .extend(places.into_iter().map(|(lines, _)| (lines, mark, reason.clone())));
        }
        if let Some(reason) = quiet_reason(pair, &changes) {
            let probe = self.reach_probe(new, Side::New);
            let subjects = places.into_iter().map(|(lines, _)| (lines, Vec::new()));
            return subjects.for_each(|(lines, mutants)| {
                self.add_subject(
                    new,
                    Subject {
                        lines,
                        side: Side::New,
                        probe,
                        mutants,
                        put_back: None,
                        fallback: Fallback::InertOnceRun(reason),
                    },
                )
            });
        }
        if new.is(Tag::CatchAll) && !old.is(Tag::CatchAll) {
            self.report_fault(new);
        }
        let fresh = changes.iter().flat_map(|change| match change.new.is_empty() {
            true => &new.tokens[change.new.start.saturating_sub(1)..change.new.start],
            false => &new.tokens[change.new.clone()],
        });
        let fresh = Vec::from_iter(fresh.map(|token| token.node.span()));
        let is_new = |node: Node<'_>| {
            let next = fresh.partition_point(|span| span.end <= node.start());
            node != new.node && fresh.get(next).is_some_and(|span| span.start < node.end())
        };
        let candidates = mutants::of(new, self.mutation, &is_new);
        // A compiler refuses the old signature of a function whose body has changed with it.
        let has_new_body = old.body().map(|it| it.hash).ne(new.body().map(|it| it.hash));
        let follows_body =
            self.mutation.switch.is_some() && new.definition().is_some() && has_new_body;
        let whole = (!follows_body).then(|| self.old_version(vec![whole], new));
        let is_split = places.len() > 1 && !follows_body;
        let mut lines = Vec::new();
        for (place, own_changes) in places {
            let is_balanced = |change: &&Change| {
                balance(&old.tokens[change.old.clone()]) == balance(&new.tokens[change.new.clone()])
            };
            let part = own_changes.iter().all(|change| is_balanced(&change))
                && is_split
                && own_changes.len() < changes.len();
            let part = part.then(|| self.old_version(vec![self.undo(pair, &own_changes)], new));
            lines.push((place, whole.into_iter().chain(part).collect()));
        }
        self.add_lines(new, lines, candidates);
    }

    fn added(&mut self, statement: Ref<'s>, old_version: Option<usize>, arrival: Arrival) {
        let is_movable = statement.definition().is_some()
            || self.survey.arrived.contains(&placed_hash(statement));
        if is_movable && self.survey.gone.contains(&placed_hash(statement)) {
            return statement
                .all()
                .into_iter()
                .for_each(|it| self.settle(it, Side::New, Mark::Inert, Reason::Moved));
        }
        let origin = self.leaving.get_mut(&statement.own_hash).and_then(Vec::pop);
        let (mut first, mut is_settled) = (Vec::from_iter(old_version), true);
        if statement.is(Tag::ExportedType) {
            self.settle(statement, Side::New, Mark::NotRun, Reason::ExportedType);
        } else if statement.is(Tag::Declaration)
            && !statement.is(Tag::Typed)
            && !(statement.is(Tag::Ordered) && origin.is_some())
            || statement.is(Tag::Exports) && old_version.is_none()
            || statement.is(Tag::Import) && self.is_inert_import(statement, Side::New)
        {
            self.settle(statement, Side::New, Mark::Inert, Reason::Declaration);
        } else if origin.is_some() && arrival == Arrival::Wrapped {
            self.settle(statement, Side::New, Mark::Inert, Reason::Moved);
        } else {
            is_settled = false;
        }
        if let Some(Some(put_back)) =
            origin.clone().filter(|_| !is_settled && arrival == Arrival::Top && first.is_empty())
        {
            let gone = Replacement {
                span: statement.span(),
                text: self.mutation.dropped.replace("if false { CODE }", ""),
            };
            first.push(self.old_version(vec![gone, put_back], statement));
        }
        if origin.is_none() || statement.definition().is_some() {
            self.report_fault(statement);
        }
        if !is_settled {
            let lines = self.own_lines(statement, Side::New);
            if only_logs(statement) {
                let probe = self.reach_probe(statement, Side::New);
                for lines in lines {
                    let fallback =
                        Fallback::InertOnceRun("This only logs, and a passing test runs it.");
                    self.add_subject(
                        statement,
                        Subject {
                            lines,
                            side: Side::New,
                            probe,
                            mutants: Vec::new(),
                            put_back: None,
                            fallback,
                        },
                    );
                }
            } else {
                let candidates = self.candidates(statement, Side::New);
                self.add_lines(
                    statement,
                    lines.into_iter().map(|lines| (lines, first.clone())).collect(),
                    candidates,
                );
            }
        }
        let is_function =
            statement.nodes.iter().any(|node| node.is_any(&[Tag::Function, Tag::Closure]));
        let inner = match arrival {
            _ if is_function => Arrival::InNewFunction,
            Arrival::Top | Arrival::Wrapped
                if old_version.is_some() || !first.is_empty() || arrival == Arrival::Wrapped =>
            {
                Arrival::Wrapped
            }
            _ => Arrival::InNewFunction,
        };
        statement.children.iter().for_each(|child| self.added(child, None, inner));
    }

    fn removed(&mut self, statement: Ref<'s>, put_back: Option<usize>) {
        let is_movable =
            statement.definition().is_some() || self.survey.gone.contains(&placed_hash(statement));
        if is_movable && self.survey.arrived.contains(&placed_hash(statement)) {
            return;
        }
        let twins = self.arriving.get_mut(&statement.own_hash).filter(|count| **count > 0);
        let has_moved = twins.is_some();
        let is_public = statement.node.text().starts_with(|first: char| first.is_uppercase())
            || statement.node.text().starts_with("pub ");
        if let Some(twins) = twins {
            *twins -= 1;
        } else if statement.is(Tag::ExportedType)
            || statement.is(Tag::Declaration) && is_public && self.mutation.switch.is_some()
        {
            self.settle(statement, Side::Old, Mark::NotRun, Reason::ExportedType);
        } else if statement.is(Tag::Declaration) && !statement.is(Tag::Typed)
            || statement.is(Tag::Import) && self.is_inert_import(statement, Side::Old)
        {
            self.settle(statement, Side::Old, Mark::Inert, Reason::Declaration);
        } else if only_logs(statement) {
            self.settle(statement, Side::Old, Mark::Inert, Reason::RemovedLogging);
        } else {
            let mut candidates = self.candidates(statement, Side::Old);
            // What matters is whether its absence shows. If its body stays, so does its condition.
            let stays =
                |it: &Statement<'_>| self.arriving.get(&it.own_hash).is_some_and(|n| *n > 0);
            if statement.children.iter().any(stays) {
                candidates.sort_by_key(|candidate| !candidate.is_strong);
            } else {
                candidates.sort_by_key(|candidate| !candidate.shown.is_empty());
                candidates.iter_mut().for_each(|candidate| candidate.is_strong = false);
            }
            let candidates = candidates.into_iter().take(MOST_FOR_REMOVED);
            let mutants =
                Vec::from_iter(candidates.map(|it| self.add_candidate(it, statement, Side::Old)));
            let probe = self.reach_probe(statement, Side::Old);
            for lines in self.own_lines(statement, Side::Old) {
                let (mutants, fallback) = (mutants.clone(), without_mutants(statement));
                self.add_subject(
                    statement,
                    Subject { lines, side: Side::Old, probe, mutants, put_back, fallback },
                );
            }
        }
        for child in &statement.children {
            match child.node.is(Tag::Decorator) && !has_moved {
                true => self.settle(child, Side::Old, Mark::Inert, Reason::RemovedDecorator),
                false => self.removed(child, put_back),
            }
        }
    }

    fn is_inert_import(&self, import: &Statement<'_>, side: Side) -> bool {
        let (own, other) = (&self.imports[side as usize], &self.imports[1 - side as usize]);
        let path = self.plan.path();
        // A package's `__init__.py` imports names in order to export them, so it may not drop one.
        let run_on_load =
            path.ends_with(".py") && path.ends_with("__init__.py") == (side == Side::Old);
        let is_exported = side == Side::Old && import.node.text().starts_with("pub ");
        let is_compiled = self.mutation.switch.is_some();
        Imports::is_inert(import, own, other, run_on_load || is_exported, is_compiled)
    }

    fn report_fault(&mut self, statement: &Statement<'_>) {
        if let Some((kind, line, message)) = faults::of(statement) {
            self.plan.findings.push(Finding::new(kind, message).at(
                self.plan.path(),
                Side::New,
                line,
            ));
        }
    }
}

/// Where an added statement stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    /// Among statements that were there before.
    Top,
    /// Inside a new statement that has taken the place of old code, and is judged against that.
    Wrapped,
    InNewFunction,
}

/// Makes subjects, probes and mutants.
impl<'s> Planner<'_, '_, 's> {
    fn candidates(&self, statement: Ref<'s>, side: Side) -> Vec<Candidate> {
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
    fn add_lines(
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
            self.add_subject(
                statement,
                Subject { lines, side: Side::New, probe, mutants, put_back: None, fallback },
            );
        }
    }

    fn add_subject(&mut self, statement: Ref<'s>, subject: Subject) {
        self.judged.push(statement);
        self.plan.subjects.push(subject);
    }

    fn add_candidate(&mut self, candidate: Candidate, statement: Ref<'s>, side: Side) -> usize {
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

    fn old_version(&mut self, replacements: Vec<Replacement>, statement: Ref<'s>) -> usize {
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
    fn reach_probe(&mut self, statement: Ref<'s>, side: Side) -> Option<usize> {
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
    fn undo(&self, Pair { old, new }: Pair<'_>, changes: &[Change]) -> Replacement {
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
    fn put_back(&self, statement: &Statement<'_>, run: &Run<'_>) -> Option<Replacement> {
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
    fn link_followers(&mut self) {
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
                && subject.mutants.is_empty()
                && self.judged[index].is(Tag::Header)
            {
                subject.fallback =
                    Fallback::InertOnceRun("This only introduces code that is unchanged or inert.");
            }
        }
    }
}

/// Finds the lines that the marks belong to.
impl<'s> Planner<'_, '_, 's> {
    fn is_changed(&self, side: Side, line: u32) -> bool {
        let range = |change: &Change| {
            if side == Side::Old { change.old.clone() } else { change.new.clone() }
        };
        let index = line as usize - 1;
        let next = self.changes.partition_point(|change| range(change).end <= index);
        self.changes.get(next).is_some_and(|change| range(change).contains(&index))
    }

    /// One line of either version. A line of the old one is placed where it was.
    fn line(&self, side: Side, line: u32) -> Lines {
        if side == Side::New {
            return Lines::one(line);
        }
        let index = line as usize - 1;
        let above = self.changes.partition_point(|change| change.old.start <= index);
        let at = self.changes[..above].last().map_or(index, |change| {
            match change.old.contains(&index) {
                true => change.new.start,
                false => change.new.end + index - change.old.end,
            }
        });
        Lines {
            removed: Some((line, line)),
            ..Lines::one((at as u32 + 1).min(self.line_count).max(1))
        }
    }

    /// The lines that these tokens are on. Of a long string, those are only the lines that changed.
    fn token_lines(&self, tokens: &[Token<'_>], side: Side) -> BTreeSet<u32> {
        let mut all = BTreeSet::new();
        for token in tokens.iter().filter(|token| !token.is_punctuation()) {
            let lines = token.node.line()..=token.node.last_line();
            let changed = lines.filter(|line| self.is_changed(side, *line));
            let before = all.len();
            all.extend(changed);
            if all.len() == before
                && (side == Side::New || token.node.line() == token.node.last_line())
            {
                all.insert(token.node.line());
            }
        }
        all
    }

    fn own_lines(&self, statement: &Statement<'_>, side: Side) -> Vec<Lines> {
        let mut lines = self.token_lines(&statement.tokens, side);
        if lines.is_empty() && statement.children.is_empty() {
            lines.insert(statement.node.line());
        }
        lines.into_iter().map(|line| self.line(side, line)).collect()
    }

    /// The lines on which a modified statement differs, each with the changes that are on it.
    fn changed_places(
        &self,
        Pair { old, new }: Pair<'_>,
        changes: &[Change],
    ) -> Vec<(Lines, Vec<Change>)> {
        let mut places: BTreeMap<(Side, u32), Vec<Change>> = BTreeMap::new();
        for change in changes {
            let added = self.token_lines(&new.tokens[change.new.clone()], Side::New);
            let removed = self.token_lines(&old.tokens[change.old.clone()], Side::Old);
            let beside = &new.tokens
                [change.new.start.saturating_sub(1)..(change.new.end + 1).min(new.tokens.len())];
            let beside = beside
                .iter()
                .map(|token| token.node.line())
                .find(|line| self.is_changed(Side::New, *line));
            let lines = match (added.iter().any(|line| self.is_changed(Side::New, *line)), beside) {
                (true, _) => Vec::from_iter(added.into_iter().map(|line| (Side::New, line))),
                (_, Some(line)) => vec![(Side::New, line)],
                _ if removed.is_empty() => {
                    Vec::from_iter(added.into_iter().map(|line| (Side::New, line)))
                }
                _ => Vec::from_iter(removed.into_iter().map(|line| (Side::Old, line))),
            };
            lines.into_iter().for_each(|line| places.entry(line).or_default().push(change.clone()));
        }
        if places.is_empty() {
            places.insert((Side::New, new.node.line()), changes.to_vec());
        }
        places.into_iter().map(|((side, line), changes)| (self.line(side, line), changes)).collect()
    }

    fn settle(&mut self, statement: &Statement<'_>, side: Side, mark: Mark, reason: Reason) {
        let lines = self.own_lines(statement, side).into_iter();
        let lines = lines.filter(|it| {
            mark != Mark::Inert
                || self.is_changed(side, it.removed.map_or(it.line, |(line, _)| line))
        });
        let settled = Vec::from_iter(lines.map(|lines| (lines, mark, reason.clone())));
        self.plan.settled.extend(settled);
    }

    /// Comments that a tool obeys are code that no test runs. Those at the top of a new or a deleted
    /// file go with the file.
    fn directives(&mut self, versions: &Versions<'_>) {
        let is_whole_file = self.texts.iter().any(|text| text.is_empty());
        let all = [0, 1].map(|side| {
            let in_tests = |node: &Node<'_>| {
                versions.tests[side].iter().any(|span| span.contains(&node.start()))
            };
            let nodes = versions.documents[side].root().descendants();
            let is_directive = |node: &Node<'_>| {
                node.is(Tag::Suppression) || node.is(Tag::Directive) && !is_whole_file
            };
            Vec::from_iter(nodes.filter(is_directive).filter(|node| !in_tests(node)))
        });
        for (side, own, other) in [(Side::Old, &all[0], &all[1]), (Side::New, &all[1], &all[0])] {
            let mut known: HashMap<&str, usize> = HashMap::new();
            let is_changed = |side, node: &Node<'_>| self.is_changed(side, node.line());
            let other_side = if side == Side::Old { Side::New } else { Side::Old };
            other
                .iter()
                .filter(|node| is_changed(other_side, node))
                .for_each(|node| *known.entry(node.text().trim()).or_default() += 1);
            // A checker that is no longer silenced can only complain, and a directive inside a line
            // goes with that line's code.
            let counts = |node: &&Node<'_>| {
                is_changed(side, node)
                    && (side == Side::New || !node.is(Tag::Suppression) && node.starts_line())
            };
            let is_known = |node: &&Node<'_>| {
                known
                    .get_mut(node.text().trim())
                    .filter(|count| **count > 0)
                    .map(|count| *count -= 1)
                    .is_some()
            };
            let mut is_known = is_known;
            let lines = Vec::from_iter(
                own.iter()
                    .filter(counts)
                    .filter(|node| !is_known(node))
                    .map(|node| self.line(side, node.line())),
            );
            self.plan
                .settled
                .extend(lines.into_iter().map(|lines| (lines, Mark::NotRun, Reason::Directive)));
        }
    }

    /// Marks every changed line that no statement has claimed. Removed lines count only where
    /// nothing has taken their place.
    fn remaining_lines(&mut self, versions: &Versions<'_>, lines: &[Vec<&[u8]>; 2]) {
        let claimed = self
            .plan
            .subjects
            .iter()
            .map(|it| it.lines)
            .chain(self.plan.settled.iter().map(|it| it.0));
        let claimed: HashSet<(Side, u32)> = claimed
            .map(|it| it.removed.map_or((Side::New, it.line), |(line, _)| (Side::Old, line)))
            .collect();
        for side in [Side::Old, Side::New] {
            let (document, tests) =
                (&versions.documents[side as usize], &versions.tests[side as usize]);
            let with_code: HashSet<u32> =
                document.root().tokens().flat_map(|it| it.line()..=it.last_line()).collect();
            let changed = self.changes.iter().flat_map(|change| match side {
                Side::Old if change.new.is_empty() => change.old.clone(),
                Side::Old => 0..0,
                Side::New => change.new.clone(),
            });
            let mut settled = Vec::new();
            for index in changed {
                let (text, line) = (lines[side as usize][index].trim_ascii(), index as u32 + 1);
                let at = text.as_ptr().addr() - document.text.as_ptr().addr();
                let in_tests = tests
                    .get(tests.partition_point(|span| span.end <= at))
                    .is_some_and(|span| span.start <= at);
                if !text.is_empty() && !in_tests && !claimed.contains(&(side, line)) {
                    let reason =
                        if with_code.contains(&line) { Reason::Layout } else { Reason::Comment };
                    settled.push((self.line(side, line), Mark::Inert, reason));
                }
            }
            self.plan.settled.extend(settled);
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

fn body_of(function: Node<'_>) -> Option<Body> {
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

/// How many more brackets these tokens open than they close.
fn balance(tokens: &[Token<'_>]) -> isize {
    let count =
        |list: &str| tokens.iter().filter(|token| listed(list, &token.spelling)).count() as isize;
    count("( [ {") - count(") ] }")
}
