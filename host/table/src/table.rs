//! The handle through which a table is read and changed.

use std::sync::{Arc, Mutex};

use hydrant_base::error::Result;
use hydrant_storage::Storage;

use crate::log::format::FORMAT_VERSION;
use crate::log::{Log, StoredCommit, features, kernel};
use crate::transaction::{Commit, Transaction};
use crate::upkeep::UpkeepState;
use crate::{Add, Rejects, Snapshot, StoredSource};

/// A table that may not exist yet. The jobs of one process share it, so that they never race for a commit.
pub struct Table {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) log: Log,
    /// Held by whichever of the table's jobs is doing its upkeep, so that they do it once between them.
    pub(crate) upkeep: Mutex<UpkeepState>,
}

impl Table {
    /// Reads and creates nothing.
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        Self {
            log: Log::new(storage.clone()),
            storage,
            upkeep: Mutex::default(),
        }
    }

    pub fn location(&self) -> &str {
        self.storage.location()
    }

    /// The newest version. Fails if the table does not exist.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.log.must_exist(self.try_snapshot()?)
    }

    /// The newest version, if the table exists.
    pub fn try_snapshot(&self) -> Result<Option<Arc<Snapshot>>> {
        self.log.newest()
    }

    /// The newest version, for work that an outage must not end.
    pub fn snapshot_with_retries(&self) -> Result<Arc<Snapshot>> {
        self.log.must_exist(self.try_snapshot_with_retries()?)
    }

    /// The same, if the table exists.
    pub fn try_snapshot_with_retries(&self) -> Result<Option<Arc<Snapshot>>> {
        self.storage.backoff().retry(|| self.try_snapshot())
    }

    /// The newest version, for work that changes the table's files without a commit.
    pub(crate) fn writable_snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self.snapshot()?;
        features::check_writable(&snapshot).map_err(|error| error.at(self.location()))?;
        Ok(snapshot)
    }

    /// Runs a [`Transaction`] on a table that must exist.
    pub(crate) fn commit(
        &self,
        mut plan: impl FnMut(&Snapshot) -> Result<Option<Commit>>,
    ) -> Result<Arc<Snapshot>> {
        Transaction::begin(&self.log).run(|snapshot| plan(self.log.must_exist(snapshot)?))
    }

    /// The same for a change that cannot know its own work by its effect. The plan is not asked again once a try has
    /// landed. Returns the commit's version, or `None` if the plan gave none.
    pub(crate) fn commit_once(
        &self,
        mut plan: impl FnMut(&Snapshot) -> Result<Option<Commit>>,
    ) -> Result<Option<u64>> {
        let id = uuid::Uuid::new_v4().to_string();
        let mut tried = None;
        self.commit(|snapshot| {
            if let Some(version) = tried
                && version <= snapshot.version
                && StoredCommit::read_required(&*self.storage, version)?.own_info()["id"] == id
            {
                return Ok(None);
            }
            let mut commit = plan(snapshot)?;
            tried = commit.as_mut().map(|commit| {
                commit.info["version"] = FORMAT_VERSION.into();
                commit.info["id"] = id.as_str().into();
                snapshot.version + 1
            });
            Ok(commit)
        })?;
        Ok(tried)
    }

    pub fn live_files(&self, snapshot: &Snapshot) -> Result<Vec<Add>> {
        kernel::live_files(&*self.storage, snapshot.version)
    }

    pub fn source(&self, id: &str) -> StoredSource<'_> {
        StoredSource::new(self, id)
    }

    pub fn rejects(&self) -> Rejects<'_> {
        Rejects::new(&*self.storage)
    }

    /// Fails if a commit of this process is known to be gone. A store that cannot be asked just now tells nothing.
    pub fn check_own_commits(&self) -> Result<()> {
        if let Err(error) = self.log.own_commits.check_all(&*self.storage) {
            tracing::warn!("the last commits could not be read back: {error}");
        }
        self.log.own_commits.check_none_lost()
    }
}
