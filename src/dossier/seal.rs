//! Writes a dossier's sealed files from the folded journal, with their hashes in the manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;

use serde::Serialize;
use serde_json::{Value, json};
use sha2::Digest;

use super::{
    BLOBS, EVIDENCE, FORMAT, JOURNAL, Journal, MANIFEST, PATCH, REVIEW, RUN, Summary, TESTS,
};
use crate::protocol::{Completion, Event, Record, Ruling, RunState};
use crate::report::{Report, markdown};
use crate::util::durable::PARTIAL;
use crate::util::text;

/// Stands in for the manifest's own hash while that hash is computed.
pub(super) const UNSET: &str = "0000000000000000000000000000000000000000000000000000000000000000";

impl Journal {
    /// Writes the dossier. The journal's last line comes last, so it marks a whole dossier.
    pub fn seal(&mut self) -> io::Result<Record> {
        // Lists take `run.json` for the sign of a whole dossier.
        self.write_files().inspect_err(|_| _ = fs::remove_file(self.dossier.dir().join(RUN)))
    }

    fn write_files(&mut self) -> io::Result<Record> {
        let verdict = self.state.verdict.clone().ok_or_else(|| io::Error::other("no verdict"))?;
        let (record, line) = self.next_line(Event::DeskCompleted(Completion {
            run: self.state.setup.run.clone(),
            status: verdict.status,
            headline: verdict.headline.clone(),
            dossier: text::path_to_text(self.dossier.dir()),
            digest: self.state.patch_digest(),
            fail_to_pass: verdict.fail_to_pass.clone(),
            findings: verdict.findings.clone(),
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
        for (name, bytes) in [
            (RUN, pretty(&run(state, &report))?),
            (TESTS, pretty(&tests(state))?),
            (EVIDENCE, pretty(&evidence(state))?),
            (REVIEW, markdown::review(&report).into_bytes()),
        ] {
            hashes.insert(name.to_owned(), text::sha256(&bytes));
            self.dossier.write(name, &bytes)?;
        }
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
        let changed = self.state.patch.iter().flat_map(|patch| &patch.files);
        let named: BTreeSet<String> = changed
            .flat_map(|file| file.old.iter().chain(&file.new).map(|blob| blob.sha256.clone()))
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
    let calls = |keep: fn(&crate::protocol::Call) -> bool| -> Vec<Value> {
        let kept = state.calls.iter().filter(|call| keep(call));
        kept.map(
            |call| json!({ "call": call.call, "name": call.name, "rule": call.rule, "reason": call.reason }),
        )
        .collect()
    };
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

fn tests(state: &RunState) -> Value {
    let checks = state.checks.iter().map(|check| {
        let (start, end) = (&check.start, check.end.as_ref());
        let exit = end.map(|end| &end.exit);
        json!({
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
            "tests": end.map(|end| end.tests.as_slice()).unwrap_or_default(),
            "output": check.output,
            "output_bytes": end.map(|end| end.output_bytes),
        })
    });
    json!({ "format": FORMAT, "checks": checks.collect::<Vec<Value>>() })
}

fn evidence(state: &RunState) -> Value {
    json!({ "format": FORMAT, "claim": state.summary, "citations": state.citations })
}
