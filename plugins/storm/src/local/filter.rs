//! The bolt `filter`.

use hydrant_plugin::Result;
use hydrant_topology::{BatchBolt, Output, Tuple, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize, JsonSchema, Clone)]
pub(crate) struct Filter {
    /// The field to look at.
    pub(crate) field: String,
    /// The text that it must hold for the tuple to pass.
    #[serde(deserialize_with = "text_or_number")]
    equals: String,
}

/// People write a message type such as 8 with or without quotes.
fn text_or_number<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number) => Ok(number.to_string()),
        other => Err(serde::de::Error::custom(format!(
            "equals: {other} is not text"
        ))),
    }
}

impl BatchBolt for Filter {
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output) -> Result<()> {
        if tuple.get(&self.field)? == Value::from(self.equals.as_str()) {
            out.emit(&tuple.values().collect::<Vec<_>>())
        } else {
            Ok(())
        }
    }
}
