//! Finds the runs and the requests that belong to one room. The bridge sees no others.

use std::path::Path;

use crate::approval::audience::Audiences;
use crate::approval::chat::Room;
use crate::approval::queue::Posted;
use crate::approval::{Queue, Requester};
use crate::dossier::{Dossier, Store};
use crate::protocol::{Ask, RunState};

/// A run or a request of this room, with the people who may give commands about it.
pub(super) struct Member<T> {
    pub item: T,
    pub approvers: Vec<String>,
}

pub(super) struct Membership<'a> {
    pub data: &'a Path,
    pub queue: &'a Queue,
    pub room: &'a Room,
}

impl Membership<'_> {
    /// The requests that can still be answered, oldest first.
    pub fn waiting(&self) -> Vec<Member<Ask>> {
        self.queue.unanswered().into_iter().filter_map(|posted| self.own(posted)).collect()
    }

    /// The request with this id, whether or not it has been answered.
    pub fn request(&self, id: &str) -> Option<Member<Ask>> {
        self.own(self.queue.posted(id)?)
    }

    pub fn live_runs(&self) -> Vec<Member<RunState>> {
        let member = |dossier: Dossier| {
            let approvers = self.approvers(&Requester::run(dossier.id()))?;
            Some(Member { item: dossier.state().ok()?, approvers })
        };
        let dossiers = Store::new(self.data).list().unwrap_or_default();
        dossiers.into_iter().filter(Dossier::is_live).filter_map(member).collect()
    }

    fn own(&self, posted: Posted) -> Option<Member<Ask>> {
        Some(Member { approvers: self.approvers(&posted.requester?)?, item: posted.ask })
    }

    fn approvers(&self, requester: &Requester) -> Option<Vec<String>> {
        Audiences::new(self.data).approvers(requester, self.room)
    }
}
