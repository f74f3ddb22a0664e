//! Settles which file is meant when a header has two names, as `diff -u old/x new/x` writes it.

use std::collections::HashMap;

use super::scan::{Action, FilePatch};
use super::{Outcome, Tree, fault, shown};

const COPY_SUFFIXES: [&str; 7] = [".orig", ".old", ".bak", "~", ".new", ".fixed", ".patched"];

/// For each folder that was compared, the folder of the tree that it stands for.
type Roots = HashMap<String, String>;

/// Turns the names of each file into paths of the tree. Only a rename or a copy keeps two.
pub(super) fn resolve(batch: &mut [FilePatch], tree: &mut Tree<'_>) -> Outcome<()> {
    let mut roots = Roots::new();
    let mut rest = Vec::new();
    // Files that exist come first, since they show where the new ones belong.
    for file in batch {
        let (old, new) = (&file.old.path, &file.new.path);
        let two_names = old != new && !old.is_empty() && !new.is_empty();
        let must_exist = two_names && matches!(file.action, Action::Modify | Action::Delete);
        let Some(path) = must_exist.then(|| choose(file, tree)).transpose()?.flatten() else {
            rest.push(file);
            continue;
        };
        let tail = shared_tail(old, new);
        if let Some(kept) = path.strip_suffix(tail).filter(|_| !tail.is_empty()) {
            for root in [old, new].iter().filter_map(|name| name.strip_suffix(tail)) {
                roots.insert(root.to_owned(), kept.to_owned());
            }
        }
        (file.old.path, file.new.path) = (path.clone(), path);
    }
    for file in rest {
        if matches!(file.action, Action::Rename | Action::Copy) {
            let found = tree.has(&file.old.path);
            for path in [&mut file.old.path, &mut file.new.path].into_iter().filter(|_| !found) {
                *path = rerooted(path, &roots).unwrap_or_else(|| path.clone());
            }
        } else {
            let path = infer(file, &roots, tree);
            (file.old.path, file.new.path) = (path.clone(), path);
        }
    }
    Ok(())
}

/// The one existing file that two different names can mean, if there is any.
fn choose(file: &FilePatch, tree: &mut Tree<'_>) -> Outcome<Option<String>> {
    let (old, new) = (file.old.path.as_str(), file.new.path.as_str());
    if let Some(original) = original(old, new) {
        let below = original.split_once('/').map(|(_, below)| below);
        let found = [Some(original), below].into_iter().flatten().find(|name| tree.has(name));
        return Ok(found.map(str::to_owned));
    }
    let tail = shared_tail(old, new);
    let found = match (!tail.is_empty() && tree.has(tail), tree.has(old), tree.has(new)) {
        (false, false, false) => return Ok(None),
        (true, false, false) | (true, true, true) => tail,
        (true, true, false) if tail == old => tail,
        (true, false, true) if tail == new => tail,
        (false, false, true) => new,
        // Git would take this for a rename, and diff for an edit.
        (false, true, false) if !file.by_git => old,
        _ => {
            let (old, new) = (shown(old), shown(new));
            let cause = format!(
                "{old} and {new} do not say which file to change; name it as `a/PATH` and `b/PATH`"
            );
            return fault(file.line, cause);
        }
    };
    Ok(Some(found.to_owned()))
}

/// The path of a file that has one name, or that does not exist yet.
fn infer(file: &FilePatch, roots: &Roots, tree: &mut Tree<'_>) -> String {
    let (old, new) = (file.old.path.as_str(), file.new.path.as_str());
    let name = original(old, new).unwrap_or(if new.is_empty() { old } else { new });
    let tail = shared_tail(old, new);
    if file.action != Action::Create && tree.has(name) && (old == new || tail.is_empty()) {
        return name.to_owned();
    }
    rerooted(name, roots).unwrap_or_else(|| match name.split_once('/') {
        _ if old != new && !tail.is_empty() => tail.to_owned(),
        Some(("a" | "b", below)) if old == new && !file.by_git && tree.has(below) => {
            below.to_owned()
        }
        // A deletion must match every line, so it cannot hit the wrong file.
        Some((_, below)) if new.is_empty() && tree.has(below) => below.to_owned(),
        _ => name.to_owned(),
    })
}

fn rerooted(name: &str, roots: &Roots) -> Option<String> {
    name.rmatch_indices('/').find_map(|(slash, _)| {
        let (root, below) = name.split_at(slash + 1);
        roots.get(root).map(|kept| format!("{kept}{below}"))
    })
}

/// Of `x` and `x.orig`, in either order, `x`.
fn original<'a>(old: &'a str, new: &'a str) -> Option<&'a str> {
    let is_copy = |copy: &str, of: &str| {
        !of.is_empty() && copy.strip_prefix(of).is_some_and(|end| COPY_SUFFIXES.contains(&end))
    };
    is_copy(old, new).then_some(new).or(is_copy(new, old).then_some(old))
}

/// The whole components that both names end with.
fn shared_tail<'a>(old: &'a str, new: &str) -> &'a str {
    let shared = old.rsplit('/').zip(new.rsplit('/')).take_while(|(a, b)| a == b);
    let length: usize = shared.map(|(part, _)| part.len() + 1).sum();
    &old[old.len() - length.saturating_sub(1)..]
}
