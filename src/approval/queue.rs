//! The requests that wait, and the one answer that each can get.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;

use super::stored;
use crate::dossier::Dossier;
use crate::durable;
use crate::protocol::{Answer, Ask, Origin, Scope};
use crate::text::{self, words};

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
        Self {
            approved,
            scope: Scope::Once,
            reason: reason.map(str::to_owned),
            who: "Patch Desk".to_owned(),
            via,
        }
    }

    pub(super) fn to(self, ask: &Ask) -> Answer {
        Answer {
            id: ask.id.clone(),
            digest: ask.digest.clone(),
            approved: self.approved,
            scope: self.scope,
            reason: self.reason.filter(|reason| !reason.trim().is_empty()),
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

    /// Puts a request where anyone can answer it.
    pub fn post(&self, ask: &Ask) -> io::Result<()> {
        self.forget_old();
        let created = stored::create(&self.file(&ask.id, ASK), ask)?;
        if created { Ok(()) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    pub fn get(&self, id: &str) -> Option<Ask> {
        stored::read(&self.file(id, ASK)).filter(|ask: &Ask| ask.id == id)
    }

    /// The requests that can still be answered, oldest first.
    pub fn pending(&self) -> Vec<Ask> {
        let unanswered = stored::list(&self.dir, ASK)
            .into_iter()
            .filter(|(id, _)| !self.file(id, ANSWER).exists());
        let mut asks: Vec<Ask> = unanswered
            .filter_map(|(id, _)| self.get(&id))
            .filter(|ask| lapsed(ask).is_none())
            .collect();
        asks.sort_by_key(|ask| ask.asked);
        asks
    }

    /// The answer to a request, if it has one. Past its deadline, it has.
    pub fn answer_to(&self, ask: &Ask) -> Option<Answer> {
        if self.file(&ask.id, ANSWER).exists() {
            let unreadable = || {
                Response::automatic(false, "withdrawn", Some("the answer could not be read"))
                    .to(ask)
            };
            let answer = stored::read(&self.file(&ask.id, ANSWER))
                .filter(|it: &Answer| it.digest == ask.digest);
            return Some(answer.unwrap_or_else(unreadable));
        }
        lapsed(ask).map(|response| self.settle(ask, response))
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
    ) -> Result<(Ask, Answer), String> {
        let ask = match id {
            Some(id) => self.find(id)?,
            None => only(self.pending().into_iter().filter(among).collect())?,
        };
        let late = |answer: Answer| {
            format!("request {} was already {}; that answer stands", ask.id, answer.describe())
        };
        if let Some(answer) = self.answer_to(&ask) {
            return Err(late(answer));
        }
        if response.scope != Scope::Once && !ask.topic.takes_grants() {
            return Err(format!(
                "request {} can only be approved once; leave out `{}`",
                ask.id,
                response.scope.name()
            ));
        }
        let answer = response.to(&ask);
        match stored::create(&self.file(&ask.id, ANSWER), &answer) {
            Ok(true) => Ok((ask, answer)),
            Ok(false) => Err(self.answer_to(&ask).map(late).unwrap_or_default()),
            Err(error) => Err(format!("the answer was not recorded: {error}")),
        }
    }

    fn find(&self, given: &str) -> Result<Ask, String> {
        let start = given.trim().to_lowercase();
        let mut ids: Vec<String> =
            stored::list(&self.dir, ASK).into_iter().map(|(id, _)| id).collect();
        ids.retain(|id| start.len() >= SHORTEST_ID && id.starts_with(&start));
        ids.sort();
        match &ids[..] {
            [id] => self.get(id).ok_or_else(|| format!("request {id} is damaged")),
            [] => Err(format!(
                "there is no request `{}`; `patch-desk pending` lists them",
                text::one_line(given, 40)
            )),
            _ => Err(format!("`{start}` could be {}; give the whole id", words::some_of(&ids, 5))),
        }
    }

    /// A vault's request stays until it is answered and the vault has had time to read that.
    fn forget_old(&self) {
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        for (id, answer) in stored::list(&self.dir, ANSWER) {
            let Some(age) = age(&answer).filter(|age| *age > REMEMBERED) else { continue };
            if age > 52 * REMEMBERED || self.get(&id).is_none_or(|ask| ask.origin.run().is_some()) {
                _ = fs::remove_file(self.file(&id, ASK)).and_then(|()| fs::remove_file(answer));
            }
        }
    }

    fn file(&self, id: &str, ending: &str) -> PathBuf {
        self.dir.join(format!("{}{ending}", id.replace('/', "_")))
    }
}

/// Whether a word is shaped like a request's id, or the start of one.
pub(super) fn is_id(word: &str) -> bool {
    (SHORTEST_ID..=6).contains(&word.len())
        && word.starts_with(|c: char| c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_hexdigit())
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

fn only(mut waiting: Vec<Ask>) -> Result<Ask, String> {
    if waiting.len() > 1 {
        let listed: Vec<String> =
            waiting.iter().map(|ask| format!("{} ({})", ask.id, ask.summary)).collect();
        return Err(format!(
            "{} requests are waiting, so give the id: {}",
            waiting.len(),
            words::some_of(&listed, 5)
        ));
    }
    waiting.pop().ok_or_else(|| "no request is waiting".to_owned())
}
