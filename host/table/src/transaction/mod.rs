//! The one loop through which every change is made: plan a commit on version N, and create N+1.
//!
//! A change is a *plan*: a function from the newest snapshot to a [`Commit`]. The loop asks it again
//! after anything but plain success, about whatever is newest then. So a plan must
//!
//! - check there what its commit rests on, and fail or adapt if another writer has changed that;
//! - answer `None` when it finds its own work, since an error does not mean that nothing was written.
//!
//! Slow work, such as writing data files, is best done before: the other writers of this process wait for the plan.
//! The loop itself checks that the table is writable, that it allows the actions, and that no vacuum has deleted
//! the commit's new files. A new kind of change is an [`Operation`] and a plan for `Table::commit`;
//! `upkeep::swap` is a short example.

mod commit;
pub mod precondition;
pub mod vacuum_cutoff;

use std::sync::{Arc, MutexGuard};

use bytes::Bytes;
pub use commit::{Commit, Operation};
use hydrant_base::error::Result;
use hydrant_storage::{Backoff, Created};
use hydrant_values::time::{self, Millis};

use crate::log::{Log, Snapshot, StoredCommit, actions, domains, features};
use crate::names;

const COMMITS_PER_LOG_CHECKPOINT: u64 = 100;

/// One change, from its first try until it is in the log or has failed.
pub struct Transaction<'a> {
    log: &'a Log,
    newest: MutexGuard<'a, Option<Arc<Snapshot>>>,
    backoff: Backoff,
    /// The last version that was said to be another writer's.
    last_taken: Option<u64>,
}

impl<'a> Transaction<'a> {
    /// Waits for any other transaction of this process.
    pub fn begin(log: &'a Log) -> Self {
        Self {
            log,
            newest: log.lock(),
            backoff: log.storage.backoff(),
            last_taken: None,
        }
    }

    /// Commits what `plan` makes of the newest version, which is `None` before the table exists, and returns the result.
    pub fn run(
        mut self,
        mut plan: impl FnMut(Option<&Snapshot>) -> Result<Option<Commit>>,
    ) -> Result<Arc<Snapshot>> {
        loop {
            let refreshed_at = time::now();
            if let Err(error) = self.log.refresh(&mut self.newest) {
                self.backoff.wait_after(error)?;
                continue;
            }
            self.check_writable()?;
            let Some(mut commit) = plan(self.newest.as_deref())? else {
                return self.log.must_exist(self.newest.clone());
            };
            self.check_and_complete(&mut commit)?;
            if let Some(after) = self.try_write(commit, refreshed_at)? {
                return Ok(after);
            }
        }
    }

    fn check_writable(&self) -> Result<()> {
        self.log.own_commits.check_none_lost()?;
        let Some(snapshot) = &*self.newest else {
            return Ok(());
        };
        features::check_writable(snapshot).map_err(|error| error.at(self.log.storage.location()))
    }

    /// Makes the checks that hold for every commit, and decides whether a log checkpoint follows.
    fn check_and_complete(&self, commit: &mut Commit) -> Result<()> {
        let Some(snapshot) = &*self.newest else {
            return Ok(());
        };
        vacuum_cutoff::check(snapshot, commit.oldest_new_file)?;
        features::check_allows(snapshot, &commit.actions)
            .map_err(|error| error.at(self.log.storage.location()))?;
        let is_due = self
            .next_version()
            .is_multiple_of(COMMITS_PER_LOG_CHECKPOINT);
        commit.wants_checkpoint |= is_due || snapshot.has_bare_checkpoint;
        if commit.wants_checkpoint {
            // The new checkpoint is made from the last, which another engine may have written without them.
            domains::restate(snapshot, &mut commit.actions);
        }
        Ok(())
    }

    /// `None` unless the commit is surely in the log.
    fn try_write(&mut self, commit: Commit, refreshed_at: Millis) -> Result<Option<Arc<Snapshot>>> {
        let storage = &self.log.storage;
        let version = self.next_version();
        let name = names::commit(version);
        let wants_checkpoint = commit.wants_checkpoint;
        let actions = commit.into_actions();
        let bytes = Bytes::from(actions::encode(&actions)?);
        match storage.create(&name, bytes.clone()) {
            // A host that slept for days may have written a version that had expired, where nobody reads.
            Ok(Created::Yes) if time::now() - refreshed_at > time::HOUR => *self.newest = None,
            Ok(Created::Yes) => {
                let after = self.record(StoredCommit::new(version, &bytes, actions));
                if wants_checkpoint {
                    self.log.start_checkpoint(after.clone());
                }
                return Ok(Some(after));
            }
            Ok(Created::NameTaken) if self.last_taken == Some(version) => {
                self.backoff.wait_after(storage.taken_but_absent(&name))?;
            }
            Ok(Created::NameTaken) => self.last_taken = Some(version),
            Err(error) => self.backoff.wait_after(error)?,
        }
        Ok(None)
    }

    /// Makes a commit that has landed the newest version.
    fn record(&mut self, commit: StoredCommit) -> Arc<Snapshot> {
        self.log.own_commits.note(&commit);
        let mut after = Snapshot::after(self.newest.as_deref(), commit);
        after.has_bare_checkpoint = false;
        self.newest.insert(Arc::new(after)).clone()
    }

    fn next_version(&self) -> u64 {
        self.newest
            .as_ref()
            .map_or(0, |snapshot| snapshot.version + 1)
    }
}
