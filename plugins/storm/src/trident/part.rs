//! One partition's share of one attempt at a batch.

use bytes::Bytes;
use hydrant_listener::Framing;
use serde::{Deserialize, Serialize};

use crate::status::Txid;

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
