//! Rolled-up rows in memory: their keys, and each metric's state.

use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_base::vector::Vectors;
use hydrant_values::columns::{BATCH_ROWS, Column, all_rows};
use hydrant_values::time::Millis;

use crate::aggregators::{Aggregator, Assignment};
use crate::group_table::{GroupTable, KeyedRow};
use crate::key::{KeyReader, Keys};
use crate::{Grouping, Layout, Rows, StoredType};

/// A batch of rows with long texts or large sketches ends at this size. That also keeps Arrow's 32-bit offsets in range.
const BATCH_BYTES: usize = 16 << 20;
/// The first allocations of the table's buffers, and of each aggregator's.
const EMPTY_BYTES: usize = 512;
const EMPTY_AGGREGATOR_BYTES: usize = 128;

pub struct Groups {
    layout: Arc<Layout>,
    table: GroupTable,
    aggregators: Vec<Box<dyn Aggregator>>,
}

/// What the metrics' columns of a batch hold.
#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    Records,
    State,
    /// For each metric, whether it is state.
    Either(&'a [bool]),
}

/// A batch on its way into one or several [`Groups`].
pub(crate) struct Incoming<'a> {
    pub keys: &'a Keys,
    pub metrics: &'a [Vec<Column<'a>>],
    pub stage: Stage<'a>,
}

impl Groups {
    pub(crate) fn new(layout: Arc<Layout>) -> Self {
        let aggregators = layout
            .aggregates
            .iter()
            .map(|aggregate| aggregate.aggregator())
            .collect();
        Self {
            layout,
            table: GroupTable::default(),
            aggregators,
        }
    }

    pub fn count(&self) -> usize {
        self.table.keys.count()
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        let states = self
            .aggregators
            .iter()
            .map(|it| EMPTY_AGGREGATOR_BYTES + it.bytes());
        EMPTY_BYTES + self.table.bytes() + states.sum::<usize>()
    }

    pub(crate) fn add(
        &mut self,
        incoming: &Incoming<'_>,
        rows: &[KeyedRow],
        grouping: Grouping,
    ) -> Result<()> {
        let assignments = match grouping {
            Grouping::Off => self.table.add_each(incoming.keys, rows),
            Grouping::ToStore | Grouping::ToShow => self.table.assign(incoming.keys, rows),
        };
        self.grow();
        if grouping != Grouping::ToStore || self.has_room(incoming, &assignments) {
            self.aggregate(incoming, &assignments)
        } else {
            rows.iter()
                .try_for_each(|row| self.add_with_care(incoming, *row))
        }
    }

    /// As [`Segment::add_repeats`](crate::Segment::add_repeats).
    pub(crate) fn add_repeats(
        &mut self,
        incoming: &Incoming<'_>,
        distinct: &[KeyedRow],
        rows: &[u32],
        keys: &[u32],
    ) -> Result<bool> {
        let firsts = self.table.assign(incoming.keys, distinct);
        self.grow();
        let assign = |(&row, &key): (&u32, &u32)| Assignment {
            row,
            group: firsts[key as usize].group,
        };
        let assignments = Vec::from_iter(rows.iter().zip(keys).map(assign));
        let fits =
            self.layout.grouping != Grouping::ToStore || self.has_room(incoming, &assignments);
        if fits {
            self.aggregate(incoming, &assignments)?;
        }
        Ok(fits)
    }

    /// A key whose sum would pass 64 bits goes on in another row, so that totals stay exact.
    #[cold]
    fn add_with_care(
        &mut self,
        incoming: &Incoming<'_>,
        KeyedRow { row, key, hash }: KeyedRow,
    ) -> Result<()> {
        let key = incoming.keys.get(key);
        let mut group = self.table.find_or_add(Vectors::PORTABLE, key, hash);
        if !self.has_room(incoming, &[Assignment { row, group }]) {
            group = self.table.continue_group(group, key, hash);
            self.grow();
        }
        self.aggregate(incoming, &[Assignment { row, group }])
    }

    fn grow(&mut self) {
        let count = self.count();
        self.aggregators
            .iter_mut()
            .for_each(|aggregator| aggregator.grow(count));
    }

    fn has_room(&self, incoming: &Incoming<'_>, assignments: &[Assignment]) -> bool {
        let mut metrics = self.aggregators.iter().zip(incoming.metrics);
        metrics.all(|(aggregator, columns)| aggregator.has_room(columns, assignments))
    }

    fn aggregate(&mut self, incoming: &Incoming<'_>, assignments: &[Assignment]) -> Result<()> {
        let metrics = self.aggregators.iter_mut().zip(incoming.metrics);
        for (index, (aggregator, columns)) in metrics.enumerate() {
            match incoming.stage {
                Stage::State => aggregator.merge(columns, assignments)?,
                Stage::Either(is_state) if is_state[index] => {
                    aggregator.merge(columns, assignments)?
                }
                Stage::Records | Stage::Either(_) => aggregator.update(columns, assignments)?,
            }
        }
        Ok(())
    }

    /// Hands all groups on, a batch at a time, in the form in which other [`Groups`] take them in.
    pub(crate) fn drain(
        self,
        to: &Layout,
        grouping: Grouping,
        mut take: impl FnMut(&Incoming<'_>, &[KeyedRow]) -> Result<()>,
    ) -> Result<()> {
        let keys = &self.table.keys;
        let mut rest = &all_rows(self.count())[..];
        while !rest.is_empty() {
            let groups = self.next_batch(&mut rest, BATCH_ROWS);
            let numbered = (0..groups.len() as u32).zip(groups.iter().copied());
            let rows = to.keyed(keys, numbered, grouping);
            take(
                &Incoming {
                    keys,
                    metrics: &self.states(groups),
                    stage: Stage::State,
                },
                &rows,
            )?;
        }
        Ok(())
    }

    pub(crate) fn merge(self, other: Self) -> Result<Self> {
        let (mut larger, smaller) = if self.count() >= other.count() {
            (self, other)
        } else {
            (other, self)
        };
        let (layout, grouping) = (larger.layout.clone(), larger.layout.grouping);
        smaller.drain(&layout, grouping, |incoming, rows| {
            larger.add(incoming, rows, grouping)
        })?;
        Ok(larger)
    }

    /// The same for groups that have no key in common. No more rows can be added afterwards.
    pub(crate) fn append(mut self, other: Self) -> Result<Self> {
        other.drain(&self.layout.clone(), Grouping::Off, |incoming, rows| {
            self.add(incoming, rows, Grouping::Off)
        })?;
        Ok(self)
    }

    #[inline]
    pub fn time(&self, group: u32) -> Millis {
        self.table.keys.time(group)
    }

    /// The groups' numbers, by time and then by arrival.
    pub fn by_time(&self) -> Vec<u32> {
        let mut groups = all_rows(self.count());
        if !groups.is_sorted_by_key(|&group| self.time(group)) {
            let mut timed: Vec<_> = groups
                .iter()
                .map(|&group| (self.time(group), group))
                .collect();
            // They mostly come in long runs, which a stable sort only merges.
            timed.sort_by_key(|(time, _)| *time);
            groups = timed.into_iter().map(|(_, group)| group).collect();
        }
        groups
    }

    /// Takes as many groups off the front as make one batch, up to `max_rows`.
    pub fn next_batch<'g>(&self, groups: &mut &'g [u32], max_rows: usize) -> &'g [u32] {
        let sketches: Vec<_> = (self.layout.aggregates.iter().zip(&self.aggregators))
            .filter(|(aggregate, _)| aggregate.stored_type() == StoredType::Bytes)
            .map(|(_, aggregator)| aggregator)
            .collect();
        let mut bytes = 0;
        let has_room = |group: &&u32| {
            let had_room = bytes < BATCH_BYTES;
            bytes += self.table.keys.range(**group).len();
            bytes += sketches
                .iter()
                .map(|it| it.bytes_of(**group))
                .sum::<usize>();
            had_room
        };
        let count = groups
            .iter()
            .take(max_rows.min(BATCH_ROWS))
            .take_while(has_room)
            .count();
        groups.split_off(..count).unwrap_or_default()
    }

    /// The dimensions of one batch of groups.
    pub fn keys(&self, groups: &[u32]) -> KeyReader<'_> {
        KeyReader::new(&self.table.keys, groups)
    }

    /// One batch of groups as they are shown, with one column for each metric.
    pub fn finished_rows(&self, groups: &[u32], dimensions: &[StoredType]) -> Rows<'_> {
        let metrics = self.aggregators.iter().map(|it| vec![it.finish(groups)]);
        let mut keys = self.keys(groups);
        Rows {
            times: groups.iter().map(|&group| self.time(group)).collect(),
            dimensions: dimensions
                .iter()
                .map(|it| keys.next_dimension().to_column(*it))
                .collect(),
            metrics: metrics.collect(),
        }
    }

    /// One metric of one batch of groups, as a query computes with it: a sketch's image, or else its finished value.
    pub fn results(&self, groups: &[u32], metric: usize) -> Column<'_> {
        let aggregator = &self.aggregators[metric];
        match self.layout.aggregates[metric].stored_type() {
            StoredType::Bytes => aggregator.state(groups).swap_remove(0),
            _ => aggregator.finish(groups),
        }
    }

    /// The stored columns of each metric, for one batch of groups.
    pub fn states(&self, groups: &[u32]) -> Vec<Vec<Column<'_>>> {
        self.aggregators
            .iter()
            .map(|aggregator| aggregator.state(groups))
            .collect()
    }
}
