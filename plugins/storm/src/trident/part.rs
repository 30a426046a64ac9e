//! One partition's share of one attempt at a batch, and how its body divides into records.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::status::Txid;

/// The content type of a body in which each record follows its length, as 4 bytes, big-endian.
pub(crate) const LENGTH_PREFIXED: &str = "application/vnd.hydrant.records";

/// The size of a host's batch, so that one large part is parsed on all cores.
const LINES_BYTES: usize = 512 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Framing {
    Lines,
    LengthPrefixed,
}

/// Tells a repeated request from another one under the same `seq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PartHeader {
    pub(crate) seq: u64,
    pub(crate) txid: Txid,
    pub(crate) attempt: u64,
    pub(crate) checksum: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) header: PartHeader,
    pub(crate) framing: Framing,
    /// In epoch milliseconds: the `source.time` of its records.
    pub(crate) received: i64,
    #[serde(skip)]
    pub(crate) body: Bytes,
}

impl Framing {
    /// Cuts the next record, or the next block of whole lines, off a body. `None` if a length passes its end.
    pub(crate) fn split(self, body: &[u8]) -> Option<(&[u8], &[u8])> {
        match self {
            Self::Lines => {
                let line_end = body.get(LINES_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
                Some(body.split_at(line_end.map_or(body.len(), |found| LINES_BYTES + found + 1)))
            }
            Self::LengthPrefixed => {
                let (length, rest) = body.split_first_chunk()?;
                rest.split_at_checked(u32::from_be_bytes(*length) as usize)
            }
        }
    }

    /// The offset of the first length that passes the body's end.
    pub(crate) fn first_fault(self, body: &[u8]) -> Option<usize> {
        let mut rest = body;
        while !rest.is_empty() {
            let Some((_, after)) = self.split(rest) else { return Some(body.len() - rest.len()) };
            rest = after;
        }
        None
    }
}
