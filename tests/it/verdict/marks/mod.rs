//! The mark of each changed line, with real runners in the sandbox.
//!
//! Most cases are small diffs. `@ path` starts a file, and each other line starts with a space, `-`
//! or `+`. An added line may have the mark that it must get in place of its `+`: `H` for held, `I`
//! for inert, `U` for unheld, `N` for not-run and `?` for unknown.

mod cache;
mod guards;
mod kinds;
mod languages;
mod patches;

use serde_json::Value;

use super::{finding, headline, mentions};
use crate::support::{Desk, Ran, Running};

const MARKS: [(char, &str); 5] =
    [('H', "held"), ('I', "inert"), ('U', "unheld"), ('N', "not-run"), ('?', "unknown")];

/// A repository whose working tree holds a diff, with the place and the mark of some new lines.
struct Case {
    desk: Desk,
    expected: Vec<(String, u64, &'static str)>,
}

impl Case {
    fn new(diff: &str) -> Self {
        let (mut files, mut expected) = (Vec::<(&str, String, String)>::new(), Vec::new());
        for line in diff.trim().lines() {
            if let Some(path) = line.strip_prefix("@ ") {
                files.push((path, String::new(), String::new()));
                continue;
            }
            let (path, old, new) = files.last_mut().unwrap();
            let (sign, text) = (line.chars().next().unwrap_or(' '), line.get(1..).unwrap_or(""));
            old.extend([text, "\n"].into_iter().filter(|_| " -".contains(sign)));
            new.extend([text, "\n"].into_iter().filter(|_| sign != '-'));
            if let Some((_, mark)) = MARKS.iter().find(|(letter, _)| *letter == sign) {
                expected.push((path.to_string(), new.lines().count() as u64, *mark));
            }
        }
        let old = files.iter().filter(|(_, old, _)| !old.is_empty());
        let desk = Desk::with(&Vec::from_iter(old.map(|(path, old, _)| (*path, &**old))));
        for (path, _, new) in files.iter().filter(|(_, old, new)| old != new) {
            match new.is_empty() {
                true => std::fs::remove_file(desk.repo.join(path)).unwrap(),
                false => desk.write(path, new),
            }
        }
        Self { desk, expected }
    }

    /// Verifies the diff with this test command, and asserts the marks.
    #[track_caller]
    fn verify(&self, test: &str, flags: &[&str]) -> Ran {
        self.check(self.desk.run(&[&["verify", "--test", test], flags].concat()), flags)
    }

    /// As [`Self::verify`], but returns the debug log.
    #[track_caller]
    fn logged(&self, test: &str) -> String {
        let log = self.desk.file("debug.log", "");
        let mut command = self.desk.command(&["--json", "verify", "--test", test]);
        self.check(Running::spawn(command.env("PATCH_DESK_LOG", &log)).finish(), &[]);
        std::fs::read_to_string(log).unwrap()
    }

    #[track_caller]
    fn check(&self, ran: Ran, flags: &[&str]) -> Ran {
        for (file, line, mark) in &self.expected {
            let marked = marked(&ran, file, *line);
            assert_eq!(marked["mark"], *mark, "{flags:?} {marked}\n{}", ran.last());
        }
        ran
    }
}

#[track_caller]
fn judged(diff: &str, test: &str) -> Ran {
    Case::new(diff).verify(test, &[])
}

/// What the run said of a line of the new file.
#[track_caller]
fn marked<'a>(ran: &'a Ran, file: &str, line: u64) -> &'a Value {
    let events = ran.events("lines_marked").into_iter();
    let mut all = events.flat_map(|event| event["marks"].as_array().unwrap());
    let found = all.find(|lines| lines["removed"].is_null() && covers(lines, file, line));
    found.unwrap_or_else(|| panic!("{file}:{line} has no mark: {} {}", ran.last(), ran.stderr))
}

fn covers(lines: &Value, file: &str, line: u64) -> bool {
    let first = lines["line"].as_u64().unwrap_or(0);
    lines["file"] == file && (first..=lines["end"].as_u64().unwrap_or(first)).contains(&line)
}
