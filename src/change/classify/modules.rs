//! Which Rust files only tests build, going by the `mod` items that declare them.

use std::collections::HashMap;

use super::names::{in_test_folder, split};
use super::{rust, text_of};
use crate::change::Files;
use crate::protocol::Edit;

pub struct Modules<'a> {
    base: &'a dyn Files,
    edits: HashMap<&'a str, &'a Edit>,
    /// For each folder, its declared modules, and whether every declaration is for tests only.
    declared: HashMap<String, HashMap<String, bool>>,
}

impl<'a> Modules<'a> {
    pub fn new(edits: &'a [Edit], base: &'a dyn Files) -> Self {
        let edits = edits.iter().map(|edit| (edit.path.as_str(), edit)).collect();
        Self { base, edits, declared: HashMap::new() }
    }

    /// Whether this file, or a module above it, is declared for tests only. `None` if no
    /// declaration was found, or the crate is itself test data.
    pub fn is_for_tests(&mut self, path: &str) -> Option<bool> {
        let mut module = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs"))?;
        let mut declared = true;
        while !module.is_empty() {
            let (folder, name) = split(module);
            match self.declared_in(folder).get(name) {
                Some(true) => return Some(true),
                Some(false) => {}
                None => declared = false,
            }
            if split(folder).1 == "src" {
                return (declared && !in_test_folder(split(folder).0)).then_some(false);
            }
            module = folder;
        }
        None
    }

    fn declared_in(&mut self, folder: &str) -> &HashMap<String, bool> {
        self.declared.entry(folder.to_owned()).or_insert_with(|| {
            let mut found = HashMap::new();
            let mut read = |text: &str| {
                for (name, is_test) in rust::File::new(text).modules() {
                    *found.entry(name.to_owned()).or_insert(true) &= is_test;
                }
            };
            for end in [".rs", "/mod.rs", "/lib.rs", "/main.rs"] {
                let parent = format!("{folder}{end}");
                let parent = parent.trim_start_matches('/');
                if let Some(edit) = self.edits.get(parent) {
                    [&edit.old, &edit.new].into_iter().filter_map(text_of).for_each(&mut read);
                } else if let Some(bytes) = self.base.read(parent) {
                    read(&String::from_utf8_lossy(&bytes));
                }
            }
            found
        })
    }
}
