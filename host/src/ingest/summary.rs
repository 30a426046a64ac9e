//! What a run has committed.

use std::time::{Duration, Instant};

use hydrant_base::reject::{Counters, RejectCounts};
use hydrant_table::SegmentChange;
use hydrant_values::time::Millis;

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub counters: Counters,
    pub rejects: RejectCounts,
    pub rows_written: u64,
    /// What a replace did to each of its segments, in order.
    pub replaced: Vec<SegmentChange>,
    pub files_written: u64,
    pub commits: u64,
    /// From each flush until it was in the table.
    pub commit_time: Duration,
    pub last_commit: Option<Instant>,
    /// As it is stored, so rounded down to the query granularity.
    pub newest_event: Option<Millis>,
}
