//! What changes the machine, and how that is written in the spool: a line of JSON, then a part's body.

use bytes::Bytes;
use hydrant_plugin::{Error, Result};
use serde::{Deserialize, Serialize};

use super::part::Part;
use crate::status::{Partition, Txid};

const VERSION: u32 = 1;

/// What a sender says to open a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) sink: String,
    pub(crate) lineage: String,
    pub(crate) deployment: String,
    pub(crate) started: u64,
    pub(crate) partition: Partition,
    pub(crate) partitions: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Opened {
        hello: Hello,
        session: String,
    },
    Staged {
        partition: Partition,
        part: Part,
    },
    Sealed {
        txid: Txid,
    },
    /// From `hydrant reset`: the next part is a first contact.
    Reset {
        keep_staged: bool,
    },
}

#[derive(Serialize, Deserialize)]
struct Entry<E> {
    version: u32,
    event: E,
}

impl Event {
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let mut entry = serde_json::to_vec(&Entry {
            version: VERSION,
            event: self,
        })?;
        entry.push(b'\n');
        if let Self::Staged { part, .. } = self {
            entry.extend_from_slice(&part.body);
        }
        Ok(entry)
    }

    pub(crate) fn decode(entry: Bytes) -> Result<Self> {
        let line_end =
            memchr::memchr(b'\n', &entry).ok_or_else(|| Error::stop("it has no header"))?;
        let Entry { version, event } =
            serde_json::from_slice::<Entry<serde_json::Value>>(&entry[..line_end])?;
        if version != VERSION {
            return Err(Error::stop(format!(
                "it has version {version}; upgrade the storm plugin"
            )));
        }
        let mut event = serde_json::from_value(event)?;
        if let Self::Staged { part, .. } = &mut event {
            part.body = entry.slice(line_end + 1..);
        }
        Ok(event)
    }
}
