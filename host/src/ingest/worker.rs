//! One thread that takes chunks in the source's order, and rolls them up into its buffer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender};

use super::batch_order::BatchOrder;
use super::buffer::WorkerBuffer;
use super::target::Target;
use crate::source::InputQueue;
use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::sync::{catch_panic, locked};
use hydrant_formats::Chunk;
use hydrant_transform::{BatchReader, Work};

pub struct Dispatch {
    pub number: u64,
    pub chunk: Chunk,
    /// If there is one, `chunk` is empty, and the worker reads into a chunk of its own, which stays in its core's cache.
    pub read_from: Option<Arc<InputQueue>>,
}

/// A worker holds this until it has its records, so that their order is that of the tasks.
pub struct Intake {
    pub dispatches: Receiver<Dispatch>,
    /// How many bytes the source has given, over all runs.
    pub stream_offset: u64,
}

pub struct Worker<'a> {
    pub target: &'a Target<'a>,
    pub buffer: Arc<Mutex<WorkerBuffer>>,
    pub intake: Arc<Mutex<Intake>>,
    pub batch_order: Arc<BatchOrder>,
}

impl Worker<'_> {
    /// Sends each task's chunk back with its counters, until either channel is closed.
    pub fn serve(&self, done: &Sender<Result<(Chunk, Counters)>>) {
        let mut reader = BatchReader::new(self.target.plan);
        let mut own = Chunk::default();
        loop {
            let mut intake = locked(&self.intake);
            let Ok(Dispatch {
                number,
                chunk,
                read_from,
            }) = intake.dispatches.recv()
            else {
                return;
            };
            let counters = catch_panic(|| {
                let chunk = match read_from {
                    Some(queue) => {
                        queue.fill(&mut own, Duration::ZERO)?;
                        &own
                    }
                    None => &chunk,
                };
                let stream_offset = intake.stream_offset;
                intake.stream_offset += chunk.data.len() as u64;
                drop(intake);
                let work = Work {
                    chunk,
                    place: stream_offset,
                    await_turn: &|| self.batch_order.wait_for(number),
                };
                locked(&self.buffer).add(number, &work, &mut reader, self.target)
            });
            self.batch_order.finish(number);
            own = emptied(own);
            if done
                .send(counters.map(|counters| (chunk, counters)))
                .is_err()
            {
                return;
            }
        }
    }
}

/// One huge record must not keep its memory for the rest of the run.
pub fn emptied(mut chunk: Chunk) -> Chunk {
    chunk.clear();
    if chunk.data.capacity() > 8 * Chunk::TARGET_BYTES {
        Chunk::default()
    } else {
        chunk
    }
}
