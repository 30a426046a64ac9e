//! Changes what is stored. Each change is planned on one version, and lands in one commit or not at all.
//!
//! | Module | Changes | Beside running sources |
//! |---|---|---|
//! | `rows` | Deletes or edits the rows that match | Yes |
//! | `migration` | All rows, the columns and the definition | No |
//! | `replay` | Rejects into rows | Yes |
//! | `rollback` | Rows, positions, counters and rejects | No |
//! | `purge` | Whatever else still holds a deleted value | Yes |
//!
//! A repair holds a lock, to which compaction gives way, so that the files it works on stay. Safety does not rest on
//! that: its commit checks what it has read, and if that has changed it is planned again.

mod migration;
mod purge;
mod replay;
mod rollback;
mod rows;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use hydrant_base::error::{Error, Kind, Result};
use hydrant_base::sync::parallel_map;
use hydrant_storage::LockOutcome;
pub use migration::{ColumnChange, Migration, MigrationReport};
pub use purge::{Purge, Purged};
pub use replay::{Replayed, last_reread, replay_generation};
pub use rollback::{Input, Rollback, RollbackPlan, SourceRollback};
pub use rows::{Action, RowChange, RowReport};

use crate::sources::this_process;
use crate::{MergeLimits, Snapshot, SourceLock, Table};

const LOCK: &str = "_hydrant/repair.lock";
/// Each further try needs another writer to have changed the same files again.
const MAX_TRIES: usize = 20;

/// What a repair works with.
#[derive(Clone, Copy)]
pub struct Repair<'a> {
    pub table: &'a Table,
    /// If not, it only makes its plan.
    pub is_confirmed: bool,
    pub limits: MergeLimits<'a>,
    pub threads: usize,
    /// Hears what is being done, and how many of how many steps of that are done.
    pub on_progress: &'a (dyn Fn(&'static str, u64, u64) + Sync),
}

/// Held until it is dropped.
pub struct RepairLock {
    _held: Box<dyn Send + Sync>,
}

/// Keeps compaction and other repairs away.
pub fn lock(table: &Table) -> Result<RepairLock> {
    match table.storage.lock(LOCK, &this_process(), false)? {
        LockOutcome::Acquired(held) => Ok(RepairLock { _held: held }),
        LockOutcome::HeldByOther { holder } => Err(Error::fenced(format!(
            "another repair ({holder}) is under way; wait for its end"
        ))
        .at(table.location())),
    }
}

pub(crate) fn is_under_way(table: &Table) -> Result<bool> {
    Ok(table
        .storage
        .backoff()
        .retry(|| table.storage.holder(LOCK))?
        .is_some())
}

/// Plans a change again for as long as it fails with the kind `Retry`, as it does if what it rests on has changed.
pub fn with_retries<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..MAX_TRIES {
        match attempt() {
            Err(error) if error.kind == Kind::Retry => tracing::info!("{error}; trying again"),
            outcome => return outcome,
        }
    }
    attempt()
}

fn changed_meanwhile(what: &str) -> Error {
    Error::new(
        Kind::Retry,
        format!("another writer has changed {what} meanwhile"),
    )
}

/// For a change that no source may run beside. It adds to those that are held.
fn lock_sources(
    table: &Table,
    snapshot: &Snapshot,
    held: &mut BTreeMap<String, SourceLock>,
) -> Result<()> {
    let mut ids = snapshot.sources()?;
    ids.retain(|id, _| !held.contains_key(id));
    for id in ids.into_keys() {
        let source = table.source(&id);
        let lock = source
            .lock(false)
            .map_err(|error| match source.lock_holder() {
                Ok(Some(holder)) => {
                    let problem =
                        format!("the source \"{id}\" is running as {holder}; stop it first");
                    Error::fenced(problem).at(table.location())
                }
                _ => error,
            })?;
        held.insert(id, lock);
    }
    Ok(())
}

impl Repair<'_> {
    /// Works on the items side by side, and reports each as a step.
    fn each<T: Send, R: Send>(
        &self,
        task: &'static str,
        items: Vec<T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (count, done) = (items.len() as u64, AtomicU64::new(0));
        (self.on_progress)(task, 0, count);
        parallel_map(items, self.threads, |item| {
            (self.limits.stop)()?;
            let result = work(item);
            (self.on_progress)(task, done.fetch_add(1, Ordering::Relaxed) + 1, count);
            result
        })
    }
}
