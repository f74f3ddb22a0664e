//! The parts of a test's name that differ from one run to the next.

use jiff::Timestamp;

use crate::proof::pattern::{Pattern, pattern, replace};

static ADDRESS: Pattern = pattern!(r" at 0x[0-9a-fA-F]{6,}");
static RANDOM_UUID: Pattern =
    pattern!(r"(?i)[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}");
static TIME_OF_DAY: Pattern = pattern!(r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?");
static NUMBER: Pattern = pattern!(r"[0-9]{10,}(?:\.[0-9]+)?");

const DAY: u64 = 86_400;

/// `name` with `#` for each address, random UUID and reading of the clock. A time counts as read
/// from the clock only if it is near `now`, so that fixed ones still tell their tests apart.
pub fn masked(name: &str, now: Timestamp) -> String {
    let mut name = replace(&ADDRESS, name, " at 0x#").into_owned();
    name = replace(&RANDOM_UUID, &name, "#").into_owned();
    if name.contains(':') && name.contains(&now.strftime("%Y").to_string()) {
        name = replace(&TIME_OF_DAY, &name, "#").into_owned();
    }
    // Whether it counts seconds or parts of them, its first ten digits are the seconds.
    let since_epoch = |found: &regex::Captures<'_>| match found[0][..10].parse::<i64>() {
        Ok(second) if second.abs_diff(now.as_second()) < DAY => "#".to_owned(),
        _ => found[0].to_owned(),
    };
    replace(&NUMBER, &name, since_epoch).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_between_runs_is_masked() {
        let now: Timestamp = "2031-05-06T07:08:09Z".parse().unwrap();
        let second = now.as_second();
        for (name, wanted) in [
            ("t[07:08:05 2031-05-06]", "t[# 2031-05-06]"),
            ("t[2031-05-06T09:08:05.123456+02:00]", "t[2031-05-06T#+02:00]"),
            (&format!("t[{second}.25-a] at {second}123"), "t[#-a] at #"),
            ("t[0f8fad5b-d9cb-469f-a165-70867728950e]", "t[#]"),
            ("t[<A object at 0x7f12ab34cd56>]", "t[<A object at 0x#>]"),
        ] {
            assert_eq!(masked(name, now), wanted);
        }
        for fixed in [
            "t[2013-11-10T01:23:45]",
            "t[12:00:00]",
            "t[1384043025-4294967295]",
            "t[00000000-0000-0000-0000-000000000000]",
        ] {
            assert_eq!(masked(fixed, now), fixed);
        }
    }
}
