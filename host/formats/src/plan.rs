//! What a job knows of its input before it has read any.

use std::sync::Arc;

use encoding_rs::Encoding;

use crate::Format;
use crate::delimited::Header;
use crate::json::Json;

#[derive(Clone)]
pub struct InputPlan {
    pub format: Arc<dyn Format>,
    /// `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub time: TimeField,
    /// The other fields that the spec reads from the input. A header is known by them.
    pub fields: Vec<String>,
    /// Fields that the spec does not name are stored too.
    pub discovers: bool,
    /// What a format that can skip fields must decode.
    pub decoded: Projection,
    /// What of that a `flattenSpec` reaches into.
    pub flattened: Projection,
}

/// Some of a record's top-level fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Projection {
    All,
    Only(Vec<String>),
}

/// Where a record's time comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeField {
    Required(String),
    /// A record without it gets `missingValue`.
    Optional(String),
    /// From other fields, by a transform or a path.
    Computed,
    /// It is the time at which the record is read.
    None,
}

impl TimeField {
    pub fn name(&self) -> Option<&String> {
        match self {
            Self::Required(name) | Self::Optional(name) => Some(name),
            Self::Computed | Self::None => None,
        }
    }
}

impl Default for InputPlan {
    fn default() -> Self {
        Self {
            format: Arc::new(Json::default()),
            encoding: None,
            time: TimeField::None,
            fields: Vec::new(),
            discovers: false,
            decoded: Projection::All,
            flattened: Projection::Only(Vec::new()),
        }
    }
}

impl InputPlan {
    /// Whether an input's records have times of their own, going by its header and its first records.
    pub fn finds_times(&self, header: Option<&Header>, records: &[u8]) -> bool {
        match &self.time {
            TimeField::Optional(name) => self.format.has_field(name, header, records),
            time => *time != TimeField::None,
        }
    }
}
