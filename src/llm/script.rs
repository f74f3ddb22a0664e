//! Plays the replies of a `--script` file in place of a model's.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, eyre};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tokio::time::sleep;

use super::failure::Failure;
use super::json::Json;
use super::{Draft, DraftCall, Error, Finish, Ids, Observer, Progress, Reply, Request, tell};
use crate::util::text::{self, Pasted, clip, visible};

const TURN_PAUSE: Duration = Duration::from_millis(350);
const WORD_PAUSE: Duration = Duration::from_millis(25);
/// Long texts speed up, so that no turn takes more than this to type.
const LONGEST_TYPING: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Script {
    turns: Arc<[Turn]>,
    paced: bool,
    /// Of its text.
    pub sha256: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a turn, which is an object")]
struct Turn {
    text: Option<String>,
    calls: Option<Vec<Call>>,
    #[serde(deserialize_with = "seconds")]
    delay: Duration,
    #[serde(deserialize_with = "error_status")]
    status: Option<u16>,
    refusal: bool,
    usage: Tokens,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a call, which is an object with `name` and `arguments`")]
struct Call {
    name: String,
    arguments: Option<Json>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object of token counts")]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

impl Script {
    /// The error gives the line and column; the caller adds the file's name.
    pub fn parse(text: &str) -> Result<Self> {
        let explain = |error| match Pasted::in_json(text, &error) {
            Some(pasted) => pasted.explain("the JSON list"),
            None if !text.trim_start().starts_with('[') => {
                r#"A script is a JSON list of turns, like [{"text": "Hello."}]."#.to_owned()
            }
            None => visible(&text::explain(&clip(&error.to_string(), 400))).into_owned(),
        };
        let turns: Vec<Turn> = serde_json::from_str(text).map_err(|error| eyre!(explain(error)))?;
        Ok(Self { turns: turns.into(), paced: false, sha256: text::sha256(text) })
    }

    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(&text::read_text(file)?).wrap_err_with(|| file.display().to_string())
    }

    /// Plays at a pace that a person can follow.
    pub fn paced(self) -> Self {
        Self { paced: true, ..self }
    }
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let seconds = f64::deserialize(deserializer).ok();
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| D::Error::custom("`delay` must be a number of seconds, 0 or more"))
}

fn error_status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u16>, D::Error> {
    match u16::deserialize(deserializer) {
        Ok(status @ 400..600) => Ok(Some(status)),
        _ => Err(D::Error::custom("`status` must be an HTTP error code from 400 to 599")),
    }
}

/// A script, and how far it has been played.
#[derive(Clone, Debug)]
pub struct Player {
    script: Script,
    next: usize,
    pub(super) ids: Ids,
}

impl Player {
    pub(super) fn new(script: Script) -> Self {
        Self { script, next: 0, ids: Ids::default() }
    }

    pub(super) async fn complete(
        &mut self,
        request: &Request<'_>,
        observer: &mut Observer<'_>,
    ) -> Result<Reply, Error> {
        tell(observer, Progress::Request)?;
        let silence = Turn::default();
        let turn = self.script.turns.get(self.next).unwrap_or(&silence);
        self.next += 1;
        pause(if self.script.paced { turn.delay.max(TURN_PAUSE) } else { turn.delay }).await;
        if let Some(status) = turn.status {
            let message = turn.text.as_deref().unwrap_or("scripted error");
            return Err(Failure::reported(Some(status), message).into_error());
        }
        let draft = turn.draft();
        if self.script.paced {
            type_out(&draft.text, observer).await?;
        } else if !draft.text.is_empty() {
            tell(observer, Progress::Text(&draft.text))?;
        }
        Ok(draft.seal(request, &mut self.ids))
    }
}

impl Turn {
    fn draft(&self) -> Draft {
        let calls = self.calls.iter().flatten().map(|call| DraftCall {
            name: call.name.clone(),
            arguments: call.arguments.as_ref().map(Json::argument_text).unwrap_or_default(),
            ..DraftCall::default()
        });
        let mut draft = Draft {
            text: self.text.clone().unwrap_or_default(),
            calls: calls.collect(),
            finish: self.refusal.then_some(Finish::Refusal),
            ..Draft::default()
        };
        draft.count(self.usage.input_tokens, self.usage.output_tokens);
        draft
    }
}

async fn type_out(text: &str, observer: &mut Observer<'_>) -> Result<(), Error> {
    let words: Vec<&str> = text.split_inclusive(char::is_whitespace).collect();
    let steps = LONGEST_TYPING.div_duration_f64(WORD_PAUSE) as usize;
    for step in words.chunks(words.len().div_ceil(steps).max(1)) {
        tell(observer, Progress::Text(&step.concat()))?;
        sleep(WORD_PAUSE).await;
    }
    Ok(())
}

/// Yields even for no time at all, so that a long script can be cancelled.
async fn pause(duration: Duration) {
    if duration.is_zero() { tokio::task::yield_now().await } else { sleep(duration).await }
}
