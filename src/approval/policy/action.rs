//! Parses a tool call's raw arguments into a typed action, or into a mistake for the model to mend.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Objection;
use crate::protocol::Citation;
use crate::util::text;

/// The tools that every agent is offered. `assets/tools.json` describes them.
pub(super) const TOOLS: &[&str] = &[
    "list_files",
    "search",
    "read_file",
    "edit_file",
    "write_file",
    "delete_file",
    "check",
    "submit",
];

/// Paths are in normal form, from the repository root.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    ListFiles { path: Option<String> },
    Search { pattern: String, path: Option<String> },
    ReadFile { path: String, start: Option<u32>, end: Option<u32> },
    EditFile { path: String, old: String, new: String },
    WriteFile { path: String, content: String },
    DeleteFile { path: String },
    Check { name: String },
    RunCommand { command: String },
    RequestResource { name: String, what: String, why: String, entry: String },
    Submit { summary: String, citations: Vec<Citation> },
}

impl Action {
    /// The path that this would change, and all that it would do there.
    pub(super) fn change(&self) -> Option<(&str, String)> {
        let marked = |sign: char, text: &str| {
            text.split('\n').map(|line| format!("\n{sign}{line}")).collect::<String>()
        };
        match self {
            Self::EditFile { path, old, new } => {
                Some((path, format!("edit {path}{}{}", marked('-', old), marked('+', new))))
            }
            Self::WriteFile { path, content } => {
                Some((path, format!("write {path}{}", marked('+', content))))
            }
            Self::DeleteFile { path } => Some((path, format!("delete {path}"))),
            _ => None,
        }
    }

    /// `path` takes the place of the raw one.
    pub(super) fn parse(
        name: &str,
        arguments: &Value,
        path: Option<String>,
    ) -> Result<Self, Objection> {
        let mut arguments = if arguments.is_null() { json!({}) } else { arguments.clone() };
        let mistake = |problem: &str| {
            let problem = text::one_line(problem, 300);
            Objection::mistake(
                "bad-arguments",
                format!("The arguments of {name} are wrong: {problem}"),
            )
        };
        let fields = arguments.as_object_mut().ok_or_else(|| mistake("they must be an object."))?;
        fields.extend(path.map(|path| ("path".to_owned(), Value::from(path))));
        let citations = fields.get_mut("citations").and_then(Value::as_array_mut);
        citations
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
            .for_each(read_line_numbers);
        read_line_numbers(fields);
        serde_json::from_value(json!({ name: arguments }))
            .map_err(|error| mistake(&text::explain(&error.to_string())))
    }
}

/// Models write a line number as `"12"` or `12.0` too, which can mean only one thing.
fn read_line_numbers(fields: &mut Map<String, Value>) {
    for (_, value) in fields.iter_mut().filter(|(key, _)| matches!(key.as_str(), "start" | "end")) {
        let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if let Ok(number) = written.trim().trim_end_matches(".0").parse::<u32>() {
            *value = number.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_line_number_is_read_however_it_is_written() {
        let read =
            |start| Action::parse("read_file", &json!({ "path": "a", "start": start }), None).ok();
        assert!(read(json!(10)).is_some());
        assert_eq!([read(json!("10")), read(json!(10.0))], [read(json!(10)), read(json!(10))]);
        assert_eq!([read(json!(1.5)), read(json!("ten")), read(json!(-1))], [None, None, None]);
    }
}
