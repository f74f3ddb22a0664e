//! The small repository that the demo repairs, in two languages.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub(super) struct Fixture {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    /// Where `src/link` leads.
    link: &'static str,
    pub words: &'static str,
}

macro_rules! files {
    ($folder:literal: $($path:literal),*) => {
        &[$(($path, include_str!(concat!("../../fixtures/", $folder, "/", $path)))),*]
    };
}

pub(super) const TYPESCRIPT: Fixture = Fixture {
    name: "records",
    files: files!("records-ts": "README.md", "package.json", "patch-desk.toml", "tsconfig.json",
        "src/records.ts", "tests/regression.ts", "acceptance/records.ts", "support/node.d.ts",
        "support/register.js"),
    link: "../acceptance/records.ts",
    words: include_str!("../../fixtures/words-ts.toml"),
};

/// Its manifests end in `.in`, or Cargo would leave the folder out of the package.
pub(super) const RUST: Fixture = Fixture {
    name: "records-rs",
    files: files!("records-rs": "README.md", "Cargo.toml.in", "patch-desk.toml", "src/records.rs",
        "tests/regression.rs", "acceptance/Cargo.toml.in", "acceptance/records.rs"),
    link: "../acceptance/records.rs",
    words: include_str!("../../fixtures/words-rs.toml"),
};

impl Fixture {
    /// Makes the repository in `parent`, or puts it back as it was if a patch has been applied.
    pub fn lay_out(&self, parent: &Path, modules: Option<&Path>) -> io::Result<PathBuf> {
        let root = parent.join(self.name);
        fs::create_dir_all(&root)?;
        let folder = File::open(&root)?;
        folder.lock()?;
        for (path, content) in self.files {
            let file = root.join(path.trim_end_matches(".in"));
            if !fs::read(&file).is_ok_and(|present| present == content.as_bytes()) {
                fs::create_dir_all(file.parent().unwrap_or(&root))?;
                fs::write(file, content)?;
            }
        }
        let links = [("src/link", Some(Path::new(self.link))), ("node_modules", modules)];
        for (link, target) in links.map(|(name, target)| (root.join(name), target)) {
            if let Some(target) =
                target.filter(|target| !fs::read_link(&link).is_ok_and(|it| it == *target))
            {
                _ = fs::remove_file(&link);
                symlink(target, link)?;
            }
        }
        Ok(root)
    }
}
