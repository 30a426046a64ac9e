//! Which segment each data file belongs to, by its statistics.

use std::collections::BTreeMap;

use super::actions::Add;
use super::replace::time_column;
use super::{Snapshot, Table};
use hydrant_base::error::Result;
use hydrant_values::time::{self, Granularity, Millis};

/// The rows of one segment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub files: u64,
    pub rows: u64,
    pub bytes: u64,
}

impl Table {
    /// By each segment's start. Files that lie in no one segment are under `None`.
    pub fn segments(&self, snapshot: &Snapshot) -> Result<BTreeMap<Option<Millis>, Extent>> {
        let mut segments = BTreeMap::<_, Extent>::new();
        for file in self.inventory(snapshot)?.files() {
            let extent = segments.entry(file.segment()).or_default();
            extent.files += 1;
            extent.rows += file.rows;
            if file.add.stats.is_none() {
                self.read_rows(&file.add, &[time_column()], |_| extent.rows += 1)?;
            }
            extent.bytes += file.add.size;
        }
        Ok(segments)
    }
}

/// The starts of the first and the last segment that a file has rows in, if its statistics say.
pub fn segments_of(file: &Add, granularity: Granularity) -> Option<(Millis, Millis)> {
    let times = file.times()?;
    let start = |time: &Millis| {
        time::STORABLE
            .contains(time)
            .then(|| granularity.bucket(*time).start)
    };
    start(times.start()).zip(start(times.end()))
}
