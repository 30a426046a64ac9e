//! The table's live files, kept up to date from the log's new commits alone.

use std::collections::BTreeMap;

use super::actions::{self, Action, Add};
use super::segments::segments_of;
use super::{Snapshot, Table, kernel, names};
use hydrant_base::error::Result;
use hydrant_values::time::{Granularity, Millis};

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
    pub segments: Option<(Millis, Millis)>,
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
    pub fn segment(&self) -> Option<Millis> {
        self.segments
            .filter(|(first, last)| first == last)
            .map(|(first, _)| first)
    }
}

impl Inventory {
    pub fn files(&self) -> impl Iterator<Item = &LiveFile> {
        self.files.values()
    }

    /// Whether a file is still live, with the same rows.
    pub fn has(&self, file: &LiveFile) -> bool {
        self.files
            .get(&file.add.path)
            .is_some_and(|live| live.add.deletion_vector == file.add.deletion_vector)
    }

    pub fn is_at(&self, snapshot: &Snapshot) -> bool {
        self.version == Some(snapshot.version)
    }

    pub fn catch_up(&mut self, table: &Table, snapshot: &Snapshot) -> Result<()> {
        let (storage, granularity) = (
            &*table.storage,
            snapshot.stored_definition()?.segment_granularity,
        );
        let entry = |add: Add| (add.path.clone(), LiveFile::new(add, granularity));
        while let Some(next) = self.version.map(|known| known + 1)
            && snapshot
                .version
                .checked_sub(next)
                .is_some_and(|behind| behind < MAX_REPLAY)
            && let Some(bytes) = storage
                .backoff()
                .retry(|| storage.read(&names::commit(next)))?
        {
            let (mut added, mut removed) = (Vec::new(), Vec::new());
            for action in actions::decode(storage, next, &bytes)? {
                match action {
                    Action::Add(add) => added.push(entry(add)),
                    Action::Remove(remove) => removed.push(remove.path),
                    _ => {}
                }
            }
            removed
                .iter()
                .for_each(|path| drop(self.files.remove(path)));
            self.files.extend(added);
            self.version = Some(next);
        }
        if !self.is_at(snapshot) {
            self.files = kernel::live_files(storage, snapshot.version)?
                .into_iter()
                .map(entry)
                .collect();
            self.version = Some(snapshot.version);
        }
        Ok(())
    }
}

impl Table {
    pub fn inventory(&self, snapshot: &Snapshot) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        inventory.catch_up(self, snapshot).map(|()| inventory)
    }
}
