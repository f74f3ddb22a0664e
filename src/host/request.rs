//! Describes a run as a front end asks for it.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Allowance, Earlier, Grader, Layers};
use crate::change::workspace::Target;
use crate::dossier::Store;
use crate::llm;
use crate::protocol::{Level, Recipe, RunKind};
use crate::sandbox::Env;

/// The user's environment and folders.
#[derive(Clone, Debug)]
pub struct Machine {
    pub env: Env,
    pub store: Store,
    pub data: PathBuf,
    pub cache: PathBuf,
    /// Where copies may go, best first.
    pub scratch: Vec<PathBuf>,
}

/// Where the patch comes from.
#[derive(Clone)]
pub enum Source {
    /// An agent, working on this report. With no script, the settings name its model.
    Agent { report: String, script: Option<llm::Script> },
    /// A change that was made elsewhere.
    Ready(Target),
}

/// A run as the user asked for it.
#[derive(Clone)]
pub struct Request {
    pub source: Source,
    pub kind: RunKind,
    pub title: Option<String>,
    pub repo: PathBuf,
    pub layers: Layers,
    pub expect: Vec<String>,
    pub prove: bool,
    /// For the journal, from whoever made the request.
    pub notices: Vec<(Level, String)>,
    pub earlier: Option<Earlier>,
    pub recipe: Recipe,
    pub grader: Option<Grader>,
    pub allowance: Option<Arc<Allowance>>,
}

impl Request {
    pub fn new(source: Source, repo: PathBuf, layers: Layers) -> Self {
        Self {
            kind: if matches!(source, Source::Agent { .. }) {
                RunKind::Run
            } else {
                RunKind::Verify
            },
            source,
            title: None,
            repo,
            layers,
            expect: Vec::new(),
            prove: false,
            notices: Vec::new(),
            earlier: None,
            recipe: Recipe::default(),
            grader: None,
            allowance: None,
        }
    }
}
