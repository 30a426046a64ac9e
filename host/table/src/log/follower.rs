//! Keeps the newest version of a table up to date, and writes log checkpoints of it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use hydrant_base::error::{Error, Result};
use hydrant_base::sync::{locked, release_freed_memory};
use hydrant_storage::Storage;

use super::overwrites::OwnCommits;
use super::{Snapshot, StoredCommit, kernel};
use crate::names;

/// What this process knows of a table's log.
pub struct Log {
    pub storage: Arc<dyn Storage>,
    pub own_commits: OwnCommits,
    /// The newest version that was seen, or `None` before there is any.
    newest: Mutex<Option<Arc<Snapshot>>>,
    checkpoint_writer: Mutex<Option<JoinHandle<()>>>,
}

impl Log {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        Self {
            storage,
            own_commits: OwnCommits::default(),
            newest: Mutex::default(),
            checkpoint_writer: Mutex::default(),
        }
    }

    pub fn newest(&self) -> Result<Option<Arc<Snapshot>>> {
        let mut newest = self.lock();
        self.refresh(&mut newest)?;
        Ok(newest.clone())
    }

    /// The newest version that was seen. A transaction holds it throughout.
    pub fn lock(&self) -> MutexGuard<'_, Option<Arc<Snapshot>>> {
        locked(&self.newest)
    }

    /// Brings a snapshot up to date.
    pub fn refresh(&self, snapshot: &mut Option<Arc<Snapshot>>) -> Result<()> {
        let storage = &*self.storage;
        self.own_commits.check_old(storage)?;
        if let Some(known) = snapshot {
            let mut newest = known.clone();
            while let Some(commit) = StoredCommit::read(storage, newest.version + 1)? {
                newest = Arc::new(Snapshot::after(Some(&newest), commit));
            }
            // The next commit is also absent if it has expired, or if the table was deleted and made again.
            // Old commits expire in order, so while the known one is there, no later one has expired.
            if known.checksum.is_some()
                && known.checksum == StoredCommit::read_checksum(storage, known.version)?
            {
                *known = newest;
                return Ok(());
            }
            self.own_commits.check_all(storage)?;
        }
        *snapshot = None;
        if self.exists()? {
            let mut loaded = kernel::load(storage, None)?;
            loaded.checksum = StoredCommit::read_checksum(storage, loaded.version)?;
            *snapshot = Some(Arc::new(loaded));
        }
        Ok(())
    }

    /// Turns the lack of a snapshot into an error for the user.
    pub fn must_exist<S>(&self, snapshot: Option<S>) -> Result<S> {
        snapshot.ok_or_else(|| {
            Error::failed("there is no table here; a table's path is DATA_DIR/DATA_SOURCE")
                .at(self.storage.location())
        })
    }

    /// A checkpoint only makes opening faster, so it is written beside the commits and may fail.
    pub fn start_checkpoint(&self, snapshot: Arc<Snapshot>) {
        let mut writer = locked(&self.checkpoint_writer);
        if writer.as_ref().is_none_or(JoinHandle::is_finished) {
            let storage = self.storage.clone();
            *writer = Some(std::thread::spawn(move || {
                if let Err(error) = kernel::write_log_checkpoint(&*storage, &snapshot) {
                    tracing::warn!("no log checkpoint was written: {error}");
                }
                release_freed_memory();
            }));
        }
    }

    /// Waits for the one that is being written, if any.
    pub fn await_checkpoint(&self) {
        let _ = locked(&self.checkpoint_writer).take().map(JoinHandle::join);
    }

    fn exists(&self) -> Result<bool> {
        // These two spare a long log from being listed.
        if self.storage.exists(&names::commit(0))?
            || self.storage.exists(names::LAST_LOG_CHECKPOINT)?
        {
            return Ok(true);
        }
        let files = self.storage.list(names::LOG)?;
        Ok(files
            .iter()
            .any(|file| file.name.starts_with(|c: char| c.is_ascii_digit())))
    }
}

impl Drop for Log {
    /// A short run must finish the log checkpoint that it started, or a table of short runs would never get one.
    fn drop(&mut self) {
        self.await_checkpoint();
    }
}
