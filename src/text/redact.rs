//! Recognising secrets, and masking them in logs.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const MASK: &str = "[masked]";

/// Credentials that their shape gives away, each with what to call it.
const SHAPES: &[(&str, &str)] = &[
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s+[A-Za-z0-9+/=]{16,})*"),
    ("an AWS access key", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})"),
    ("a GitLab token", r"\bglpat-[\w-]{20,}"),
    ("an API key", r"\bsk-(?:(?:ant|proj|svcacct|or|live|test)-[\w-]{16,}|[A-Za-z0-9]{20,})"),
    ("a Google API key", r"\bAIza[\w-]{35}"),
    ("a Slack token", r"\bxox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("a Stripe key", r"\b[rs]k_live_[A-Za-z0-9]{16,}"),
    ("a package registry token", r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}|hf_[A-Za-z]{34})"),
    ("a Matrix token", r"\bsyt_[A-Za-z0-9]+_[A-Za-z0-9]{20}_[A-Za-z0-9]{6}"),
    ("a JSON web token", r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}"),
];

/// Text that introduces a credential. It is kept, and what follows it is masked.
const INTRODUCED: &str = concat!(
    r#"(?i)(\bauthorization["']?[ :=]+["']?(?:bearer|basic|token) +)[\w.~+/=-]{8,}"#,
    r"|(://[^\s/:@]+:)[^\s/@]{3,}(@)",
    r#"|((?-i:\b[A-Z0-9_]*(?:API_KEY|SECRET|SECRET_KEY|ACCESS_KEY|TOKEN|PASSWORD))=["']?)[^\s"']{8,}"#,
);

/// ASCII classes keep these patterns quick to build, which the first paint waits for.
fn ascii(pattern: &str) -> Option<Regex> {
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"[\w", "[0-9A-Za-z_");
    Regex::new(&pattern.replace(r"\w", "[0-9A-Za-z_]")).ok()
}

static SHAPED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    ascii(&SHAPES.iter().map(|(_, shape)| format!("({shape})")).collect::<Vec<_>>().join("|"))
});
static AFTER_INTRODUCTION: LazyLock<Option<Regex>> = LazyLock::new(|| ascii(INTRODUCED));

/// What to call the first credential in `text` that its shape gives away.
pub fn find_secret(text: &str) -> Option<&'static str> {
    let found = SHAPED.as_ref()?.captures(text)?;
    SHAPES.iter().zip(found.iter().skip(1)).find_map(|((name, _), group)| group.map(|_| *name))
}

/// Whether an environment variable of this name is likely to hold a credential.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "APIKEY"];
    words.iter().any(|word| name.contains(word))
        || name.split('_').any(|word| matches!(word, "KEY" | "PASS" | "PAT" | "DSN"))
}

/// How much of a stream so far can be masked on its own: whole lines, short of a private key that
/// has not ended yet.
pub fn maskable(stream: &[u8]) -> usize {
    use memchr::memmem::{find, rfind};
    /// More than any key takes, so that a mere mention holds up little.
    const LONGEST_KEY: usize = 8 << 10;
    let whole_lines = |end: usize| memchr::memrchr(b'\n', &stream[..end]).map_or(0, |at| at + 1);
    let end = whole_lines(stream.len());
    let is_open = |key: &[u8]| {
        key.len() < LONGEST_KEY
            && find(key, b"PRIVATE KEY").is_some()
            && find(key, b"-----END").is_none()
    };
    let begun = rfind(&stream[..end], b"-----BEGIN ");
    begun.filter(|&at| is_open(&stream[at..end])).map_or(end, whole_lines)
}

/// Masks known secret values, and anything shaped like a credential.
#[derive(Clone, Default)]
pub struct Redactor {
    values: Vec<String>,
}

impl Redactor {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut redactor = Self::default();
        redactor.extend(values);
        redactor
    }

    /// For the credentials among these variables.
    pub fn of_env<'a>(env: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let secrets = env.into_iter().filter(|(name, _)| is_secret_name(name));
        Self::new(secrets.map(|(_, value)| value.clone()))
    }

    /// Values too short to be secret are left out, or ordinary words would be masked.
    pub fn extend(&mut self, values: impl IntoIterator<Item = String>) {
        for value in values {
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= 8);
            self.values.extend(lines.map(str::to_owned));
        }
        // Longest first, or a value that starts another would leave the rest of it showing.
        self.values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.values.dedup();
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        if text.len() < 8 {
            return text;
        }
        for value in &self.values {
            if text.contains(value) {
                text = Cow::Owned(text.replace(value, MASK));
            }
        }
        if let Some(Cow::Owned(masked)) = SHAPED.as_ref().map(|it| it.replace_all(&text, MASK)) {
            text = Cow::Owned(masked);
        }
        let keep = |found: &Captures<'_>| {
            let mut kept = found.iter().skip(1).flatten().map(|group| group.as_str());
            format!("{}{MASK}{}", kept.next().unwrap_or_default(), kept.next().unwrap_or_default())
        };
        match AFTER_INTRODUCTION.as_ref().map(|it| it.replace_all(&text, keep)) {
            Some(Cow::Owned(masked)) => Cow::Owned(masked),
            _ => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_line_and_half_a_key_are_held_back() {
        assert_eq!(maskable(b"one\ntw"), 4);
        let open = "one\n-----BEGIN PRIVATE KEY-----\nAAAA\n";
        assert_eq!(maskable(open.as_bytes()), 4);
        let closed = format!("{open}-----END PRIVATE KEY-----\n");
        assert_eq!(maskable(closed.as_bytes()), closed.len());
    }

    #[test]
    fn known_values_and_credential_shapes_are_masked() {
        let redactor = Redactor::new(["hunter2-hunter2".to_owned(), "true".to_owned()]);
        let token = format!("ghp_{}", "a1".repeat(18));
        assert_eq!(
            redactor.mask(&format!("hunter2-hunter2 true {token}")),
            "[masked] true [masked]"
        );
        assert_eq!(redactor.mask("postgres://app:pa55word@db/x"), "postgres://app:[masked]@db/x");
        assert_eq!(
            redactor.mask("Authorization: Bearer abc.def.ghi"),
            "Authorization: Bearer [masked]"
        );
        assert_eq!(redactor.mask("MY_TOKEN=0123456789 ok"), "MY_TOKEN=[masked] ok");
        assert_eq!(find_secret(&token), Some("a GitHub token"));
        assert_eq!(find_secret("task-runner-with-a-very-long-name"), None);
    }
}
