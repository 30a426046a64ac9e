//! Decides which files to merge and which to drop, and when.

mod compact;
mod maintenance;

pub use compact::{Thoroughness, compact, split_spanning};
pub use maintenance::Maintenance;

use crate::{Garbage, Inventory, Stop, Table};
use hydrant_base::error::Result;
use hydrant_values::time::{self, Millis};

/// Deletes data files that have been out of use for `age`, the log's expired part, and perhaps old rejects.
pub fn vacuum(
    table: &Table,
    age: Millis,
    reject_age: Option<Millis>,
    stop: Stop<'_>,
) -> Result<Garbage> {
    // Each is tried whatever becomes of the others, since on a full disk only some can succeed.
    let rejects = reject_age.map_or(Ok(Garbage::new()), |age| {
        table.expire_rejects(time::now() - age, stop)
    });
    let (log, files) = (table.clean_log(stop), table.vacuum(time::now() - age, stop));
    Ok([files?, rejects?, log?].concat())
}

/// Drops the segments that ended longer ago than `age`.
fn drop_expired(table: &Table, inventory: &mut Inventory, age: Millis) -> Result<()> {
    let snapshot = table.snapshot()?;
    inventory.catch_up(table, &snapshot)?;
    let (granularity, horizon) = (
        snapshot.definition()?.segment_granularity,
        time::now() - age,
    );
    let is_expired =
        |(_, last): (Millis, Millis)| last < horizon && granularity.bucket(last).end <= horizon;
    let expired: Vec<_> = inventory
        .files()
        .filter(|file| file.segments.is_some_and(is_expired))
        .cloned()
        .collect();
    if expired.is_empty() {
        return Ok(());
    }
    let rows = hydrant_base::text::counted(expired.iter().map(|file| file.rows).sum(), "row");
    tracing::info!(
        "dropping {rows} of segments that ended before {}, as the retention says",
        time::to_iso(horizon)
    );
    table.swap_files(inventory, &expired, None)
}
