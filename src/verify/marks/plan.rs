//! Plans how each changed line of source is to be judged. The plan is plain data, and runs nothing.
//!
//! Lines that cannot alter behaviour get their marks here. Every other line becomes a [`Subject`],
//! with the probe that shows whether it runs and the mutants that the tests must notice. `code`
//! does that for a language that can be mutated. In any other file, a hunk that is taken back is
//! the only mutant.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::Instant;

use itertools::Itertools;

use super::code::{self, Versions};
use super::mutants::Replacement;
use super::survey::{self, Survey};
use crate::change::Files;
use crate::change::classify::manifest::{self, Part};
use crate::change::classify::{
    ClassifiedEdit, SourceHunk, is_program, names, source_hunks, text_of,
};
use crate::change::diff::{self, Change};
use crate::language::{Language, Mutation};
use crate::protocol::{ChangeKind, Class, Content, FileMode, Finding, Mark, MarkedLines, Side};
use crate::util::par_map;
use crate::util::text::words::listed;
use crate::verify::judge::SourceChange;

/// Taking back a hunk of more new lines than this shows too little of each.
const LARGE_HUNK: u32 = 10;
/// No budget could try more mutants than this, so the files that come after get none.
const MOST_MUTANTS: usize = 7_500;
/// How many files are planned at once.
const FILES_AT_ONCE: usize = 16;

pub struct Plan<'a> {
    pub files: Vec<FilePlan<'a>>,
    /// The names of the functions and classes that the patch adds, and of those that it deletes
    /// and that nothing names any more.
    added: BTreeSet<String>,
    deleted: BTreeSet<String>,
    /// The functions that take more parameters than they did, each with how many it took.
    pub widened: Vec<(String, usize)>,
}

pub struct FilePlan<'a> {
    pub change: &'a ClassifiedEdit,
    pub mutation: Option<&'static Mutation>,
    /// Where the probes' prelude goes, in the old version and in the new.
    pub prelude_at: [usize; 2],
    pub probes: Vec<Probe>,
    pub mutants: Vec<Mutant>,
    pub subjects: Vec<Subject>,
    /// The lines whose marks need no run.
    pub settled: Vec<(Lines, Mark, Reason)>,
    pub findings: Vec<Finding>,
    /// The number of its first probe. Its other probes follow, and then its mutants.
    pub first_number: u32,
}

/// Why some lines have a mark that needs no run.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "This is documentation that no code reads.")]
    Prose,
    #[strum(to_string = "This is a comment.")]
    Comment,
    #[strum(to_string = "Only the layout, a comment or an annotation differs.")]
    Layout,
    #[strum(to_string = "This is a version number or a description.")]
    Version,
    #[strum(to_string = "This code has moved, and is unchanged.")]
    Moved,
    #[strum(to_string = "A name is changed here as it is everywhere else.")]
    Renamed,
    #[strum(to_string = "This is another way to write the same thing.")]
    Respelt,
    #[strum(to_string = "This only declares or lists names. The code that uses them is judged.")]
    Declaration,
    #[strum(to_string = "This goes with the code below it, which is judged.")]
    RemovedDecorator,
    #[strum(to_string = "This only logged a message.")]
    RemovedLogging,
    #[strum(to_string = "This tells a tool what to do or to overlook, and no test runs it.")]
    Directive,
    #[strum(to_string = "Other code may rely on this exported type, and no test runs a type.")]
    ExportedType,
    #[strum(to_string = "This chose what gets built, and the checks build it in one way only.")]
    RemovedBuildCondition,
    #[strum(to_string = "This is no longer public, and other code may rely on it.")]
    NoLongerPublic,
    #[strum(
        to_string = "This changes the values, the visibility or the meaning of names after it."
    )]
    Shifts,
    #[strum(to_string = "This changes a format, and no test has what was stored or sent before.")]
    Stored,
    #[strum(to_string = "A decorator may read this name, so renaming it can alter behaviour.")]
    ReadByDecorator,
    #[strum(to_string = "This has moved, but {0}.")]
    UnsoundMove(String),
    #[strum(to_string = "This file could not be judged, because {0}.")]
    Unread(String),
}

/// Some changed lines, placed as in [`MarkedLines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    pub line: u32,
    pub end: u32,
    pub count: u32,
    pub removed: Option<(u32, u32)>,
}

impl Lines {
    pub fn one(line: u32) -> Self {
        Self { line, end: line, count: 1, removed: None }
    }

    pub fn marked(self, file: &str, mark: Mark, why: String) -> MarkedLines {
        let Self { line, end, count, removed } = self;
        let (file, test, mutant) = (file.to_owned(), None, None);
        MarkedLines { file, line, end, mark, why, count, removed, test, mutant, allowed: false }
    }
}

/// Reports that a statement runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Probe {
    pub side: Side,
    pub span: Range<usize>,
    pub form: ProbeForm,
    /// The attributes that leave the statement out of some builds, and so the probe too.
    pub conditions: String,
    /// How many modules of the file lie around it.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProbeForm {
    /// The probe stands before the statement.
    Before,
    /// Braces go around both.
    Braced,
    /// The probe and the value become one expression.
    Value,
}

pub struct Mutant {
    pub side: Side,
    pub change: MutantChange,
    /// The text of the first replacement as a person would write it, if that differs.
    pub shown: Option<String>,
    /// The sentence for when it survives.
    pub why: String,
    pub is_strong: bool,
    /// The probe that must fire for the mutant to count. Without one, it always does.
    pub probe: Option<Probe>,
    /// Whether an undefined name is just what shows that the line is needed, as for an import.
    pub is_about_names: bool,
    /// The body of the function that a compiled language can switch to a mutated copy of.
    pub body: Option<Body>,
    /// The mutant that is noticed if a test runs the very case in which this one differs.
    pub trap: Option<usize>,
}

pub enum MutantChange {
    /// These do not overlap.
    Text(Vec<Replacement>),
    /// The file as it is without the patch's source, or no file.
    OldFile,
}

#[derive(Clone)]
pub struct Body {
    pub span: Range<usize>,
    /// The text of the function's result type.
    pub result: String,
    pub depth: usize,
}

/// Lines that are judged together.
pub struct Subject {
    pub lines: Lines,
    /// The version in which they are probed.
    pub side: Side,
    /// An index into the file's probes, and the next field has indexes into its mutants.
    pub probe: Option<usize>,
    pub mutants: Vec<usize>,
    /// For removed code, the mutant that puts it back. If a test notices that, no other is needed.
    pub put_back: Option<usize>,
    /// For code that others have taken the place of, the mutant that turns them back into it. If
    /// that survives, the reviewer sees this code there.
    pub as_old_version: Option<usize>,
    /// What decides if no mutant tells anything.
    pub fallback: Fallback,
}

impl Subject {
    pub fn new(
        lines: Lines,
        probe: Option<usize>,
        mutants: Vec<usize>,
        fallback: Fallback,
    ) -> Self {
        Self {
            lines,
            side: Side::New,
            probe,
            mutants,
            put_back: None,
            as_old_version: None,
            fallback,
        }
    }
}

pub enum Fallback {
    Unknown,
    /// The lines are inert, for this reason, once a passing test has run them.
    InertOnceRun(&'static str),
    /// They are held when these later subjects are: the body of a header, or the uses of a name.
    Follows(Vec<usize>),
    /// They are unknown even if their mutant is noticed.
    TooLarge,
}

impl<'a> Plan<'a> {
    /// `old` and `new` are the two trees. Files that are reached after the `deadline` stay unknown.
    pub fn new(
        changes: &'a [ClassifiedEdit],
        old: &dyn Files,
        new: &dyn Files,
        deadline: Instant,
    ) -> Self {
        let source =
            changes.iter().filter(|file| matches!(file.class, Class::Source | Class::Mixed));
        let source = Vec::from_iter(source);
        let paths = Vec::from_iter(source.iter().map(|file| file.edit.path.as_str()));
        // Each pass reads a file through a clone, so that no file stays in memory.
        let surveys = par_map(&source, |file| {
            let file = (Instant::now() < deadline).then(|| (*file).clone())?;
            let versions = Versions::parse(&file).ok()??;
            let [old, new] = versions.statements()?;
            Some(Survey::of_file(&file.edit.path, &old, &new))
        });
        let survey = Survey::join(surveys.into_iter().flatten().collect(), old, new, &paths);
        let documents = Vec::from_iter(paths.iter().copied().filter(|path| is_document(path)));
        let read = survey::read_by_code(&documents, new);
        let (mut files, mut next, mut mutants) = (Vec::new(), 1, 0);
        for some in source.chunks(FILES_AT_ONCE) {
            for mut file in par_map(some, |file| FilePlan::new(file, &survey, &read, deadline)) {
                if mutants >= MOST_MUTANTS && !file.subjects.is_empty() {
                    file.leave_unread(format!(
                        "the files before it have {MOST_MUTANTS} mutants, which is the limit"
                    ));
                }
                file.mutants.shrink_to_fit();
                file.first_number = next;
                next += (file.probes.len() + file.mutants.len()) as u32;
                mutants += file.mutants.len();
                files.push(file);
            }
        }
        let (added, deleted) =
            (survey.added.into_iter().collect(), survey.deleted.into_iter().collect());
        Self { files, added, deleted, widened: survey.widened }
    }

    /// What the judge needs to know of the source.
    pub fn summary(&self) -> SourceChange {
        let reasons =
            || self.files.iter().flat_map(|file| &file.settled).map(|(_, _, reason)| reason);
        let has = |wanted: &[Reason]| reasons().any(|reason| wanted.contains(reason));
        let kinds = [
            (
                !self.is_inert()
                    || has(&[
                        Reason::Moved,
                        Reason::Renamed,
                        Reason::Respelt,
                        Reason::Declaration,
                        Reason::RemovedLogging,
                    ]),
                ChangeKind::Refactor,
            ),
            (has(&[Reason::Version]), ChangeKind::Version),
            (has(&[Reason::Layout]), ChangeKind::Format),
            (has(&[Reason::Prose, Reason::Comment]), ChangeKind::Docs),
        ];
        SourceChange {
            kind: kinds.into_iter().find(|(applies, _)| *applies).map(|(_, kind)| kind),
            added: self.added.iter().cloned().collect(),
            deleted: self.deleted.iter().cloned().collect(),
            findings: self.files.iter().flat_map(|file| file.findings.clone()).collect(),
        }
    }

    /// Whether every line is known to be inert without a run.
    pub fn is_inert(&self) -> bool {
        self.files.iter().all(FilePlan::is_inert)
    }

    /// The mutant that takes back all of the source's change that is not inert, by its file's index
    /// and its own. The view `repro` runs just that.
    pub fn mutant_of_repro(&self) -> Option<(usize, usize)> {
        let changing = self.files.iter().enumerate().filter(|(_, file)| !file.is_inert());
        let (index, file) = changing.exactly_one().ok()?;
        let takes_all_back =
            |mutant: &Mutant| match (&mutant.change, &file.change.edit.new, &file.change.repro) {
                (MutantChange::OldFile, ..) => true,
                (MutantChange::Text(all), Some(new), Some(old)) if let [only] = &all[..] => {
                    let around =
                        new.bytes.get(..only.span.start).zip(new.bytes.get(only.span.end..));
                    let between = around.and_then(|(before, after)| {
                        old.bytes.strip_prefix(before)?.strip_suffix(after)
                    });
                    new.mode == old.mode && between == Some(only.text.as_bytes())
                }
                _ => false,
            };
        let mutant =
            file.mutants.iter().position(|it| it.side == Side::New && takes_all_back(it))?;
        Some((index, mutant))
    }

    /// Whether each of its mutants needs a build, unless it is switched in.
    pub fn is_compiled(&self) -> bool {
        let compiles = |file: &FilePlan<'_>| file.mutation.is_some_and(|it| it.switch.is_some());
        self.files.iter().any(|file| !file.subjects.is_empty() && compiles(file))
    }
}

/// Whether the file is prose, or a picture or the like that belongs to a manual.
fn is_document(path: &str) -> bool {
    let (folder, name) = names::split(path);
    let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
    let in_manual =
        folder.is_empty() || folder.split('/').any(|part| listed("doc docs .github", part));
    names::is_prose(path)
        || in_manual && listed("png jpg jpeg gif svg webp ico pdf mdx cff", &extension)
}

/// Whether two versions of a manifest differ in nothing but the likes of its version and description.
fn only_labels_differ(path: &str, old: &str, new: &str) -> bool {
    manifest::changes(path, old, new)
        .is_some_and(|all| all.iter().all(|(_, part)| *part == Part::Label))
}

impl<'a> FilePlan<'a> {
    fn new(
        change: &'a ClassifiedEdit,
        survey: &Survey,
        read: &HashSet<&str>,
        deadline: Instant,
    ) -> Self {
        let mut plan = Self {
            change,
            mutation: None,
            prelude_at: [0; 2],
            probes: Vec::new(),
            mutants: Vec::new(),
            subjects: Vec::new(),
            settled: Vec::new(),
            findings: Vec::new(),
            first_number: 0,
        };
        let (file, path) = (change.clone(), plan.path());
        let is_link = [&file.edit.old, &file.edit.new]
            .into_iter()
            .flatten()
            .any(|it| it.mode == FileMode::Symlink);
        let texts = text_of(&file.edit.old).zip(text_of(&file.edit.new));
        if is_document(path) && !read.contains(path) && !is_link {
            plan.settle_all(&file, Mark::Inert, &Reason::Prose);
        } else if path.ends_with(".pyi") {
            plan.settle_all(&file, Mark::Inert, &Reason::Layout);
        } else if texts.is_some_and(|(old, new)| only_labels_differ(path, old, new)) {
            plan.settle_all(&file, Mark::Inert, &Reason::Version);
        } else if Instant::now() > deadline {
            plan.leave_unread("the budget `proof_time` ended first".to_owned());
        } else {
            match Versions::parse(&file) {
                Ok(Some(versions)) => code::plan(&versions, survey, &mut plan),
                Ok(None) => plan.take_hunks_back(&file, read.contains(path)),
                Err(why) => plan.settle_all(&file, Mark::Unknown, &Reason::Unread(why)),
            }
        }
        plan
    }

    /// Gives up on the file, whose changed lines become one stretch to read. Its findings stay.
    fn leave_unread(&mut self, why: String) {
        let join = |all: Lines, next: Lines| Lines {
            end: next.end,
            count: all.count + next.count,
            removed: all.removed.zip(next.removed).map(|((start, _), (_, end))| (start, end)),
            ..all
        };
        let lines = changed_lines(&self.change.clone()).into_iter().reduce(join);
        (self.probes, self.mutants, self.subjects) = Default::default();
        self.settled =
            Vec::from_iter(lines.map(|lines| (lines, Mark::Unknown, Reason::Unread(why))));
    }

    pub fn path(&self) -> &'a str {
        &self.change.edit.path
    }

    pub fn content(&self, side: Side) -> Option<Content> {
        if side == Side::Old { &self.change.edit.old } else { &self.change.edit.new }.clone()
    }

    fn is_inert(&self) -> bool {
        self.subjects.is_empty() && self.settled.iter().all(|(_, mark, _)| *mark == Mark::Inert)
    }

    pub fn probe_number(&self, probe: usize) -> u32 {
        self.first_number + probe as u32
    }

    pub fn mutant_number(&self, mutant: usize) -> u32 {
        self.probe_number(self.probes.len() + mutant)
    }

    pub fn settle_all(&mut self, file: &ClassifiedEdit, mark: Mark, reason: &Reason) {
        let changed = changed_lines(file);
        self.settled.extend(changed.into_iter().map(|lines| (lines, mark, reason.clone())));
    }

    fn take_hunks_back(&mut self, file: &ClassifiedEdit, is_read: bool) {
        let [old, new] = [&file.edit.old, &file.edit.new].map(lines_of);
        let is_data = !is_program(self.path()) && Language::of(self.path()).is_none();
        for hunk in source_hunks(std::slice::from_ref(file)) {
            let SourceHunk { old: before, new: after, is_comment, taken_back, .. } = hunk;
            let change = Change { old: before, new: after };
            let Some((span, text)) = taken_back else {
                let all = changed_lines(file);
                let is_large =
                    all.iter().filter(|it| it.removed.is_none()).map(|it| it.count).sum::<u32>()
                        > LARGE_HUNK;
                self.add_hunk(&all, MutantChange::OldFile, is_large);
                continue;
            };
            let Some(lines) = lines_in(&change, &old, &new)
                .or(is_read.then(|| Lines::one(change.new.start as u32 + 1)))
            else {
                continue;
            };
            let is_label = |new: &str| {
                let old = [&new[..span.start], &text, &new[span.end..]].concat();
                only_labels_differ(self.path(), &old, new)
            };
            if is_comment && !is_read {
                self.settled.push((lines, Mark::Inert, Reason::Comment));
            } else if manifest::is_manifest(self.path())
                && text_of(&file.edit.new).is_some_and(is_label)
            {
                self.settled.push((lines, Mark::Inert, Reason::Version));
            } else if is_data && change.old.len() == change.new.len() {
                // In data, each line is a setting of its own.
                let mut start = span.start;
                for (index, before) in change.new.clone().zip(text.split_inclusive('\n')) {
                    let span = start..start + new[index].len();
                    start = span.end;
                    let back =
                        MutantChange::Text(vec![Replacement { span, text: before.to_owned() }]);
                    self.add_hunk(&[Lines::one(index as u32 + 1)], back, false);
                }
            } else {
                let is_large = lines.removed.is_none() && lines.count > LARGE_HUNK;
                self.add_hunk(
                    &[lines],
                    MutantChange::Text(vec![Replacement { span, text }]),
                    is_large,
                );
            }
        }
    }

    fn add_hunk(&mut self, all: &[Lines], change: MutantChange, is_large: bool) {
        self.subjects.extend(all.iter().map(|&lines| {
            let fallback = if is_large { Fallback::TooLarge } else { Fallback::Unknown };
            Subject::new(lines, None, vec![self.mutants.len()], fallback)
        }));
        let why = match self.change.repro {
            None if matches!(change, MutantChange::OldFile) => {
                "The tests still pass without this file."
            }
            _ => "No test tells old from new.",
        };
        self.mutants.push(Mutant {
            side: Side::New,
            change,
            shown: None,
            why: why.to_owned(),
            is_strong: true,
            probe: None,
            is_about_names: false,
            body: None,
            trap: None,
        });
    }
}

pub fn lines_of(content: &Option<Content>) -> Vec<&[u8]> {
    let text = content.as_ref().filter(|content| !diff::is_binary(&content.bytes));
    diff::split_lines(text.map_or(&[], |content| &content.bytes))
}

/// The new lines of a run, or else its old ones. `None` if all of them are blank.
fn lines_in(change: &Change, old: &[&[u8]], new: &[&[u8]]) -> Option<Lines> {
    let filled = |range: &Range<usize>, lines: &[&[u8]]| {
        let mut filled = range
            .clone()
            .filter(|index| lines.get(*index).is_some_and(|line| !line.trim_ascii().is_empty()));
        let first = filled.next()?;
        let (count, last) = filled.fold((1, first), |(count, _), index| (count + 1, index));
        Some((first as u32 + 1, last as u32 + 1, count))
    };
    let added = filled(&change.new, new).map(|(line, end, count)| Lines {
        line,
        end,
        count,
        removed: None,
    });
    added.or_else(|| {
        let (first, last, count) = filled(&change.old, old)?;
        let line = (change.new.start + 1).min(new.len()).max(1) as u32;
        Some(Lines { line, end: line, count, removed: Some((first, last)) })
    })
}

/// Every run of changed lines. A change that has no lines, such as a picture's, counts as one.
fn changed_lines(file: &ClassifiedEdit) -> Vec<Lines> {
    let [old, new] = [&file.edit.old, &file.edit.new].map(lines_of);
    let changes = diff::changes(&old, &new);
    let all = Vec::from_iter(changes.iter().filter_map(|change| lines_in(change, &old, &new)));
    if all.is_empty() { vec![Lines::one(1)] } else { all }
}
