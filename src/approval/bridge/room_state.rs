//! Stores what all processes know about one room: how far it has been read, and what is still to be
//! said.
//!
//! It is one file, changed whole under a lock, so that reading a command and owing its reply
//! are one step.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::approval::chat::{Message, Place};
use crate::approval::stored;
use crate::util::{durable, text};

const STATE: &str = "ledger.json";
/// After this, news and replies that could not be sent are stale.
const FRESH: SignedDuration = SignedDuration::from_hours(24);
/// How long a reply to a settled request's message still finds the request.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RoomState {
    pub cursor: Option<String>,
    /// The end of a rate limit on sending.
    pub not_before: Option<Timestamp>,
    pub outbox: Vec<OutgoingMessage>,
    /// By the request's id.
    pub requests: BTreeMap<String, PostedRequest>,
    /// Messages that were sent and have not been read back yet.
    pub unechoed: Vec<String>,
    /// Notices sent in this change, which [`Folder::change`] records for good.
    #[serde(skip)]
    sent_notices: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PostedRequest {
    /// The message that announced it.
    pub message: Option<String>,
    pub settled: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct OutgoingMessage {
    pub key: String,
    pub purpose: Purpose,
    pub message: Message,
    pub under: Option<Place>,
    written: Timestamp,
    /// It was handed to the server, and no answer has come.
    pub in_doubt: bool,
    /// The server would not take it.
    pub refused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Purpose {
    /// Announces the request with this id.
    Request(String),
    /// Is sent once for this digest of its key, however late.
    Notice(String),
    News,
}

impl Purpose {
    pub fn notice(key: &str) -> Self {
        Self::Notice(text::sha256(key))
    }
}

impl RoomState {
    pub fn write(&mut self, purpose: Purpose, message: Message, under: Option<Place>) {
        let (key, written) = (text::random_id(24), Timestamp::now());
        let (in_doubt, refused) = (false, false);
        let outgoing = OutgoingMessage { key, purpose, message, under, written, in_doubt, refused };
        self.outbox.push(outgoing);
    }

    /// Requests have deadlines, so they overtake. What was refused holds nothing up.
    pub fn next(&mut self) -> Option<&mut OutgoingMessage> {
        self.outbox
            .iter_mut()
            .min_by_key(|queued| (queued.refused, !matches!(queued.purpose, Purpose::Request(_))))
    }

    /// The outgoing message with this key is in the room, as `message`.
    pub fn delivered(&mut self, key: &str, message: &str) -> bool {
        let Some(at) = self.outbox.iter().position(|queued| queued.key == key) else {
            return false;
        };
        match self.outbox.remove(at).purpose {
            Purpose::Request(id) => {
                self.requests.entry(id).or_default().message = Some(message.to_owned());
            }
            Purpose::Notice(digest) => self.sent_notices.push(digest),
            Purpose::News => {}
        }
        true
    }

    /// A request that is settled before it was announced is not announced.
    pub fn settle(&mut self, id: &str) {
        self.requests.entry(id.to_owned()).or_default().settled = Some(Timestamp::now());
        self.drop_announcement(id);
    }

    /// Forgets a request that has not been announced and no longer belongs to this room.
    pub fn forget(&mut self, id: &str) {
        self.requests.remove(id);
        self.drop_announcement(id);
    }

    fn drop_announcement(&mut self, id: &str) {
        self.outbox
            .retain(|queued| !matches!(&queued.purpose, Purpose::Request(other) if other == id));
    }

    pub fn request_in(&self, message: &str) -> Option<&str> {
        let mut requests = self.requests.iter();
        requests.find_map(|(id, posted)| (posted.message.as_ref()? == message).then_some(&**id))
    }

    pub fn forget_old(&mut self) {
        let age = |time| Timestamp::now().duration_since(time);
        self.outbox.retain(|queued| queued.purpose != Purpose::News || age(queued.written) < FRESH);
        self.requests.retain(|_, posted| posted.settled.is_none_or(|time| age(time) < REMEMBERED));
        self.unechoed.drain(..self.unechoed.len().saturating_sub(1000));
    }
}

/// One room's place in the data folder.
pub(super) struct Folder(pub PathBuf);

impl Folder {
    /// A damaged room state reads as a new one, which costs only a second announcement of what waits.
    pub fn read(&self) -> io::Result<RoomState> {
        match fs::read(self.0.join(STATE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(RoomState::default()),
            bytes => Ok(serde_json::from_slice(&bytes?).unwrap_or_default()),
        }
    }

    /// The lock is held for no longer than `change` and one write take.
    pub fn change<T>(&self, change: impl FnOnce(&mut RoomState) -> T) -> io::Result<T> {
        let lock = self.open("ledger.lock")?;
        lock.lock()?;
        let before = self.read()?;
        let mut state = before.clone();
        let result = change(&mut state);
        for digest in &state.sent_notices {
            let record = BTreeMap::from([("sent", Timestamp::now())]);
            stored::create(&self.sent_notice(digest), &record)?;
        }
        if state != before {
            stored::replace(&self.0.join(STATE), &state)?;
        }
        Ok(result)
    }

    /// Puts an outgoing message in the outbox, unless it is a notice that has been there.
    pub fn post(&self, purpose: Purpose, message: Message) -> io::Result<()> {
        self.change(|state| {
            if let Purpose::Notice(digest) = &purpose
                && (self.sent_notice(digest).exists()
                    || state.outbox.iter().any(|queued| queued.purpose == purpose))
            {
                return;
            }
            state.write(purpose, message, None);
        })
    }

    /// A role that one process has at a time, until it drops the file or dies.
    pub fn try_role(&self, role: &str) -> io::Result<Option<File>> {
        let file = self.open(&format!("{role}.lock"))?;
        Ok(durable::lock(&file, File::try_lock, Duration::ZERO)?.then_some(file))
    }

    fn open(&self, name: &str) -> io::Result<File> {
        durable::private_folder(&self.0)?;
        File::options().create(true).append(true).open(self.0.join(name))
    }

    fn sent_notice(&self, digest: &str) -> PathBuf {
        self.0.join("notices").join(digest)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_notice_is_posted_once_for_its_key_before_and_after_it_is_sent() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder(dir.path().join("room"));
        let waiting_after = |key| {
            folder.post(Purpose::notice(key), Message::new("Fired.")).unwrap();
            folder.read().unwrap().outbox.len()
        };
        assert_eq!([waiting_after("a"), waiting_after("a")], [1, 1]);
        let key = folder.read().unwrap().outbox.remove(0).key;
        assert!(folder.change(|state| state.delivered(&key, "$1")).unwrap());
        assert_eq!([waiting_after("a"), waiting_after("b")], [0, 1]);
    }

    #[test]
    fn a_request_overtakes_replies_unless_it_was_refused() {
        let mut state = RoomState::default();
        state.write(Purpose::News, Message::new("reply"), None);
        state.write(Purpose::Request("7f3a21".into()), Message::new("request"), None);
        assert_eq!(state.next().unwrap().message, Message::new("request"));
        state.next().unwrap().refused = true;
        assert_eq!(state.next().unwrap().message, Message::new("reply"));
    }

    #[test]
    fn a_room_that_the_release_stored_goes_on_where_it_was() {
        let sample = "tests/samples/format-1/desk/chat/matrix-dab85f996ea87901";
        let folder = Folder(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(sample));
        let state = folder.read().unwrap();
        assert_eq!((state.cursor.as_deref(), state.requests.len()), (Some("s1"), 7));
        assert_eq!(state.request_in("$event38"), Some("4e8115"));
        assert!(state.requests["27eac6"].settled.is_some());
        let sent = "5cfb7a96867a3ad42cc6fea3f21c46ece6879078b69f755361211e9c114a3b16";
        assert!(folder.sent_notice(sent).exists());
    }

    #[test]
    fn the_state_is_private_and_versioned() {
        let data = tempfile::tempdir().unwrap();
        let folder = Folder(data.path().join("room"));
        folder.change(|state| state.cursor = Some("7".to_owned())).unwrap();
        assert_eq!(folder.read().unwrap().cursor.as_deref(), Some("7"));
        let path = folder.0.join(STATE);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(fs::read_to_string(path).unwrap().starts_with(r#"{"format":1,"#));
    }
}
