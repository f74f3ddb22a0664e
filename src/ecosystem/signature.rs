//! Reduces what a failure printed to what tells it from another failure.
//!
//! "It failed before" excuses only the same failure. Two runs of one failure still differ in paths,
//! line numbers, times and the code that they quote, so all of that is left out.

use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use crate::protocol::Signature;
use crate::util::pattern::{Pattern, pattern, replace};

const MOST_OF_A_TEST: usize = 200;
const MOST_PLACES: usize = 16;

/// Quoted code, a frame of a stack, or a line that only reports progress.
static CONTEXT: Pattern = pattern!(
    r"^[ \t]*(?:>?[ \t]*[0-9]*[ \t]*(?:\||│|┃)|at |File \x22|from \S+:[0-9]|[0-9]+: |❯ |[\^~ ]*$",
    r"|(?:Compiling|Checking|Finished|Blocking|Waiting) |test result: |running [0-9]+ test)",
);
/// A path, an address, a time, or a long run of characters with digits among them.
static VOLATILE: Pattern = pattern!(
    r"[^ \t]*/[^ \t]*|0x[0-9a-fA-F]+|[0-9A-Za-z_-]*[0-9][0-9A-Za-z_-]{3,}|[0-9]*(?:[.:][0-9]+)+",
    r"|line [0-9]+|[0-9]+ ?m?s(?-u:\b)",
);
/// Of the above, what is sure to say nothing. Any other number may tell one case from another.
static UNTELLING: Pattern = pattern!(
    r"[^ \t]*/[^ \t]*|0x[0-9a-fA-F]+|:[0-9]+|line [0-9]+|[0-9.]+ ?[mµn]?s(?:econds)?(?-u:\b)|\([0-9]+\) panicked",
);
/// An absolute path, or a number that is no part of a name, with the unit or the noun after it.
static COUNT: Pattern = pattern!(r"(?:^|[ \t'\x22(])/[^ \t]*|(?-u:\b)[0-9]+(?: ?[A-Za-z]+)?");
static PLACE: Pattern = pattern!(r"([A-Za-z0-9_./@-]+\.[a-z]+)(?:\x22, line |:)([0-9]{1,7})");

/// The signature of a failing test. Its output has the repository's root taken out.
pub fn of_test(output: &str) -> Signature {
    // pytest quotes all of the test, and marks the lines that say what went wrong.
    let is_marked = |line: &str| line.starts_with("E ") || line.starts_with("Subtest ");
    let only_marked = output.lines().any(|line| line.starts_with("E "));
    let lines = [""].into_iter().chain(output.lines()).tuple_windows();
    let says_why = |(above, line): &(&str, &str)| match only_marked {
        true => is_marked(line),
        false => !CONTEXT.is_match(line) && !above.trim_start().starts_with("File \""),
    };
    let lines = Vec::from_iter(lines.filter(says_why).take(MOST_OF_A_TEST).map(|(_, line)| line));
    let without = |pattern: &Pattern| {
        // A set may print its members in any order.
        let words = |line: &&str| {
            let steady = replace(pattern, line, " ");
            hash(steady.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).sorted())
        };
        lines.iter().map(words).sorted().dedup().collect()
    };
    let places = PLACE.captures_iter(output).filter(|found| !found[1].starts_with('/'));
    let places = places.filter_map(|found| Some((found[1].to_owned(), found[2].parse().ok()?)));
    Signature {
        complaints: without(&VOLATILE),
        details: without(&UNTELLING),
        places: places.unique().take(MOST_PLACES).collect(),
    }
}

/// The signature of a failing command, such as a linter, whose output is likewise without the root.
pub fn of_command(output: &str) -> Signature {
    Signature {
        complaints: output.lines().filter_map(complaint).sorted().collect(),
        ..Signature::default()
    }
}

/// What one line of a command's output adds to its signature.
pub fn complaint(line: &str) -> Option<u32> {
    (!CONTEXT.is_match(line)).then(|| hash(replace(&COUNT, line, " ").split_whitespace()))
}

fn hash<'a>(words: impl Iterator<Item = &'a str>) -> u32 {
    let mut hasher = DefaultHasher::new();
    words.for_each(|word| word.hash(&mut hasher));
    hasher.finish() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_runs_of_one_failure_agree_and_another_failure_does_not() {
        let traceback = |line: u32, message: &str| {
            of_test(&format!(
                "Traceback:\n  File \"t.py\", line {line}, in f\n    check({line})\n{message}"
            ))
        };
        let first =
            traceback(3, "KeyError: {'a', 'b'} at 0x7f31aa in /tmp/x1/y after 0.31 s, case 4");
        let again =
            traceback(9, "KeyError: {'b', 'a'} at 0x7e0b12 in /tmp/z9/y after 1.2 s, case 4");
        let other =
            traceback(3, "KeyError: {'a', 'b'} at 0x7f31aa in /tmp/x1/y after 0.31 s, case 5");
        assert_eq!((again.new_since(&first).len(), other.new_since(&first).len()), (0, 1));
        let [three, two] = ["F(3000) = 1.5", "F(2000) = 1.5"].map(|message| traceback(3, message));
        assert_eq!((two.new_since(&three).len(), two.new_details_since(&three).len()), (0, 1));
        assert_eq!(again.places, [("t.py".to_owned(), 9)]);
    }

    #[test]
    fn a_linter_may_complain_less_or_elsewhere_in_a_file_but_not_more() {
        let before =
            of_command("a.py:3:1: F401 `os`\n 3 | import os\na.py:9:80: E501\nFound 2 errors.");
        let new = |output: &str| of_command(output).new_since(&before).len();
        assert_eq!(new("a.py:14:1: F401 `os`\n13 | x = 1\nFound 1 error."), 0);
        assert_eq!(new("a.py:3:80: E501\na.py:9:80: E501\nFound 2 errors."), 1);
        assert_eq!(new("b.py:3:1: F401 `os`\na.py:9:80: E502\nFound 2 errors."), 2);
    }
}
