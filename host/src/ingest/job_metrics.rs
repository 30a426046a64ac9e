//! How a job is doing, for other threads to watch.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hydrant_storage::spool::Spool;
use hydrant_table::PluginVersions;

use super::Summary;
use crate::source::{Call, Metrics};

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
pub struct JobMetrics {
    pub summary: Mutex<Summary>,
    pub phase: Mutex<Phase>,
    /// When the flush in flight was made.
    pub publishing_since: Mutex<Option<Instant>>,
    pub spool: Mutex<Option<Arc<Spool>>>,
    /// A call that the plugin should have come back from.
    pub overrun: Mutex<Option<Call>>,
    pub rows_passed_over: AtomicU64,
    pub upkeep_failures: AtomicU64,
    /// Of the whole table, as upkeep last measured it, and what this job has added since.
    pub reject_bytes: AtomicU64,
    pub of_plugin: Metrics,
    pub plugins: PluginVersions,
}
