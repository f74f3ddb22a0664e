//! Orders the runs of the inbox by how much they want attention.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::rc::Rc;

use super::Listing;
use crate::console::widgets::List;
use crate::dossier::{Dossier, Stage, Summary};
use crate::protocol::RunKind;

/// The tabs. A run is in the first and in one other; a trial or a damaged one is in the first alone.
pub const STAGES: [&str; 4] = ["All", "Live", "Waiting", "Decided"];

pub struct Entry {
    pub dossier: Dossier,
    pub summary: Result<Box<Summary>, String>,
    /// In lower case, for the filter.
    words: String,
}

impl Entry {
    fn new(dossier: Dossier, summary: Result<Box<Summary>, String>) -> Self {
        let words = match &summary {
            Ok(it) => {
                let status = it.status.map_or("", |status| status.name());
                format!("{} {} {} {status} {}", it.run, it.title, it.repo, stage_name(it))
            }
            Err(_) => format!("{} damaged", dossier.id()),
        };
        Self { dossier, summary, words: words.to_lowercase() }
    }

    /// Its tab, which is also its rank.
    fn stage(&self) -> usize {
        match self.summary.as_ref().map(|summary| summary.stage()) {
            Ok(Stage::Live) => 1,
            Ok(Stage::Awaiting) => 2,
            Ok(Stage::Decided(_)) => 3,
            Ok(Stage::Ended) | Err(_) => STAGES.len(),
        }
    }
}

pub fn stage_name(summary: &Summary) -> &'static str {
    summary.standing().unwrap_or(match summary.stage() {
        Stage::Live => "live",
        Stage::Awaiting => "waiting",
        _ if summary.kind == RunKind::Trial => "trial",
        _ => "ended",
    })
}

#[derive(Default)]
pub struct Inbox {
    /// By the name of the folder, which sorts by age.
    all: BTreeMap<OsString, Rc<Entry>>,
    pub shown: Vec<Rc<Entry>>,
    pub list: List,
    /// How many runs that pass the filter each tab has.
    pub counts: [usize; STAGES.len()],
    pub stage: usize,
    pub filter: String,
    /// `None` until every run has been read.
    pub complete: Option<Result<(), String>>,
}

impl Inbox {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn selected(&self) -> Option<&Rc<Entry>> {
        self.shown.get(self.list.cursor(self.shown.len())?)
    }

    pub fn update(&mut self, listings: Vec<Listing>) {
        let name = |dossier: &Dossier| dossier.dir().file_name().unwrap_or_default().to_owned();
        // At the top the cursor stays at the top; anywhere else it stays with its run.
        let held = self.selected().filter(|_| self.list.cursor(2) != Some(0)).cloned();
        for listing in listings {
            match listing {
                Listing::Row(dossier, summary) => {
                    self.all.insert(name(&dossier), Rc::new(Entry::new(dossier, summary)));
                }
                Listing::Removed(dossier) => _ = self.all.remove(&name(&dossier)),
                Listing::Complete(outcome) => self.complete = Some(outcome),
            }
        }
        self.arrange();
        if let Some(index) =
            held.and_then(|held| self.shown.iter().position(|entry| entry.dossier == held.dossier))
        {
            self.list.select(index);
        }
    }

    pub fn narrow(&mut self, stage: usize, filter: &str) {
        (self.stage, self.filter) = (stage % STAGES.len(), filter.trim().to_owned());
        self.arrange();
        self.list.select(0);
    }

    fn arrange(&mut self) {
        let filter = self.filter.to_lowercase();
        let passes =
            |entry: &&Rc<Entry>| filter.split_whitespace().all(|word| entry.words.contains(word));
        self.shown = self.all.values().rev().filter(passes).cloned().collect();
        let on = |tab: usize, entry: &Entry| tab == 0 || entry.stage() == tab;
        self.counts =
            std::array::from_fn(|tab| self.shown.iter().filter(|entry| on(tab, entry)).count());
        self.shown.retain(|entry| on(self.stage, entry));
        self.shown.sort_by_key(|entry| entry.stage());
    }
}
