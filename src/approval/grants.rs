//! Stores approvals that last. Each is a file that covers one exact action in one repository.

use std::path::{Path, PathBuf};
use std::{fs, io};

use color_eyre::eyre::{Result, WrapErr, eyre};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::stored;
use crate::dossier::Dossier;
use crate::protocol::{Answer, Ask, Origin, Scope};
use crate::util::text;

const ENDING: &str = ".json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub scope: Scope,
    pub summary: String,
    pub digest: String,
    pub who: String,
    pub granted: Timestamp,
    /// The run that asked, whose end is the end of a `session` grant.
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Grants {
    dir: PathBuf,
}

impl Grants {
    pub fn new(data: &Path) -> Self {
        Self { dir: data.join("grants") }
    }

    /// The grants in force, oldest first. Those whose run has ended are removed.
    pub fn list(&self) -> Vec<Grant> {
        let read = |(_, path): (String, PathBuf)| {
            let grant: Grant = stored::read(&path)?;
            let Origin::Run { dossier, .. } = &grant.origin else { return None };
            if grant.scope != Scope::Always && !Dossier::at(text::text_to_path(dossier)).is_live() {
                _ = fs::remove_file(path);
                return None;
            }
            Some(grant)
        };
        let grants = stored::list(&self.dir, ENDING).into_iter().filter_map(read);
        grants.sorted_by_key(|grant| grant.granted).collect()
    }

    pub fn revoke(&self, id: &str) -> Result<Grant> {
        let file = stored::list(&self.dir, ENDING).into_iter().find(|(name, _)| name == id);
        let found = file.and_then(|(_, path)| Some((stored::read(&path)?, path)));
        let (grant, path) = found
            .ok_or_else(|| eyre!("there is no grant `{id}`; `patch-desk grants` lists them"))?;
        fs::remove_file(path)
            .map(|()| grant)
            .wrap_err_with(|| format!("grant {id} was not revoked"))
    }

    pub(super) fn covering(&self, ask: &Ask) -> Option<Grant> {
        let Origin::Run { run, repo, .. } = &ask.origin else { return None };
        let applies = |grant: &Grant| match &grant.origin {
            Origin::Run { repo: granted_in, .. } if grant.scope == Scope::Always => {
                granted_in == repo
            }
            origin => origin.run() == Some(run),
        };
        self.list()
            .into_iter()
            .find(|grant| ask.topic.takes_grants() && grant.digest == ask.digest && applies(grant))
    }

    /// Keeps the answer as a grant, if it is one that lasts.
    pub(super) fn keep(&self, ask: &Ask, answer: &Answer) -> io::Result<()> {
        if !answer.approved || answer.scope == Scope::Once {
            return Ok(());
        }
        let grant = Grant {
            id: text::random_id(8),
            scope: answer.scope,
            summary: ask.summary.clone(),
            digest: ask.digest.clone(),
            who: answer.who.clone(),
            granted: answer.answered,
            origin: ask.origin.clone(),
        };
        stored::create(&self.dir.join(format!("{}{ENDING}", grant.id)), &grant).map(drop)
    }
}
