//! Carries out the built-in `webhook-call`, which posts JSON to an address that the config allows.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Response, Url};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::fire::{Call, Outcome};
use super::json;
use crate::util::http::{self, cause};
use crate::util::text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `url` and `body`")]
struct Payload {
    url: String,
    method: Option<String>,
    #[serde(rename = "body")]
    _body: Option<IgnoredAny>,
}

/// The address that a payload names, if it may be called.
pub(super) fn target(payload: &str, allow: &[Url]) -> Result<Url, String> {
    let payload: Payload = serde_json::from_str(payload)
        .map_err(|error| format!("in its payload: {}", text::explain(&error.to_string())))?;
    if payload.method.is_some_and(|method| !method.eq_ignore_ascii_case("POST")) {
        return Err("a webhook's `method` can only be POST".to_owned());
    }
    let url = Url::parse(&payload.url).map_err(|error| format!("its `url` is wrong: {error}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("its `url` has a user or a password".to_owned());
    }
    if !allow.iter().any(|allowed| covers(allowed, &url)) {
        return Err(format!("{} is not in the webhook's `allow`", payload.url));
    }
    Ok(url)
}

fn covers(allowed: &Url, url: &Url) -> bool {
    // Parsing has resolved `..`, but a server could find a way up in any of these.
    let stays_below = |rest: &str| {
        let rest = rest.to_ascii_lowercase();
        (rest.is_empty() || rest.starts_with('/'))
            && !["%2f", "%5c", "%25", ";"].iter().any(|escape| rest.contains(escape))
    };
    url.origin() == allowed.origin()
        && url.path().strip_prefix(allowed.path().trim_end_matches('/')).is_some_and(stays_below)
        && allowed.query().is_none_or(|query| url.query() == Some(query))
}

pub(super) async fn post(allow: &[Url], token_env: Option<&str>, call: &Call<'_>) -> Outcome {
    let request = || -> Result<_, String> {
        let url = target(&call.action.payload, allow)?;
        let mut request = client(&url, call.time)
            .map_err(|error| format!("HTTPS cannot be set up: {}", cause(error)))?
            .post(url)
            .header("Content-Type", "application/json")
            .header("Idempotency-Key", call.key)
            .body(json::member(&call.action.payload, "body").unwrap_or_else(|| "{}".to_owned()));
        if let Some(name) = token_env {
            let token = call.env.get(name).ok_or_else(|| format!("{name} is not set"))?;
            request = request.bearer_auth(token.trim());
        }
        Ok(request)
    };
    let sent = match request() {
        Ok(request) => request.send().await,
        Err(problem) => return Outcome::NothingDone(problem),
    };
    match sent {
        Ok(response) => judge(&response),
        Err(error) if error.is_connect() || error.is_builder() => {
            Outcome::NothingDone(format!("the webhook could not be reached: {}", cause(error)))
        }
        Err(error) => Outcome::Unknown(format!("the webhook gave no answer: {}", cause(error))),
    }
}

fn judge(response: &Response) -> Outcome {
    let status = response.status();
    let answered = format!("the webhook answered {status}");
    match status.as_u16() {
        200..300 => Outcome::Done(answered),
        300..400 => Outcome::Hopeless(format!("{answered}, and redirects are not followed")),
        // A gateway lost touch with the server, which may have acted.
        502 | 504 => Outcome::Unknown(answered),
        408 | 429 => Outcome::NothingDone(answered),
        // Some proxies also answer 503 after the server has acted. This header invites a new try.
        503 if response.headers().contains_key(RETRY_AFTER) => Outcome::NothingDone(answered),
        500.. => Outcome::Failed(answered),
        _ => Outcome::Hopeless(answered),
    }
}

/// A second try is the vault's to decide, since the first may have had its effect.
fn client(url: &Url, time: Duration) -> reqwest::Result<Client> {
    http::client_with(url, |builder| {
        let builder = builder.retry(reqwest::retry::never());
        builder.connect_timeout(http::CONNECT_TIMEOUT.min(time / 2)).timeout(time)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_matched_by_origin_and_whole_segments() {
        let allow = ["https://hooks.test/team/", "https://q.test/in?room=1"];
        let allow = allow.map(|address| Url::parse(address).unwrap());
        let allowed = |url: &str| target(&serde_json::json!({ "url": url }).to_string(), &allow);
        for url in ["https://HOOKS.test:443/team", "https://hooks.test/team/a?b", allow[1].as_str()]
        {
            assert!(allowed(url).is_ok(), "{url}");
        }
        let refused = "http://hooks.test/team https://hooks.test:444/team https://hooks.test/teams \
            https://hooks.test.other.test/team https://hooks.test@other.test/team \
            https://me@hooks.test/team https://hooks.test/team/../admin /team \
            https://hooks.test/team/%2e%2e/admin https://hooks.test/team/..%2Fadmin \
            https://hooks.test/team/..;/admin https://hooks.test/team\\..\\admin \
            https://q.test/in?room=2 https://q.test/in";
        for url in refused.split_whitespace() {
            assert!(allowed(url).is_err(), "{url}");
        }
    }
}
