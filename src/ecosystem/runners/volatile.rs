//! The parts of a test's name that differ from one run to the next.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Captures;

use crate::util::pattern::{Pattern, pattern, replace};

static ADDRESS: Pattern = pattern!(r" at 0x[0-9a-fA-F]{6,}");
static TIME_OF_DAY: Pattern = pattern!(r"([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:\.[0-9]+)?");
/// Whether it counts seconds or parts of them, its first ten digits are the seconds.
static SINCE_EPOCH: Pattern = pattern!(r"([0-9]{10})[0-9]*(?:\.[0-9]+)?");

const DAY: i64 = 86_400;

/// When a check ran. Only a time within that was read from the clock. Any other is fixed, and
/// tells its test from the next.
pub struct Window {
    seconds: RangeInclusive<i64>,
    year: String,
    /// Of the local time from UTC, in seconds.
    offset: i64,
}

impl Window {
    pub fn new(from: Timestamp, to: Timestamp, zone: &TimeZone) -> Self {
        Self {
            seconds: from.as_second()..=to.as_second(),
            year: from.strftime("%Y").to_string(),
            offset: zone.to_offset(from).seconds().into(),
        }
    }

    /// `name` with `#` for each address, and for each reading of the clock.
    pub fn masked(&self, name: &str) -> String {
        let mask = |found: &Captures<'_>, is_reading: bool| {
            if is_reading { "#" } else { &found[0] }.to_owned()
        };
        let number = |found: &Captures<'_>, group: usize| found[group].parse().unwrap_or(0i64);
        let name = replace(&ADDRESS, name, " at 0x#");
        let name = replace(&SINCE_EPOCH, &name, |found: &Captures<'_>| {
            mask(found, self.seconds.contains(&number(found, 1)))
        });
        // A bare time of day would now and then be met by chance.
        if !name.contains(&self.year) {
            return name.into_owned();
        }
        let by_day = |found: &Captures<'_>| {
            let second = (1..=3).fold(0, |sum, group| sum * 60 + number(found, group));
            mask(found, [0, self.offset].iter().any(|offset| self.has_time_of_day(second - offset)))
        };
        replace(&TIME_OF_DAY, &name, by_day).into_owned()
    }

    fn has_time_of_day(&self, second: i64) -> bool {
        let start = self.seconds.start();
        self.seconds.contains(&(start + (second - start).rem_euclid(DAY)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changes_between_runs_is_masked() {
        let [from, to] =
            ["2031-05-06T23:59:50Z", "2031-05-07T00:00:10Z"].map(|it| it.parse().unwrap());
        let window = Window::new(from, to, &TimeZone::fixed(jiff::tz::offset(2)));
        let second = from.as_second() + 5;
        for (name, wanted) in [
            ("t[00:00:05 2031-05-07]", "t[# 2031-05-07]"),
            ("t[2031-05-07T01:59:55.123456+02:00]", "t[2031-05-07T#+02:00]"),
            (&format!("t[{second}.25-a] at {second}123"), "t[#-a] at #"),
            ("t[<A object at 0x7f12ab34cd56>]", "t[<A object at 0x#>]"),
        ] {
            assert_eq!(window.masked(name), wanted);
        }
        for fixed in [
            "t[2031-05-06T23:00:00]",
            "t[2013-11-10T00:00:00]",
            "t[00:00:00]",
            &format!("t[{}-4294967295]", second - 60),
        ] {
            assert_eq!(window.masked(fixed), fixed);
        }
    }
}
