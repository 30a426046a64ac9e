//! Drops old segments.

use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_values::time::{self, Millis};

use super::swap::{Swap, swap_files};
use crate::{Inventory, LiveFile, Table};

/// How long a job keeps what it has stored.
#[derive(Clone, Copy)]
pub struct Retention {
    /// From a segment's end. `None` keeps them all.
    pub segments: Option<Millis>,
    pub rejects: RejectRetention,
}

/// From what age reject files are deleted. `None` keeps them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RejectRetention {
    /// For a file whose records are all in the table, but for a cell.
    pub partial: Option<Millis>,
    /// For any other.
    pub unstored: Option<Millis>,
}

impl RejectRetention {
    pub fn of_all(age: Option<Millis>) -> Self {
        Self {
            partial: age,
            unstored: age,
        }
    }
}

/// Drops the segments that ended longer ago than `age`.
pub fn drop_expired(table: &Table, inventory: &mut Inventory, age: Millis) -> Result<()> {
    let snapshot = table.snapshot()?;
    inventory.catch_up(table, &snapshot)?;
    let granularity = snapshot.definition()?.segment_granularity;
    let horizon = time::now() - age;
    let is_expired = |file: &&LiveFile| {
        file.segments
            .is_some_and(|(_, last)| last < horizon && granularity.bucket(last).end <= horizon)
    };
    let expired: Vec<_> = inventory.files().filter(is_expired).cloned().collect();
    if expired.is_empty() {
        return Ok(());
    }
    let rows = counted(expired.iter().map(|file| file.rows).sum(), "row");
    tracing::info!(
        "dropping {rows} of segments that ended before {}, as the retention says",
        time::to_iso(horizon)
    );
    swap_files(table, inventory, &expired, Swap::Dropped)
}
