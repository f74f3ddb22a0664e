//! Compiles and matches path patterns, which start at the repository's root.

use color_eyre::eyre::{Result, bail, eyre};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// `*` stays within a folder and `**` crosses folders. A folder's name covers all that it holds.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn new(patterns: Vec<String>) -> Result<Self> {
        Self::build(patterns, false)
    }

    /// For paths to keep out of, which some file systems reach in any letter case.
    pub fn any_case(patterns: Vec<String>) -> Result<Self> {
        Self::build(patterns, true)
    }

    fn build(patterns: Vec<String>, any_case: bool) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            let bare = pattern.trim_start_matches("./").trim_matches('/');
            if bare.is_empty() || bare.starts_with('!') || bare.split('/').any(|part| part == "..")
            {
                bail!("`{pattern}` is not a pattern inside the repository, like `src/**`");
            }
            let bare = if bare == "." { "**" } else { bare };
            // `app/[id]/page.tsx` is more likely a name than a character class, so take both.
            for spelt in [bare.to_owned(), globset::escape(bare)] {
                for glob in [format!("{spelt}/**"), spelt] {
                    let mut builder = GlobBuilder::new(&glob);
                    let built = builder.literal_separator(true).case_insensitive(any_case).build();
                    set.add(built.map_err(|error| {
                        eyre!("`{pattern}` is not a pattern: {}", error.kind())
                    })?);
                }
            }
        }
        Ok(Self { set: set.build()?, patterns })
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stays_in_its_folder_and_a_folder_covers_its_files() {
        let globs =
            Globs::new(["*.md", "./src/", "app/[id].ts"].map(String::from).to_vec()).unwrap();
        let paths = ["a.md", "docs/a.md", "src/a/b.rs", "src2/a.rs", "app/[id].ts"];
        assert_eq!(paths.map(|path| globs.matches(path)), [true, false, true, false, true]);
        assert!(Globs::new(vec!["../x".into()]).is_err());
    }
}
