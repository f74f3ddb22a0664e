//! Works out which server a model's name means, its address, and which key it may be sent.

use std::collections::HashMap;
use std::sync::LazyLock;

use color_eyre::eyre::{Result, eyre};
use reqwest::Url;
use serde::Deserialize;

use super::wire::Format;
use crate::secret;
use crate::util::http;
use crate::util::pattern::valid;
use crate::util::text::words::did_you_mean;
use crate::util::text::{one_line, visible};

/// Holds the key for a server that is reached over plain HTTP on another machine.
const SERVER_KEY: &str = "PATCH_DESK_SERVER_KEY";
/// Says which of Anthropic's workspaces pays, for a key that belongs to several.
const WORKSPACE: &str = "ANTHROPIC_WORKSPACE_ID";
pub(super) const WORKSPACE_HEADER: &str = "anthropic-workspace-id";
const CHAT_ROUTE: &str = "/chat/completions";
const RESPONSES_ROUTE: &str = "/responses";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Provider {
    name: String,
    format: Format,
    url: String,
    key_variable: Option<String>,
}

static PROVIDERS: LazyLock<HashMap<String, Vec<Provider>>> =
    LazyLock::new(|| valid(toml::from_str(include_str!("../../assets/providers.toml"))));

/// A model on a server, checked but not yet contacted.
#[derive(Clone, derive_more::Debug)]
#[debug("{} at {}", self.name(), self.address())]
pub struct Endpoint {
    provider: &'static Provider,
    format: Format,
    pub(super) model: String,
    pub(super) url: Url,
    pub(super) key: Option<String>,
    pub(super) workspace: Option<String>,
}

impl Endpoint {
    /// `model` is `PROVIDER/NAME`, and `var` looks up an environment variable.
    pub fn parse(
        model: &str,
        base_url: Option<&str>,
        var: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let (provider, name) = split(model.trim())?;
        let base = parse_url(base_url.unwrap_or(&provider.url))?;
        let key = match key_variable(provider, &base) {
            Some(variable) => read_key(variable, var(variable), base_url.is_none())?,
            None => None,
        };
        secret::learn(key.as_deref());
        for (_, token) in base.query_pairs().filter(|(name, _)| secret::is_secret_name(name)) {
            secret::learn([&*token]);
        }
        let format = provider.format;
        let workspace =
            read_key(WORKSPACE, var(WORKSPACE).filter(|_| format == Format::Anthropic), false)?;
        let is_openai =
            base.host_str().is_some_and(|host| format!(".{host}").ends_with(".api.openai.com"));
        let names_chat = base.path().trim_end_matches('/').ends_with(CHAT_ROUTE);
        let url = route(base, format, name);
        let mut endpoint = Self { provider, format, model: name.to_owned(), url, key, workspace };
        if is_openai && !names_chat {
            endpoint.turn_to_responses();
        }
        Ok(endpoint)
    }

    /// Changes from chat completions to the Responses API beside them. False for any other format.
    pub(super) fn turn_to_responses(&mut self) -> bool {
        let Some(base) = self.url.path().strip_suffix(CHAT_ROUTE) else { return false };
        let path = format!("{base}{RESPONSES_ROUTE}");
        self.url.set_path(&path);
        self.format = Format::Responses;
        true
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider.name, self.model)
    }

    /// Where requests go, without the query, which may hold a token.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub(super) fn format(&self) -> Format {
        self.format
    }

    /// What to do about an HTTP status that points at the user's set-up.
    pub(super) fn advice(&self, status: u16, message: &str) -> Option<String> {
        Some(match (status, key_variable(self.provider, &self.url), &self.key) {
            _ if message.contains(WORKSPACE_HEADER) => {
                format!("Set {WORKSPACE} to the id of the workspace to use.")
            }
            (401 | 403, Some(SERVER_KEY), None) => format!(
                "A provider's key is not sent over plain HTTP to another machine. Put this \
                 server's own key in {SERVER_KEY}, or use https://."
            ),
            (401 | 403, Some(variable), Some(_)) => format!("Check {variable}."),
            (401 | 403, Some(variable), None) => format!("Set {variable}."),
            (401 | 403, None, _) => {
                "To send a key, use `--model openai/NAME --base-url URL` and set OPENAI_API_KEY."
                    .to_owned()
            }
            (404 | 405, ..) => {
                format!("Check the model's name and the address {}.", self.address())
            }
            (300..=399, ..) => {
                "Redirects are not followed: give the final address as --base-url.".to_owned()
            }
            _ => return None,
        })
    }
}

/// Names the variable whose key may go to `url`. Anyone on the network can read plain HTTP, so a
/// provider's key never travels that way.
fn key_variable(provider: &'static Provider, url: &Url) -> Option<&'static str> {
    let is_exposed = url.scheme() == "http" && !http::is_loopback(url);
    if is_exposed { Some(SERVER_KEY) } else { provider.key_variable.as_deref() }
}

fn split(model: &str) -> Result<(&'static Provider, &str)> {
    let (prefix, name) = model.split_once('/').unwrap_or((model, ""));
    let names = || PROVIDERS["provider"].iter().map(|provider| provider.name.as_str());
    match PROVIDERS["provider"].iter().find(|provider| provider.name.eq_ignore_ascii_case(prefix)) {
        Some(_) if name.trim().is_empty() => {
            Err(eyre!("The model has no name. Write it as `{prefix}/NAME`."))
        }
        Some(provider) => Ok((provider, name.trim())),
        None => Err(eyre!(
            "`{}` is not a known provider.{} Write the model as PROVIDER/NAME, with one of: {}. \
             For any other compatible server, use `--model openai/NAME --base-url URL`.",
            visible(&one_line(prefix, 80)),
            did_you_mean(prefix, names()),
            names().collect::<Vec<_>>().join(", ")
        )),
    }
}

/// Errors do not repeat the URL, since it may hold a password.
fn parse_url(text: &str) -> Result<Url> {
    let bad = |cause: &str| {
        eyre!("The base URL is not usable: {cause}. Write it like http://127.0.0.1:8080/v1.")
    };
    let scheme = text.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        return Err(bad("it does not start with http:// or https://"));
    }
    let url = Url::parse(text.trim()).map_err(|error| bad(&error.to_string()))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(bad("it holds a user name or password; put the key in its variable instead"));
    }
    Ok(url)
}

fn read_key(variable: &str, value: Option<String>, needed: bool) -> Result<Option<String>> {
    match value.as_deref().map(str::trim).unwrap_or_default() {
        "" if needed => Err(eyre!(
            "{variable} is not set. Set it to your key, or name a server that needs none with \
             --base-url."
        )),
        "" => Ok(None),
        key if key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => Ok(Some(key.to_owned())),
        _ => Err(eyre!("{variable} holds a line break or other stray character. Set it again.")),
    }
}

/// Follows each provider's own clients: in OpenAI's formats a base with a path is complete, while
/// the other two get a version unless they have one.
fn route(mut url: Url, format: Format, model: &str) -> Url {
    let (version, last) = match format {
        Format::Chat => ("/v1", CHAT_ROUTE),
        Format::Responses => ("/v1", RESPONSES_ROUTE),
        Format::Anthropic => ("/v1", "/messages"),
        Format::Gemini => ("/v1beta", "/models"),
    };
    let path = url.path().trim_end_matches('/');
    let base = path.strip_suffix(last).unwrap_or(path);
    let complete = base != path
        || (matches!(format, Format::Chat | Format::Responses) && !base.is_empty())
        || base.split('/').any(is_version);
    let mut path = format!("{base}{}{last}", if complete { "" } else { version });
    if format == Format::Gemini {
        let model = model.strip_prefix("models/").unwrap_or(model);
        path = format!("{path}/{model}:streamGenerateContent");
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    url.set_path(&path);
    url
}

fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..])
}
