//! Lays out the small repository that the demo repairs, in TypeScript or in Rust.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::change::workspace::unpack;

pub(super) struct Fixture {
    name: &'static str,
    files: Dir<'static>,
    /// Where `src/link` leads.
    link: &'static str,
    pub words: &'static str,
}

pub(super) static TYPESCRIPT: Fixture = Fixture {
    name: "records",
    files: include_dir!("$CARGO_MANIFEST_DIR/fixtures/records-ts"),
    link: "../acceptance/records.ts",
    words: include_str!("../../fixtures/words-ts.toml"),
};

pub(super) static RUST: Fixture = Fixture {
    name: "records-rs",
    files: include_dir!("$CARGO_MANIFEST_DIR/fixtures/records-rs"),
    link: "../acceptance/records.rs",
    words: include_str!("../../fixtures/words-rs.toml"),
};

impl Fixture {
    /// Makes the repository in `parent`, or puts it back as it was if a patch has been applied.
    pub fn lay_out(&self, parent: &Path, modules: Option<&Path>) -> io::Result<PathBuf> {
        let root = parent.join(self.name);
        let _turn = unpack(&self.files, &root)?;
        let links = [("src/link", Some(Path::new(self.link))), ("node_modules", modules)];
        for (link, target) in links.map(|(name, target)| (root.join(name), target)) {
            if let Some(target) =
                target.filter(|target| !fs::read_link(&link).is_ok_and(|linked| linked == *target))
            {
                _ = fs::remove_file(&link);
                symlink(target, link)?;
            }
        }
        Ok(root)
    }
}
