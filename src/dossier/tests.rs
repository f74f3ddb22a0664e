//! Tests recovery from whatever a crash can leave of a real journal or of a side log.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::Index;
use serde_json::{Value, json};

use super::*;
use crate::protocol::Status;
use crate::util::for_all;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dossiers/format-1");
const NAME: &str = "20260101T000000.000000-0123456789ab";

/// The sample's journal, but for the line that marks it sealed.
fn lines() -> Vec<String> {
    let journal = fs::read_to_string(Path::new(SAMPLE).join(JOURNAL)).unwrap();
    let mut lines: Vec<String> = journal.split_inclusive('\n').map(str::to_owned).collect();
    lines.pop();
    lines
}

fn events() -> Vec<Value> {
    lines().iter().map(|line| line.parse().unwrap()).collect()
}

/// A journal of these events, with a sound hash chain.
fn chained(events: Vec<Value>) -> String {
    let (mut journal, mut prev) = (String::new(), String::new());
    for mut event in events {
        event["prev"] = prev.into();
        prev = text::sha256(event.to_string());
        journal += &format!("{event}\n");
    }
    journal
}

/// A store with one run, whose host died after writing `journal`.
struct Crash {
    data: tempfile::TempDir,
    dossier: Dossier,
}

impl Crash {
    fn after(journal: impl AsRef<[u8]>) -> Self {
        let data = tempfile::tempdir().unwrap();
        let dossier = Dossier::at(Store::new(data.path()).runs_dir().unwrap().join(NAME));
        fs::create_dir_all(dossier.dir().join(BLOBS)).unwrap();
        for blob in fs::read_dir(Path::new(SAMPLE).join(BLOBS)).unwrap().flatten() {
            fs::copy(blob.path(), dossier.dir().join(BLOBS).join(blob.file_name())).unwrap();
        }
        fs::copy(Path::new(SAMPLE).join(PATCH), dossier.dir().join(PATCH)).unwrap();
        fs::write(dossier.dir().join(JOURNAL), journal).unwrap();
        fs::write(data.path().join("unsealed").join(NAME), "").unwrap();
        Self { data, dossier }
    }

    /// The sealed run; `None` if nothing of it could be kept.
    #[track_caller]
    fn recovered(&self) -> Option<RunState> {
        Store::new(self.data.path()).recover();
        assert_eq!(fs::read_dir(self.data.path().join("unsealed")).unwrap().count(), 0);
        let state = self.dossier.dir().exists().then(|| self.dossier.state().unwrap())?;
        assert_eq!(self.dossier.audit(), []);
        assert_eq!(self.dossier.summary().unwrap().status, Some(Status::Aborted));
        Some(state)
    }
}

#[test]
fn every_prefix_is_sealed_with_all_of_its_whole_lines() {
    let lines = lines();
    for_all(1, vec(any::<Index>(), lines.len() + 1).no_shrink(), |cuts| {
        for (whole, cut) in cuts.into_iter().enumerate() {
            let torn =
                lines.get(whole).map_or(&[][..], |line| &line.as_bytes()[..cut.index(line.len())]);
            let kept = lines[..whole].concat();
            let crash = Crash::after([kept.as_bytes(), torn].concat());
            assert_eq!(crash.recovered().is_some(), whole > 0);
            let journal = crash.dossier.read(JOURNAL);
            assert!(whole == 0 || journal.unwrap().starts_with(kept.as_bytes()));
        }
    });
}

#[test]
fn damaged_bytes_are_refused_or_folded_and_then_sealed() {
    let journal = lines().concat().into_bytes();
    let damage = (0..4, 0..journal.len(), 1..=600usize, any::<u8>());
    for_all(60, damage, |(kind, start, length, byte)| {
        let (mut bytes, end) = (journal.clone(), journal.len().min(start + length));
        match kind {
            0 => bytes[start] = byte,
            1 => bytes[start..end].fill(0),
            2 => _ = bytes.drain(start..end),
            _ => bytes.extend_from_within(start..end),
        }
        let crash = Crash::after(&bytes);
        if let Err(error) = crash.dossier.state() {
            assert!(error.to_string().contains("is damaged"), "{error}");
        }
        assert!(crash.recovered().is_some() || start < lines()[0].len());
    });
}

/// Gives the value that `path` leads to another of its type, so that the line mostly still parses.
fn mutate(value: &mut Value, path: &[Index]) {
    let [choice, rest @ ..] = path else { return };
    let mut inner: Vec<&mut Value> = match value {
        Value::Object(fields) => {
            fields.iter_mut().filter(|(key, _)| *key != "format").map(|(_, field)| field).collect()
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Number(_) => return *value = json!(choice.get(&[0, 7, 1 << 30, u64::MAX])),
        Value::Bool(was) => return *was = !*was,
        _ => return *value = json!(choice.get(&["", "../é", "\u{1b}[2J`|\n"])),
    };
    if !inner.is_empty() {
        mutate(inner.swap_remove(choice.index(inner.len())), rest);
    }
}

#[test]
fn events_in_any_order_and_with_odd_values_are_sealed() {
    for_all(60, vec((0..6, any::<[Index; 8]>()), 8), |changes| {
        let mut events = events();
        for (kind, [first, second, path @ ..]) in changes {
            let [first, second] = [first, second].map(|place| place.index(events.len()));
            match kind {
                0 => events.swap(first, second),
                1 => events.insert(first, events[second].clone()),
                2 => _ = events.remove(first),
                _ => mutate(&mut events[first], &path),
            }
        }
        events.retain(|event| serde_json::from_value::<Record>(event.clone()).is_ok());
        assert!(Crash::after(chained(events)).recovered().is_some());
    });
}

#[test]
fn a_superseded_submission_needs_no_files() {
    let mut events = events();
    let last = events.iter().position(|event| event["type"] == "submitted").unwrap();
    events.insert(last, events[last].clone());
    events[last]["citations"][0]["sha256"] = text::sha256("cleared by a first attempt").into();
    assert!(Crash::after(chained(events)).recovered().unwrap().patch.is_some());
}

#[test]
fn a_verdict_with_no_seal_is_not_shown() {
    let crash = Crash::after(lines().concat());
    assert_eq!(crash.dossier.state().unwrap().verdict.unwrap().status, Status::Verified);
    assert_eq!(crash.dossier.summary().unwrap().status, None);
}

#[test]
fn a_patch_that_a_power_cut_lost_is_not_claimed() {
    let crash = Crash::after(lines().concat());
    fs::write(crash.dossier.dir().join(PATCH), "").unwrap();
    let state = crash.recovered().unwrap();
    assert!(state.patch.is_none());
    assert!(state.verdict.unwrap().limits.concat().contains("a crash damaged the record"));
}

#[test]
fn the_journal_of_a_later_version_is_left_for_that_version() {
    let journal = lines().concat().replacen("\"format\":1", "\"format\":2", 1);
    let crash = Crash::after(&journal);
    Store::new(crash.data.path()).recover();
    assert_eq!(crash.dossier.read(JOURNAL).unwrap(), journal.as_bytes());
}

#[test]
fn a_line_torn_by_a_crash_spoils_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (dossier, path) = (Dossier::at(folder.path()), folder.path().join("x"));
    dossier.append_side("x", &json!({"n": 1})).unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap() + "{\"format\":1,\"n\"").unwrap();
    let numbers = || {
        let lines = dossier.read_side::<Value>("x").unwrap();
        Vec::from_iter(lines.into_iter().map(|mut line| line["n"].take()))
    };
    assert_eq!(numbers(), [1]);
    assert!(dossier.check_side("x").is_err());
    dossier.append_side("x", &json!({"n": 2})).unwrap();
    assert_eq!(numbers(), [1, 2]);
    dossier.check_side("x").unwrap();
}

#[test]
fn a_later_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x"), "{\"format\":99}\n").unwrap();
    let error = Dossier::at(folder.path()).read_side::<Value>("x").unwrap_err();
    assert!(error.to_string().contains("upgrade Patch Desk"), "{error}");
}
