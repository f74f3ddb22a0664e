//! Masks secrets in what the vault stores or sends.
//!
//! The config can hand credentials to a handler under any name, so the vault first makes those
//! known to [`secret`]. Payloads are JSON, and are masked string by string.

use super::json;
use super::procurement::Procurement;
use crate::config::vault::{Handler, VaultSettings};
use crate::protocol::{Ask, Topic};
use crate::sandbox::Env;
use crate::secret;

/// Makes known every value that the config hands to a handler as a credential.
pub(super) fn learn(settings: &VaultSettings, env: &Env) {
    let entries = settings.actions.values().flat_map(|kind| match &kind.handler {
        Handler::Command { env, .. } => env.as_slice(),
        Handler::Webhook { token_env, .. } => token_env.as_slice(),
    });
    secret::learn(entries.filter_map(|entry| match entry.split_once('=') {
        Some((name, value)) => secret::is_secret_name(name).then_some(value),
        None => env.get(entry).map(String::as_str),
    }));
}

/// Masks each string as its reader gets it, since JSON's escapes would disguise a secret.
pub(super) fn masked_payload(payload: &str) -> String {
    json::map_text(payload, |text| secret::mask(text).into_owned())
}

pub(super) fn without_secrets(request: &Procurement) -> Procurement {
    let Procurement { what, why, unblocks, entry } = request;
    let [what, why, unblocks, entry] =
        [what, why, unblocks, entry].map(|text| secret::mask(text).into_owned());
    Procurement { what, why, unblocks, entry }
}

/// Masks a request's texts. Its digest is left as it is, so an answer stays bound to the exact file.
pub(super) fn mask_request(ask: &mut Ask) {
    if ask.topic == Topic::Action {
        ask.action = json::pretty(&masked_payload(&ask.action));
    }
    for text in [&mut ask.summary, &mut ask.action, &mut ask.reason] {
        *text = secret::mask(text).into_owned();
    }
}
