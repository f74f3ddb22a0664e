//! Carries out an item that is cleared or approved. The intent is logged before the handler starts.

use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::runtime::Handle;

use super::action::Action;
use super::audit_log::{Record, Step};
use super::item::Item;
use super::procurement::Procurement;
use super::resources::Resources;
use super::route::{Route, route};
use super::secrets::without_secrets;
use super::steps::from_now;
use super::{Vault, command, webhook};
use crate::config::vault::{ActionType, Handler};
use crate::sandbox::Env;
use crate::util::text::words;

const LONGEST_BACKOFF: Duration = Duration::from_hours(24);

/// One attempt at an action.
pub(super) struct Call<'a> {
    pub id: &'a str,
    pub key: &'a str,
    pub action: &'a Action,
    pub time: Duration,
    pub env: &'a Env,
}

/// How an attempt ended, with the reason in words.
pub(super) enum Outcome {
    Done(String),
    /// It is known to have had no effect, so it can be tried again.
    NothingDone(String),
    /// It reported a failure, before or after it had its effect.
    Failed(String),
    /// It failed, and would again.
    Hopeless(String),
    /// It never reported back, so it may have had its effect or still be at work.
    Unknown(String),
}

impl Vault<'_> {
    /// The configured type of an action, or why the action can never fire.
    pub(super) fn type_of(&self, action: &Action) -> Result<ActionType, String> {
        let (name, known) = (&action.kind, &self.settings.actions);
        let kind = known.get(name).ok_or_else(|| {
            let near = words::did_you_mean(name, known.keys().map(String::as_str));
            format!("unknown type `{name}`: the config has no [vault.actions.{name}].{near}")
        })?;
        if let Handler::Webhook { allow, .. } = &kind.handler {
            webhook::target(&action.payload, allow)?;
        }
        Ok(kind.clone())
    }

    /// Makes one attempt, and records how it ended.
    pub(super) fn fire(
        &mut self,
        item: &mut Item,
        record: &Record,
        action: &Action,
        runtime: &Handle,
    ) -> Result<()> {
        let kind = match self.type_of(action) {
            Ok(kind) => kind,
            Err(reason) => return self.log(item, Step::Rejected { notify: true }, &reason),
        };
        // The config may have become stricter since the action was cleared, or since it last failed.
        if record.last.step.may_have_acted() && !kind.reversible {
            return self.doubt(item, &record.last.reason);
        }
        if !record.approved
            && let Route::Escalate { risk, reason } = route(action, &kind, None)
        {
            return self.escalate(item, &format!("{} risk", risk.name()), &reason);
        }
        let (key, attempt) = (self.key(&item.id, &item.digest), record.attempts + 1);
        let count = format!("attempt {attempt} of {}", self.settings.attempts);
        self.log(item, Step::Firing { key: key.clone() }, &count)?;
        let (reason, did_nothing) = match runtime.block_on(self.call(&item.id, &key, action, &kind))
        {
            Outcome::Done(reason) => return self.log(item, Step::Fired, &reason),
            Outcome::Hopeless(reason) => {
                return self.log(item, Step::Rejected { notify: true }, &reason);
            }
            Outcome::NothingDone(reason) => (reason, true),
            Outcome::Failed(reason) if kind.reversible => (reason, false),
            Outcome::Failed(reason) | Outcome::Unknown(reason) => return self.doubt(item, &reason),
        };
        if attempt < self.settings.attempts {
            let retry = from_now(backoff(self.settings.backoff, attempt));
            self.log(item, Step::Failed { retry, did_nothing }, &reason)
        } else {
            self.log(item, Step::Rejected { notify: true }, &format!("at {count}, {reason}"))
        }
    }

    /// Asks a person whether to repeat an attempt that may have had its effect.
    pub(super) fn doubt(&mut self, item: &mut Item, cause: &str) -> Result<()> {
        let reason = format!(
            "{cause}, so it may or may not have had its effect; approving runs it again with the \
             same idempotency key, {}",
            self.key(&item.id, &item.digest)
        );
        self.escalate(item, "unknown outcome", &reason)
    }

    async fn call(&self, id: &str, key: &str, action: &Action, kind: &ActionType) -> Outcome {
        let call = Call { id, key, action, time: kind.time, env: &self.link.env };
        match &kind.handler {
            Handler::Command { line, folder, env } => command::run(line, folder, env, &call).await,
            Handler::Webhook { allow, token_env } => {
                webhook::post(allow, token_env.as_deref(), &call).await
            }
        }
    }

    pub(super) fn provide(&mut self, item: &Item, request: &Procurement) -> Result<()> {
        let resources = Resources::of(&self.settings, self.folders.root());
        resources.add(&without_secrets(request).entry)?;
        let mut said = vec![format!("its entry is in {}", resources.path.display())];
        for caution in self.cautions(request) {
            self.warn(format!("{}: {caution}", item.id));
            said.push(caution);
        }
        self.log(item, Step::Fired, &said.join("; "))
    }
}

/// The first failure is tried again by the next poll. After that the wait doubles each time.
fn backoff(first: Duration, failures: u32) -> Duration {
    let Some(doublings) = failures.checked_sub(2) else { return Duration::ZERO };
    first.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST_BACKOFF.max(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_day() {
        let minutes = |failures| backoff(Duration::from_secs(60), failures).as_secs() / 60;
        assert_eq!([1, 2, 3, 4, 500].map(minutes), [0, 1, 2, 4, 24 * 60]);
    }
}
