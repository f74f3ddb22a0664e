//! The source keeps to the layers that the architecture page shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

fn source_below(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_below(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|end| end == "rs") => {
            fs::read_to_string(path).unwrap()
        }
        Err(_) => String::new(),
    }
}

/// Each top-level module, with the others that it names.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let folders: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    let name = |folder: &Path| folder.file_name().unwrap().to_str().unwrap().to_owned();
    let modules: BTreeSet<String> = folders.iter().map(|folder| name(folder)).collect();
    let named = Regex::new(r"\bcrate::(\{[^;]*|\w+)").unwrap();
    let of_folder = |folder: &Path| {
        let source = source_below(folder);
        let paths = named.captures_iter(&source).map(|found| found.get(1).unwrap().as_str());
        let words = paths.flat_map(|path| path.split(|c: char| !c.is_alphanumeric()));
        words
            .filter(|word| modules.contains(*word) && *word != name(folder))
            .map(str::to_owned)
            .collect()
    };
    folders.iter().map(|folder| (name(folder), of_folder(folder))).collect()
}

#[test]
fn a_module_imports_only_those_above_it_in_the_table() {
    let rows = include_str!("../../docs/architecture.md").split("## Modules").nth(1).unwrap();
    let rows = rows.split("\n## ").next().unwrap().lines();
    let order: Vec<&str> =
        rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let imports = imports();
    assert_eq!(BTreeSet::from_iter(order.clone()), imports.keys().map(String::as_str).collect());
    for (place, module) in order.iter().enumerate() {
        let upward = Vec::from_iter(
            imports[*module].iter().filter(|other| !order[..place].contains(&other.as_str())),
        );
        assert!(upward.is_empty(), "{module} imports {upward:?}");
    }
}

#[test]
fn judging_a_change_needs_nothing_of_agents_approvals_or_chat() {
    let imports = imports();
    let (mut reached, mut pending) = (BTreeSet::new(), vec!["verify"]);
    while let Some(module) = pending.pop() {
        if reached.insert(module) {
            pending.extend(imports[module].iter().map(String::as_str));
        }
    }
    assert!(reached.contains("sandbox"), "{reached:?}");
    assert!(
        ["agent", "approval", "llm", "host"].iter().all(|module| !reached.contains(module)),
        "{reached:?}"
    );
}
