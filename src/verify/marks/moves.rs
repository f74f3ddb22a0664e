//! Finds the code that has moved unchanged to another module, and no longer works as it did.
//!
//! In Python and JavaScript, each file has its own names, and no compiler checks them. So a move is
//! inert only if the names that the code uses have come along, and its users have followed it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::statements::Statement;
use super::survey::placed_hash;
use crate::change::Files;
use crate::change::classify::names;
use crate::language::{Language, Tag};
use crate::util::par_map;
use crate::util::pattern::{Pattern, pattern};
use crate::util::text::words::listed;

static IMPORT: Pattern = pattern!(
    r"(?m-u)^[ \t]*from +(?:[\w.]*\.)?(?<module>\w+) +import +(?<names>\([\w\s,]*|[\w ,]*)",
    r#"|\{(?<braced>[\w\s,$]*)\}\s*(?:from|= *require\()\s*["']\.[\w./-]*/(?<file>[\w-]+)(?:\.\w+)?["']"#
);

/// The statements at the top of a file that the patch takes away, and those that it brings.
#[derive(Default)]
pub struct Moves {
    gone: Vec<Moved>,
    arrived: HashMap<u64, Moved>,
}

struct Moved {
    hash: u64,
    /// The name of its file, without the folder and the extension.
    module: String,
    /// The name that it defines, unless its file still has that name afterwards.
    lost_name: Option<String>,
    /// The names that it takes from its file, each with the hash of the statement that defines it,
    /// if the patch leaves that alone.
    uses: HashMap<String, Option<u64>>,
}

impl Moves {
    pub fn of_file(path: &str, old: &Statement<'_>, new: &Statement<'_>) -> Self {
        let arrived = moved(path, new, old).into_iter().map(|it| (it.hash, it));
        Self { gone: moved(path, old, new), arrived: arrived.collect() }
    }

    pub fn extend(&mut self, other: Self) {
        self.gone.extend(other.gone);
        self.arrived.extend(other.arrived);
    }

    /// What is wrong with each move that is not sound, by its hash. It completes "This has moved, but".
    pub fn faults(&self, files: &dyn Files, paths: &[&str]) -> HashMap<u64, String> {
        let (mut faults, mut left) = (HashMap::new(), HashMap::new());
        for (from, to) in self.gone.iter().filter_map(|it| Some((it, self.arrived.get(&it.hash)?)))
        {
            let differs = |(name, before): &(&String, &Option<u64>)| {
                to.uses.get(*name).is_none_or(|now| before.zip(*now).is_some_and(|(a, b)| a != b))
            };
            if let Some((name, _)) = from.uses.iter().filter(differs).min() {
                faults.insert(from.hash, format!("its new file has no `{name}`, or another one"));
            }
            if let Some(name) = from.lost_name.as_deref().filter(|_| from.module != to.module) {
                left.insert((&*from.module, name), from.hash);
            }
        }
        let stale_imports = |path: &&str| {
            let text = files.read(path).unwrap_or_default();
            let mut stale = Vec::new();
            for import in IMPORT.captures_iter(&String::from_utf8_lossy(&text)) {
                let part =
                    |one, other| import.name(one).or(import.name(other)).map(|it| it.as_str());
                let module = part("module", "file").unwrap_or_default();
                let entries = part("names", "braced").unwrap_or_default().split([',', '(']);
                let hashes =
                    entries.filter_map(|it| left.get(&(module, it.split_whitespace().next()?)));
                stale.extend(
                    hashes.map(|hash| (*hash, format!("`{path}` imports it from its old file"))),
                );
            }
            stale
        };
        let users = paths.iter().copied().filter(|path| !left.is_empty() && has_own_names(path));
        faults.extend(par_map(&Vec::from_iter(users), stale_imports).into_iter().flatten());
        faults
    }
}

fn has_own_names(path: &str) -> bool {
    Language::of(path).is_some_and(|language| listed("Python JavaScript", language.family))
}

/// The statements at the top of `file` that its `other` version lacks.
fn moved(path: &str, file: &Statement<'_>, other: &Statement<'_>) -> Vec<Moved> {
    // A wildcard may bring any name.
    let is_wildcard = |it: &Statement<'_>| it.is(Tag::Import) && it.node.text().ends_with('*');
    if !has_own_names(path) || file.children.iter().any(is_wildcard) {
        return Vec::new();
    }
    let staying = HashSet::<u64>::from_iter(other.children.iter().map(|it| it.hash));
    let (mut defined, other_words) = (HashMap::new(), HashSet::<&str>::from_iter(other.words()));
    for statement in &file.children {
        let hash =
            Some(statement.hash).filter(|it| staying.contains(it) && !statement.is(Tag::Import));
        defined.extend(names_given(statement).into_iter().map(|name| (name, hash)));
    }
    let module = names::split(path).1.split('.').next().unwrap_or_default();
    let describe = |statement: &Statement<'_>| {
        let tokens = || statement.all().into_iter().flat_map(|it| &it.tokens).map(|it| it.node);
        let own = tokens().filter(|it| it.is_any(&[Tag::Local, Tag::Parameter, Tag::Imported]));
        let own = HashSet::<&str>::from_iter(own.map(|it| it.text()));
        let free = tokens().filter(|it| !it.is(Tag::Property) && !own.contains(it.text()));
        let uses = free.filter_map(|it| Some((it.text().to_owned(), *defined.get(it.text())?)));
        let name = names_given(statement).into_iter().find(|name| !other_words.contains(name));
        Moved {
            hash: placed_hash(statement),
            module: module.to_owned(),
            lost_name: name.map(str::to_owned),
            uses: uses.collect(),
        }
    };
    // What both versions define has been edited and not moved, as has most of a large patch.
    let in_other = other.children.iter().filter(|it| !it.is(Tag::Import)).flat_map(names_given);
    let in_other = HashSet::<&str>::from_iter(in_other);
    let is_edited = |it: &Statement<'_>| names_given(it).iter().any(|name| in_other.contains(name));
    let own = file.children.iter().filter(|it| !staying.contains(&it.hash) && !it.is(Tag::Import));
    own.filter(|it| !is_edited(it)).map(describe).collect()
}

/// The names that a statement at the top of a file gives to that file.
fn names_given<'d>(statement: &Statement<'d>) -> Vec<&'d str> {
    let defines = |(keyword, name): (&'d str, &'d str)| {
        listed("class def enum function", keyword).then_some(name)
    };
    let texts = statement.tokens.iter().map(|token| token.node.text());
    if let Some(name) = texts.tuple_windows().take(4).find_map(defines) {
        return vec![name];
    }
    // An `if` or a `try` gives the names that its body does.
    let is_compound = statement.node.is_any(&[Tag::Branch, Tag::Header, Tag::Clause]);
    let inside = statement.body().filter(|_| is_compound).flat_map(names_given);
    let bound = statement.nodes.iter().filter(|node| node.is_any(&[Tag::Local, Tag::Imported]));
    bound.map(|node| node.text()).chain(inside).collect()
}
