//! The groups of one segment. Once they are many, they are partitioned by hash, so that threads can share the merging.

use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_base::sync::parallel_map;
use hydrant_values::time::Millis;

use crate::group_table::KeyedRow;
use crate::groups::Incoming;
use crate::{Grouping, Groups, Layout};

const PARTITIONS: usize = 8;

pub struct Segment {
    pub start: Millis,
    /// How many rows were given to it, before they were rolled up.
    pub records: u64,
    layout: Arc<Layout>,
    /// One, or [`PARTITIONS`].
    partitions: Vec<Groups>,
}

impl Segment {
    pub(crate) fn new(start: Millis, layout: Arc<Layout>) -> Self {
        Self {
            start,
            records: 0,
            partitions: vec![Groups::new(layout.clone())],
            layout,
        }
    }

    /// How many may share the work of merging and writing it.
    pub fn threads(&self) -> usize {
        self.layout.threads
    }

    pub(crate) fn bytes(&self) -> usize {
        self.partitions.iter().map(Groups::bytes).sum()
    }

    pub(crate) fn add(&mut self, incoming: &Incoming<'_>, rows: &[KeyedRow]) -> Result<()> {
        self.records += rows.len() as u64;
        self.distribute(incoming, rows)?;
        let is_shared = self.layout.threads > 1 && self.layout.grouping == Grouping::ToStore;
        if is_shared && self.partitions[0].count() > self.layout.partition_threshold {
            self.partition()?;
        }
        Ok(())
    }

    /// A shorter way for rows that share a few keys. `keys` has the index of each row's among the `distinct` ones. False
    /// if the rows have not been taken, and must go the long way.
    pub(crate) fn add_repeats(
        &mut self,
        incoming: &Incoming<'_>,
        distinct: &[KeyedRow],
        rows: &[u32],
        keys: &[u32],
    ) -> Result<bool> {
        let ([all], 1) = (&mut self.partitions[..], self.layout.threads) else {
            return Ok(false);
        };
        let are_taken = all.add_repeats(incoming, distinct, rows, keys)?;
        self.records += if are_taken { rows.len() as u64 } else { 0 };
        Ok(are_taken)
    }

    fn distribute(&mut self, incoming: &Incoming<'_>, rows: &[KeyedRow]) -> Result<()> {
        let grouping = self.layout.grouping;
        if let [all] = &mut self.partitions[..] {
            return all.add(incoming, rows, grouping);
        }
        let mut shares: [_; PARTITIONS] = std::array::from_fn(|_| Vec::with_capacity(rows.len()));
        for row in rows {
            shares[(row.hash >> (u32::BITS - PARTITIONS.ilog2())) as usize].push(*row);
        }
        let mut partitions = self.partitions.iter_mut().zip(shares);
        partitions.try_for_each(|(partition, share)| partition.add(incoming, &share, grouping))
    }

    fn partition(&mut self) -> Result<()> {
        if self.partitions.len() > 1 {
            return Ok(());
        }
        let all = self.partitions.remove(0);
        self.partitions
            .resize_with(PARTITIONS, || Groups::new(self.layout.clone()));
        all.drain(
            &self.layout.clone(),
            self.layout.grouping,
            |incoming, rows| self.distribute(incoming, rows),
        )
    }

    /// Makes one of several threads' rows for the same segment, so that a key is one row. `None` if there are none.
    pub fn merge(mut segments: Vec<Self>) -> Result<Option<Groups>> {
        let threads = segments.first().map_or(1, |segment| segment.layout.threads);
        if segments.iter().any(|segment| segment.partitions.len() > 1) {
            segments.iter_mut().try_for_each(Self::partition)?;
        }
        let mut shares: Vec<Vec<Groups>> = Vec::new();
        for segment in segments {
            shares.resize_with(segment.partitions.len(), Vec::new);
            shares
                .iter_mut()
                .zip(segment.partitions)
                .for_each(|(share, groups)| share.push(groups));
        }
        let merged = parallel_map(shares, threads, |share| join(share, Groups::merge))?;
        join(merged.into_iter().flatten(), Groups::append)
    }

    /// Makes one of several threads' rows, in this order and by another layout's grouping.
    ///
    /// Groups are handed on as they would be stored, which a sum past 64 bits cannot be. So threads that share an answer
    /// each roll up [`Grouping::ToStore`], and only this last step is [`Grouping::ToShow`].
    pub fn regroup(segments: Vec<Self>, layout: &Arc<Layout>) -> Result<Groups> {
        let mut all = Groups::new(layout.clone());
        for groups in segments.into_iter().flat_map(|segment| segment.partitions) {
            groups.drain(layout, layout.grouping, |incoming, rows| {
                all.add(incoming, rows, layout.grouping)
            })?;
        }
        Ok(all)
    }

    /// The rows of one thread.
    pub fn into_groups(self) -> Result<Groups> {
        Ok(join(self.partitions, Groups::append)?.unwrap_or_else(|| Groups::new(self.layout)))
    }
}

fn join(
    all: impl IntoIterator<Item = Groups>,
    join_two: fn(Groups, Groups) -> Result<Groups>,
) -> Result<Option<Groups>> {
    let mut all = all.into_iter();
    all.next()
        .map(|first| all.try_fold(first, join_two))
        .transpose()
}
