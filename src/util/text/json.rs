//! JSON from outside, in which a value of the wrong type reads as empty.

use serde_json::Value;

pub fn word(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
