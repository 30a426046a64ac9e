//! Where in time the table's rows lie, by their files' statistics wherever those tell.

use std::collections::BTreeMap;
use std::ops::Range;

use hydrant_base::error::Result;
use hydrant_engine::{Role, TIME_COLUMN};
use hydrant_values::time::{Granularity, Millis, STORABLE};

use crate::{Add, Column, Inventory, Scan, Snapshot, Table};

/// The rows of one segment.
#[derive(Clone, Copy, Debug, Default)]
pub struct SegmentSize {
    pub files: u64,
    pub rows: u64,
    pub bytes: u64,
}

/// By each segment's start. Files that lie in no one segment are under `None`.
pub fn segment_sizes(
    table: &Table,
    snapshot: &Snapshot,
) -> Result<BTreeMap<Option<Millis>, SegmentSize>> {
    let mut segments = BTreeMap::<_, SegmentSize>::new();
    for file in Inventory::of(table, snapshot)?.files() {
        let size = segments.entry(file.segment()).or_default();
        size.files += 1;
        size.rows += file.rows;
        if file.add.stats.is_none() {
            for rows in Scan::all_rows(table, &[time_column()]).open(&file.add)? {
                size.rows += rows?.times.len() as u64;
            }
        }
        size.bytes += file.add.size;
    }
    Ok(segments)
}

/// Tells whether one version of the table has rows at given times.
pub struct StoredTimes<'a> {
    table: &'a Table,
    files: Vec<Add>,
}

impl<'a> StoredTimes<'a> {
    /// Of the newest version. A table that does not exist has none.
    pub fn read(table: &'a Table) -> Result<Self> {
        let files = match table.try_snapshot_with_retries()? {
            Some(snapshot) => table.live_files(&snapshot)?,
            None => Vec::new(),
        };
        Ok(Self { table, files })
    }

    pub fn any_within(&self, times: &Range<Millis>) -> Result<bool> {
        for file in self
            .files
            .iter()
            .filter(|file| overlap(&times_of(file), times))
        {
            if file
                .times()
                .is_some_and(|held| times.contains(held.start()))
            {
                return Ok(true);
            }
            for rows in Scan::all_rows(self.table, &[time_column()]).open(file)? {
                if rows?.times.iter().any(|time| times.contains(time)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// The starts of the first and the last segment that a file has rows in, if its statistics say.
pub fn segments_of(file: &Add, granularity: Granularity) -> Option<(Millis, Millis)> {
    let times = file.times()?;
    let start = |time: &Millis| {
        STORABLE
            .contains(time)
            .then(|| granularity.bucket(*time).start)
    };
    start(times.start()).zip(start(times.end()))
}

pub fn time_column() -> Column {
    Column {
        name: TIME_COLUMN.into(),
        stored_name: TIME_COLUMN.into(),
        role: Role::Time,
        helpers: Vec::new(),
    }
}

/// All time, if the log does not say.
pub fn times_of(file: &Add) -> Range<Millis> {
    file.times().map_or(STORABLE, |times| {
        *times.start()..times.end().saturating_add(1)
    })
}

pub fn overlap(a: &Range<Millis>, b: &Range<Millis>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
