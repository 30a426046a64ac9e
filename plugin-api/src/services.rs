//! The host's services, which any thread may call until the firehose is closed.

use std::collections::VecDeque;
use std::sync::Arc;

use abi_stable::std_types::{RSlice, Tuple2};
use hydrant_abi::{HostBox, metric};

use crate::{Error, Result};

/// A durable log in the table's storage, for a source that cannot be read again.
///
/// Append input before acknowledging it. On `connect`, rebuild your state from the checkpoint and
/// [`replay`](Self::replay). Raise [`Commit::spool_floor`](crate::Commit::spool_floor) past the
/// entries whose records were handed over. Positions rise, with gaps.
#[derive(Clone)]
pub struct Spool {
    pub(crate) host: Arc<HostBox>,
    pub(crate) floor: u64,
}

/// One entry of the [`Spool`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpoolEntry {
    /// Where it lies.
    pub position: u64,
    /// What was appended.
    pub bytes: Vec<u8>,
}

impl Spool {
    /// Returns the entry's position once it is durable. After an error, acknowledge nothing and
    /// return that error from the firehose's next call.
    pub fn append(&self, entry: &[u8]) -> Result<u64> {
        self.append_all(&[entry])
    }

    /// Stores up to 65,536 entries in one write, all or none, at consecutive positions. Returns the first.
    pub fn append_all(&self, entries: &[impl AsRef<[u8]>]) -> Result<u64> {
        let entries: Vec<RSlice<'_, u8>> =
            entries.iter().map(|entry| entry.as_ref().into()).collect();
        self.host
            .spool_append(entries.as_slice().into())
            .into_result()
            .map_err(Error::from_abi)
    }

    /// The entries from the floor that was stored with the checkpoint.
    pub fn replay(&self) -> impl Iterator<Item = Result<SpoolEntry>> + use<> {
        self.read(self.floor)
    }

    /// The entries at and after a position, fetched a few at a time.
    pub fn read(&self, from: u64) -> impl Iterator<Item = Result<SpoolEntry>> + use<> {
        let host = self.host.clone();
        let mut next = Some(from);
        let mut fetched = VecDeque::new();
        std::iter::from_fn(move || {
            if fetched.is_empty() {
                let entries = match host.spool_read(next.take()?).into_result() {
                    Ok(entries) => entries,
                    Err(failure) => return Some(Err(Error::from_abi(failure))),
                };
                next = entries.last().map(|last| last.position + 1);
                fetched = entries.into_iter().collect();
            }
            fetched.pop_front().map(|entry| {
                Ok(SpoolEntry {
                    position: entry.position,
                    bytes: entry.bytes.to_vec(),
                })
            })
        })
    }
}

/// Labelled gauges and counters. Name them in `snake_case`, and keep the label values few.
#[derive(Clone)]
pub struct Metrics {
    pub(crate) host: Arc<HostBox>,
}

impl Metrics {
    /// Sets a gauge.
    pub fn gauge(&self, name: &str, labels: &[(&str, &str)], value: f64) {
        self.report(metric::GAUGE, name, labels, value);
    }

    /// Adds to a counter. End its name in `_total`, or `/metrics` shows it as untyped.
    pub fn count(&self, name: &str, labels: &[(&str, &str)], amount: u64) {
        self.report(metric::COUNTER, name, labels, amount as f64);
    }

    fn report(&self, kind: u32, name: &str, labels: &[(&str, &str)], value: f64) {
        let labels: Vec<_> = labels
            .iter()
            .map(|&(label, value)| Tuple2(label.into(), value.into()))
            .collect();
        self.host
            .metric(kind, name.into(), labels.as_slice().into(), value);
    }
}
