//! The Delta table, and the only home of Arrow, Parquet and the Delta kernel.
//!
//! Every change goes through one loop: check its preconditions on version N, and create N+1. A
//! source's position is in the same commit as its rows, so either both are there or neither is.

mod actions;
mod admission;
mod arrays;
mod checkpoint;
mod columns;
mod commit;
mod data_file;
mod definition;
mod domains;
mod exclusive;
mod features;
mod intervals;
mod inventory;
mod kernel;
mod lock;
mod log_cleanup;
mod merger;
mod names;
mod overwrites;
mod owner;
mod properties;
mod provenance;
mod rejects;
mod replace;
mod rewrite;
mod scan;
mod segment_change;
mod segments;
mod snapshot;
mod source_state;
mod statistics;
#[cfg(test)]
mod tests;
pub mod upkeep;
mod vacuum;

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

pub use actions::Add;
pub use columns::{Column, Schema};
#[cfg(feature = "simulation")]
pub use commit::{Precondition, WAIVED};
pub use data_file::{DataFile, FULL_FILE_BYTES};
pub use inventory::{Inventory, LiveFile};
pub use lock::SourceLock;
pub use owner::{Claimant, Delivery, Owner, Published};
pub use replace::Replace;
pub use rewrite::MergeLimits;
pub use segment_change::SegmentChange;
pub use snapshot::Snapshot;
pub use source_state::{SourceInfo, SourceState};
pub use statistics::Statistics;
pub use vacuum::Garbage;

use hydrant_base::error::{Error, Result};
use hydrant_base::sync::locked;
use hydrant_storage::Storage;
use hydrant_values::time::Millis;

/// Asked between the steps of long work, and fails once that should be given up.
pub type Stop<'a> = &'a (dyn Fn() -> Result<()> + Sync);

pub struct Table {
    storage: Arc<dyn Storage>,
    /// The newest version that was seen, or `None` before there is any. Held through a commit.
    newest: Mutex<Option<Arc<Snapshot>>>,
    own_commits: overwrites::OwnCommits,
    log_checkpointer: Mutex<Option<JoinHandle<()>>>,
    /// Held by whichever of the table's jobs is doing its upkeep, so that they do it once between them.
    pub upkeep: Mutex<UpkeepState>,
}

#[derive(Default)]
pub struct UpkeepState {
    pub inventory: Inventory,
    /// When it was, and from what age it deleted rejects.
    pub last_vacuum: Option<(Instant, Millis)>,
}

impl Table {
    /// Reads and creates nothing.
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        Self {
            storage,
            newest: Mutex::default(),
            own_commits: Default::default(),
            log_checkpointer: Mutex::default(),
            upkeep: Mutex::default(),
        }
    }

    pub fn location(&self) -> &str {
        self.storage.location()
    }

    /// The newest version, if the table exists.
    pub fn try_snapshot(&self) -> Result<Option<Arc<Snapshot>>> {
        let mut newest = locked(&self.newest);
        self.refresh(&mut newest)?;
        Ok(newest.clone())
    }

    /// The same for work that an outage must not end.
    pub fn awaited_snapshot(&self) -> Result<Option<Arc<Snapshot>>> {
        self.storage.backoff().retry(|| self.try_snapshot())
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.try_snapshot()?.ok_or_else(|| self.missing())
    }

    fn missing(&self) -> Error {
        Error::failed("there is no table here; a table's path is DATA_DIR/DATA_SOURCE")
            .at(self.location())
    }
}

impl Drop for Table {
    /// A short run must finish the log checkpoint that it started, or a table of short runs would never get one.
    fn drop(&mut self) {
        let _ = locked(&self.log_checkpointer).take().map(JoinHandle::join);
    }
}
