//! The table's live files, kept up to date from the log's new commits alone.

use std::collections::BTreeMap;

use hydrant_base::error::Result;
use hydrant_values::time::{Granularity, Millis};

use crate::log::{StoredCommit, kernel};
use crate::segments::segments_of;
use crate::{Add, Definition, Snapshot, Table};

/// Past this many commits behind, a log checkpoint is the quicker way.
const MAX_REPLAY: u64 = 200;

#[derive(Default)]
pub struct Inventory {
    /// `None` until it has been taken.
    version: Option<u64>,
    files: BTreeMap<String, LiveFile>,
}

#[derive(Clone)]
pub struct LiveFile {
    pub add: Add,
    pub rows: u64,
    /// The starts of its first and its last segment, if its statistics say.
    pub(crate) segments: Option<(Millis, Millis)>,
}

impl LiveFile {
    fn new(add: Add, granularity: Granularity) -> Self {
        Self {
            rows: add.rows(),
            segments: segments_of(&add, granularity),
            add,
        }
    }

    /// `None` for another program's file that may lie in several.
    pub(crate) fn segment(&self) -> Option<Millis> {
        self.segments
            .filter(|(first, last)| first == last)
            .map(|(first, _)| first)
    }
}

impl Inventory {
    pub fn of(table: &Table, snapshot: &Snapshot) -> Result<Self> {
        let mut inventory = Self::default();
        inventory.catch_up(table, snapshot)?;
        Ok(inventory)
    }

    /// For a reader that outlives its table, which may be deleted and made again. `known` is the version that this was
    /// last brought to.
    pub fn follow(&mut self, table: &Table, known: &Snapshot, newest: &Snapshot) -> Result<()> {
        if known.checksum.is_none()
            || known.checksum != StoredCommit::read_checksum(&*table.storage, known.version)?
        {
            *self = Self::default();
        }
        self.catch_up(table, newest)
    }

    pub fn files(&self) -> impl Iterator<Item = &LiveFile> {
        self.files.values()
    }

    /// Whether a file is still live, with the same rows.
    pub(crate) fn has(&self, file: &LiveFile) -> bool {
        self.files
            .get(&file.add.path)
            .is_some_and(|live| live.add.deletion_vector == file.add.deletion_vector)
    }

    pub(crate) fn is_at(&self, snapshot: &Snapshot) -> bool {
        self.version == Some(snapshot.version)
    }

    pub(crate) fn catch_up(&mut self, table: &Table, snapshot: &Snapshot) -> Result<()> {
        let storage = &*table.storage;
        let granularity = Definition::of(snapshot)?.segment_granularity;
        let entry = |add: Add| (add.path.clone(), LiveFile::new(add, granularity));
        while let Some(known) = self.version
            && (1..=MAX_REPLAY).contains(&snapshot.version.saturating_sub(known))
            && let Some(commit) = StoredCommit::read_with_retries(storage, known + 1)?
        {
            for removed in commit.removed() {
                self.files.remove(&removed.path);
            }
            self.files.extend(commit.added().cloned().map(entry));
            self.version = Some(commit.version);
        }
        if !self.is_at(snapshot) {
            let files = kernel::live_files(storage, snapshot.version)?;
            self.files = files.into_iter().map(entry).collect();
            self.version = Some(snapshot.version);
        }
        Ok(())
    }
}
