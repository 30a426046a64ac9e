//! Reads records into the fields that the spec needs, with no value tree and no allocation for a row.

mod fields;
mod json;

pub use fields::{Cell, FieldNames, Fields, Slot};
pub use json::JsonParser;

/// Where a parser sends each record. `line` counts from 0 within the bytes that it was given.
pub trait Sink {
    fn record(&mut self, fields: &Fields<'_>, raw: &[u8], line: u64);
    fn malformed(&mut self, problem: Malformed, raw: &[u8], line: u64);
}

/// Why a record could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("it is not UTF-8 at byte {column}; convert the input to UTF-8")]
    Encoding { column: usize },
    #[error("it is not a JSON object: {problem} at byte {column}")]
    Json { problem: &'static str, column: usize },
}
