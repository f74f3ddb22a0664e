//! The vault's secrets, and masking them in all that the vault stores or sends.

use super::procurement::Procurement;
use super::{Vault, json};
use crate::config::vault::{Handler, VaultSettings};
use crate::protocol::{Ask, Topic};
use crate::sandbox::Env;
use crate::util::text::{self, Redactor};

const LONGEST_REASON: usize = 2000;

/// The variables with a secret's name, and all that the config hands to a handler as credentials.
pub(super) fn of(settings: &VaultSettings, env: &Env) -> Redactor {
    let value = |entry: &String| match entry.split_once('=') {
        Some((name, value)) => text::is_secret_name(name).then(|| value.to_owned()),
        None => env.get(entry).cloned(),
    };
    let entries = settings.actions.values().flat_map(|kind| match &kind.handler {
        Handler::Command { env, .. } => env.as_slice(),
        Handler::Webhook { token_env, .. } => token_env.as_slice(),
    });
    let mut secrets = Redactor::of_env(env);
    secrets.extend(entries.filter_map(value));
    secrets
}

impl Vault<'_> {
    /// A reason may quote a whole file. It is cut only here, after it has been masked.
    pub(super) fn masked_reason(&self, reason: &str) -> String {
        text::clip(&self.secrets.mask(reason), LONGEST_REASON).into_owned()
    }

    /// Each string is masked as its reader gets it, since JSON's escapes would disguise a secret.
    pub(super) fn masked_payload(&self, payload: &str) -> String {
        json::map_text(payload, |text| self.secrets.mask(text).into_owned())
    }

    pub(super) fn without_secrets(&self, request: &Procurement) -> Procurement {
        let Procurement { what, why, unblocks, entry } = request;
        let [what, why, unblocks, entry] =
            [what, why, unblocks, entry].map(|text| self.secrets.mask(text).into_owned());
        Procurement { what, why, unblocks, entry }
    }

    /// The digest is left as it is, so an answer is still bound to the exact file.
    pub(super) fn mask_request(&self, ask: &mut Ask) {
        if ask.topic == Topic::Action {
            ask.action = json::pretty(&self.masked_payload(&ask.action));
        }
        for text in [&mut ask.summary, &mut ask.action, &mut ask.reason] {
            *text = self.secrets.mask(text).into_owned();
        }
    }
}
