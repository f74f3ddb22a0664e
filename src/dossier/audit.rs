//! Checks a dossier against its own hashes, and names each file that is altered, missing or added.

use std::collections::BTreeMap;
use std::{fs, io};

use serde::Deserialize;

use super::journal::link;
use super::seal::UNSET;
use super::{
    ALWAYS_SEALED, BLOBS, DECISIONS, Dossier, FEEDBACK, FORMAT, JOURNAL, MANIFEST, PATCH,
    SIDE_FILES, disk, is_hash,
};
use crate::protocol::{BaseInfo, Digests, Patch};
use crate::util::durable::PARTIAL;
use crate::util::text;
use crate::util::versioned;

/// One thing that is wrong with a dossier.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    pub file: String,
    pub problem: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.file, self.problem)
    }
}

#[derive(Deserialize)]
struct Manifest {
    base: Option<BaseInfo>,
    patch: Option<Patch>,
    files: BTreeMap<String, String>,
    sha256: String,
}

impl Dossier {
    /// What a decision made now is bound to.
    pub fn digests(&self) -> io::Result<Digests> {
        let (manifest, text) = self.manifest()?;
        Ok(Digests {
            base: manifest.base.map(|base| base.digest).unwrap_or_default(),
            patch: text::sha256(self.read(PATCH)?),
            evidence: text::sha256(text),
        })
    }

    /// The base and the patch as the manifest describes them, without reading the journal.
    pub fn sealed_change(&self) -> io::Result<(Option<BaseInfo>, Option<Patch>)> {
        self.manifest().map(|(manifest, _)| (manifest.base, manifest.patch))
    }

    /// Every sealed file that was altered or is missing.
    pub fn check_seal(&self) -> Vec<Problem> {
        let (manifest, text) = match self.manifest() {
            Ok(read) => read,
            Err(error) => return vec![unreadable(MANIFEST, &error)],
        };
        let mut problems = Vec::new();
        if !ALWAYS_SEALED.iter().all(|name| manifest.files.contains_key(*name))
            || !manifest.files.keys().all(|name| can_be_sealed(name))
            || text::sha256(text.replacen(&manifest.sha256, UNSET, 1)) != manifest.sha256
        {
            problems.push(problem(MANIFEST, "was altered"));
        }
        for (name, hash) in manifest.files.iter().filter(|(name, _)| can_be_sealed(name)) {
            match disk::read(&self.dir().join(name)) {
                Ok(bytes) if text::sha256(&bytes) == *hash => {}
                Ok(bytes) if name == JOURNAL => problems.push(problem(name, &broken_chain(&bytes))),
                Ok(_) => problems.push(problem(name, "was altered")),
                Err(error) => problems.push(unreadable(name, &error)),
            }
        }
        problems
    }

    /// As [`Self::check_seal`], with added files, damaged side files and stale decisions.
    pub fn audit(&self) -> Vec<Problem> {
        let mut problems = self.check_seal();
        if let Ok((manifest, _)) = self.manifest() {
            let unfinished_feedback = format!("{PARTIAL}{FEEDBACK}-");
            let known = |name: &str| {
                manifest.files.contains_key(name)
                    || [MANIFEST, BLOBS, FEEDBACK].contains(&name)
                    || SIDE_FILES.contains(&name)
                    || name.starts_with(&unfinished_feedback)
            };
            let present = self.names("").into_iter().chain(self.names(&format!("{BLOBS}/")));
            problems.extend(
                present.filter(|name| !known(name)).map(|name| problem(&name, "was added")),
            );
        }
        for name in SIDE_FILES {
            let altered = self.check_side(name).err();
            problems.extend(altered.map(|error| problem(name, &format!("was altered: {error}"))));
        }
        let now = self.digests().ok();
        for (decision, line) in self.decisions().unwrap_or_default().iter().zip(1..) {
            if Some(&decision.digests) != now.as_ref() {
                let stale = format!("line {line} was decided on another base, patch or evidence");
                problems.push(problem(DECISIONS, &stale));
            }
        }
        problems
    }

    fn manifest(&self) -> io::Result<(Manifest, String)> {
        let bytes = disk::read(&self.dir().join(MANIFEST))?;
        Ok((versioned::parse(&bytes, FORMAT)?, String::from_utf8(bytes).map_err(io::Error::other)?))
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.dir().join(folder)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| format!("{folder}{}", entry.file_name().display())).collect();
        names.sort();
        names
    }
}

/// Whether a manifest may list this name. The manifest itself says which files its version sealed,
/// so any plain name will do that is not kept for what is written later.
fn can_be_sealed(name: &str) -> bool {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains('/');
    let is_reserved = [MANIFEST, BLOBS, FEEDBACK].contains(&name) || SIDE_FILES.contains(&name);
    is_plain && !is_reserved || name.strip_prefix("blobs/").is_some_and(is_hash)
}

/// Says where the chain breaks, which a change to the last line alone does not show.
fn broken_chain(journal: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Link {
        prev: String,
    }
    let mut prev = String::new();
    for (line, number) in
        journal.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).zip(1..)
    {
        if !serde_json::from_slice::<Link>(line).is_ok_and(|link| link.prev == prev) {
            return format!("was altered: its hash chain breaks at line {number}");
        }
        prev = link(line);
    }
    "was altered".to_owned()
}

fn problem(file: &str, problem: &str) -> Problem {
    Problem { file: file.to_owned(), problem: problem.to_owned() }
}

fn unreadable(file: &str, error: &io::Error) -> Problem {
    match error.kind() {
        io::ErrorKind::NotFound => problem(file, "is missing"),
        _ => problem(file, &format!("cannot be read: {error}")),
    }
}
