//! Rewrites the texts in a JSON value.

use serde_json::Value;

/// Maps every string and every key.
pub fn map_texts(value: Value, map: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => map(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| map_texts(item, map)).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, item)| (map(&key), map_texts(item, map)))
            .collect(),
        other => other,
    }
}
