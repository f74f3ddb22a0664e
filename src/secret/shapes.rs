//! Recognises credentials by their shape, with no knowledge of the user's own.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Tokens that their shape gives away, each with what to call it. Only a prefix that ordinary words
/// end in needs a word boundary, so that a token is also found after `\n`, `%20` or `test_`.
const TOKENS: &[(&str, &str)] = &[
    ("an AWS access key", r"(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"),
    ("a GitLab token", r"glpat-[\w-]{20,}"),
    (
        "an API key",
        r"sk-(?:ant-[a-z]+[0-9]+|proj|svcacct)-[\w-]{32,}|\bsk-(?:(?:ant|proj|svcacct|or|live|test)-[\w-]{16,}|[A-Za-z0-9]{20,})",
    ),
    ("a Google API key", r"AIzaSy[\w-]{33}|\bAIza[\w-]{35}"),
    ("a Slack token", r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("a Stripe key", r"[rs]k_live_[A-Za-z0-9]{16,}"),
    ("a package registry token", r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}|\bhf_[A-Za-z]{34}"),
    ("a Matrix token", r"syt_[A-Za-z0-9]+_[A-Za-z0-9]{20}_[A-Za-z0-9]{6}"),
    ("a JSON web token", r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}"),
];

const KEY_HEADER: &str = "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----";
/// What stands between the lines of a private key in a file, a string literal or a log.
const KEY_GAP: &str =
    r#"(?:[\t\n\r "',+#>|*-]|\\+[nr]|\n[0-9E]+[\t ]|(?:Proc-Type|DEK-Info): [\w,-]+)+"#;

/// Text that introduces a credential. In each pattern, the group is the credential.
const INTRODUCED: [&str; 4] = [
    r#"(?i-u:authorization["']?[ :=]+["']?(?:bearer|basic|token)) +([\w.~+/=-]{8,})"#,
    r#"://[^\s/:@"']*:([^\s/"']{3,})@"#,
    r#"https?://([\w.~%-]{20,})@"#,
    r#"(?:API_KEY|SECRET|SECRET_KEY|ACCESS_KEY|TOKEN|PASSWORD)=["']?([^\s"']{8,})"#,
];

/// Builds one of this module's own patterns. ASCII classes keep that quick, which matters because
/// the first paint waits for it.
#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests build each")]
pub(super) fn ascii(pattern: &str) -> Regex {
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"[\w", "[0-9A-Za-z_");
    let pattern = pattern.replace(r"\w", "[0-9A-Za-z_]").replace(r"^\s", r"^\t\n\r ");
    Regex::new(&pattern).expect("a built-in pattern is valid")
}

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    ascii(&TOKENS.iter().map(|(_, shape)| format!("({shape})")).collect::<Vec<_>>().join("|"))
});
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let line = "[A-Za-z0-9+/=]";
    let last_line = format!("(?:{KEY_GAP}{line}+{KEY_GAP}END)?");
    ascii(&format!("{KEY_HEADER}((?:{KEY_GAP}{line}{{16,}})*{last_line})"))
});
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| ascii(r"\\+[nr]|([A-Za-z0-9+/=]{4,})"));
static AFTER_INTRODUCTION: LazyLock<Regex> = LazyLock::new(|| ascii(&INTRODUCED.join("|")));

/// What to call the first credential in `text` that its shape gives away.
pub fn find_credential(text: &str) -> Option<&'static str> {
    if text.contains("PRIVATE KEY") && PRIVATE_KEY.is_match(text) {
        return Some("a private key");
    }
    let found = TOKEN.captures(text)?;
    TOKENS.iter().zip(found.iter().skip(1)).find_map(|((name, _), group)| group.map(|_| *name))
}

/// Where the credentials in `text` are, in no order. None reaches past the end of its line.
pub(super) fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = TOKEN.find_iter(text).map(|found| found.range()).collect();
    if text.contains("PRIVATE KEY") {
        for body in PRIVATE_KEY.captures_iter(text).filter_map(|key| key.get(1)) {
            let lines = KEY_LINE.captures_iter(body.as_str()).filter_map(|line| line.get(1));
            spans.extend(lines.map(|line| body.start() + line.start()..body.start() + line.end()));
        }
    }
    for found in AFTER_INTRODUCTION.captures_iter(text) {
        let value = found.iter().skip(1).flatten().find(|value| !is_reference(value.as_str()));
        spans.extend(value.map(|value| value.range()));
    }
    spans
}

/// Whether a value only says where the credential comes from, as `$TOKEN` and `os.environ[` do.
pub(super) fn is_reference(value: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    let callee = value.split(['(', '[']).next().unwrap_or(value).trim_end_matches([',', ';', ')']);
    let is_code = callee.split('.').all(is_name)
        && (callee.contains('.') || value.ends_with(['(', '[', ')', ']']));
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || is_name(name.trim_end_matches(|c: char| !c.is_alphabetic()))
    });
    is_code
        || is_variable
        || ["{", "<", "[", "#{", "%(", "%s"].iter().any(|start| value.starts_with(start))
}

/// An address without its user name and password, and the part that was taken out.
pub fn without_login(address: &str) -> Option<(String, &str)> {
    let (scheme, rest) = address.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    // In `ssh://git@host`, the name is no secret.
    let is_secret = login.contains(':') || scheme.contains("http");
    is_secret.then(|| (format!("{scheme}://{}", &rest[login.len() + 1..]), login))
}
