//! Makes one JSON call to a chat server, and turns a failure into an error that names the fix.

use std::sync::OnceLock;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::DATE;
use reqwest::{Client, Method, RequestBuilder, Url};
use serde_json::Value;

use super::Error;
use crate::secret;
use crate::util::{http, text};

/// How long a call may take that the server has no reason to hold.
pub(super) const PROMPT: Duration = Duration::from_secs(10);
const LARGEST_BODY: usize = 32 << 20;
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
const USUAL_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_mins(10);

pub(super) struct Server {
    pub url: Url,
    api: Api,
    /// Whose token it is, if it goes as a password and not as a bearer token.
    user: Option<String>,
    token: String,
    client: OnceLock<Result<Client, Error>>,
}

/// Where a service's API is, and what a person is told when it refuses the bot's credentials.
pub(super) struct Api {
    pub path: &'static str,
    /// The variables that hold them.
    pub variables: &'static str,
    /// The usual cause, and its fix.
    pub advice: Option<&'static str>,
}

pub(super) struct Reply {
    pub body: Value,
    /// How far this machine's clock is ahead of the server's, where that is plain to see.
    pub skew: SignedDuration,
}

impl Server {
    /// The bot's `token` is masked from now on, in case the server or anything else repeats it.
    pub fn new(url: Url, api: Api, user: Option<String>, token: String) -> Self {
        secret::learn([token.as_str()]);
        Self { url, api, user, token, client: OnceLock::new() }
    }

    pub fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<RequestBuilder, Error> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(self.api.path.split('/')).extend(path);
        }
        let client = self.client.get_or_init(|| client(&self.url)).clone()?;
        let request = client.request(method, url).query(query).timeout(PROMPT);
        Ok(match &self.user {
            Some(user) => request.basic_auth(user, Some(&self.token)),
            None => request.bearer_auth(&self.token),
        })
    }

    pub async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Reply, Error> {
        self.call(self.request(Method::GET, path, query)?).await
    }

    pub async fn call(&self, request: RequestBuilder) -> Result<Reply, Error> {
        let mut response = request.send().await.map_err(|error| self.unreachable(error))?;
        let retry_after = http::retry_after(response.headers());
        let skew = skew(http::date(response.headers(), DATE));
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_BODY {
                return Err(self.unexpected());
            }
        }
        let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match response.status().as_u16() {
            200..300 if body.is_object() => Ok(Reply { body, skew }),
            200..300 => Err(self.unexpected()),
            status => Err(self.refusal(status, &body, retry_after)),
        }
    }

    pub fn unexpected(&self) -> Error {
        Error::new(format!("{} did not answer as its API does; check the address", self.url))
    }

    /// Both services put a code and a sentence in an error, under names of their own.
    fn refusal(&self, status: u16, body: &Value, retry_after: Option<Duration>) -> Error {
        let field = |names: [&str; 2]| names.iter().find_map(|name| body[name].as_str());
        let said = field(["error", "msg"]).unwrap_or("no reason given");
        let said = text::one_line(&secret::mask(said), 200);
        let mut message = format!("the server answered {status} ({})", text::visible(&said));
        match status {
            401 => {
                let Api { variables, advice, .. } = self.api;
                message.extend(advice.map(|advice| format!(". {advice}")));
                message += &format!("; check {variables}");
            }
            300..=399 => message += "; give the address that it redirects to",
            _ => {}
        }
        let asked = body["retry_after_ms"].as_f64().map(|ms| ms / 1000.0);
        let asked = asked.or(body["retry-after"].as_f64()).and_then(http::seconds);
        let wait = asked.or(retry_after).unwrap_or(USUAL_WAIT).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        Error {
            message,
            status: Some(status),
            code: field(["errcode", "code"]).unwrap_or_default().to_owned(),
            wait: (status == 429).then_some(wait),
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        if error.is_builder() {
            let variables = self.api.variables;
            return Error::new(format!("a header cannot hold what is in {variables}"));
        }
        let cause = http::cause(error);
        Error::new(format!("{} cannot be reached ({cause})", self.url))
    }
}

/// A `Date` header is in whole seconds, so a smaller difference than two of them means nothing.
fn skew(theirs: Option<Timestamp>) -> SignedDuration {
    let ahead = theirs.map(|theirs| Timestamp::now().duration_since(theirs));
    ahead.filter(|ahead| ahead.as_secs().abs() >= 2).unwrap_or_default()
}

fn client(url: &Url) -> Result<Client, Error> {
    http::client(url).map_err(|_| {
        Error::new("HTTPS needs the system's CA certificates; install them, or set SSL_CERT_FILE")
    })
}

/// For what a server need not have: a 404 gives `null`.
pub(super) fn optional(reply: Result<Reply, Error>) -> Result<Value, Error> {
    match reply {
        Err(error) if error.status == Some(404) => Ok(Value::Null),
        reply => reply.map(|reply| reply.body),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_names_the_fix_hides_the_token_and_bounds_the_wait() {
        let api = Api { path: "api", variables: "MATRIX_TOKEN", advice: None };
        let server = Server::new(Url::parse("http://x").unwrap(), api, None, "secret-token".into());
        assert_eq!(
            server.refusal(401, &json!({ "error": "Bad secret-token" }), None).message,
            "the server answered 401 (Bad [masked]); check MATRIX_TOKEN"
        );
        let wait = |body, header| server.refusal(429, &body, header).wait.unwrap().as_millis();
        assert_eq!(wait(json!({ "retry_after_ms": 1500 }), Some(USUAL_WAIT)), 1500);
        assert_eq!(wait(json!({ "retry-after": 0.25 }), None), 250);
        assert_eq!(wait(json!({ "retry-after": 1e300 }), None), 600_000);
        assert_eq!(wait(json!(null), http::seconds(f64::NAN)), 2000);
    }
}
