//! What a run has committed.

use crate::row::{Counters, Tally};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub counters: Counters,
    pub rejects: Tally,
    pub rows_written: u64,
    pub rows_replaced: u64,
    pub files_written: u64,
    pub commits: u64,
}
