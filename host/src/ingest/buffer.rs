//! What a worker has made of its batches since the last cut, and how that becomes files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::target::Target;
use hydrant_base::error::{FailedAt, Result};
use hydrant_base::reject::Counters;
use hydrant_base::reject::Reject;
use hydrant_base::reject::RejectCounts;
use hydrant_base::sync::parallel_map;
use hydrant_engine::{Rollup, Segment};
use hydrant_table::{DataFile, Delivery};
use hydrant_transform::{BatchReader, Outlet, Row, Work};

pub struct WorkerBuffer {
    pub counters: Counters,
    pub reject_counts: RejectCounts,
    bytes_read: u64,
    rollup: Rollup,
    /// Lines of JSON, under the number of the batch that they came from.
    rejects: Vec<(u64, Vec<u8>)>,
    reject_bytes: usize,
    /// What memory could not hold.
    early_files: Vec<DataFile>,
    early_reject_files: Vec<String>,
}

impl WorkerBuffer {
    pub fn new(target: &Target<'_>) -> Self {
        Self {
            counters: Counters::default(),
            reject_counts: RejectCounts::default(),
            bytes_read: 0,
            rollup: Rollup::new(target.layout.clone()),
            rejects: Vec::new(),
            reject_bytes: 0,
            early_files: Vec::new(),
            early_reject_files: Vec::new(),
        }
    }

    /// Returns the batch's counters.
    pub fn add(
        &mut self,
        number: u64,
        work: &Work<'_>,
        reader: &mut BatchReader<'_>,
        target: &Target<'_>,
    ) -> Result<Counters> {
        let mut outlet = BatchOutlet {
            buffer: self,
            target,
            number,
            last_header: None,
            outcome: Ok(()),
        };
        let counters = reader.read(work, &mut outlet);
        outlet.outcome?;
        self.counters += counters;
        self.bytes_read += work.chunk.data.len() as u64;
        Ok(counters)
    }

    /// Frees the larger of the rows and the rejects. The files wait for the next cut, like the rest.
    #[cold]
    fn write_early(&mut self, target: &Target<'_>) -> Result<()> {
        if self.reject_bytes > self.rollup.bytes() {
            self.reject_bytes = 0;
            self.early_reject_files
                .extend(write_rejects(std::mem::take(&mut self.rejects), target)?);
        } else {
            let files = parallel_map(self.rollup.take_segments(), target.writers_per_core, |it| {
                target.write_segment(it)
            })?;
            self.early_files.extend(files.into_iter().flatten());
        }
        Ok(())
    }
}

/// Takes one batch into a fold. A batch may be a whole request, so memory is freed within it.
struct BatchOutlet<'a> {
    buffer: &'a mut WorkerBuffer,
    target: &'a Target<'a>,
    number: u64,
    /// Of the rejects in the fold's last block of lines.
    last_header: Option<Arc<str>>,
    /// After a failure, the rest of the batch is dropped.
    outcome: Result<()>,
}

impl BatchOutlet<'_> {
    #[inline(always)]
    fn stay_within_memory(&mut self) {
        if self.buffer.rollup.bytes() + self.buffer.reject_bytes > self.target.bytes_per_buffer {
            (self.outcome, self.last_header) = (self.buffer.write_early(self.target), None);
        }
    }
}

impl Outlet for BatchOutlet<'_> {
    #[inline]
    fn row(&mut self, row: &Row) {
        if self.outcome.is_ok() {
            self.buffer.rollup.row(row);
            self.stay_within_memory();
        }
    }

    fn reject(&mut self, mut reject: Reject) {
        if self.outcome.is_err() {
            return;
        }
        let WorkerBuffer {
            reject_counts,
            rejects,
            reject_bytes,
            ..
        } = &mut *self.buffer;
        reject_counts.count(&reject);
        reject.abbreviate_header(&mut self.last_header);
        let mut lines = rejects
            .pop_if(|(batch, _)| *batch == self.number)
            .unwrap_or_default()
            .1;
        let old_bytes = lines.capacity();
        self.outcome =
            serde_json::to_writer(&mut lines, &reject).failed_at("cannot encode a reject");
        lines.push(b'\n');
        *reject_bytes += lines.capacity() - old_bytes;
        rejects.push((self.number, lines));
        if self.outcome.is_ok() {
            self.stay_within_memory();
        }
    }
}

/// Merges the workers' folds, so that a key is one row, and writes them.
pub fn write(buffers: Vec<WorkerBuffer>, target: &Target<'_>) -> Result<(Delivery, RejectCounts)> {
    let (mut delivery, mut reject_counts) = (Delivery::default(), RejectCounts::default());
    let mut segments = BTreeMap::<_, Vec<Segment>>::new();
    let mut rejects = Vec::new();
    for mut buffer in buffers {
        delivery.counters += buffer.counters;
        delivery.bytes_read += buffer.bytes_read;
        delivery.files.extend(buffer.early_files);
        delivery.reject_files.extend(buffer.early_reject_files);
        reject_counts.absorb(&buffer.reject_counts);
        rejects.extend(buffer.rejects);
        for segment in buffer.rollup.take_segments() {
            segments.entry(segment.start).or_default().push(segment);
        }
    }
    let write = |parts: Vec<Segment>| {
        parts
            .into_iter()
            .reduce(Segment::merge)
            .map_or(Ok(Vec::new()), |whole| target.write_segment(whole))
    };
    delivery.files.extend(
        parallel_map(
            segments.into_values().collect(),
            target.writers_per_core * target.threads,
            write,
        )?
        .into_iter()
        .flatten(),
    );
    delivery
        .reject_files
        .extend(write_rejects(rejects, target)?);
    Ok((delivery, reject_counts))
}

fn write_rejects(mut rejects: Vec<(u64, Vec<u8>)>, target: &Target<'_>) -> Result<Option<String>> {
    rejects.sort_unstable_by_key(|(batch, _)| *batch);
    let joined = rejects
        .into_iter()
        .map(|(_, lines)| lines)
        .reduce(|mut all, lines| {
            all.extend(lines);
            all
        });
    joined
        .map(|lines| target.table.rejects().write(lines))
        .transpose()
}
