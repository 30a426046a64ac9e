//! One request's events for one data source, as the spool holds it: a line of JSON, and then the records.

use bytes::Bytes;
use hydrant_listener::{Framing, RecordCursor};
use hydrant_plugin::{Error, Result};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Producer {
    pub(crate) id: String,
    pub(crate) seq: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    version: u32,
    framing: Framing,
    /// In epoch milliseconds: the `source.time` of its records.
    pub(crate) received: i64,
    pub(crate) producer: Option<Producer>,
}

pub(crate) struct Entry {
    pub(crate) header: Header,
    pub(crate) bytes: Bytes,
    records_start: usize,
}

impl Header {
    pub(crate) fn new(framing: Framing, received: i64, producer: Option<Producer>) -> Self {
        Self {
            version: VERSION,
            framing,
            received,
            producer,
        }
    }
}

/// An entry whose records are still being appended to its bytes.
pub(crate) struct EntryBuilder {
    header: Header,
    pub(crate) bytes: Vec<u8>,
    records_start: usize,
}

impl EntryBuilder {
    pub(crate) fn new(header: Header) -> Self {
        let bytes = format!("{}\n", serde_json::json!(header)).into_bytes();
        Self {
            header,
            records_start: bytes.len(),
            bytes,
        }
    }

    pub(crate) fn finish(mut self) -> Entry {
        // Only its length counts towards `maxSpoolBytes`.
        self.bytes.shrink_to_fit();
        Entry {
            header: self.header,
            bytes: self.bytes.into(),
            records_start: self.records_start,
        }
    }
}

impl Entry {
    pub(crate) fn decode(bytes: Vec<u8>) -> Result<Self> {
        let line = bytes
            .split_inclusive(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        let header: Header = serde_json::from_slice(line)?;
        if header.version > VERSION {
            return Err(Error::stop("a newer receiver plugin wrote it; upgrade"));
        }
        Ok(Self {
            header,
            records_start: line.len(),
            bytes: bytes.into(),
        })
    }

    /// What it counts towards `maxSpoolBytes`.
    pub(crate) fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(crate) fn into_cursor(self, position: u64) -> RecordCursor {
        let origin = match &self.header.producer {
            Some(Producer { id, seq }) => format!("request {seq} of {id}"),
            None => format!("request {position}"),
        };
        RecordCursor::new(
            self.bytes.slice(self.records_start..),
            self.header.framing,
            origin,
            self.header.received,
        )
    }
}
