//! Finds what can only be seen across the files of a patch: code that moves, functions that are
//! new, names that are changed everywhere, and documents that code reads.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use aho_corasick::AhoCorasick;

use super::matching::{self, Pair};
use super::moves::Moves;
use super::statements::Statement;
use crate::change::Files;
use crate::change::classify::{class_of_path, is_program, names};
use crate::language::{Node, Part, Tag};
use crate::protocol::Class;
use crate::util::par_map;
use crate::util::text::words::{is_whole_word, listed};

/// A larger file is data, and is not searched for names.
const SEARCHED_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Survey {
    /// The hashes of the definitions and top-level statements that a file loses, and that one gains.
    pub gone: HashSet<u64>,
    pub arrived: HashSet<u64>,
    moves: Moves,
    /// What is wrong with some of those, now that they are in another file.
    pub unsound_moves: HashMap<u64, String>,
    /// The names of the repository's own modules of Python.
    pub modules: HashSet<String>,
    /// The words of each function that is new, by its name.
    pub new_functions: HashMap<String, HashSet<String>>,
    /// Those of them that lie in no other function.
    pub added: HashSet<String>,
    /// The functions and classes that are gone from their files.
    pub deleted: HashSet<String>,
    /// Each name that a definition loses, with the one that it gets.
    pub renamed: HashSet<(String, String)>,
    /// The renamed parameters that callers may pass by keyword.
    pub keywords: HashSet<String>,
    /// The functions that gain parameters, each with how many it had.
    pub widened: Vec<(String, usize)>,
    /// The same as `renamed`, for the places that use a name.
    renamed_uses: HashSet<(String, String)>,
}

impl Survey {
    pub fn of_file(path: &str, old: &Statement<'_>, new: &Statement<'_>) -> Self {
        let (before, after) = (movable(old), movable(new));
        let mut survey =
            Self { gone: &before - &after, arrived: &after - &before, ..Self::default() };
        survey.moves = Moves::of_file(path, old, new);
        let titles = |file: &Statement<'_>| -> HashSet<String> {
            file.all().iter().filter_map(|it| Some(it.definition()?.title().to_owned())).collect()
        };
        let known = titles(old);
        survey.deleted = &known - &titles(new);
        for statement in new.all() {
            if let Some(function) = statement.definition().filter(|it| !known.contains(it.title()))
            {
                let is_nested = function.ancestors().any(|it| it.is(Tag::Function));
                survey.added.extend((!is_nested).then(|| function.title().to_owned()));
                let words = statement.words().map(str::to_owned).collect();
                survey.new_functions.insert(function.title().to_owned(), words);
            }
        }
        for pair in matching::runs(old, new).iter().flat_map(|run| &run.pairs) {
            let count = |statement: &Statement<'_>| {
                statement
                    .nodes
                    .iter()
                    .filter(|it| it.is(Tag::Parameter) && !listed("self cls", it.text()))
                    .count()
            };
            if let Some(function) =
                pair.new.definition().filter(|_| count(pair.new) > count(pair.old))
            {
                survey.widened.push((function.title().to_owned(), count(pair.old)));
            }
            for (from, to) in substitutions(*pair).unwrap_or_default() {
                let names = (from.text().to_owned(), to.text().to_owned());
                let is_title =
                    pair.old.definition().is_some_and(|it| it.part(Part::Title) == Some(from));
                if is_title || from.is(Tag::Local) && from.owner().is_none() {
                    survey.renamed.insert(names);
                } else if from.is(Tag::Parameter) {
                    survey.keywords.insert(format!("{}=", names.0));
                } else {
                    survey.renamed_uses.insert(names);
                }
            }
        }
        survey
    }

    /// Joins the files' surveys, and keeps only what the rest of the repository bears out.
    pub fn join(files: Vec<Self>, old: &dyn Files, new: &dyn Files, changed: &[&str]) -> Self {
        let mut all = Self::default();
        for file in files {
            all.gone.extend(file.gone);
            all.arrived.extend(file.arrived);
            all.moves.extend(file.moves);
            all.new_functions.extend(file.new_functions);
            all.added.extend(file.added);
            all.deleted.extend(file.deleted);
            all.renamed.extend(file.renamed);
            all.keywords.extend(file.keywords);
            all.widened.extend(file.widened);
            all.renamed_uses.extend(file.renamed_uses);
        }
        let code = Vec::from_iter(new.paths().into_iter().filter(|path| !names::is_prose(path)));
        all.unsound_moves = std::mem::take(&mut all.moves).faults(new, &code);
        let modules = code.iter().filter_map(|path| names::split(path).1.strip_suffix(".py"));
        all.modules = modules.map(str::to_owned).collect();
        all.new_functions.retain(|name, _| !all.deleted.contains(name));
        // A definition that nothing calls by name may be found by it, as a hook or an override is.
        all.renamed.retain(|names| all.renamed_uses.contains(names));
        let sought =
            all.renamed.iter().map(|(from, _)| from).chain(&all.keywords).chain(&all.deleted);
        let still_named = found_words(sought, new, &code);
        let named_before = found_words(all.renamed.iter().map(|(_, to)| to), old, changed);
        all.renamed.retain(|(from, to)| !still_named.contains(from) && !named_before.contains(to));
        all.keywords.retain(|keyword| still_named.contains(keyword));
        all.deleted.retain(|name| !still_named.contains(name));
        for (from, to) in &all.renamed {
            all.deleted.remove(from);
            all.new_functions.remove(to);
        }
        all.added.retain(|name| all.new_functions.contains_key(name));
        all
    }

    /// Whether the two statements differ only in names that are changed wherever they are used.
    pub fn is_rename(&self, pair: Pair<'_>, function: Option<Pair<'_>>) -> bool {
        let is_consistent = |(from, to): &(Node<'_>, Node<'_>)| {
            self.renamed.contains(&(from.text().to_owned(), to.text().to_owned()))
                || !from.is(Tag::Property)
                    && !self.keywords.contains(&format!("{}=", from.text()))
                    && function
                        .is_some_and(|function| is_local_rename(from.text(), to.text(), function))
        };
        substitutions(pair).is_some_and(|all| !all.is_empty() && all.iter().all(is_consistent))
    }
}

/// Names a statement together with the definitions around it.
pub fn placed_hash(statement: &Statement<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    let around = statement.node.parent().map(Node::titles);
    (statement.hash, around.unwrap_or_default()).hash(&mut hasher);
    hasher.finish()
}

/// The statements that mean the same wherever they stand among their siblings.
fn movable(file: &Statement<'_>) -> HashSet<u64> {
    let definitions = file.all().into_iter().filter(|statement| statement.definition().is_some());
    definitions.chain(&file.children).map(placed_hash).collect()
}

/// The names that differ, if nothing else in the own text of the two statements does.
fn substitutions<'s>(Pair { old, new }: Pair<'s>) -> Option<Vec<(Node<'s>, Node<'s>)>> {
    let significant = |statement: &'s Statement<'s>| {
        Vec::from_iter(
            statement.tokens.iter().filter(|token| !matches!(&*token.spelling, "," | ";")),
        )
    };
    let (old, new) = (significant(old), significant(new));
    let differing = old.iter().zip(&new).filter(|(old, new)| old.spelling != new.spelling);
    let is_name = |node: Node<'_>| node.is_named() && node.is_word() && node.value().is_none();
    let names = differing.map(|(old, new)| {
        (is_name(old.node) && old.node.kind() == new.node.kind()).then_some((old.node, new.node))
    });
    names.collect::<Option<_>>().filter(|_| old.len() == new.len())
}

fn is_local_rename(from: &str, to: &str, Pair { old, new }: Pair<'_>) -> bool {
    // The text is searched, so that a name inside a format string counts.
    let uses = |function: &Statement<'_>, name: &str| {
        let text = function.node.text();
        let mut places = text.match_indices(name).map(|(at, _)| at);
        places.any(|at| {
            is_whole_word(text.as_bytes(), at, name.len())
                && !text[..at].ends_with('.')
                && !in_comment(function, at)
        })
    };
    let binds = |node: Node<'_>| node.is_any(&[Tag::Local, Tag::Parameter]) && node.text() == from;
    !uses(new, from) && !uses(old, to) && old.node.descendants().any(binds)
}

fn in_comment(function: &Statement<'_>, offset: usize) -> bool {
    let at = function.node.start() + offset;
    function.node.descendants().any(|node| node.is_comment() && node.span().contains(&at))
}

/// Calls `found` with each place in these files at which one of `sought` stands as a whole word.
fn search<T: Send>(
    sought: &[&str],
    files: &dyn Files,
    paths: &[&str],
    found: impl Fn(usize, &[u8], usize) -> Option<T> + Sync,
) -> Vec<T> {
    let Some(searcher) = AhoCorasick::new(sought).ok().filter(|_| !sought.is_empty()) else {
        return Vec::new();
    };
    let in_file = |path: &&str| {
        let text = files.read(path).filter(|text| text.len() <= SEARCHED_BYTES).unwrap_or_default();
        let mut seen = HashSet::new();
        let places = searcher.find_overlapping_iter(&text);
        let places = places.filter(|place| is_whole_word(&text, place.start(), place.len()));
        let results = places.filter_map(|place| {
            let result = found(place.pattern().as_usize(), &text, place.start())?;
            seen.insert(place.pattern()).then_some(result)
        });
        Vec::from_iter(results)
    };
    par_map(paths, in_file).into_iter().flatten().collect()
}

/// Those of `words` that stand in one of the files at `paths`.
pub fn found_words<'a>(
    words: impl Iterator<Item = &'a String>,
    files: &dyn Files,
    paths: &[&str],
) -> HashSet<String> {
    let words = Vec::from_iter(words.map(String::as_str).filter(|word| !word.is_empty()));
    search(&words, files, paths, |index, _, _| Some(words[index].to_owned())).into_iter().collect()
}

/// Those of the `documents` that a source, test or build file names in a string, or whose folder it
/// names.
pub fn read_by_code<'a>(documents: &[&'a str], files: &dyn Files) -> HashSet<&'a str> {
    let mut owners: HashMap<&str, Vec<&'a str>> = HashMap::new();
    for &path in documents {
        let (folder, name) = names::split(path);
        // Every folder has these, and code that loads a folder does not mean them.
        let is_usual = listed(
            "readme changelog license",
            &name.split('.').next().unwrap_or(name).to_lowercase(),
        );
        let is_manual = folder.split('/').any(|part| {
            listed("doc docs documentation .github .changeset changelog changelog.d", part)
        });
        let folders = folder.rsplit('/').take(if is_usual || is_manual { 0 } else { 2 });
        let folders = folders.filter(|part| !part.is_empty() && !listed("src lib", part));
        let folders = folders.enumerate().filter(|(step, part)| *step == 0 || part.ends_with('s'));
        folders
            .map(|(_, part)| part)
            .chain([name])
            .for_each(|word| owners.entry(word).or_default().push(path));
    }
    let is_reader = |path: &&str| {
        let (top, name) = (path.split('/').next().unwrap_or_default(), names::split(path).1);
        // Scripts that release a project or build its manual read prose as prose.
        let is_chore = listed("doc docs scripts script tools .github", top);
        !is_chore
            && (is_program(path) && class_of_path(path) != Class::Harness
                || listed("Makefile CMakeLists.txt conftest.py build.rs", name))
    };
    let words = Vec::from_iter(owners.keys().copied());
    let is_in_string = |index: usize, text: &[u8], at: usize| {
        let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        let before = String::from_utf8_lossy(&text[start.max(at.saturating_sub(200))..at]);
        let is_embedded = before.starts_with("//go:embed");
        let is_comment =
            ["//", "#", "* ", "/*"].iter().any(|start| before.trim_start().starts_with(start));
        let is_address =
            before.rsplit(['"', '\'', '`']).next().is_some_and(|part| part.contains("://"));
        let after = text.get(at + words[index].len());
        let is_path = before.ends_with(['"', '\'', '`', '/'])
            && after.is_none_or(|byte| b"\"'`/".contains(byte));
        let is_argument =
            words[index].contains('.') && before.starts_with('\t') && !before.contains('"');
        (is_embedded || !is_comment && !is_address && (is_path || is_argument)).then_some(index)
    };
    let readers = Vec::from_iter(files.paths().into_iter().filter(is_reader));
    let named = search(&words, files, &readers, is_in_string);
    named.into_iter().flat_map(|index| owners[words[index]].iter().copied()).collect()
}
