//! Writes a dossier's sealed files from the folded journal, with their hashes in the manifest. An
//! audit checks the dossier against those hashes, and names each file that is altered, missing or
//! added.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::Digest;

use super::journal::link;
use super::{
    ALWAYS_SEALED, BLOBS, DECISIONS, Dossier, EVIDENCE, FEEDBACK, FORMAT, JOURNAL, Journal,
    MANIFEST, PATCH, REVIEW, RUN, SIDE_FILES, Summary, TESTS, about, disk, is_hash,
};
use crate::protocol::{
    BaseInfo, Call, Completion, Digests, Event, Patch, Record, Ruling, RunState, TestResult,
};
use crate::report::{Report, markdown};
use crate::util::durable::PARTIAL;
use crate::util::{text, versioned};

/// Stands in for the manifest's own hash while that hash is computed.
const UNSET: &str = "0000000000000000000000000000000000000000000000000000000000000000";

impl Journal {
    /// Writes the dossier. The journal's last line comes last, so it marks a whole dossier.
    pub fn seal(&mut self) -> io::Result<Record> {
        // Lists take `run.json` for the sign of a whole dossier.
        self.write_files().inspect_err(|_| _ = fs::remove_file(self.dossier.dir().join(RUN)))
    }

    fn write_files(&mut self) -> io::Result<Record> {
        let verdict = self.state.verdict.as_ref().ok_or_else(|| io::Error::other("no verdict"))?;
        let (record, line) = self.next_line(Event::DeskCompleted(Completion {
            run: self.state.setup.run.clone(),
            status: verdict.status,
            headline: verdict.headline.clone(),
            dossier: text::path_to_text(self.dossier.dir()),
            digest: self.state.patch_digest(),
            fail_to_pass: verdict.fail_to_pass.clone(),
            findings: verdict.findings.clone(),
            change_kind: verdict.change_kind,
            lines: verdict.lines,
            to_read: verdict.to_read.clone(),
            previous: self.state.setup.round.previous(),
        }))?;
        let state = &self.state;
        let report = Report::of(state).ok_or_else(|| io::Error::other("no verdict"))?;
        let journal = text::hex(&self.hash.clone().chain_update(&line).finalize());
        let mut hashes = BTreeMap::from([(JOURNAL.to_owned(), journal)]);
        if state.patch.is_none() {
            self.dossier.write(PATCH, b"")?;
        }
        hashes.insert(PATCH.to_owned(), state.patch_digest());
        hashes.extend(self.keep_named_blobs()?.map(|hash| (format!("{BLOBS}/{hash}"), hash)));
        let mut write = |name: &str, bytes: Vec<u8>| {
            hashes.insert(name.to_owned(), text::sha256(&bytes));
            self.dossier.write(name, &bytes)
        };
        write(RUN, pretty(&run(state, &report))?)?;
        write(TESTS, pretty(&tests(state))?)?;
        write(EVIDENCE, pretty(&evidence(state))?)?;
        write(REVIEW, markdown::review(&report).into_bytes())?;
        let own_hash = text::sha256(pretty(&manifest(state, &hashes, UNSET))?);
        self.dossier.write(MANIFEST, &pretty(&manifest(state, &hashes, &own_hash))?)?;
        for name in [PATCH, RUN, TESTS, EVIDENCE, REVIEW, MANIFEST, "."] {
            File::open(self.dossier.dir().join(name))?.sync_data()?;
        }
        self.write_line(&line)?;
        self.file.sync_data()?;
        self.state.apply(&record);
        // The dossier is whole by now, and recovery clears a marker that stays.
        _ = fs::remove_file(&self.marker);
        _ = self.file.unlock();
        Ok(record)
    }

    /// Clears away what an interrupted write left, and returns the blobs that the run names.
    fn keep_named_blobs(&self) -> io::Result<impl Iterator<Item = String>> {
        let named: BTreeSet<String> = (self.state.patch.iter().flat_map(Patch::blobs))
            .map(|blob| blob.sha256.clone())
            .chain(self.state.citations.iter().filter_map(|cited| cited.sha256.clone()))
            .collect();
        for blob in fs::read_dir(self.dossier.dir().join(BLOBS))?.flatten() {
            if !named.contains(&*blob.file_name().to_string_lossy()) {
                fs::remove_file(blob.path())?;
            }
        }
        for entry in fs::read_dir(self.dossier.dir())?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PARTIAL) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(named.into_iter())
    }
}

fn pretty(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn manifest(state: &RunState, hashes: &BTreeMap<String, String>, own_hash: &str) -> Value {
    let setup = &state.setup;
    json!({
        "format": FORMAT,
        "run": setup.run,
        "versions": setup.versions,
        "agent": setup.agent,
        "repo": setup.repo,
        "base": state.base,
        "patch": state.patch,
        "policy": { "edit": setup.edit, "protected": setup.protected, "checks": setup.checks },
        "budgets": setup.budgets,
        "sandbox": setup.sandbox,
        "files": hashes,
        "sha256": own_hash,
    })
}

fn run(state: &RunState, report: &Report<'_>) -> Value {
    let row = |call: &Call| json!({ "call": call.call, "name": call.name, "rule": call.rule, "reason": call.reason });
    let calls =
        |keep: fn(&&Call) -> bool| Value::from_iter(state.calls.iter().filter(keep).map(row));
    let detail = json!({
        "finished": state.updated,
        "duration_ms": state.elapsed_ms,
        "report": state.setup.report,
        "claim": state.summary,
        "counts": {
            "requests": state.requests,
            "turns": state.turns.len(),
            "tool_calls": state.calls.len(),
            "completed_calls": state.calls.iter().filter(|call| call.result.is_some()).count(),
            "input_tokens": state.usage.input_tokens,
            "output_tokens": state.usage.output_tokens,
            "checks": state.checks.len(),
        },
        "files_read": state.files_read,
        "files_edited": state.files_edited,
        "refused_calls": calls(|call| call.ruling == Some(Ruling::Deny)),
        "unfinished_calls": calls(|call| call.is_unfinished()),
        "expect": state.setup.expect,
        "allow": state.setup.allow,
        "grade": state.grade,
    });
    text::json::merged([report.json(), json!(Summary::of(state)), detail])
}

/// The results are only borrowed, since as JSON values they would take many times their size.
fn tests(state: &RunState) -> impl Serialize {
    #[derive(Serialize)]
    struct Check<'a> {
        #[serde(flatten)]
        about: Value,
        tests: &'a [TestResult],
    }
    #[derive(Serialize)]
    struct Checks<'a> {
        checks: Vec<Check<'a>>,
        format: u32,
    }
    let checks = state.checks.iter().map(|check| {
        let (start, end) = (&check.start, check.end.as_ref());
        let exit = end.map(|end| &end.exit);
        let about = json!({
            "check": start.check,
            "name": start.name,
            "role": start.role,
            "view": start.view,
            "same_as": start.same_as,
            "rerun": start.rerun,
            "command": start.command,
            "argv": start.argv,
            "ended": exit.map(ToString::to_string),
            "exit_code": exit.and_then(|exit| exit.code()),
            "signal": exit.and_then(|exit| exit.signal()),
            "duration_ms": end.map(|end| end.duration_ms),
            "runner": end.map(|end| &end.runner),
            "output": check.output,
            "output_bytes": end.map(|end| end.output_bytes),
        });
        Check { about, tests: end.map(|end| end.tests.as_slice()).unwrap_or_default() }
    });
    Checks { checks: checks.collect(), format: FORMAT }
}

fn evidence(state: &RunState) -> Value {
    json!({ "format": FORMAT, "claim": state.summary, "citations": state.citations, "account": state.account })
}

/// One thing that is wrong with a dossier.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    pub file: String,
    pub problem: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.file, self.problem)
    }
}

#[derive(Deserialize)]
struct Manifest {
    base: Option<BaseInfo>,
    patch: Option<Patch>,
    files: BTreeMap<String, String>,
    sha256: String,
}

impl Dossier {
    /// What a decision made now is bound to.
    pub fn digests(&self) -> io::Result<Digests> {
        let (manifest, text) = self.manifest()?;
        let patch = self.dir().join(PATCH);
        Ok(Digests {
            base: manifest.base.map(|base| base.digest).unwrap_or_default(),
            patch: disk::sha256(&patch).map_err(about(&patch))?,
            evidence: text::sha256(text),
        })
    }

    /// The base and the patch as the manifest describes them, without reading the journal.
    pub fn sealed_change(&self) -> io::Result<(Option<BaseInfo>, Option<Patch>)> {
        self.manifest().map(|(manifest, _)| (manifest.base, manifest.patch))
    }

    /// The patch, also of a run that has not ended. It is empty until it is frozen.
    pub fn patch(&self) -> io::Result<Patch> {
        let sealed = self.sealed_change().map(|(_, patch)| patch);
        Ok(sealed.or_else(|_| self.state().map(|state| state.patch))?.unwrap_or_default())
    }

    /// Every sealed file that was altered or is missing.
    pub fn check_seal(&self) -> Vec<Problem> {
        let (manifest, text) = match self.manifest() {
            Ok(read) => read,
            Err(error) => return vec![unreadable(MANIFEST, &error)],
        };
        let mut problems = Vec::new();
        if !ALWAYS_SEALED.iter().all(|name| manifest.files.contains_key(*name))
            || !manifest.files.keys().all(|name| can_be_sealed(name))
            || text::sha256(text.replacen(&manifest.sha256, UNSET, 1)) != manifest.sha256
        {
            problems.push(problem(MANIFEST, "was altered"));
        }
        for (name, hash) in manifest.files.iter().filter(|(name, _)| can_be_sealed(name)) {
            let path = self.dir().join(name);
            match disk::sha256(&path) {
                Ok(now) if now == *hash => {}
                Ok(_) if name == JOURNAL => {
                    let journal = disk::read(&path).unwrap_or_default();
                    problems.push(problem(name, &broken_chain(&journal)));
                }
                Ok(_) => problems.push(problem(name, "was altered")),
                Err(error) => problems.push(unreadable(name, &error)),
            }
        }
        problems
    }

    /// As [`Self::check_seal`], with added files, damaged side files and stale decisions.
    pub fn audit(&self) -> Vec<Problem> {
        let mut problems = self.check_seal();
        if let Ok((manifest, _)) = self.manifest() {
            let unfinished_feedback = format!("{PARTIAL}{FEEDBACK}-");
            let known = |name: &str| {
                manifest.files.contains_key(name)
                    || is_reserved(name)
                    || name.starts_with(&unfinished_feedback)
            };
            let present = self.names("").into_iter().chain(self.names(&format!("{BLOBS}/")));
            let added = present.filter(|name| !known(name));
            problems.extend(added.map(|name| problem(&name, "was added")));
        }
        for name in SIDE_FILES {
            let altered = self.check_side(name).err();
            problems.extend(altered.map(|error| problem(name, &format!("was altered: {error}"))));
        }
        let now = self.digests().ok();
        for (decision, line) in self.decisions().unwrap_or_default().iter().zip(1..) {
            if Some(&decision.digests) != now.as_ref() {
                let stale = format!("line {line} was decided on another base, patch or evidence");
                problems.push(problem(DECISIONS, &stale));
            }
        }
        problems
    }

    fn manifest(&self) -> io::Result<(Manifest, String)> {
        let bytes = disk::read(&self.dir().join(MANIFEST))?;
        Ok((versioned::parse(&bytes, FORMAT)?, String::from_utf8(bytes).map_err(io::Error::other)?))
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.dir().join(folder)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| format!("{folder}{}", entry.file_name().display())).collect();
        names.sort();
        names
    }
}

/// Whether a manifest may list this name. The manifest itself says which files its version sealed,
/// so any plain name will do that is not kept for what is written later.
fn can_be_sealed(name: &str) -> bool {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains('/');
    is_plain && !is_reserved(name) || name.strip_prefix("blobs/").is_some_and(is_hash)
}

fn is_reserved(name: &str) -> bool {
    [MANIFEST, BLOBS, FEEDBACK].contains(&name) || SIDE_FILES.contains(&name)
}

/// Says where the chain breaks, which a change to the last line alone does not show.
fn broken_chain(journal: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Link {
        prev: String,
    }
    let mut prev = String::new();
    let lines = journal.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    for (line, number) in lines.zip(1..) {
        if !serde_json::from_slice::<Link>(line).is_ok_and(|link| link.prev == prev) {
            return format!("was altered: its hash chain breaks at line {number}");
        }
        prev = link(line);
    }
    "was altered".to_owned()
}

fn problem(file: &str, problem: &str) -> Problem {
    Problem { file: file.to_owned(), problem: problem.to_owned() }
}

fn unreadable(file: &str, error: &io::Error) -> Problem {
    match error.kind() {
        io::ErrorKind::NotFound => problem(file, "is missing"),
        _ => problem(file, &format!("cannot be read: {error}")),
    }
}
