//! Takes batches of rows, and sends each row to its segment.

use std::sync::Arc;

use foldhash::HashMap;
use hydrant_base::error::Result;
use hydrant_base::vector::vectorized;
use hydrant_values::time::{Granularity, Millis, STORABLE};

use crate::group_table::KeyedRow;
use crate::groups::{Incoming, Stage};
use crate::key::{KeyHasher, Keys};
use crate::repeats::Repeats;
use crate::{Aggregate, Rows, Segment};

/// What becomes of rows that have the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// They stay apart.
    Off,
    /// They are one row for as long as its metrics fit their stored types.
    ToStore,
    /// They are one row.
    ToShow,
}

impl Grouping {
    /// For a table's `rollup` flag.
    pub fn of_table(rolls_up: bool) -> Self {
        if rolls_up { Self::ToStore } else { Self::Off }
    }
}

/// What the roll-ups that will be merged have in common.
pub struct Layout {
    pub(crate) aggregates: Vec<Aggregate>,
    pub(crate) grouping: Grouping,
    segment_granularity: Granularity,
    /// How many may merge one segment.
    pub(crate) threads: usize,
    /// A segment is partitioned once it has more groups than this.
    pub(crate) partition_threshold: usize,
    hasher: KeyHasher,
}

impl Layout {
    pub fn new(
        aggregates: Vec<Aggregate>,
        grouping: Grouping,
        segment_granularity: Granularity,
        threads: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            aggregates,
            grouping,
            segment_granularity,
            threads,
            // Fewer are merged in about the time that it takes to divide them and start threads.
            partition_threshold: 1 << 17,
            hasher: KeyHasher::new(),
        })
    }

    /// Pairs each row with its key's index and hash.
    pub(crate) fn keyed(
        &self,
        keys: &Keys,
        rows: impl Iterator<Item = (u32, u32)>,
        grouping: Grouping,
    ) -> Vec<KeyedRow> {
        let mut keyed: Vec<_> = rows
            .map(|(row, key)| KeyedRow { row, key, hash: 0 })
            .collect();
        if grouping != Grouping::Off {
            let (keys, keyed) = (keys.view(), &mut keyed[..]);
            vectorized(
                #[inline(always)]
                move |_| {
                    for it in keyed {
                        it.hash = self.hasher.hash(keys, it.key);
                    }
                },
            );
        }
        keyed
    }
}

pub struct Rollup {
    layout: Arc<Layout>,
    segments: Vec<Segment>,
    by_start: HashMap<Millis, usize>,
    bytes: usize,
    /// Those of the last batch, kept for their room.
    keys: Keys,
    /// Only keys whose hashes leave the first number when divided by the second are taken.
    share: (u32, u32),
}

impl Rollup {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            layout,
            segments: Vec::new(),
            by_start: HashMap::default(),
            bytes: 0,
            keys: Keys::default(),
            share: (0, 1),
        }
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes in records, whose metrics' columns are the aggregators' input.
    pub fn update(&mut self, rows: &Rows<'_>, selection: &[u32]) -> Result<()> {
        self.add(rows, selection, Stage::Records)
    }

    /// Takes in stored rows, whose metrics' columns are the aggregators' state.
    pub fn merge(&mut self, rows: &Rows<'_>, selection: &[u32]) -> Result<()> {
        self.add(rows, selection, Stage::State)
    }

    /// Takes in rows that have state for some metrics, and input for the others.
    pub fn merge_or_update(
        &mut self,
        rows: &Rows<'_>,
        selection: &[u32],
        is_state: &[bool],
    ) -> Result<()> {
        self.add(rows, selection, Stage::Either(is_state))
    }

    /// Divides the keys into `count` shares, and takes only one of them until [`Rollup::take_segments`].
    pub fn restrict_to_share(&mut self, index: u32, count: u32) {
        self.share = (index, count);
    }

    /// Leaves this empty.
    pub fn take_segments(&mut self) -> Vec<Segment> {
        std::mem::replace(self, Self::new(self.layout.clone())).segments
    }

    fn add(&mut self, rows: &Rows<'_>, selection: &[u32], stage: Stage<'_>) -> Result<()> {
        let mut keys = std::mem::take(&mut self.keys);
        let grouping = self.layout.grouping;
        let repeats = match grouping {
            Grouping::Off => None,
            Grouping::ToStore | Grouping::ToShow => Repeats::find(rows, selection),
        };
        let encoded = repeats.as_ref().map_or(selection, |it| &it.first_rows);
        keys.encode(rows, encoded);
        let numbered = encoded.iter().copied().zip(0..encoded.len() as u32);
        let mut keyed = self.layout.keyed(&keys, numbered, grouping);
        let incoming = Incoming {
            keys: &keys,
            metrics: &rows.metrics,
            stage,
        };
        if let Some(repeats) = repeats {
            if self.layout.segment_granularity == Granularity::All && self.share.1 == 1 {
                let add =
                    |it: &mut Segment| it.add_repeats(&incoming, &keyed, selection, &repeats.keys);
                if self.change_segment(STORABLE.start, add)? {
                    self.keys = keys;
                    return Ok(());
                }
            }
            let repeat = |(&row, &key): (&u32, &u32)| KeyedRow {
                row,
                ..keyed[key as usize]
            };
            keyed = selection.iter().zip(&repeats.keys).map(repeat).collect();
        }
        if let (index, count @ 2..) = self.share {
            keyed.retain(|row| row.hash % count == index);
        }

        let time_of = |it: &KeyedRow| rows.times[it.row as usize];
        let mut rest = &mut keyed[..];
        let mut runs = 0;
        let (oldest, newest) = vectorized(
            #[inline(always)]
            |_| {
                rows.times
                    .iter()
                    .fold((Millis::MAX, Millis::MIN), |(min, max), it| {
                        (min.min(*it), max.max(*it))
                    })
            },
        );
        while let Some(first) = rest.first() {
            let segment = self.layout.segment_granularity.bucket(time_of(first));
            let length = if segment.contains(&oldest) && segment.contains(&newest) {
                rest.len()
            } else {
                rest.iter()
                    .take_while(|it| segment.contains(&time_of(it)))
                    .count()
                    .max(1)
            };
            let run;
            (run, rest) = rest.split_at_mut(length);
            self.change_segment(segment.start, |it| it.add(&incoming, run))?;
            runs += 1;
            if runs == 2 {
                // The rows jump between segments. Those of one key keep their order.
                rest.sort_by_key(time_of);
            }
        }
        self.keys = keys;
        Ok(())
    }

    fn change_segment<T>(
        &mut self,
        start: Millis,
        change: impl FnOnce(&mut Segment) -> Result<T>,
    ) -> Result<T> {
        let index = *self.by_start.entry(start).or_insert_with(|| {
            let segment = Segment::new(start, self.layout.clone());
            self.bytes += segment.bytes();
            self.segments.push(segment);
            self.segments.len() - 1
        });
        let segment = &mut self.segments[index];
        self.bytes -= segment.bytes();
        let outcome = change(segment);
        self.bytes += segment.bytes();
        outcome
    }
}
