//! Reads the text that `cargo test` prints, one test binary at a time.
//!
//! Tests can print into that text, so each binary's lines must add up to its totals.

use std::collections::{HashMap, HashSet};

use super::{Case, Results};
use crate::protocol::Outcome;
use crate::util::pattern::{Pattern, groups, matches, pattern};

static BINARY: Pattern = pattern!(
    r"^ +Running (?:(?:unittests )?(.+) \()?`?\S*?(?:[^`]*/)([^/\s]+)-[0-9a-f]{16}(?:\.wasm)?",
    r"(?:\)|`| .*`)?$",
);
static DOCTESTS: Pattern = pattern!(r"^ +Doc-tests (\S+)$");
static START: Pattern = pattern!(r"^running (\d+) tests?$");
static TOTALS: Pattern =
    pattern!(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured");
static RESULT: Pattern = pattern!(
    r"test ([\w:#]+|\S.*? - .*?\(line \d+\))",
    r"(?: - should panic| - compile fail| - compile)? \.\.\. ?",
);
/// libtest-mimic pads its names, which may hold anything, and puts their kind before them.
static PADDED_RESULT: Pattern =
    pattern!(r"^test (?:\[[^\]]*\] +)? *(\S.*?) +\.\.\. (ok|FAILED|ignored.*|bench.*)$");
static DOCTEST: Pattern = pattern!(r"^(.+?) - (.*?) ?\(line (\d+)\)$");
static BINARY_FAILED: Pattern = pattern!(r"^error: (?:doc)?test failed");
static BUILD_ERROR: Pattern = pattern!(
    r"(?m)^error: (?:could not compile|failed to run custom build command|couldn't read",
    r"|failed to (?:parse|load) manifest|linking with)",
);

/// Reads every binary's results. `started` is how often the shim saw `cargo test`.
pub fn parse(output: &str, started: usize) -> Option<Results> {
    if started == 0 && !output.contains("\nrunning ") {
        return None;
    }
    let mut results = Results::new("cargo test");
    let lines: Vec<&str> = output.lines().collect();
    let ends = pair_blocks(&lines);
    let (mut binary, mut blocks, mut at) = (None, 0, 0);
    // A binary that cargo announced and that listed no tests: it has its own `main`.
    let mut silent = None;
    let mut whole_binaries = Vec::new();
    let mut failed = false;
    while let Some(line) = lines.get(at) {
        if let Some(name) = binary_name(line) {
            whole_binaries.extend(silent.replace(Case::new(&name, "main", Outcome::Passed)));
            binary = Some(name);
        } else if matches(&START, line) && (started > 0 || binary.is_some()) {
            let next =
                |end: &usize| matches(&START, lines[*end]) || binary_name(lines[*end]).is_some();
            let end = match ends.get(&at) {
                Some(end) => end + 1,
                None => (at + 1..lines.len()).find(next).unwrap_or(lines.len()),
            };
            Block::parse(&lines, at, end, &ends)
                .report(binary.as_deref().unwrap_or(""), &mut results);
            (silent, blocks, at) = (None, blocks + 1, end);
            continue;
        } else if matches(&BINARY_FAILED, line) {
            failed = true;
            let case = silent.take().map(|case| Case { outcome: Outcome::Failed, ..case });
            whole_binaries.extend(case);
        } else if let Some(case) = &mut silent {
            case.output.extend([line, "\n"]);
        }
        at += 1;
    }
    if started + blocks == 0 {
        return None;
    }
    results.cases.extend(whole_binaries.into_iter().chain(silent));
    // Only `--no-fail-fast`, which the shim adds, ends with a list of the targets that failed.
    if failed && started == 0 && !output.contains(" failed:\n    `") {
        results.mark_incomplete("stopped at the first binary with a failure");
    }
    if blocks < started.max(1) && shows_build_error(output) {
        results.build_failed = true;
    } else if blocks == 0 && binary.is_none() {
        results.mark_incomplete("started, but its results are not in the output");
    }
    Some(results)
}

pub fn shows_build_error(output: &str) -> bool {
    matches(&BUILD_ERROR, output)
}

/// The target that a line announces, without its hash.
fn binary_name(line: &str) -> Option<String> {
    if !line.starts_with("   ") || line.contains("--crate-name") {
        return None;
    }
    if let Some([name]) = groups(&DOCTESTS, line) {
        return Some(format!("{name}(doc)"));
    }
    let [source, name] = groups(&BINARY, line)?;
    Some(if source.is_empty() { name.to_owned() } else { format!("{name}({source})") })
}

/// Pairs each `running N tests` with its totals, like brackets: a test may run tests of its own.
fn pair_blocks(lines: &[&str]) -> HashMap<usize, usize> {
    let (mut open, mut ends) = (Vec::new(), HashMap::new());
    for (at, line) in lines.iter().enumerate() {
        if matches(&START, line) {
            open.push(at);
        } else if matches(&TOTALS, line) {
            ends.extend(open.pop().map(|start| (start, at)));
        }
    }
    ends
}

/// One run of one binary.
#[derive(Default)]
struct Block<'a> {
    planned: usize,
    /// Each test's name, and what followed it.
    results: Vec<(&'a str, &'a str)>,
    /// The names among the results, once the failures' outputs have begun.
    names: HashSet<&'a str>,
    /// The closing list of failures.
    failed: HashSet<&'a str>,
    outputs: HashMap<&'a str, String>,
    /// Passed, failed, ignored and measured.
    totals: Option<[usize; 4]>,
    /// Lines that belong to no test.
    stray: String,
}

impl<'a> Block<'a> {
    fn parse(lines: &[&'a str], start: usize, end: usize, ends: &HashMap<usize, usize>) -> Self {
        let number = |text: &str| text.parse().unwrap_or(usize::MAX);
        let planned = groups(&START, lines[start]).map_or(0, |[count]| number(count));
        let mut block = Self { planned, ..Self::default() };
        let (mut section, mut listing, mut at) = (None, false, start + 1);
        while at < end {
            let line = lines[at];
            let header = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" ----"));
            let is_listed = |name: &&str| block.names.contains(name);
            let header =
                header.and_then(|it| it.strip_suffix(" stdout").or(Some(it).filter(is_listed)));
            if let Some(nested_end) = ends.get(&at) {
                at = *nested_end;
            } else if let Some(totals) = groups(&TOTALS, line) {
                block.totals = Some(totals.map(number));
            } else if line == "failures:" || line == "successes:" {
                (section, listing) = (None, line == "failures:");
                block.failed.clear();
                block.names.extend(block.results[block.names.len()..].iter().map(|(name, _)| name));
            } else if header.is_some() {
                (section, listing) = (header, false);
            } else if let Some(name) = section {
                block.outputs.entry(name).or_default().extend([line, "\n"]);
            } else if let Some(name) = line.strip_prefix("    ").filter(|_| listing) {
                block.failed.insert(name);
            } else {
                block.note(line);
            }
            at += 1;
        }
        block
    }

    /// With `--nocapture`, results and what tests print share lines.
    fn note(&mut self, line: &'a str) {
        let before = self.results.len();
        for result in RESULT.captures_iter(line).take(16) {
            if let (Some(whole), Some(name)) = (result.get(0), result.get(1)) {
                self.results.push((name.as_str(), &line[whole.end()..]));
            }
        }
        if self.results.len() == before {
            match groups(&PADDED_RESULT, line) {
                Some([name, said]) => self.results.push((name, said)),
                None => self.stray.extend([line, "\n"]),
            }
        }
    }

    fn outcome(&self, name: &str, said: &str) -> Outcome {
        let ignored = said == "ignored" || said.starts_with("ignored, ");
        match self.totals {
            Some(_) if self.failed.contains(name) || said == "FAILED" => Outcome::Failed,
            _ if ignored => Outcome::Skipped,
            Some(_) => Outcome::Passed,
            None if said == "ok" => Outcome::Passed,
            None => Outcome::Failed,
        }
    }

    fn report(mut self, binary: &str, results: &mut Results) {
        static CRASHED: Pattern =
            pattern!(r"thread '([\w:#]+)' (?:\(\d+\) )?has overflowed its stack");
        if let Some([name]) = groups(&CRASHED, &self.stray).filter(|_| self.totals.is_none())
            && self.results.iter().all(|(other, _)| *other != name)
        {
            results
                .cases
                .push(Case { output: self.stray.clone(), ..case(binary, name, Outcome::Failed) });
        }
        let mut counts = [0; 3];
        // What an uncaptured test printed cannot be told from what the others did.
        let stray = crate::util::text::clip(&self.stray, 2048).into_owned();
        for (name, said) in std::mem::take(&mut self.results) {
            let mut outcome = self.outcome(name, said);
            match outcome {
                Outcome::Passed => counts[0] += 1,
                Outcome::Failed => counts[1] += 1,
                _ => counts[2] += 1,
            }
            let output = match outcome {
                Outcome::Failed => self.outputs.remove(name).unwrap_or_else(|| stray.clone()),
                Outcome::Skipped => said.strip_prefix("ignored, ").unwrap_or("").to_owned(),
                _ => String::new(),
            };
            if output.contains("Couldn't compile the test.") {
                outcome = Outcome::Error;
                results.build_failed = true;
            }
            results.cases.push(Case { output, ..case(binary, name, outcome) });
        }
        let binary = if binary.is_empty() { "a test binary" } else { binary };
        match self.totals {
            None => results.mark_incomplete(format!("saw {binary} end before its tests")),
            Some([passed, failed, ignored, measured])
                if counts != [passed.saturating_add(measured), failed, ignored]
                    || counts.iter().sum::<usize>() != self.planned =>
            {
                let problem = format!("printed results for {binary} that disagree with its totals");
                results.mark_incomplete(problem);
            }
            Some(_) => {}
        }
    }
}

fn case(binary: &str, name: &str, outcome: Outcome) -> Case {
    let Some([file, item, line]) = groups(&DOCTEST, name) else {
        return Case::new(binary, name, outcome);
    };
    Case {
        rank: line.parse().unwrap_or_default(),
        label: Some(name.to_owned()),
        file: Some(file.to_owned()),
        line: line.parse().ok(),
        ..Case::new(binary, format!("{file} - {item}").trim_end_matches(" - "), outcome)
    }
}
