//! What the kit and a child say to each other about a format.

use std::fmt;

use hydrant_base::error::Error;
use hydrant_base::text::{counted, excerpt};
use hydrant_formats::frame::ReadPosition;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Fields;
use crate::conformance::wire::RecordBytes;

#[derive(Serialize, Deserialize, Clone)]
pub struct Opening {
    pub type_name: String,
    pub config: Value,
    pub fields: Fields,
}

/// The work of one instance of the format.
#[derive(Serialize, Deserialize, Clone)]
pub struct Instance {
    pub opening: Opening,
    pub are_parts: bool,
    pub batches: Vec<Vec<RecordBytes>>,
}

/// What became of one message.
#[derive(Serialize, Deserialize, Clone, Default)]
pub struct Decoded {
    /// Each as a JSON object.
    pub rows: Vec<Value>,
    /// The reason.
    pub reject: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SplitReply {
    /// Those that hold records.
    pub parts: Vec<Part>,
    /// What came after them, in place of the file's end.
    pub error: Option<Error>,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub message: RecordBytes,
    pub records: u64,
    pub end: ReadPosition,
}

impl Decoded {
    /// Says how this differs from what was expected, if it does. A reject's reason may differ.
    pub fn difference(&self, expected: &Self) -> Option<String> {
        if (self.rows.len(), self.reject.is_some())
            != (expected.rows.len(), expected.reject.is_some())
        {
            return Some(format!("{self} in place of {expected}"));
        }
        let (row, expected) = self.rows.iter().zip(&expected.rows).find(|(a, b)| a != b)?;
        Some(format!(
            "{} in place of {}",
            excerpt(row.to_string()),
            excerpt(expected.to_string())
        ))
    }
}

impl fmt::Display for Decoded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reject {
            Some(reason) => write!(out, "a reject ({reason})"),
            None => out.write_str(&counted(self.rows.len() as u64, "record")),
        }
    }
}
