//! Rows in memory, in which those with one key are one row. Each worker has its own, and they merge before they are written.

mod aggregate;
mod segment;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
pub use segment::Segment;

use hydrant_spec::{Aggregate, ColumnType};
use hydrant_transform::{Outlet, Row};
use hydrant_values::time::Millis;

/// What the tables that will be merged have in common.
pub struct Layout {
    /// Each with the place of its first measure.
    aggregates: Vec<(usize, Aggregate)>,
    measures: usize,
    has_texts: bool,
    only_sums_longs: bool,
    rolls_up: bool,
    hasher: RandomState,
}

impl Layout {
    pub fn new(aggregates: Vec<Aggregate>, rolls_up: bool) -> Arc<Self> {
        let mut measures = 0;
        let has_texts = aggregates
            .iter()
            .any(|aggregate| aggregate.column_type == ColumnType::String);
        let placed = |aggregate: Aggregate| {
            measures += aggregate.width();
            (measures - aggregate.width(), aggregate)
        };
        Arc::new(Self {
            only_sums_longs: aggregates.len() <= 64
                && aggregates.iter().all(|it| *it == Aggregate::COUNT),
            aggregates: aggregates.into_iter().map(placed).collect(),
            measures,
            has_texts,
            rolls_up,
            hasher: RandomState::default(),
        })
    }
}

pub struct Rollup {
    layout: Arc<Layout>,
    segments: Vec<Segment>,
    by_start: HashMap<Millis, usize>,
    /// The segment of the last row.
    recent: usize,
    bytes: usize,
}

impl Rollup {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            layout,
            segments: Vec::new(),
            by_start: HashMap::default(),
            recent: 0,
            bytes: 0,
        }
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Leaves this empty.
    pub fn take_segments(&mut self) -> Vec<Segment> {
        std::mem::replace(self, Self::new(self.layout.clone())).segments
    }

    fn turn_to(&mut self, start: Millis) {
        self.recent = *self.by_start.entry(start).or_insert_with(|| {
            self.segments.push(Segment::new(start, self.layout.clone()));
            self.bytes += Segment::EMPTY_BYTES;
            self.segments.len() - 1
        });
    }
}

impl Outlet for Rollup {
    #[inline]
    fn row(&mut self, row: &Row) {
        if self
            .segments
            .get(self.recent)
            .is_none_or(|segment| segment.start != row.segment)
        {
            self.turn_to(row.segment);
        }
        let segment = &mut self.segments[self.recent];
        segment.records += 1;
        self.bytes =
            self.bytes
                .wrapping_add_signed(segment.add(&row.key, &row.measures, &row.texts));
    }
}
