//! A source's positions in words. Each source stores what it likes, so this goes by their shapes.

use hydrant_base::text::{counted, excerpt};
use hydrant_table::Checkpoint;
use indicatif::HumanCount;
use serde_json::Value;

/// A longer part is a plugin's own bookkeeping, of which only the size is shown.
const MAX_PLAIN_BYTES: usize = 80;

/// Each key with its position. Storm's `state` says no more to a reader than the `txid` beside it.
pub fn of_checkpoint(checkpoint: &Checkpoint) -> Vec<[String; 2]> {
    let is_shown = |key: &str| key != "state" || !checkpoint.contains_key("txid");
    let shown = checkpoint.iter().filter(|(key, _)| is_shown(key));
    shown
        .map(|(key, position)| [key.clone(), describe(position)])
        .collect()
}

pub fn describe(position: &Value) -> String {
    let place = position.get("place").unwrap_or(position);
    match (place["offset"].as_u64(), place["lines"].as_u64()) {
        (Some(bytes), Some(lines)) => {
            let unended = u64::from(place["isUnended"] == true);
            format!(
                "line {} (byte {})",
                HumanCount(lines + unended),
                HumanCount(bytes)
            )
        }
        (Some(offset), None) => format!("offset {}", HumanCount(offset)),
        _ if place.is_null() => "the start".into(),
        _ => excerpt(plain(place)),
    }
}

/// Without JSON's punctuation.
fn plain(json: &Value) -> String {
    match json {
        Value::String(text) if text.len() > MAX_PLAIN_BYTES => {
            format!("({})", counted(text.len() as u64, "byte"))
        }
        Value::String(text) => text.clone(),
        Value::Array(items) if json.to_string().len() > MAX_PLAIN_BYTES => {
            format!("({})", counted(items.len() as u64, "item"))
        }
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(" "),
        Value::Object(members) => {
            let present = members.iter().filter(|(_, value)| !value.is_null());
            Vec::from_iter(present.map(|(key, value)| format!("{key} {}", plain(value)))).join(", ")
        }
        other => other.to_string(),
    }
}
