//! Where recent batches stand. The board only reports: no decision is ever based on it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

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
pub(crate) struct BatchStatus {
    pub(crate) status: Status,
    pub(crate) partitions: BTreeSet<Partition>,
}

#[derive(Clone, Default)]
pub(crate) struct StatusBoard(Arc<Mutex<Batches>>);

#[derive(Default)]
struct Batches {
    statuses: BTreeMap<Txid, BatchStatus>,
    /// Oldest first.
    completed: VecDeque<Txid>,
    changes: u64,
    /// The last txid that was staged, and since when.
    open: Option<(Txid, Instant)>,
}

impl StatusBoard {
    pub(crate) fn post(
        &self,
        txid: Txid,
        status: Status,
        partitions: impl IntoIterator<Item = Partition>,
    ) {
        self.change().statuses.insert(
            txid,
            BatchStatus {
                status,
                partitions: partitions.into_iter().collect(),
            },
        );
        if status == Status::Completed {
            self.change().completed.push_back(txid);
        }
        if status == Status::Current {
            let open = &mut self.lock().open;
            *open = open
                .filter(|(open, _)| *open == txid)
                .or(Some((txid, Instant::now())));
        }
    }

    /// How many batches are final, and not yet in the table.
    pub(crate) fn in_limbo(&self) -> usize {
        let batches = self.lock();
        let newest_first = batches.statuses.values().rev();
        let unstored = newest_first.take_while(|batch| batch.status != Status::Completed);
        unstored
            .filter(|batch| batch.status == Status::Limbo)
            .count()
    }

    /// The staged batch, and how long it has been waiting to become final.
    pub(crate) fn open(&self) -> Option<(Txid, Duration)> {
        let batches = self.lock();
        let is_open = |txid| {
            batches
                .statuses
                .get(txid)
                .is_some_and(|batch| batch.status == Status::Current)
        };
        batches
            .open
            .as_ref()
            .filter(|(txid, _)| is_open(txid))
            .map(|(txid, since)| (*txid, since.elapsed()))
    }

    /// Marks those of the txids that are in limbo as in the table.
    pub(crate) fn complete(&self, txids: impl IntoIterator<Item = Txid>) {
        let Batches {
            statuses,
            completed,
            ..
        } = &mut *self.change();
        for txid in txids {
            if let Some(batch) = statuses
                .get_mut(&txid)
                .filter(|batch| batch.status == Status::Limbo)
            {
                batch.status = Status::Completed;
                completed.push_back(txid);
            }
        }
        for old in completed.drain(..completed.len().saturating_sub(COMPLETED_KEPT)) {
            statuses.remove(&old);
        }
    }

    pub(crate) fn clear(&self) {
        let mut batches = self.change();
        batches.statuses.clear();
        batches.completed.clear();
    }

    pub(crate) fn batch(&self, txid: Txid) -> Option<BatchStatus> {
        self.lock().statuses.get(&txid).cloned()
    }

    /// Everything, unless nothing has changed since the call that left `seen_changes`.
    pub(crate) fn snapshot_if_changed(
        &self,
        seen_changes: &mut Option<u64>,
    ) -> Option<BTreeMap<Txid, BatchStatus>> {
        let batches = self.lock();
        (seen_changes.replace(batches.changes) != Some(batches.changes))
            .then(|| batches.statuses.clone())
    }

    fn change(&self) -> MutexGuard<'_, Batches> {
        let mut batches = self.lock();
        batches.changes += 1;
        batches
    }

    fn lock(&self) -> MutexGuard<'_, Batches> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
