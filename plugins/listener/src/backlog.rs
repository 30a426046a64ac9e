//! Counts the bytes that were acknowledged and are not in the table yet.

use std::sync::atomic::{AtomicU64, Ordering};

use hydrant_plugin::Progress;

/// The spooling side adds to it, and the firehose takes from it after each commit.
pub struct Backlog {
    bytes: AtomicU64,
    limit: u64,
}

impl Backlog {
    /// `limit` is the config's `maxSpoolBytes`.
    pub fn new(limit: u64) -> Self {
        Self {
            bytes: AtomicU64::new(0),
            limit,
        }
    }

    /// How many bytes wait now.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// How many may wait before senders are turned away.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// More than a run can leave in the spool, so that only a rollback makes a [`LongReplay`](crate::LongReplay).
    pub fn replayed_at_once(&self) -> u64 {
        self.limit.saturating_mul(2).max(64 << 20)
    }

    /// Counts bytes that were accepted.
    pub fn add(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Counts bytes that wait no longer.
    pub fn remove(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// The progress of a firehose that is at a boundary. Asking for a commit at half full lets it land before senders
    /// are turned away.
    pub fn progress_at_boundary(&self, has_uncommitted: bool) -> Progress {
        if has_uncommitted && self.bytes() > self.limit / 2 {
            Progress::COMMIT_NOW
        } else {
            Progress::BOUNDARY
        }
    }
}
