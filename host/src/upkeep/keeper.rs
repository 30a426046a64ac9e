//! The upkeep that goes on beside a running job.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError};

use super::{Thoroughness, compact, drop_expired, vacuum};
use crate::error::Result;
use crate::spec::Tuning;
use crate::sync::contained;
use crate::table::{self, Inventory, Means, Table};

const VACUUM_PERIOD: Duration = Duration::from_secs(3600);
/// What failed once will most likely fail again, and must not fill the log.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub struct Keeper<'a> {
    pub table: &'a Table,
    pub tuning: &'a Tuning,
    pub means: Means<'a>,
    pub failures: &'a AtomicU64,
}

impl Keeper<'_> {
    /// Works at once, after each nudge and every hour, until the sender is dropped. No failure here stops the job.
    pub fn serve(&self, nudges: Receiver<()>) {
        let mut inventory = Inventory::default();
        let (mut next_merge, mut next_vacuum) = (Instant::now(), Instant::now());
        loop {
            if Instant::now() >= next_merge && !self.attempt(|| self.merge(&mut inventory)) {
                next_merge = Instant::now() + PAUSE_AFTER_FAILURE;
            }
            if Instant::now() >= next_vacuum {
                self.attempt(|| self.vacuum());
                next_vacuum = Instant::now() + VACUUM_PERIOD;
            }
            if nudges.recv_deadline(next_vacuum) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
    }

    fn merge(&self, inventory: &mut Inventory) -> Result<()> {
        self.tuning.retention.map(|age| drop_expired(self.table, inventory, age)).transpose()?;
        compact(self.table, inventory, Thoroughness::Tiers, self.means)
    }

    fn vacuum(&self) -> Result<()> {
        let age = table::retention(&*self.table.head()?).removed_files;
        vacuum(self.table, age, Some(self.tuning.reject_retention), self.means.stop).map(drop)
    }

    /// Whether all is well.
    fn attempt(&self, work: impl FnOnce() -> Result<()>) -> bool {
        let is_stopping = || (self.means.stop)().is_err();
        let failure = (!is_stopping()).then(|| contained(work).err()).flatten().filter(|_| !is_stopping());
        if let Some(error) = &failure {
            self.failures.fetch_add(1, Ordering::Relaxed);
            tracing::warn!("upkeep failed, and will be tried again: {error}");
        }
        failure.is_none()
    }
}
