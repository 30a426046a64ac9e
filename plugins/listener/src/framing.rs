//! How a body divides into records.

use bytes::Bytes;
use hydrant_plugin::Record;
use serde::{Deserialize, Serialize};

use crate::Reply;

/// The content type of a body in which each record follows its length, as 4 bytes, big-endian.
pub const LENGTH_PREFIXED: &str = "application/vnd.hydrant.records";

/// The size of a host's batch, so that one large body is parsed on all cores.
const LINES_BYTES: usize = 512 * 1024;

/// How records follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    /// One a line.
    #[default]
    Lines,
    /// Lines that are handed over together, since a quoted cell may run over several.
    Csv,
    /// As [`LENGTH_PREFIXED`] says.
    LengthPrefixed,
    /// The same, but each record is a JSON object, whatever the spec's format is.
    JsonObjects,
}

impl Framing {
    /// Adds a record of under 4 GiB to a length-prefixed body.
    pub fn push_prefixed(body: &mut Vec<u8>, record: &[u8]) {
        body.extend_from_slice(&(record.len() as u32).to_be_bytes());
        body.extend_from_slice(record);
    }

    /// A length-prefixed body of these records.
    pub fn prefixed_body(records: &[Vec<u8>]) -> Vec<u8> {
        let mut body = Vec::new();
        for record in records {
            Self::push_prefixed(&mut body, record);
        }
        body
    }

    /// Counts the records of a body, less empty lines. A length that passes the end gives a 400.
    pub fn count(self, body: &[u8]) -> Result<u64, Reply> {
        if matches!(self, Self::Lines | Self::Csv) {
            let mut start = 0;
            let is_filled = |&end: &usize| {
                !body[std::mem::replace(&mut start, end + 1)..end]
                    .trim_ascii()
                    .is_empty()
            };
            return Ok(memchr::memchr_iter(b'\n', body)
                .chain([body.len()])
                .filter(is_filled)
                .count() as u64);
        }
        let (mut rest, mut count) = (body, 0);
        while !rest.is_empty() {
            let offset = body.len() - rest.len();
            let cut_short = || {
                Reply::malformed(format!(
                    "the record at byte {offset} runs past the end of the body"
                ))
            };
            rest = self.split(rest).ok_or_else(cut_short)?.1;
            count += 1;
        }
        Ok(count)
    }

    /// Cuts the next record, or the next block of whole lines, off a body. `None` if a length passes its end.
    fn split(self, body: &[u8]) -> Option<(&[u8], &[u8])> {
        match self {
            Self::Lines => {
                let line_end = body
                    .get(LINES_BYTES..)
                    .and_then(|rest| memchr::memchr(b'\n', rest));
                Some(body.split_at(line_end.map_or(body.len(), |found| LINES_BYTES + found + 1)))
            }
            Self::Csv => Some((body, &[])),
            Self::LengthPrefixed | Self::JsonObjects => {
                let (length, rest) = body.split_first_chunk()?;
                rest.split_at_checked(u32::from_be_bytes(*length) as usize)
            }
        }
    }
}

/// Hands a body over, a record at a time.
#[derive(Default)]
pub struct RecordCursor {
    body: Bytes,
    framing: Framing,
    origin: String,
    received: i64,
    offset: usize,
    records_before: u64,
}

impl RecordCursor {
    /// `received` is in epoch milliseconds.
    pub fn new(body: Bytes, framing: Framing, origin: String, received: i64) -> Self {
        Self {
            body,
            framing,
            origin,
            received,
            offset: 0,
            records_before: 0,
        }
    }

    /// Whether all of the body has been handed over.
    pub fn is_exhausted(&self) -> bool {
        self.offset == self.body.len()
    }

    /// The next record, or block of lines.
    pub fn next_row(&mut self) -> hydrant_plugin::Result<Record<'_>> {
        let damaged = || hydrant_plugin::Error::stop(format!("{} is damaged", self.origin));
        let (bytes, rest) = self
            .framing
            .split(&self.body[self.offset..])
            .ok_or_else(damaged)?;
        self.offset = self.body.len() - rest.len();
        let (record, count) = match self.framing {
            Framing::Lines | Framing::Csv => (
                Record::lines(bytes),
                memchr::memchr_iter(b'\n', bytes).count() as u64,
            ),
            Framing::LengthPrefixed => (Record::new(bytes), 1),
            Framing::JsonObjects => (Record::json(bytes), 1),
        };
        let position = self.records_before + 1;
        self.records_before += count;
        Ok(record
            .origin(&self.origin)
            .position(position)
            .received_at(self.received))
    }
}
