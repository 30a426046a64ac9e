//! The thread that emits some of a spout's partitions.

use std::collections::BTreeMap;

use crossbeam::channel::{Receiver, Sender};
use hydrant_plugin::{Context, Result};
use serde_json::Value;

use crate::message::{BatchResult, Report, Start, catch_panic};
use crate::tuple::Anchor;
use crate::{Emitter, Output};

/// An [`Emitter`] with its types erased.
pub(crate) trait Partition: Send {
    /// Emits a new share or repeats one, and returns its metadata.
    fn emit(&mut self, start: Start, out: &mut Output) -> Result<Value>;
    fn close(&mut self);
}

struct ReplayablePartition<E: Emitter> {
    emitter: E,
    index: usize,
    /// By txid: those that may be replayed, and the one before them.
    metas: BTreeMap<u64, E::Meta>,
}

/// Starts a partition from the metadata that the checkpoint holds under `key`.
pub(crate) fn resume<E: Emitter>(
    emitter: E,
    index: usize,
    context: &Context,
    key: &str,
) -> Result<Box<dyn Partition>> {
    let metas = context
        .position(key)?
        .map(|meta| (0, meta))
        .into_iter()
        .collect();
    Ok(Box::new(ReplayablePartition {
        emitter,
        index,
        metas,
    }))
}

impl<E: Emitter> Partition for ReplayablePartition<E> {
    fn emit(&mut self, start: Start, out: &mut Output) -> Result<Value> {
        let Start {
            attempt, oldest, ..
        } = start;
        while self.metas.range(..oldest).count() > 1 {
            self.metas.pop_first();
        }
        if let Some(meta) = self.metas.get(&attempt.txid) {
            self.emitter
                .emit_partition_batch(attempt, self.index, meta, out)?;
        } else {
            let meta = self.emitter.emit_partition_batch_new(
                attempt,
                self.index,
                self.metas.values().next_back(),
                out,
            )?;
            self.metas.insert(attempt.txid, meta);
        }
        Ok(serde_json::to_value(&self.metas[&attempt.txid])?)
    }

    fn close(&mut self) {
        self.emitter.close();
    }
}

pub(crate) struct SpoutTask {
    pub(crate) name: String,
    /// Each with its number among all spouts' partitions.
    pub(crate) partitions: Vec<(usize, Box<dyn Partition>)>,
    pub(crate) out: Output,
}

impl SpoutTask {
    pub(crate) fn run(mut self, starts: Receiver<Start>, reports: Sender<Report>) {
        let (name, mut failed_attempt) = (self.name.clone(), None);
        for start in starts {
            // What follows a failed batch may have no metadata to start from. It will all be replayed.
            if failed_attempt == Some(start.attempt.attempt) {
                continue;
            }
            let result = catch_panic(&name, || self.emit(start))
                .inspect_err(|_| failed_attempt = Some(start.attempt.attempt));
            let attempt = start.attempt;
            if reports.send(Report { attempt, result }).is_err() {
                break;
            }
        }
        self.partitions
            .iter_mut()
            .for_each(|(_, partition)| partition.close());
    }

    fn emit(&mut self, start: Start) -> Result<BatchResult> {
        self.out.begin(start.attempt);
        let mut metas = Vec::new();
        if !start.is_stop {
            for (number, partition) in &mut self.partitions {
                self.out.anchor = Anchor {
                    partition: Some(*number),
                    position: None,
                };
                metas.push((*number, partition.emit(start, &mut self.out)?));
            }
        }
        Ok(BatchResult {
            metas,
            has_input: self.out.has_emitted,
            ..self.out.end(start.is_stop)
        })
    }
}
