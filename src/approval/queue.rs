//! Keeps the requests that wait, as files. An answer is a file that can be created only once, so
//! the first one stands.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use color_eyre::eyre::{Result, bail, eyre};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Requester, stored};
use crate::dossier::Dossier;
use crate::protocol::{Answer, Ask, Origin, Scope};
use crate::secret;
use crate::util::durable;
use crate::util::text::{self, words};

const LONGEST_REASON: usize = 2000;
const ASK: &str = ".ask.json";
const ANSWER: &str = ".answer.json";
/// A shorter start of an id could be a slip of the finger.
const SHORTEST_ID: usize = 4;
/// How long a run's answered request is kept, to tell a late answer what happened.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Queue {
    dir: PathBuf,
}

/// A request as the queue keeps it.
#[derive(Serialize, Deserialize)]
pub(super) struct Posted {
    #[serde(flatten)]
    pub ask: Ask,
    /// Without one, the request belongs to no room.
    pub requester: Option<Requester>,
}

/// An answer as the queue keeps it.
#[derive(Serialize, Deserialize)]
struct Answered {
    #[serde(flatten)]
    answer: Answer,
    /// Whether the requester, which alone knows its secrets, has masked the reason.
    #[serde(default)]
    masked: bool,
}

/// What someone says to a request.
#[derive(Clone, Debug)]
pub struct Response {
    pub approved: bool,
    pub scope: Scope,
    pub reason: Option<String>,
    pub who: String,
    /// See [`Answer::via`].
    pub via: &'static str,
}

impl Response {
    /// An answer that no person gave.
    pub fn automatic(approved: bool, via: &'static str, reason: Option<&str>) -> Self {
        let reason = reason.map(str::to_owned);
        Self { approved, scope: Scope::Once, reason, who: "Patch Desk".to_owned(), via }
    }

    pub(super) fn to(self, ask: &Ask) -> Answer {
        let reason = self.reason.map(|reason| reason.trim().to_owned());
        Answer {
            id: ask.id.clone(),
            digest: ask.digest.clone(),
            approved: self.approved,
            scope: self.scope,
            reason: reason.filter(|reason| !reason.is_empty()),
            who: self.who,
            via: self.via.to_owned(),
            answered: Timestamp::now(),
        }
    }
}

impl Queue {
    pub fn new(data: &Path) -> Self {
        Self { dir: data.join("requests") }
    }

    /// Makes the queue if need be, and returns the folder in which requests and answers appear.
    pub fn dir(&self) -> io::Result<&Path> {
        durable::private_folder(&self.dir).map(|()| self.dir.as_path())
    }

    /// An id that no remembered request has.
    pub fn new_id(&self) -> String {
        let mut ids = std::iter::repeat_with(|| text::random_id(6));
        ids.find(|id| is_id(id) && !self.file(id, ASK).exists()).unwrap_or_default()
    }

    /// Puts a request where it can be answered. The caller has masked it.
    pub fn post(&self, ask: &Ask, requester: &Requester) -> io::Result<()> {
        let posted = Posted { ask: ask.clone(), requester: Some(requester.clone()) };
        let created = stored::create(&self.file(&ask.id, ASK), &posted)?;
        if created { Ok(()) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    /// Gives a requester to a request that was stored without one, and masks it for that requester.
    pub fn adopt(
        &self,
        id: &str,
        requester: &Requester,
        mask: impl FnOnce(&mut Ask),
    ) -> io::Result<()> {
        let Some(Posted { mut ask, requester: None }) = self.posted(id) else { return Ok(()) };
        mask(&mut ask);
        stored::replace(&self.file(id, ASK), &Posted { ask, requester: Some(requester.clone()) })
    }

    pub fn get(&self, id: &str) -> Option<Ask> {
        self.posted(id).map(|posted| posted.ask)
    }

    pub(super) fn posted(&self, id: &str) -> Option<Posted> {
        stored::read(&self.file(id, ASK)).filter(|posted: &Posted| posted.ask.id == id)
    }

    /// The requests that can still be answered, oldest first.
    pub fn pending(&self) -> Vec<Ask> {
        self.unanswered().into_iter().map(|posted| posted.ask).collect()
    }

    /// As [`Self::pending`], with the requester of each.
    pub(super) fn unanswered(&self) -> Vec<Posted> {
        let unanswered = stored::list(&self.dir, ASK)
            .into_iter()
            .filter(|(id, _)| !self.file(id, ANSWER).exists());
        let requests = unanswered.filter_map(|(id, _)| self.posted(&id));
        let open = requests.filter(|posted| lapsed(&posted.ask).is_none());
        open.sorted_by_key(|posted| posted.ask.asked).collect()
    }

    /// The answer to a request, if it has one. Past its deadline, it has.
    pub fn answer_to(&self, ask: &Ask) -> Option<Answer> {
        if self.file(&ask.id, ANSWER).exists() {
            let why = Some("the answer could not be read");
            let unreadable = || Response::automatic(false, "withdrawn", why).to(ask);
            let answer = stored::read(&self.file(&ask.id, ANSWER))
                .filter(|answer: &Answer| answer.digest == ask.digest);
            return Some(answer.unwrap_or_else(unreadable));
        }
        lapsed(ask).map(|response| self.settle(ask, response))
    }

    /// Masks the reason that a person gave, both in the result and in the queue.
    pub fn mask_answer(&self, mut answer: Answer) -> Answer {
        if has_written_reason(&answer) {
            answer.reason = answer.reason.as_deref().map(masked_reason);
            // If this fails, the answer stands all the same and no room is told its reason.
            let answered = Answered { answer: answer.clone(), masked: true };
            _ = stored::replace(&self.file(&answer.id, ANSWER), &answered);
        }
        answer
    }

    /// The answer as a room may hear it. A person's reason must pass [`Self::mask_answer`] first,
    /// so there is no answer until it has, and no reason if the requester has gone.
    pub(super) fn answer_for_room(&self, ask: &Ask) -> Option<Answer> {
        let answer = self.answer_to(ask)?;
        if !has_written_reason(&answer) {
            return Some(answer);
        }
        let has_gone = lapsed(ask).is_some();
        match stored::read(&self.file(&ask.id, ANSWER)) {
            Some(Answered { answer, masked: true }) => Some(answer),
            _ => has_gone.then_some(Answer { reason: None, ..answer }),
        }
    }

    /// Gives this answer unless there is one, and returns the one that stands. An approval that
    /// cannot be written is no approval.
    pub fn settle(&self, ask: &Ask, response: Response) -> Answer {
        let answer = response.to(ask);
        match stored::create(&self.file(&ask.id, ANSWER), &answer) {
            Ok(true) => answer,
            Ok(false) => self.answer_to(ask).unwrap_or(Answer { approved: false, ..answer }),
            Err(_) => Answer { approved: false, ..answer },
        }
    }

    /// A person's answer to the request that `id` names or starts. With no id there must be
    /// exactly one waiting, of those that `among` accepts: never merely the oldest.
    pub fn answer(
        &self,
        id: Option<&str>,
        among: impl Fn(&Ask) -> bool,
        response: Response,
    ) -> Result<(Ask, Answer)> {
        let ask = match id {
            Some(id) => self.find(id)?,
            None => only(self.pending().into_iter().filter(among).collect())?,
        };
        let late = |answer: Answer| {
            eyre!("request {} was already {}; that answer stands", ask.id, answer.describe())
        };
        if let Some(answer) = self.answer_to(&ask) {
            return Err(late(answer));
        }
        if response.scope != Scope::Once && !ask.topic.takes_grants() {
            let scope = response.scope.name();
            bail!("request {} can only be approved once; leave out `{scope}`", ask.id);
        }
        let answer = response.to(&ask);
        match stored::create(&self.file(&ask.id, ANSWER), &answer) {
            Ok(true) => Ok((ask, answer)),
            Ok(false) => {
                Err(self.answer_to(&ask).map_or_else(|| eyre!("the answer was not recorded"), late))
            }
            Err(error) => Err(eyre!("the answer was not recorded: {error}")),
        }
    }

    /// The ids that begin with `start`, in order. A start that is too short matches none.
    pub(super) fn ids_starting(&self, start: &str) -> Vec<String> {
        let ids = stored::list(&self.dir, ASK).into_iter().map(|(id, _)| id);
        ids.filter(|id| start.len() >= SHORTEST_ID && id.starts_with(start)).sorted().collect()
    }

    fn find(&self, given: &str) -> Result<Ask> {
        let start = given.trim().to_lowercase();
        let ids = self.ids_starting(&start);
        match &ids[..] {
            [id] => self.get(id).ok_or_else(|| eyre!("request {id} is damaged")),
            [] => Err(eyre!(
                "there is no request `{}`; `patch-desk pending` lists them",
                text::one_line(given, 40)
            )),
            _ => Err(eyre!("`{start}` could be {}; give the whole id", words::some_of(&ids, 5))),
        }
    }

    /// Deletes requests that were answered long ago. A vault's stay longer, so that the vault has
    /// time to read the answer. This lists the whole queue, so call it once for a batch of requests.
    pub fn forget_old(&self) {
        for (id, answer) in stored::list(&self.dir, ANSWER) {
            let Some(age) = stored::age(&answer).filter(|age| *age > REMEMBERED) else { continue };
            if age > 52 * REMEMBERED || self.get(&id).is_none_or(|ask| ask.origin.run().is_some()) {
                _ = fs::remove_file(self.file(&id, ASK)).and_then(|()| fs::remove_file(answer));
            }
        }
    }

    fn file(&self, id: &str, ending: &str) -> PathBuf {
        self.dir.join(format!("{}{ending}", id.replace('/', "_")))
    }
}

/// Returns a reason as it may be stored. It may quote a whole file, so it is masked and then cut.
pub(super) fn masked_reason(reason: &str) -> String {
    text::clip(&secret::mask(reason), LONGEST_REASON).into_owned()
}

/// Whether a word is shaped like a request's id, or the start of one.
pub(super) fn is_id(word: &str) -> bool {
    (SHORTEST_ID..=6).contains(&word.len())
        && word.starts_with(|c: char| c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_hexdigit())
}

/// Whether the answer has a reason in other words than Patch Desk's own.
fn has_written_reason(answer: &Answer) -> bool {
    answer.reason.is_some() && !matches!(answer.via.as_str(), "timeout" | "withdrawn")
}

/// The answer that a request has by default, once nobody can give another.
fn lapsed(ask: &Ask) -> Option<Response> {
    match &ask.origin {
        _ if Timestamp::now() >= ask.deadline => {
            Some(Response::automatic(false, "timeout", Some("nobody answered in time")))
        }
        Origin::Run { dossier, .. } if !Dossier::at(text::text_to_path(dossier)).is_live() => {
            Some(Response::automatic(false, "withdrawn", Some("the run has ended")))
        }
        _ => None,
    }
}

fn only(mut waiting: Vec<Ask>) -> Result<Ask> {
    if waiting.len() > 1 {
        let listed: Vec<String> =
            waiting.iter().map(|ask| format!("{} ({})", ask.id, ask.summary)).collect();
        let (count, listed) = (waiting.len(), words::some_of(&listed, 5));
        bail!("{count} requests are waiting, so give the id: {listed}");
    }
    waiting.pop().ok_or_else(|| eyre!("no request is waiting"))
}
