//! Plans the marks of one file in a language that can be mutated.
//!
//! Each statement that the patch modifies, adds or removes is either inert by a rule here, or gives
//! a subject for each of its changed lines. The first mutant of a modified statement is its old
//! version. Removed code is put back, and failing that it is mutated in the old source.

mod lines;
mod subjects;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use self::subjects::body_of;
use super::harmless::{self, only_logs, quiet_reason, without_mutants};
use super::imports::{self, Imports};
use super::matching::{self, Pair, Run};
use super::mutants::{self, Replacement};
use super::plan::{Fallback, FilePlan, Probe, Reason, Subject};
use super::statements::{Statement, Token};
use super::survey::{Survey, placed_hash};
use super::{faults, respelling};
use crate::change::classify::{ClassifiedEdit, manifest, test_spans, text_of};
use crate::change::diff::{self, Change};
use crate::ecosystem;
use crate::language::{Document, Language, Mutation, Node, Tag};
use crate::protocol::{Finding, Mark, Side};
use crate::util::text::words::listed;

/// The most mutants of a removed statement.
const MOST_FOR_REMOVED: usize = 3;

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
        folded_texts: OnceCell::new(),
        declared: OnceCell::new(),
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
    /// Both versions in lower case and without underscores.
    folded_texts: OnceCell<[String; 2]>,
    /// The words on the changed lines of each version that declare a variable.
    declared: OnceCell<[HashSet<&'s str>; 2]>,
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
            if pair.new.is_hidden && !pair.old.is_hidden && pair.new.definition().is_some() {
                self.settle(pair.new, Side::New, Mark::NotRun, Reason::NoLongerPublic);
            }
            if pair.old.hash == pair.new.hash {
                if harmless::is_route(pair.new) {
                    self.settle(
                        pair.new,
                        Side::New,
                        Mark::Unknown,
                        Reason::UnsoundMove(
                            "the first route that matches is the one that answers".to_owned(),
                        ),
                    );
                }
                pair.new
                    .all()
                    .into_iter()
                    .for_each(|it| self.settle(it, Side::New, Mark::Inert, Reason::Moved));
            } else if pair.old.own_hash != pair.new.own_hash {
                self.modified(pair, pair.outermost_function(run.function));
            }
        }
        if let ([old], [new], []) = (run.old, run.new, &run.pairs[..])
            && respelling::is_wholly_respelt(Pair { old, new }, self.mutation)
        {
            return new
                .all()
                .into_iter()
                .for_each(|it| self.settle(it, Side::New, Mark::Inert, Reason::Respelt));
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
        // Where less code takes the place of more, a test may notice one part and miss the loss of another.
        let is_swap =
            matches!((run.old, run.new), ([old], [new]) if old.all().len() == new.all().len());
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
            self.removed(statement, put_back.or(old_version.filter(|_| is_swap)), old_version);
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
        let only_adds = changes.iter().all(|change| {
            let makes_pointer = new.tokens[change.new.clone()].iter().any(|it| it.spelling == "*");
            change.old.is_empty() && !makes_pointer
        });
        let both = |tag| old.is(tag) && new.is(tag);
        let is_hidden = old.node.text().starts_with("pub ") && !new.node.text().starts_with("pub ");
        let is_rename = self.survey.is_rename(pair, function);
        let is_read = is_rename && new.is(Tag::Typed) && new.definition().is_some();
        let inert = if is_rename {
            Some(Reason::Renamed)
        } else if function.is_none() && harmless::only_sets_version(pair) {
            Some(Reason::Version)
        } else if respelling::is_respelt(pair, self.mutation) {
            Some(Reason::Respelt)
        } else {
            let is_import = both(Tag::Import)
                && self.is_inert_import(old, Side::Old)
                && self.is_inert_import(new, Side::New);
            (is_import
                || both(Tag::Exports) && harmless::keeps_listed_names(pair)
                || only_adds
                    && (both(Tag::Exports) && harmless::keeps_form(pair, &changes)
                        || both(Tag::Declaration) && !new.is(Tag::Stored)))
            .then_some(Reason::Declaration)
        };
        let places = self.changed_places(pair, &changes);
        if let Some((mark, reason)) = is_hidden
            .then_some((Mark::NotRun, Reason::NoLongerPublic))
            .or(is_read.then_some((Mark::Unknown, Reason::ReadByDecorator)))
            .or(inert.map(|reason| (Mark::Inert, reason)))
            .or(new.is(Tag::ExportedType).then_some((Mark::NotRun, Reason::ExportedType)))
            .or(new.is(Tag::Stored).then_some((Mark::NotRun, Reason::Stored)))
        {
            return self
                .plan
                .settled
                .extend(places.into_iter().map(|(lines, _)| (lines, mark, reason.clone())));
        }
        if let Some(reason) = quiet_reason(pair, &changes) {
            let probe = self.reach_probe(new, Side::New);
            for (lines, _) in places {
                let fallback = Fallback::InertOnceRun(reason);
                self.add_subject(new, Subject::new(lines, probe, Vec::new(), fallback));
            }
            return;
        }
        self.report(faults::of_modified(pair));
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
            if let Some(fault) = self.survey.unsound_moves.get(&placed_hash(statement)) {
                self.settle(
                    statement,
                    Side::New,
                    Mark::Unknown,
                    Reason::UnsoundMove(fault.clone()),
                );
            }
            return statement
                .all()
                .into_iter()
                .for_each(|it| self.settle(it, Side::New, Mark::Inert, Reason::Moved));
        }
        let origin = self.leaving.get_mut(&statement.own_hash).and_then(Vec::pop);
        let (mut first, mut is_settled) = (Vec::from_iter(old_version), true);
        let rules_out_others =
            statement.is(Tag::Exclusive) && arrival == Arrival::Top && !self.texts[0].is_empty();
        if statement.is(Tag::ExportedType) {
            self.settle(statement, Side::New, Mark::NotRun, Reason::ExportedType);
        } else if statement.is(Tag::Stored) && origin.is_none() && arrival == Arrival::Top {
            self.settle(statement, Side::New, Mark::NotRun, Reason::Stored);
        } else if (origin.is_none() || !statement.is(Tag::Ordered))
            && self.shifts_others(statement, Side::New)
        {
            self.settle(statement, Side::New, Mark::NotRun, Reason::Shifts);
        } else if statement.is(Tag::Declaration)
            && !statement.is(Tag::Typed)
            && !(statement.is(Tag::Ordered) && origin.is_some())
            || statement.is(Tag::Exports) && old_version.is_none() && !rules_out_others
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
            self.report(faults::of_new(statement));
        }
        if !is_settled {
            let lines = self.own_lines(statement, Side::New);
            if only_logs(statement) {
                let probe = self.reach_probe(statement, Side::New);
                for lines in lines {
                    let fallback =
                        Fallback::InertOnceRun("This only logs, and a passing test runs it.");
                    self.add_subject(statement, Subject::new(lines, probe, Vec::new(), fallback));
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

    fn removed(
        &mut self,
        statement: Ref<'s>,
        put_back: Option<usize>,
        as_old_version: Option<usize>,
    ) {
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
        } else if statement.is(Tag::Stored) {
            self.settle(statement, Side::Old, Mark::NotRun, Reason::Stored);
        } else if self.shifts_others(statement, Side::Old) {
            self.settle(statement, Side::Old, Mark::NotRun, Reason::Shifts);
        } else if statement.is(Tag::Declaration)
            && !statement.is(Tag::Typed)
            && !self.may_be_needed(statement)
            || statement.is(Tag::Import) && self.is_inert_import(statement, Side::Old)
        {
            self.settle(statement, Side::Old, Mark::Inert, Reason::Declaration);
        } else if statement.is(Tag::BuildCondition) {
            self.settle(statement, Side::Old, Mark::NotRun, Reason::RemovedBuildCondition);
        } else if only_logs(statement) && !statement.is(Tag::Stopping) {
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
                    Subject {
                        lines,
                        side: Side::Old,
                        probe,
                        mutants,
                        put_back,
                        as_old_version,
                        fallback,
                    },
                );
            }
        }
        for child in &statement.children {
            match child.node.is(Tag::Decorator) && !has_moved {
                true => self.settle(child, Side::Old, Mark::Inert, Reason::RemovedDecorator),
                false => self.removed(child, put_back, as_old_version),
            }
        }
    }

    /// Whether this removed statement loaded a file that other code may still need.
    fn may_be_needed(&self, statement: &Statement<'_>) -> bool {
        let fold = || self.texts.map(|text| text.to_lowercase().replace('_', ""));
        statement.is(Tag::Require)
            && !self.texts[1].is_empty()
            && !imports::has_lost_last_use(statement, self.folded_texts.get_or_init(fold))
    }

    fn is_inert_import(&self, import: &Statement<'_>, side: Side) -> bool {
        let (own, other) = (&self.imports[side as usize], &self.imports[1 - side as usize]);
        let path = self.plan.path();
        // A package's `__init__.py` imports names in order to export them, so it may not drop one.
        // Elsewhere, a module of the project's own may be imported for what it registers.
        let is_own_module =
            import.tokens.last().is_some_and(|it| self.survey.modules.contains(&*it.spelling));
        let run_on_load = path.ends_with(".py")
            && match side {
                Side::Old => path.ends_with("__init__.py") || is_own_module,
                Side::New => !path.ends_with("__init__.py"),
            };
        let is_exported = side == Side::Old && import.node.text().starts_with("pub ");
        let is_compiled = self.mutation.switch.is_some();
        Imports::is_inert(import, own, other, run_on_load || is_exported, is_compiled)
    }

    fn report(&mut self, fault: Option<faults::Fault>) {
        // A bundle holds other projects' code, which the patch's author did not write.
        let is_built = || {
            self.plan
                .path()
                .split('/')
                .any(|part| ecosystem::all().workspace.generated.contains(part))
        };
        if let Some((kind, line, message)) = fault.filter(|_| !is_built()) {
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

/// How many more brackets these tokens open than they close.
fn balance(tokens: &[Token<'_>]) -> isize {
    let count =
        |list: &str| tokens.iter().filter(|token| listed(list, &token.spelling)).count() as isize;
    count("( [ {") - count(") ] }")
}
