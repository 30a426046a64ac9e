//! What a worker has made of its batches since the last cut, and how that becomes files.

use std::collections::BTreeMap;
use std::sync::Arc;

use hydrant_abi::Batch;

use crate::error::{FailedAt, Result};
use crate::rollup::{Layout, Rollup, Segment};
use crate::row::{BatchReader, Counters, Tally};
use crate::spec::{Job, WriteMode};
use crate::sync::side_by_side;
use crate::table::{Column, DataFile, Delivery, Table};

/// Where folds are written, and within what means.
pub struct Target<'a> {
    table: &'a Table,
    columns: Arc<[Column]>,
    layout: Arc<Layout>,
    pub threads: usize,
    bytes_per_fold: usize,
}

impl<'a> Target<'a> {
    pub fn new(table: &'a Table, columns: Arc<[Column]>, job: &Job, threads: usize) -> Self {
        let layout = Layout::new(job.schema.metrics.iter().map(|metric| metric.aggregate).collect(), job.schema.rollup);
        // While one cut is written the workers fill the next. A replace has only one.
        let cuts_in_memory = if job.mode == WriteMode::Replace { 1 } else { 2 };
        Self {
            table,
            columns,
            layout,
            threads,
            bytes_per_fold: job.tuning.max_bytes_in_memory / (cuts_in_memory * threads),
        }
    }
}

pub struct Fold {
    pub counters: Counters,
    pub tally: Tally,
    rollup: Rollup,
    /// Lines of JSON, under the number of the batch that they came from.
    rejects: Vec<(u64, Vec<u8>)>,
    reject_bytes: usize,
    /// What memory could not hold.
    early_files: Vec<DataFile>,
    early_reject_files: Vec<String>,
}

impl Fold {
    pub fn new(target: &Target<'_>) -> Self {
        Self {
            counters: Counters::default(),
            tally: Tally::default(),
            rollup: Rollup::new(target.layout.clone()),
            rejects: Vec::new(),
            reject_bytes: 0,
            early_files: Vec::new(),
            early_reject_files: Vec::new(),
        }
    }

    /// Returns how many records the batch held.
    pub fn add(
        &mut self,
        number: u64,
        batch: &Batch,
        reader: &mut BatchReader<'_>,
        target: &Target<'_>,
    ) -> Result<u64> {
        let (counters, rejects) = reader.read(batch, &mut self.rollup);
        self.counters += counters;
        let mut lines = Vec::new();
        for reject in &rejects {
            self.tally.count(reject);
            serde_json::to_writer(&mut lines, reject).failed_at("cannot encode a reject")?;
            lines.push(b'\n');
        }
        if !lines.is_empty() {
            self.reject_bytes += lines.capacity();
            self.rejects.push((number, lines));
        }
        if self.rollup.bytes() + self.reject_bytes > target.bytes_per_fold {
            self.write_early(target)?;
        }
        Ok(counters.total())
    }

    /// Frees the larger of the rows and the rejects. The files wait for the next cut, like the rest.
    fn write_early(&mut self, target: &Target<'_>) -> Result<()> {
        if self.reject_bytes > self.rollup.bytes() {
            self.reject_bytes = 0;
            self.early_reject_files.extend(write_rejects(std::mem::take(&mut self.rejects), target)?);
        } else {
            for segment in self.rollup.take_segments() {
                self.early_files.push(target.table.write_segment(&target.columns, segment)?);
            }
        }
        Ok(())
    }
}

/// Merges the workers' folds, so that a key is one row, and writes them.
pub fn write(folds: Vec<Fold>, target: &Target<'_>) -> Result<(Delivery, Tally)> {
    let (mut delivery, mut tally) = (Delivery::default(), Tally::default());
    let mut segments = BTreeMap::<_, Vec<Segment>>::new();
    let mut rejects = Vec::new();
    for mut fold in folds {
        delivery.counters += fold.counters;
        delivery.files.extend(fold.early_files);
        delivery.reject_files.extend(fold.early_reject_files);
        tally.absorb(&fold.tally);
        rejects.extend(fold.rejects);
        for segment in fold.rollup.take_segments() {
            segments.entry(segment.start).or_default().push(segment);
        }
    }
    let write = |parts: Vec<Segment>| {
        parts
            .into_iter()
            .reduce(Segment::merge)
            .map(|whole| target.table.write_segment(&target.columns, whole))
            .transpose()
    };
    delivery.files.extend(side_by_side(segments.into_values().collect(), target.threads, write)?.into_iter().flatten());
    delivery.reject_files.extend(write_rejects(rejects, target)?);
    Ok((delivery, tally))
}

fn write_rejects(mut rejects: Vec<(u64, Vec<u8>)>, target: &Target<'_>) -> Result<Option<String>> {
    rejects.sort_unstable_by_key(|(batch, _)| *batch);
    let joined = rejects.into_iter().map(|(_, lines)| lines).reduce(|mut all, lines| {
        all.extend(lines);
        all
    });
    joined.map(|lines| target.table.write_rejects(lines)).transpose()
}
