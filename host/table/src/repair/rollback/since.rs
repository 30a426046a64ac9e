//! What the commits after a version have done that neither snapshot shows.

use std::collections::BTreeSet;

use hydrant_base::error::Result;

use crate::log::StoredCommit;
use crate::rejects::RejectDomain;
use crate::{Rejects, Snapshot, SourceState, Table};

#[derive(Default)]
pub struct Since {
    added_rejects: BTreeSet<String>,
    removed_rejects: BTreeSet<String>,
    /// For each source that had no position yet: the one from which it has started, in the order of the commits.
    pub starts: Vec<(String, SourceState)>,
}

impl Since {
    pub fn read(table: &Table, then: &Snapshot, now: &Snapshot) -> Result<Self> {
        let mut since = Self::default();
        let old_states = then.sources()?;
        let mut started = BTreeSet::from_iter(
            old_states
                .iter()
                .filter(|(_, it)| it.sequence > 0)
                .map(|(id, _)| id.clone()),
        );
        StoredCommit::for_each(&*table.storage, then.version + 1..=now.version, |commit| {
            let set = commit.domains();
            since
                .added_rejects
                .extend(Rejects::committed_pending(&set)?);
            since
                .removed_rejects
                .extend(RejectDomain::of(&set)?.removed.into_keys());
            for (id, state) in set.sources()?.into_iter().filter(|(_, it)| it.sequence > 0) {
                if started.insert(id.clone()) && state.counters.records.total() == 0 {
                    since.starts.push((id, state));
                }
            }
            Ok(())
        })?;
        // A file is named as pending from its commit on, so these are older.
        since.added_rejects = &since.added_rejects - &Rejects::committed_pending(then)?;
        let removed_before = RejectDomain::of(then)?.removed;
        since
            .removed_rejects
            .retain(|name| !removed_before.contains_key(name));
        Ok(since)
    }

    /// The files that are rejects now, and were not yet then.
    pub fn new_rejects(&self, table: &Table, now: &Snapshot) -> Result<Vec<String>> {
        let files = table.rejects().files(now)?.into_keys();
        Ok(files
            .filter(|name| self.added_rejects.contains(name))
            .collect())
    }

    /// The files that were rejects then, and that a repair has removed.
    pub fn removed_rejects(&self) -> Vec<String> {
        self.removed_rejects
            .difference(&self.added_rejects)
            .cloned()
            .collect()
    }
}
