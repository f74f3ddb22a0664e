//! Finds the credentials in the text of a settings file, whatever its syntax.
//!
//! A value that is found here is masked everywhere, also in the source code that a model reads. So
//! a value that could be an ordinary word is masked only where it follows its name.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use super::shapes::{self, ascii, is_reference};

/// Which of a file's values are secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those that are plainly named as credentials, in a file of ordinary settings.
    Named,
    /// Those whose names suggest a credential, and any bare token, in a secret file.
    Likely,
    /// Every value, in a secret file that checks may read.
    All,
}

/// A text to look for, and the part of it to mask.
#[derive(Debug)]
pub(super) struct Found {
    pub text: String,
    pub part: Range<usize>,
}

/// Passwords of local services and examples, which are also words that code is full of.
const COMMON: &str = "password passw0rd password1 password123 postgres postgresql changeme secret \
    localhost development production required optional undefined placeholder username default \
    administrator disabled external internal";

/// A name, and the sign that leads to its value: as in `a=b`, `"a": "b"`, `<a>b`, or `'a', 'b'`.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    ascii(r#"([\w.-]+)(?:["'\]]*[\t ]*(?:=>|[:=>])|["'],[\t\n\r ]*|[\t ])[\t ]*"#)
});
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    ascii(r#"^(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"'<][^\s"'<]*(?: [^\s"'<#]+)*))"#)
});

/// Whether a variable of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY"];
    words.iter().any(|word| name.contains(word))
        || name.split(['_', '-', '.']).any(|word| matches!(word, "KEY" | "PASS" | "PAT" | "DSN"))
}

/// Whether a secret file's text holds any credential.
pub fn holds_credential(text: &str) -> bool {
    !find(text, Reach::Likely).is_empty()
}

/// The password of `user:password`, or a token that stands alone.
pub(super) fn password_in(login: &str) -> &str {
    login.split_once(':').map_or(login, |(_, password)| password)
}

pub(super) fn find(text: &str, reach: Reach) -> Vec<Found> {
    let shaped = shapes::spans(text).into_iter().map(|span| &text[span]);
    let mut found: Vec<Found> = shaped.flat_map(Found::anywhere).collect();
    for line in text.lines().map(str::trim) {
        let is_bare =
            !line.trim_end_matches('=').contains([' ', '\t', '=', ':', '"', '<', '[', '#']);
        let is_token = line.len() >= 16 || line.len() == text.trim().len();
        // The lines of a certificate are no secret, and those of a key have a shape.
        if is_bare && is_token && reach != Reach::Named && !text.contains("-----BEGIN ")
            || reach == Reach::All && line.len() >= 16 && !line.contains(['=', ':', '#'])
        {
            found.extend(Found::anywhere(line));
        }
    }
    for named in NAME.captures_iter(text) {
        let (lead, [name]) = named.extract();
        let (start, rest) = (named.get_match().start(), &text[named.get_match().end()..]);
        let sign = lead[name.len()..].trim();
        let is_listed = sign.ends_with(',');
        let has_sign = match sign {
            // As in `.netrc`, or on a command line.
            "" => reach != Reach::Named && name == "password" || name.starts_with("--"),
            _ => !is_listed || name.starts_with("--") || name == name.to_ascii_uppercase(),
        };
        let is_secret = names_credential(name) || reach != Reach::Named && is_secret_name(name);
        if !has_sign || !is_secret && (reach != Reach::All || is_listed) {
            continue;
        }
        let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
        let Some(value) =
            VALUE.captures(rest).and_then(|groups| groups.iter().skip(1).flatten().next())
        else {
            continue;
        };
        let at = lead.len() + value.start();
        let whole = value.as_str().trim_end_matches([',', ';']);
        if whole.is_empty() || is_reference(whole) || is_among("true false null none", whole) {
            continue;
        }
        if is_secret || whole.len() >= 12 && !whole.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            // `Bearer TOKEN`, and `PASSWORD;Server=db` in a connection string.
            let parts = [whole.strip_prefix("Bearer "), whole.split([';', '&', ' ']).next()];
            let parts = parts.into_iter().flatten().filter(|part| !is_word(part));
            found.extend([whole].into_iter().chain(parts).flat_map(Found::anywhere));
        }
        if whole.len() >= 4 && (reach == Reach::All || !is_among(COMMON, whole)) {
            let text = text[start..start + at + whole.len()].to_owned();
            found.push(Found { part: at..text.len(), text });
        }
    }
    found
}

const LONGEST_VALUE: usize = 8 << 10;
const ESCAPED_IN_ADDRESS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Whether a setting's name says that it is a credential, and not only that it is about one, as
/// `token_url` and `primary_key` are.
fn names_credential(name: &str) -> bool {
    const ENDINGS: &str = "token secret password passwd passphrase pwd credential credentials auth \
        authorization dsn keybase apikey accesskey secretkey privatekey signingkey encryptionkey \
        masterkey licensekey authkey appkey accountkey";
    let words = name.to_ascii_lowercase();
    let joined = words.replace(['_', '-', '.'], "");
    ENDINGS.split_whitespace().any(|ending| joined.ends_with(ending))
        || matches!(words.rsplit(['_', '-', '.']).next(), Some("pass" | "pat"))
        || name.ends_with("_KEY")
}

fn is_word(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn is_among(list: &str, value: &str) -> bool {
    list.split_whitespace().any(|word| value.eq_ignore_ascii_case(word))
}

impl Found {
    /// A value to mask wherever it stands: as it is, and as JSON or an address would spell it.
    /// A value that is too short or too common to tell from other text gives nothing.
    pub(super) fn anywhere(value: &str) -> Vec<Self> {
        let is_mixed = value.contains(|c: char| c.is_ascii_digit())
            && value.contains(|c: char| c.is_ascii_alphabetic());
        if value.len() < if is_mixed { 6 } else { 8 } || is_among(COMMON, value) {
            return Vec::new();
        }
        let in_json = value.replace('\\', r"\\").replace('"', r#"\""#);
        let in_address = utf8_percent_encode(value, ESCAPED_IN_ADDRESS);
        let spellings = [value.to_owned(), in_json, in_address.collect()];
        spellings.into_iter().map(|text| Self { part: 0..text.len(), text }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values that would be masked wherever they stand.
    fn values(text: &str, reach: Reach) -> Vec<String> {
        let whole = find(text, reach).into_iter().filter(|found| found.part.start == 0);
        whole.map(|found| found.text).collect()
    }

    #[test]
    fn a_credential_is_found_in_any_syntax() {
        for text in [
            "production:\n  password: s3cr3t-value # staging\n",
            "export DB_PASS='s3cr3t-value'\r\n",
            r#"{"a":1,"env":{"apiKey":"s3cr3t-value"},"b":"x"}"#,
            r#"{"args": ["--api-key",
               "s3cr3t-value"]}"#,
            r#"{"headers": {"Authorization": "Bearer s3cr3t-value"}}"#,
            r#"{"Default": "Server=db;Password=s3cr3t-value;Port=1"}"#,
            "<server><password>s3cr3t-value</password></server>",
            "define('DB_PASSWORD', 's3cr3t-value');",
            "url: postgres://app:s3cr3t-value@db/app",
            "//registry.example/:_authToken=s3cr3t-value",
        ] {
            assert!(values(text, Reach::Named).contains(&"s3cr3t-value".to_owned()), "{text}");
        }
        for text in ["machine a login b password s3cr3t-value", "s3cr3t-value\n"] {
            assert!(values(text, Reach::Likely).contains(&"s3cr3t-value".to_owned()), "{text}");
        }
    }

    #[test]
    fn settings_that_are_no_credentials_give_nothing() {
        let text = "primary_key: created_at\ntoken_url: https://example.test/token\n\
                    password: <%= ENV['DB_PASSWORD'] %>\nsecret: ${APP_SECRET}\nauth: false\n\
                    test:\n  password: postgres\n  database: shop_development\n";
        assert!(find(text, Reach::Named).is_empty(), "{:?}", find(text, Reach::Named));
        assert!(!holds_credential("engine-strict=true\nsave-exact=true\n"));
    }

    #[test]
    fn a_plain_word_or_a_short_value_is_masked_only_after_its_name() {
        let found = find("NODE_ENV=development\nPIN_PASSWORD=4711\n", Reach::All);
        let found: Vec<_> =
            found.iter().map(|one| (&*one.text, &one.text[one.part.clone()])).collect();
        assert_eq!(found, [("NODE_ENV=development", "development"), ("PIN_PASSWORD=4711", "4711")]);
    }
}
