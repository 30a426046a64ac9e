//! What a worker has made of its chunks since the last flush, and how that becomes files.

use std::collections::BTreeMap;
use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_base::reject::{Counters, Reject, RejectCounts};
use hydrant_base::sync::parallel_map;
use hydrant_engine::{Rollup, Segment};
use hydrant_table::{DataFile, Delivery};
use hydrant_transform::{Pipeline, Work};

use super::target::Target;

pub struct WorkerBuffer {
    pub counters: Counters,
    pub reject_counts: RejectCounts,
    bytes_read: u64,
    rollup: Rollup,
    /// Lines of JSON, under the number of the chunk that they came from.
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

    /// Returns the chunk's counters. A chunk may be a whole request, so memory is freed within it.
    pub fn add(
        &mut self,
        chunk_number: u64,
        work: &Work<'_>,
        pipeline: &mut Pipeline<'_>,
        target: &Target<'_>,
    ) -> Result<Counters> {
        // Of the rejects in the last block of lines.
        let mut last_header = None;
        let counters = pipeline.run(work, &mut |output| {
            self.rollup.update(output.rows, output.stored)?;
            for reject in output.rejects.into_values() {
                self.add_reject(chunk_number, reject, &mut last_header)?;
            }
            while self.rollup.bytes() + self.reject_bytes > target.bytes_per_buffer {
                self.write_early(target)?;
                last_header = None;
            }
            Ok(())
        })?;
        self.counters += counters;
        self.bytes_read += work.chunk.stream_length();
        Ok(counters)
    }

    fn add_reject(
        &mut self,
        chunk_number: u64,
        mut reject: Reject,
        last_header: &mut Option<Arc<str>>,
    ) -> Result<()> {
        self.reject_counts.count(&reject);
        let (_, mut lines) = self
            .rejects
            .pop_if(|(number, _)| *number == chunk_number)
            .unwrap_or_default();
        let old_bytes = lines.capacity();
        reject.write_line(last_header, &mut lines)?;
        self.reject_bytes += lines.capacity() - old_bytes;
        self.rejects.push((chunk_number, lines));
        Ok(())
    }

    /// Frees the larger of the rows and the rejects. The files wait for the next flush, like the rest.
    #[cold]
    fn write_early(&mut self, target: &Target<'_>) -> Result<()> {
        if self.reject_bytes > self.rollup.bytes() {
            self.reject_bytes = 0;
            self.early_reject_files
                .extend(write_rejects(std::mem::take(&mut self.rejects), target)?);
        } else {
            let files = parallel_map(self.rollup.take_segments(), target.writers_per_core, |it| {
                target.write_segment(vec![it])
            })?;
            self.early_files.extend(files.into_iter().flatten());
        }
        Ok(())
    }
}

/// Merges the workers' buffers, so that a key is one row, and writes them.
pub fn write(buffers: Vec<WorkerBuffer>, target: &Target<'_>) -> Result<(Delivery, RejectCounts)> {
    let (mut delivery, mut reject_counts) = (Delivery::default(), RejectCounts::default());
    let mut segments = BTreeMap::<_, Vec<Segment>>::new();
    let mut rejects = Vec::new();
    for mut buffer in buffers {
        delivery.counters += buffer.counters;
        delivery.bytes_read += buffer.bytes_read;
        delivery.files.extend(buffer.early_files);
        delivery.reject_files.extend(buffer.early_reject_files);
        reject_counts.merge(&buffer.reject_counts);
        rejects.extend(buffer.rejects);
        for segment in buffer.rollup.take_segments() {
            segments.entry(segment.start).or_default().push(segment);
        }
    }
    let writers = target.writers_per_core * target.threads;
    let files = parallel_map(segments.into_values().collect(), writers, |parts| {
        target.write_segment(parts)
    })?;
    delivery.files.extend(files.into_iter().flatten());
    delivery
        .reject_files
        .extend(write_rejects(rejects, target)?);
    Ok((delivery, reject_counts))
}

fn write_rejects(mut rejects: Vec<(u64, Vec<u8>)>, target: &Target<'_>) -> Result<Option<String>> {
    rejects.sort_unstable_by_key(|(chunk_number, _)| *chunk_number);
    let joined = rejects
        .into_iter()
        .map(|(_, lines)| lines)
        .reduce(|mut all, lines| {
            all.extend(lines);
            all
        });
    joined.map(|lines| target.write_rejects(&lines)).transpose()
}
