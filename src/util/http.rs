//! Sets up every HTTP client in the same way, reads the headers that say when to try again, and
//! accepts a listener's connections.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use reqwest::header::{HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, Url, redirect};
use tokio::net::{TcpListener, TcpStream};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Parses an address of HTTP or HTTPS that holds no user name and no password.
pub fn plain_url(text: &str) -> Option<Url> {
    let has_no_login = |url: &Url| url.username().is_empty() && url.password().is_none();
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && has_no_login(url))
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// A client for `url`. It follows no redirect, which could take a key or a message elsewhere.
/// It fails where HTTPS is wanted and the system has no CA certificates.
pub fn client(url: &Url) -> reqwest::Result<Client> {
    client_with(url, |builder| builder)
}

/// As [`client`], with settings of the caller's on top.
pub fn client_with(
    url: &Url,
    adjust: impl Fn(ClientBuilder) -> ClientBuilder,
) -> reqwest::Result<Client> {
    // This fails only when a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only cc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("patch-desk/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        adjust(if is_loopback(url) { builder.no_proxy() } else { builder })
    };
    // Plain HTTP needs certificates only for a proxy that speaks TLS.
    let without_certificates = || builder().tls_certs_only([]).build();
    match (url.scheme(), is_loopback(url)) {
        ("http", true) => without_certificates(),
        ("http", false) => builder().build().or_else(|_| without_certificates()),
        _ => builder().build(),
    }
}

/// Serves up to `most` connections side by side, for ever. Any more wait their turn.
pub async fn each_connection<F: Future>(
    listener: &TcpListener,
    most: usize,
    serve: impl Fn(TcpStream) -> F,
) {
    let mut open = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(_) = open.next() => {}
            accepted = listener.accept(), if open.len() < most => match accepted {
                Ok((stream, _)) => {
                    _ = stream.set_nodelay(true);
                    open.push(serve(stream));
                }
                // Out of descriptors, most likely, until a connection closes.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

/// What lies at the root of a failure, without the address, whose path can be a secret.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Reads `Retry-After` in seconds or as a date, or its finer variant in milliseconds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let until_date =
        || Some(date(headers, RETRY_AFTER)?.duration_since(Timestamp::now()).as_secs_f64());
    let milliseconds = number("retry-after-ms").map(|milliseconds| milliseconds / 1000.0);
    milliseconds.or_else(|| number("retry-after")).or_else(until_date).and_then(seconds)
}

/// Reads a header that holds a date.
pub fn date(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    let parser = jiff::fmt::rfc2822::DateTimeParser::new();
    parser.parse_timestamp(headers.get(name)?.to_str().ok()?.trim()).ok()
}

/// Turns a server's number of seconds into a wait, unless it is negative or no number.
pub fn seconds(number: f64) -> Option<Duration> {
    (number >= 0.0).then(|| Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX))
}
