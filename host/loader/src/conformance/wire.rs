//! What the kit and its children say to each other, as one line of JSON each way.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_abi::message::Connect;
use hydrant_formats::frame::ReadPosition;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::formats::{Instance, Opening};
use crate::State;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Check {
        type_name: String,
        config: Value,
    },
    Feed {
        type_name: String,
        config: Value,
        records: Vec<RecordBytes>,
    },
    Trim {
        type_name: String,
        config: Value,
    },
    /// A child may hold several connections, each under its source's id.
    Connect {
        request: Box<Connect>,
        spool: Option<PathBuf>,
    },
    Call {
        source: String,
        call: Call,
    },
    Examples {
        type_name: String,
        config: Value,
    },
    Split {
        opening: Opening,
        file: RecordBytes,
        from: Option<ReadPosition>,
    },
    /// All at once, each on a thread of its own.
    Decode {
        instances: Vec<Instance>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Call {
    Fill { timeout_millis: u64 },
    Commit { sequence: u64 },
    Committed { sequence: u64 },
    Deactivate,
    Close,
}

#[derive(Serialize, Deserialize)]
pub struct FillReply {
    pub state: State,
    pub is_boundary: bool,
    pub wants_commit: bool,
    pub origin: String,
    pub records: Vec<RecordBytes>,
    /// Empty, or when each record reached the source.
    pub times: Vec<i64>,
    pub took: Duration,
}

/// A record's bytes, in Base64.
#[derive(Serialize, Deserialize, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordBytes(String);

impl RecordBytes {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(BASE64_STANDARD.encode(bytes))
    }

    pub fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.0).unwrap_or_default()
    }
}

impl Request {
    /// As the plugin's author knows it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Check { .. } => "check",
            Self::Feed { .. } => "feed",
            Self::Trim { .. } => "trim",
            Self::Connect { .. } => "connect",
            Self::Examples { .. } => "examples",
            Self::Split { .. } => "split",
            Self::Decode { .. } => "decode",
            Self::Call { call, .. } => match call {
                Call::Fill { .. } => "has_more or next_row",
                Call::Commit { .. } => "commit",
                Call::Committed { .. } => "the committer",
                Call::Deactivate => "deactivate",
                Call::Close => "close",
            },
        }
    }
}
