//! Parses times and sizes as people write them, such as `90s` and `512KiB`.

use std::str::FromStr;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or a number with a unit in quotes")]
enum Written {
    Number(u64),
    Text(String),
}

impl Written {
    fn text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text,
        }
    }
}

/// A length of time, such as `90s`, `15m` or `1h30m`. A bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub struct Span {
    pub ms: u64,
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const HOUR_MS: u64 = 3_600_000;
        let trimmed = text.trim();
        let days = trimmed.strip_suffix('d').and_then(|days| days.parse::<u32>().ok());
        let spelt =
            if trimmed.parse::<f64>().is_ok() { format!("{trimmed}s") } else { trimmed.to_owned() };
        let span = spelt.parse::<SignedDuration>().ok();
        let parsed = span.and_then(|span| u64::try_from(span.as_millis()).ok());
        let ms = days.map(|days| u64::from(days) * 24 * HOUR_MS).or(parsed);
        match ms.filter(|&ms| ms <= 100 * 365 * 24 * HOUR_MS) {
            Some(ms) => Ok(Self { ms }),
            None => Err(format!("`{text}` is not a length of time; write it like 90s, 15m or 2h")),
        }
    }
}

impl TryFrom<Written> for Span {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        written.text().parse()
    }
}

/// A size, such as `512KiB` or `4MB`. A bare number is bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
pub struct Size {
    pub bytes: u64,
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit: Option<u64> = match unit.trim().to_lowercase().as_str() {
            "" | "b" => Some(1),
            "kb" => Some(1000),
            "mb" => Some(1_000_000),
            "gb" => Some(1_000_000_000),
            "k" | "kib" => Some(1 << 10),
            "m" | "mib" => Some(1 << 20),
            "g" | "gib" => Some(1 << 30),
            _ => None,
        };
        (number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0).zip(unit))
            .map(|(number, unit)| Self { bytes: (number * unit as f64) as u64 })
            .ok_or_else(|| format!("`{text}` is not a size; write it like 512KiB or 4MB"))
    }
}

impl TryFrom<Written> for Size {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        written.text().parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_sizes_take_the_usual_units() {
        let ms = |text: &str| text.parse::<Span>().map(|span| span.ms).ok();
        assert_eq!(
            ["0", "1.5", "90s", "1h30m", "250ms", "2d"].map(ms),
            [0, 1500, 90_000, 5_400_000, 250, 172_800_000].map(Some)
        );
        assert_eq!(["soon", "-5s", "", "inf"].map(ms), [None; 4]);
        let bytes = |text: &str| text.parse::<Size>().map(|size| size.bytes).ok();
        assert_eq!(
            ["10", "1.5 KiB", "2MB", "3 cups"].map(bytes),
            [Some(10), Some(1536), Some(2_000_000), None]
        );
    }
}
