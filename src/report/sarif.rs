//! Writes a report's annotations as a SARIF 2.1.0 log.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::Report;
use super::annotations::{Annotation, Level};
use crate::protocol::Status;
use crate::util::text::{text_to_bytes, visible_block};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn log(report: &Report<'_>, annotations: &[Annotation<'_>]) -> Value {
    let (state, verdict) = (report.state, report.verdict);
    // GitHub refuses a result with no location, so one about the whole patch goes on its first file.
    let files = state.patch.iter().flat_map(|patch| &patch.files);
    let first_file = files.min_by_key(|file| file.new.is_none()).map(|file| file.path.as_str());
    let rules = annotations.iter().unique_by(|it| it.rule).map(|it| {
        let about = format!("{}: {}", it.topic.heading(), it.rule);
        json!({ "id": it.rule, "shortDescription": message(&about) })
    });
    let limits = verdict.limits.iter().map(|it| json!({ "level": "note", "message": message(it) }));
    let was_judged = !verdict.setup_error
        && matches!(report.status, Status::Verified | Status::NeedsReview | Status::Failed);
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "Patch Desk",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules),
            } },
            "invocations": [{
                "executionSuccessful": was_judged,
                "toolExecutionNotifications": Vec::from_iter(limits),
            }],
            "results": Vec::from_iter(annotations.iter().map(|it| result(it, first_file))),
            "properties": {
                "run": state.setup.run,
                "status": report.status,
                "headline": report.headline,
                "digest": state.patch_digest(),
            },
        }],
    })
}

fn result(annotation: &Annotation<'_>, first_file: Option<&str>) -> Value {
    let (level, suppressions) = match annotation.level {
        Level::Error => ("error", json!([])),
        Level::Warning => ("warning", json!([])),
        Level::Waived => ("note", json!([{ "kind": "external", "status": "accepted" }])),
    };
    let (line, end) = annotation.file.and(annotation.lines).unwrap_or((1, 1));
    let location = annotation.file.or(first_file).map(|file| {
        let uri = percent_encode(&text_to_bytes(file), ENCODED).to_string();
        json!({ "physicalLocation": {
            "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
            "region": { "startLine": line, "endLine": end },
        } })
    });
    json!({
        "ruleId": annotation.rule,
        "level": level,
        "message": message(&annotation.message),
        "locations": Vec::from_iter(location),
        "suppressions": suppressions,
    })
}

/// In a message, braces make a placeholder and square brackets make a link.
fn message(text: &str) -> Value {
    let mut escaped = String::with_capacity(text.len());
    for c in visible_block(text).chars() {
        match c {
            '{' | '}' => escaped.extend([c, c]),
            '[' | ']' | '\\' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    json!({ "text": escaped })
}
