//! What a run has committed, and how it is doing.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::plugin::Metrics;
use crate::row::{Counters, Tally};
use crate::spool::Spool;
use crate::time::Millis;

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub counters: Counters,
    pub rejects: Tally,
    pub rows_written: u64,
    pub rows_replaced: u64,
    pub files_written: u64,
    pub commits: u64,
    /// From each cut until it was in the table.
    pub commit_time: Duration,
    pub last_commit: Option<Instant>,
    /// As it is stored, so rounded down to the query granularity.
    pub newest_event: Option<Millis>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Starting,
    Standby,
    Connected,
    Reconnecting,
    Ended,
}

/// What other threads may watch of a job.
#[derive(Default)]
pub struct Vitals {
    pub summary: Mutex<Summary>,
    pub phase: Mutex<Phase>,
    /// When the cut in flight was made.
    pub publishing_since: Mutex<Option<Instant>>,
    pub spool: Mutex<Option<Arc<Spool>>>,
    pub upkeep_failures: AtomicU64,
    pub of_plugin: Metrics,
}
