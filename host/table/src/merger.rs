//! Rolls several files' rows up into new files. The inputs are sorted, so only one instant's rows are held at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::data_file::FileWriter;
use super::definition::Definition;
use super::scan::Rows;
use super::{Column, DataFile, MergeLimits, Table};
use hydrant_base::error::{Error, Result};
use hydrant_engine::{Layout, Rollup};
use hydrant_spec::Role;
use hydrant_transform::{Outlet, Row};
use hydrant_values::time::{Millis, STORABLE};

/// Merged rows are written on at the first change of time after they have this size.
const CHUNK_BYTES: usize = 4 << 20;
/// Each pass reads the instant's rows again, so a tiny limit on memory is exceeded rather than obeyed for hours.
const MAX_PASSES: u64 = 32;

pub(crate) struct Merger<'a> {
    definition: &'a Definition,
    files: Vec<Rows<'a>>,
    rollup: Rollup,
    writer: FileWriter<'a>,
    limits: MergeLimits<'a>,
    row: Row,
    /// Of the instants so far.
    newest: Millis,
}

/// A file that has rows of the current instant, and the position of the first.
type Start = (usize, usize);

impl<'a> Merger<'a> {
    /// `columns` are the time, the dimensions and the metrics, in that order.
    pub(crate) fn new(
        table: &'a Table,
        definition: &'a Definition,
        columns: &'a [Column],
        files: Vec<Rows<'a>>,
        limits: MergeLimits<'a>,
    ) -> Self {
        let aggregates = columns.iter().filter_map(|it| {
            if let Role::Metric(it) = it.role {
                Some(it)
            } else {
                None
            }
        });
        let rollup = Rollup::new(Layout::new(aggregates.collect(), definition.rollup));
        let writer = FileWriter::new(table, columns, limits.max_rows);
        Self {
            definition,
            files,
            rollup,
            writer,
            limits,
            row: Row::default(),
            newest: Millis::MIN,
        }
    }

    pub(crate) fn merge(mut self, keeps: &dyn Fn(Millis) -> bool) -> Result<Vec<DataFile>> {
        let (mut next, mut starts) = (BinaryHeap::new(), Vec::new());
        for (index, file) in self.files.iter_mut().enumerate() {
            next.extend(file.next_time()?.map(|time| Reverse((time, index))));
        }
        while let Some(&Reverse((time, first))) = next.peek() {
            if !STORABLE.contains(&time) {
                return Err(Error::failed("it has a time outside the years 1 to 9999")
                    .at(&self.files[first].place));
            }
            while let Some(&Reverse((_, index))) =
                next.peek().filter(|Reverse((other, _))| *other == time)
            {
                starts.push((index, self.files[index].position));
                next.pop();
            }
            if keeps(time) {
                self.merge_instant(time, &starts)?;
            } else {
                self.read_instant(time, &starts, |_| Ok(()))?;
            }
            for (index, _) in starts.drain(..) {
                next.extend(
                    self.files[index]
                        .next_time()?
                        .map(|time| Reverse((time, index))),
                );
            }
        }
        self.flush()?;
        self.writer.finish()
    }

    fn merge_instant(&mut self, time: Millis, starts: &[Start]) -> Result<()> {
        // Another engine's file may come back to an instant, whose earlier rows must not be dropped with this visit's.
        let is_in_order = time > self.newest;
        self.newest = self.newest.max(time);
        if self.rollup.bytes() > CHUNK_BYTES.min(self.limits.max_bytes / 4) {
            self.flush()?;
        }
        self.row.segment = self.definition.segment_granularity.bucket(time).start;
        if !self.definition.rollup || !is_in_order {
            return self.read_instant(time, starts, Self::add_and_flush_if_full);
        }
        let (mut rows, mut rows_held) = (0_u64, 0);
        self.read_instant(time, starts, |merger| {
            rows += 1;
            if merger.rollup.bytes() <= merger.limits.max_bytes {
                rows_held += 1;
                merger.rollup.row(&merger.row);
            }
            Ok(())
        })?;
        if rows_held == rows {
            return Ok(());
        }
        // The keys do not fit in memory. Each pass takes those of one hash, with room for an uneven share.
        self.flush_all_but(Some(time))?;
        let passes = (rows + rows / 4).div_ceil(rows_held.max(1)).min(MAX_PASSES);
        for pass in 0..passes {
            self.read_instant(time, starts, |merger| {
                if FixedState::default().hash_one(&merger.row.key) % passes == pass {
                    merger.rollup.row(&merger.row);
                }
                Ok(())
            })?;
            self.flush()?;
        }
        Ok(())
    }

    /// Puts each of the instant's rows in `self.row`.
    fn read_instant(
        &mut self,
        time: Millis,
        starts: &[Start],
        mut visit: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        for &(index, position) in starts {
            self.files[index].rewind(position)?;
            while self.files[index].next_time()? == Some(time) {
                self.files[index].take(&mut self.row);
                visit(self)?;
            }
        }
        Ok(())
    }

    fn add_and_flush_if_full(&mut self) -> Result<()> {
        self.rollup.row(&self.row);
        if self.rollup.bytes() > CHUNK_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.flush_all_but(None)
    }

    fn flush_all_but(&mut self, dropped: Option<Millis>) -> Result<()> {
        (self.limits.stop)()?;
        self.rollup
            .take_segments()
            .iter()
            .try_for_each(|segment| self.writer.write(segment, dropped))
    }
}
