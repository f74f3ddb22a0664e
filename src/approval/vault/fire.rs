//! Carries out an item that is cleared or approved, through a command or a webhook, and works out
//! whether the attempt may have had its effect. The intent is logged before the handler starts.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use color_eyre::eyre::Result;
use reqwest::header::RETRY_AFTER;
use reqwest::{ClientBuilder, Response, Url};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::process::Child;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::audit_log::{Record, Step};
use super::item::{Action, Item};
use super::poll::{Route, route};
use super::procurement::{Procurement, Resources};
use super::{Vault, from_now, json, without_secrets};
use crate::config::CommandLine;
use crate::config::vault::{ActionType, Handler};
use crate::sandbox::Env;
use crate::secret;
use crate::util::http::{self, cause};
use crate::util::text::{self, words};

const LONGEST_BACKOFF: Duration = Duration::from_hours(24);

/// One attempt at an action.
struct Call<'a> {
    id: &'a str,
    key: &'a str,
    action: &'a Action,
    time: Duration,
    env: &'a Env,
}

/// How an attempt ended, with the reason in words.
enum Outcome {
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
            webhook_target(&action.payload, allow)?;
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
            Handler::Command { line, folder, env } => run_command(line, folder, env, &call).await,
            Handler::Webhook { allow, token_env } => {
                post_webhook(allow, token_env.as_deref(), &call).await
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

/// What every handler gets of the user's environment.
const INHERITED: &str = "PATH HOME USER LOGNAME LANG LC_ALL TZ TMPDIR \
    PATCH_DESK_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME";
/// The exit code by which a handler says that it did nothing. It is `EX_TEMPFAIL` in sysexits.h.
const NOTHING_DONE: i32 = 75;
/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);
/// How much of the end of the output is read, for its last line.
const TAIL: u64 = 16 << 10;

/// Runs a handler from the user's config, and reads from its exit whether it may have had its effect.
async fn run_command(
    line: &CommandLine,
    folder: &Path,
    listed: &[String],
    call: &Call<'_>,
) -> Outcome {
    let (mut child, mut output) = match start_command(line, folder, environment(listed, call), call)
    {
        Ok(started) => started,
        Err(error) => {
            let (line, folder) = (line.display(), folder.display());
            return Outcome::NothingDone(format!("`{line}` could not start in {folder}: {error}"));
        }
    };
    let Some(status) = finish_command(&mut child, call.time).await else {
        let time = words::duration(call.time.as_millis() as u64);
        return Outcome::Unknown(format!("its handler was stopped after {time}"));
    };
    let said = last_line(&mut output).map(|line| format!(": {line}")).unwrap_or_default();
    match status.code() {
        Some(0) => Outcome::Done(format!("its handler succeeded{said}")),
        Some(NOTHING_DONE) => {
            Outcome::NothingDone(format!("its handler exited with {NOTHING_DONE}{said}"))
        }
        // A shell reports in this way a child of its own that was killed.
        Some(code @ 129..=159) => {
            Outcome::Unknown(format!("its handler exited with {code}, as after a signal{said}"))
        }
        Some(code) => Outcome::Failed(format!("its handler exited with {code}{said}")),
        None => Outcome::Unknown(format!("its handler ended with {status}")),
    }
}

fn environment(listed: &[String], call: &Call<'_>) -> Env {
    let variable = |entry: &str| match entry.split_once('=') {
        Some((name, value)) => Some((name.to_owned(), value.to_owned())),
        None => Some((entry.to_owned(), call.env.get(entry)?.clone())),
    };
    let about = [
        ("PATCH_DESK_IDEMPOTENCY_KEY", call.key),
        ("PATCH_DESK_ACTION_ID", call.id),
        ("PATCH_DESK_ACTION_TYPE", &call.action.kind),
        ("PATCH_DESK_ACTION_SOURCE", &call.action.source),
    ];
    let entries = INHERITED.split_whitespace().chain(listed.iter().map(String::as_str));
    let about = about.map(|(name, value)| (name.to_owned(), value.to_owned()));
    entries.filter_map(variable).chain(about).collect()
}

/// Input and output are files, not pipes, so a handler whose poll is killed still has its whole
/// payload and can finish.
fn start_command(
    line: &CommandLine,
    folder: &Path,
    env: Env,
    call: &Call<'_>,
) -> io::Result<(Child, File)> {
    let (mut input, output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(format!("{}\n", call.action.payload).as_bytes())?;
    input.rewind()?;
    let argv = line.argv();
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let program = if program.contains('/') { folder.join(program) } else { program.into() };
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(env).current_dir(folder).process_group(0);
    command.stdin(input).stdout(output.try_clone()?).stderr(output.try_clone()?);
    Ok((tokio::process::Command::from(command).spawn()?, output))
}

/// `None` if it ran out of time, in which case its process group has been ended.
async fn finish_command(child: &mut Child, time: Duration) -> Option<ExitStatus> {
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    if let Ok(Ok(status)) = timeout(time, child.wait()).await {
        return Some(status);
    }
    for signal in [Signal::TERM, Signal::KILL] {
        _ = kill_process_group(group?, signal);
        _ = timeout(GRACE, child.wait()).await;
    }
    None
}

fn last_line(output: &mut File) -> Option<String> {
    let mut tail = Vec::new();
    let start = output.metadata().ok()?.len().saturating_sub(TAIL);
    output.seek(SeekFrom::Start(start)).ok()?;
    output.take(TAIL).read_to_end(&mut tail).ok()?;
    let log = secret::mask(&text::clean_log(&tail)).into_owned();
    // A line that was cut may begin with the end of a secret, which cannot be recognised.
    let whole_lines = log.lines().skip(usize::from(start > 0));
    whole_lines.filter(|line| !line.trim().is_empty()).last().map(|line| text::one_line(line, 200))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `url` and `body`")]
struct Payload {
    url: String,
    method: Option<String>,
    #[serde(rename = "body")]
    _body: Option<IgnoredAny>,
}

/// The address that a payload names, if it may be called.
fn webhook_target(payload: &str, allow: &[Url]) -> Result<Url, String> {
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

/// Carries out the built-in `webhook-call`, which posts JSON to an address that the config allows.
async fn post_webhook(allow: &[Url], token_env: Option<&str>, call: &Call<'_>) -> Outcome {
    let request = || -> Result<_, String> {
        let url = webhook_target(&call.action.payload, allow)?;
        // A second try is the vault's to decide, since the first may have had its effect.
        let once = |builder: ClientBuilder| {
            let builder = builder.retry(reqwest::retry::never()).timeout(call.time);
            builder.connect_timeout(http::CONNECT_TIMEOUT.min(call.time / 2))
        };
        let mut request = http::client_with(&url, once)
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
        Ok(response) => webhook_outcome(&response),
        Err(error) if error.is_connect() || error.is_builder() => {
            Outcome::NothingDone(format!("the webhook could not be reached: {}", cause(error)))
        }
        Err(error) => Outcome::Unknown(format!("the webhook gave no answer: {}", cause(error))),
    }
}

fn webhook_outcome(response: &Response) -> Outcome {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_a_day() {
        let minutes = |failures| backoff(Duration::from_secs(60), failures).as_secs() / 60;
        assert_eq!([1, 2, 3, 4, 500].map(minutes), [0, 1, 2, 4, 24 * 60]);
    }

    #[test]
    fn an_address_is_matched_by_origin_and_whole_segments() {
        let allow = ["https://hooks.test/team/", "https://q.test/in?room=1"];
        let allow = allow.map(|address| Url::parse(address).unwrap());
        let allowed =
            |url: &str| webhook_target(&serde_json::json!({ "url": url }).to_string(), &allow);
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
