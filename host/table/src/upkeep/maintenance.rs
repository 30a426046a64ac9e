//! The upkeep that goes on beside a running job.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError};
use hydrant_base::error::Result;
use hydrant_base::sync::{catch_panic, locked};

use super::retention::drop_expired;
use super::{CompactionMode, RejectRetention, Retention, compact, vacuum};
use crate::{Inventory, MergeLimits, Table};

const VACUUM_PERIOD: Duration = Duration::from_secs(3600);
/// What failed once will most likely fail again, and must not fill the log.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// What the jobs of one table share.
#[derive(Default)]
pub struct UpkeepState {
    pub inventory: Inventory,
    /// When it was, and from what age it deleted rejects.
    last_vacuum: Option<(Instant, RejectRetention)>,
}

pub struct Maintenance<'a> {
    pub table: &'a Table,
    pub retention: Retention,
    pub limits: MergeLimits<'a>,
    pub failures: &'a AtomicU64,
    /// Set to the size of the table's rejects after each vacuum.
    pub reject_bytes: &'a AtomicU64,
}

impl Maintenance<'_> {
    /// Works at once, after each commit that it hears of and every hour, until the sender is dropped. No failure here stops the job.
    pub fn serve(&self, commits: Receiver<()>) {
        let (mut next_merge, mut next_vacuum) = (Instant::now(), Instant::now());
        loop {
            if Instant::now() >= next_merge && !self.attempt(|| self.merge()) {
                next_merge = Instant::now() + PAUSE_AFTER_FAILURE;
            }
            if Instant::now() >= next_vacuum {
                self.attempt(|| self.vacuum().and(self.measure_rejects()));
                next_vacuum = Instant::now() + VACUUM_PERIOD;
            }
            if commits.recv_deadline(next_vacuum) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
    }

    fn merge(&self) -> Result<()> {
        let inventory = &mut locked(&self.table.upkeep).inventory;
        if let Some(age) = self.retention.segments {
            drop_expired(self.table, inventory, age)?;
        }
        compact(self.table, inventory, CompactionMode::Levels, self.limits)
    }

    fn vacuum(&self) -> Result<()> {
        let mut shared = locked(&self.table.upkeep);
        let reject_age = self.retention.rejects;
        // Another of the table's jobs has just done the same.
        if shared
            .last_vacuum
            .is_some_and(|(last, age)| last.elapsed() < VACUUM_PERIOD / 2 && age == reject_age)
        {
            return Ok(());
        }
        shared.last_vacuum = Some((Instant::now(), reject_age));
        let age = self
            .table
            .snapshot()?
            .properties()
            .file_retention()
            .map_err(|error| error.at(self.table.location()))?;
        vacuum(self.table, age, reject_age, self.limits.stop).map(drop)
    }

    fn measure_rejects(&self) -> Result<()> {
        let bytes = self.table.rejects().bytes(&*self.table.snapshot()?)?;
        self.reject_bytes.store(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Whether all is well.
    fn attempt(&self, work: impl FnOnce() -> Result<()>) -> bool {
        let is_stopping = || (self.limits.stop)().is_err();
        if !is_stopping()
            && let Err(error) = catch_panic(work)
            && !is_stopping()
        {
            self.failures.fetch_add(1, Ordering::Relaxed);
            tracing::warn!("upkeep failed, and will be tried again: {error}");
            return false;
        }
        true
    }
}
