//! Runs the `examples` of each ecosystem's data, which say what command a repository gets.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

use crate::ecosystem::data::{self, Names};
use crate::ecosystem::detect;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Example {
    files: BTreeMap<String, String>,
    /// Files that are on disk, and not in the tree.
    ignored: Names,
    /// The programs that are installed.
    programs: Names,
    /// Where the user stands, and then the folders that changed.
    near: Vec<String>,
    /// This is empty if no command is to be found.
    command: String,
    dir: String,
    origin: Option<String>,
}

#[test]
fn each_example_gets_its_command() {
    for (mut table, data) in data::tables().zip(data::each()) {
        let examples: Vec<Example> = table.remove("examples").unwrap().try_into().unwrap();
        for example in examples {
            let root = tempfile::tempdir().unwrap();
            for path in example.ignored.iter().map(|path| root.path().join(path)) {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, "").unwrap();
            }
            let files = example.files.iter().map(|(path, text)| (&**path, &**text));
            let files: BTreeMap<_, _> = files.collect();
            let near: Vec<&str> = example.near.iter().map(String::as_str).collect();
            let installed = |program: &str| example.programs.contains(program);
            let found = detect::tests(&files, root.path(), &near, &installed).unwrap_or_default();
            let origin = example.origin.unwrap_or_else(|| found.origin.clone());
            let expected = detect::Detected { command: example.command, dir: example.dir, origin };
            assert_eq!(found, expected, "{}: {files:?} near {near:?}", data.name);
        }
    }
}
