//! Rolls several files' rows up into new files. The inputs are sorted by time, so few rows are held at once.
//!
//! Each round finds the *horizon*: the earliest time at which some file's batch ends. All rows before it are in the
//! current batches. Those at it may go on through many more, and are merged within the limit on memory.

use hydrant_base::error::{FailedAt, Result};
use hydrant_engine::{Grouping, Layout, Rollup};
use hydrant_values::time::Millis;

use super::cursor::Cursor;
use super::encode::FileLayout;
use super::rewrite::{Edit, Shape};
use super::writer::{ENCODING_FAILED, FileWriter};
use super::{DataFile, Scan};
use crate::{Add, MergeLimits};

/// Merged rows are written on, between instants, once they have this size.
const FLUSH_BYTES: usize = 4 << 20;
/// Each pass reads the instant's rows again, so a tiny limit on memory is exceeded rather than obeyed for hours.
const MAX_PASSES: usize = 32;

struct Merger<'a> {
    rolls_up: bool,
    cursors: Vec<Cursor<'a>>,
    rollup: Rollup,
    writer: FileWriter<'a>,
    limits: MergeLimits<'a>,
    /// Of the rows so far.
    newest: Millis,
}

/// The scan must have all of the table's columns, and the edit must leave rows of the shape.
pub(super) fn merge(
    scan: Scan<'_>,
    inputs: &[&Add],
    edit: Edit<'_>,
    shape: &Shape,
    limits: MergeLimits<'_>,
) -> Result<Vec<DataFile>> {
    let Shape {
        columns,
        definition,
    } = shape;
    let layout = FileLayout::new(columns).failed_at(ENCODING_FAILED)?;
    let aggregates = columns
        .iter()
        .filter_map(|column| column.role.aggregate().cloned());
    let grouping = Grouping::of_table(definition.rollup);
    Merger {
        rolls_up: definition.rollup,
        cursors: inputs
            .iter()
            .map(|file| scan.open(file).map(|file| Cursor::new(file, edit)))
            .collect::<Result<_>>()?,
        rollup: Rollup::new(Layout::new(
            aggregates.collect(),
            grouping,
            definition.segment_granularity,
            1,
        )),
        writer: FileWriter::new(scan.table, &layout, limits.max_rows),
        limits,
        newest: Millis::MIN,
    }
    .merge()
}

impl Merger<'_> {
    fn merge(mut self) -> Result<Vec<DataFile>> {
        while let Some(horizon) = self.horizon()? {
            for index in 0..self.cursors.len() {
                self.take_while(index, |time| time < horizon)?;
            }
            if self.rollup.bytes() > FLUSH_BYTES.min(self.limits.max_bytes / 4) {
                self.flush(None)?;
            }
            self.merge_instant(horizon)?;
        }
        self.flush(None)?;
        self.writer.finish()
    }

    /// `None` once all files have ended. A batch that is not sorted is taken whole on the way.
    fn horizon(&mut self) -> Result<Option<Millis>> {
        let mut ends = Vec::new();
        for index in 0..self.cursors.len() {
            while !self.cursors[index].upcoming()?.is_empty() && !self.cursors[index].is_sorted {
                self.take_while(index, |_| true)?;
                self.flush_if_large()?;
            }
            ends.extend(self.cursors[index].upcoming()?.last().copied());
        }
        Ok(ends.into_iter().min())
    }

    /// Rolls up the next rows of one file's batch, and returns how many there were.
    fn take_while(&mut self, index: usize, test: impl Fn(Millis) -> bool) -> Result<usize> {
        let rows = self.cursors[index].take_while(test);
        let Cursor { batch, dropped, .. } = &self.cursors[index];
        let time = |row: u32| batch.times[row as usize];
        self.newest = rows.clone().map(time).fold(self.newest, Millis::max);
        let kept: Vec<_> = rows
            .clone()
            .filter(|row| dropped.binary_search(row).is_err())
            .collect();
        if !kept.is_empty() {
            let merged = self.rollup.merge(batch, &kept);
            merged.map_err(|error| error.at(self.cursors[index].path()))?;
        }
        Ok(rows.len())
    }

    fn merge_instant(&mut self, time: Millis) -> Result<()> {
        let starts: Vec<_> = self.cursors.iter().map(Cursor::position).collect();
        // Another engine's file may come back to an instant, whose earlier rows must not be dropped with this visit's.
        if !self.rolls_up || time <= self.newest {
            return self.read_instant(time, |merger, index| {
                merger.take_while(index, |it| it == time)?;
                merger.flush_if_large()
            });
        }
        let (mut held, mut skipped) = (0, 0);
        self.read_instant(time, |merger, index| {
            if merger.rollup.bytes() <= merger.limits.max_bytes {
                held += merger.take_while(index, |it| it == time)?;
            } else {
                skipped += merger.cursors[index].take_while(|it| it == time).len();
            }
            Ok(())
        })?;
        if skipped == 0 {
            return Ok(());
        }
        // The keys do not fit in memory. Each pass takes one share of them, with room for an uneven one.
        self.flush(Some(time))?;
        let passes = ((held + skipped) * 5 / 4)
            .div_ceil(held.max(1))
            .min(MAX_PASSES) as u32;
        for pass in 0..passes {
            self.cursors
                .iter_mut()
                .zip(&starts)
                .for_each(|(cursor, start)| cursor.rewind(*start));
            self.rollup.restrict_to_share(pass, passes);
            self.read_instant(time, |merger, index| {
                merger.take_while(index, |it| it == time)?;
                Ok(())
            })?;
            self.flush(None)?;
        }
        Ok(())
    }

    /// Calls `take` with a file's index for as long as that file's next row has this time.
    fn read_instant(
        &mut self,
        time: Millis,
        mut take: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        for index in 0..self.cursors.len() {
            while self.cursors[index].upcoming()?.first() == Some(&time) {
                take(self, index)?;
            }
        }
        Ok(())
    }

    fn flush_if_large(&mut self) -> Result<()> {
        if self.rollup.bytes() > FLUSH_BYTES {
            self.flush(None)
        } else {
            Ok(())
        }
    }

    /// Leaves out the rows of the time `dropped`.
    fn flush(&mut self, dropped: Option<Millis>) -> Result<()> {
        (self.limits.stop)()?;
        for segment in self.rollup.take_segments() {
            self.writer
                .write(segment.start, &segment.into_groups()?, dropped)?;
        }
        Ok(())
    }
}
