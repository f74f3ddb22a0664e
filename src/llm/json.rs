//! Reads JSON from a model without losing a repeated key, as `serde_json::Value` would.

use std::collections::HashSet;
use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::Damaged;
use crate::util::text::one_line;

/// Far below the parser's own limit, so that a record holding the arguments can be read again.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Json {
    Scalar(Value),
    List(Vec<Json>),
    Object(#[serde(serialize_with = "as_map")] Vec<(String, Json)>),
}

fn as_map<S: Serializer>(entries: &[(String, Json)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
}

impl Json {
    /// A call's arguments as JSON text. A string is taken to be that text already.
    pub fn argument_text(&self) -> String {
        match self {
            Self::Scalar(Value::String(text)) => text.clone(),
            other => serde_json::to_string(other).unwrap_or_default(),
        }
    }

    /// Faulty arguments become their text, so that [`arguments`] still sees the fault.
    pub fn into_event(self) -> Value {
        self.into_value(&["arguments", "args", "input"])
    }

    fn into_value(self, argument_keys: &[&str]) -> Value {
        match self {
            Self::Scalar(value) => value,
            Self::List(items) => {
                items.into_iter().map(|item| item.into_value(argument_keys)).collect()
            }
            Self::Object(entries) => {
                let convert = |(key, value): (String, Self)| {
                    let value = match argument_keys.contains(&key.as_str()) {
                        true if value.fault(0).is_some() => value.argument_text().into(),
                        true => value.into_value(&[]),
                        false => value.into_value(argument_keys),
                    };
                    (key, value)
                };
                entries.into_iter().map(convert).collect()
            }
        }
    }

    fn fault(&self, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH {
            return Some(format!("the arguments are nested more than {MAX_DEPTH} deep"));
        }
        match self {
            Self::Scalar(_) => None,
            Self::List(items) => items.iter().find_map(|item| item.fault(depth + 1)),
            Self::Object(entries) => {
                let mut seen = HashSet::new();
                entries.iter().find_map(|(key, value)| match seen.insert(key) {
                    true => value.fault(depth + 1),
                    false => Some(format!("the key `{}` appears twice", one_line(key, 60))),
                })
            }
        }
    }
}

/// Checks a call's arguments. No text at all, or `null`, means no arguments.
pub fn arguments(raw: String) -> Result<Value, Damaged> {
    let problem = match serde_json::from_str::<Json>(&raw) {
        Ok(Json::Scalar(Value::Null)) => return Ok(json!({})),
        Ok(object @ Json::Object(_)) => match object.fault(0) {
            Some(fault) => fault,
            None => return Ok(object.into_value(&[])),
        },
        Ok(_) => "the arguments are not a JSON object".to_owned(),
        Err(_) if raw.trim().is_empty() => return Ok(json!({})),
        Err(error) if error.is_eof() => "the arguments were cut off before their end".to_owned(),
        Err(error) => format!("the arguments are not valid JSON: {error}"),
    };
    Err(Damaged { raw, problem })
}

/// The sum of the counts under `keys`.
pub fn sum(object: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| object[key].as_u64()).fold(0, u64::saturating_add)
}

/// Sets a key, making an object of `object` if it is none. Indexing would panic then.
pub fn set(object: &mut Value, key: &str, value: Value) {
    match object {
        Value::Object(fields) => drop(fields.insert(key.to_owned(), value)),
        other => *other = json!({ key: value }),
    }
}

/// Adds the streamed pieces that `delta` has under any of these keys.
pub fn append_all(object: &mut Value, delta: &Value, keys: &[&str]) {
    let pieces = keys.iter().filter_map(|key| Some((key, delta[key].as_str()?)));
    pieces.for_each(|(key, piece)| append(object, key, piece));
}

/// Adds a streamed piece to the string under `key`.
pub fn append(object: &mut Value, key: &str, piece: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => set(object, key, piece.into()),
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

macro_rules! visit_scalars {
    ($($name:ident: $scalar:ty),*) => {$(
        fn $name<E>(self, value: $scalar) -> Result<Json, E> {
            Ok(Json::Scalar(value.into()))
        }
    )*};
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Scalar(Value::Null))
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json, A::Error> {
        let entries = std::iter::from_fn(|| object.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Json::Object)
    }
}
