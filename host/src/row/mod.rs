//! Turns records into rows. Every record ends in exactly one counter, and one that is not stored whole is a reject.

mod coerce;
pub mod key;
mod plan;
mod reader;
mod reject;
mod shaper;

pub use plan::Plan;
pub use reader::{BatchReader, Outlet};
pub use reject::{Counters, Reject, Stored, Tally};

use crate::time::Millis;

/// One record, ready to be rolled up.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// The start of its segment.
    pub segment: Millis,
    /// Its time and dimensions, as [`key`] spells them.
    pub key: Vec<u8>,
    /// The bits of each metric's long or double.
    pub measures: Vec<Option<u64>>,
}
