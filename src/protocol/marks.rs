//! Defines what the judge says of each changed line, and of the change as a whole.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::FindingKind;

/// What the tests show of a changed line. The variants go from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Mark {
    /// It cannot alter behaviour.
    Inert,
    /// It runs in a passing test, and every mutant of it makes a test fail.
    Held,
    /// It could not be judged.
    Unknown,
    /// No passing test runs it, or no check builds it.
    NotRun,
    /// It runs, but a mutant of it survives.
    Unheld,
}

impl Mark {
    pub const TO_READ: [Self; 3] = [Self::Unheld, Self::NotRun, Self::Unknown];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_to_read(self) -> bool {
        Self::TO_READ.contains(&self)
    }
}

/// Neighbouring changed lines that have one mark for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarkedLines {
    pub file: String,
    /// The first and the last line, from 1, in the new file. Removed code is placed where it was.
    pub line: u32,
    pub end: u32,
    pub mark: Mark,
    /// One or two plain sentences.
    pub why: String,
    /// How many changed lines these are. Blank lines do not count.
    pub count: u32,
    /// For removed code, its first and last line in the old file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<(u32, u32)>,
    /// The test that holds the lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<HoldingTest>,
    /// The mutant that survived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutant: Option<ShownMutant>,
    /// The mark is waived with `--allow`, so the lines do not hold the verdict back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
}

impl MarkedLines {
    /// `file:line`, or `file:line-end`.
    pub fn place(&self) -> String {
        let end = if self.end > self.line { format!("-{}", self.end) } else { String::new() };
        format!("{}:{}{end}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HoldingTest {
    pub name: String,
    /// The patch adds or rewrites this test, so it is the patch's own claim.
    pub is_new: bool,
}

/// A mutant as a tiny diff of whole lines, without their common indentation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShownMutant {
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// How many changed lines have each mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LineCounts {
    pub held: u32,
    pub inert: u32,
    pub unheld: u32,
    pub not_run: u32,
    pub unknown: u32,
}

impl LineCounts {
    pub fn of<'a>(marks: impl IntoIterator<Item = &'a MarkedLines>) -> Self {
        let mut counts = Self::default();
        for lines in marks {
            let count = match lines.mark {
                Mark::Held => &mut counts.held,
                Mark::Inert => &mut counts.inert,
                Mark::Unheld => &mut counts.unheld,
                Mark::NotRun => &mut counts.not_run,
                Mark::Unknown => &mut counts.unknown,
            };
            *count = count.saturating_add(lines.count);
        }
        counts
    }

    pub fn to_read(self) -> u32 {
        self.unheld.saturating_add(self.not_run).saturating_add(self.unknown)
    }

    pub fn total(self) -> u32 {
        self.to_read().saturating_add(self.held).saturating_add(self.inert)
    }
}

/// How far the marking has come, in changed lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarkProgress {
    pub done: u32,
    pub total: u32,
}

/// What a patch does, as the diff and the runs show it. A patch takes the first kind that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeKind {
    Fix,
    Feature,
    Refactor,
    Dependencies,
    Harness,
    Tests,
    Version,
    Format,
    Docs,
}

/// A test that the patch adds or rewrites. It says what the patch claims, and nobody has checked that claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewTest {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The base has a test of this name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rewritten: bool,
}

/// The rules by which a verdict was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleSet {
    /// One test that the patch fixes vouches for all of it. Only stored dossiers have this.
    #[default]
    FixOnly,
    /// Each changed line is held, inert or left to read.
    Marks,
}

/// What `--allow` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub enum Waiver {
    Finding(FindingKind),
    Mark(Mark),
}

impl Waiver {
    pub fn all() -> impl Iterator<Item = Self> {
        let findings = FindingKind::VARIANTS.iter().copied().map(Self::Finding);
        findings.chain(Mark::TO_READ.map(Self::Mark))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Finding(kind) => kind.name(),
            Self::Mark(mark) => mark.name(),
        }
    }
}

impl From<Waiver> for &'static str {
    fn from(waiver: Waiver) -> Self {
        waiver.name()
    }
}

impl TryFrom<String> for Waiver {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::all().find(|waiver| waiver.name() == name).ok_or_else(|| {
            let names = Vec::from_iter(Self::all().map(|waiver| format!("`{}`", waiver.name())));
            format!("unknown variant `{name}`, expected one of {}", names.join(", "))
        })
    }
}

impl schemars::JsonSchema for Waiver {
    fn schema_name() -> Cow<'static, str> {
        "Waiver".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "A kind of finding, or a mark of lines to read.",
            "type": "string",
            "enum": Vec::from_iter(Self::all().map(Self::name)),
        })
    }
}
