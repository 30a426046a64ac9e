//! One thread that takes chunks in the source's order, and rolls them up into its buffer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender};
use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::sync::{catch_panic, locked};
use hydrant_formats::Chunk;
use hydrant_transform::{Pipeline, Work};

use super::buffer::WorkerBuffer;
use super::chunk_order::ChunkOrder;
use super::target::Target;
use crate::source::InputQueue;

pub struct Task {
    pub number: u64,
    pub chunk: Chunk,
    /// If there is one, `chunk` is empty, and the worker reads into a chunk of its own, which stays in its core's cache.
    pub read_from: Option<Arc<InputQueue>>,
}

/// A worker holds this until it has its records, so that their order is that of the tasks.
pub struct TaskQueue {
    pub tasks: Receiver<Task>,
    /// How many bytes the source has given, over all runs.
    pub stream_offset: u64,
}

pub struct Worker<'a> {
    pub target: &'a Target<'a>,
    pub buffer: Arc<Mutex<WorkerBuffer>>,
    pub queue: Arc<Mutex<TaskQueue>>,
    pub chunk_order: Arc<ChunkOrder>,
}

impl Worker<'_> {
    /// Sends each task's chunk back with its counters, until either channel is closed.
    pub fn serve(&self, done: &Sender<Result<(Chunk, Counters)>>) {
        let mut pipeline = Pipeline::new(self.target.plan);
        let mut own_chunk = Chunk::default();
        loop {
            let mut queue = locked(&self.queue);
            let Ok(Task {
                number,
                chunk,
                read_from,
            }) = queue.tasks.recv()
            else {
                return;
            };
            let counters = catch_panic(|| {
                let chunk = match read_from {
                    Some(inputs) => {
                        inputs.fill(&mut own_chunk, Duration::ZERO)?;
                        &own_chunk
                    }
                    None => &chunk,
                };
                let stream_offset = queue.stream_offset;
                queue.stream_offset += chunk.stream_length();
                drop(queue);
                let work = Work {
                    chunk,
                    stream_offset,
                    await_turn: &|| self.chunk_order.wait_for(number),
                };
                locked(&self.buffer).add(number, &work, &mut pipeline, self.target)
            });
            self.chunk_order.finish(number);
            own_chunk = recycled(own_chunk);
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
pub fn recycled(mut chunk: Chunk) -> Chunk {
    chunk.clear();
    if chunk.data.capacity().max(chunk.room.capacity()) > 8 * Chunk::TARGET_BYTES {
        Chunk::default()
    } else {
        chunk
    }
}
