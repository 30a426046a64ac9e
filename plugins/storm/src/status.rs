//! Where recent batches stand. The board only reports: no decision is ever based on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use hydrant_topology::Status;
use serde::{Deserialize, Serialize};

/// Enough to look back over several minutes of a busy topology.
const COMPLETED_KEPT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Txid(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Partition(pub(crate) u32);

impl Txid {
    pub(crate) fn follows(self, earlier: Txid) -> bool {
        earlier.0.checked_add(1) == Some(self.0)
    }
}

impl fmt::Display for Txid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// All the parts of one txid share a status.
#[derive(Clone, Debug)]
pub(crate) struct Standing {
    pub(crate) status: Status,
    pub(crate) partitions: BTreeSet<Partition>,
}

#[derive(Clone, Default)]
pub(crate) struct Board(Arc<Mutex<BTreeMap<Txid, Standing>>>);

impl Board {
    pub(crate) fn post(&self, txid: Txid, status: Status, partitions: impl IntoIterator<Item = Partition>) {
        self.lock().insert(txid, Standing { status, partitions: partitions.into_iter().collect() });
    }

    /// Marks this txid and all before it as in the table.
    pub(crate) fn complete_through(&self, txid: Txid) {
        let mut batches = self.lock();
        let mut completed = 0;
        for (_, standing) in batches.range_mut(..=txid) {
            standing.status = Status::Completed;
            completed += 1;
        }
        for _ in COMPLETED_KEPT..completed {
            batches.pop_first();
        }
    }

    pub(crate) fn standing(&self, txid: Txid) -> Option<Standing> {
        self.lock().get(&txid).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Txid, Standing>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
