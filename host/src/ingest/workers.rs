//! The threads that parse and roll up, each into a buffer of its own, and the chunks that go round between them and the reader.

use std::sync::{Arc, Mutex};
use std::thread::Scope;

use crossbeam::channel::{Receiver, Sender, bounded};
use hydrant_base::error::{Error, Result};
use hydrant_base::reject::{Counters, RejectCounts};
use hydrant_base::sync::{locked, spawn};
use hydrant_formats::Chunk;

use super::buffer::WorkerBuffer;
use super::chunk_order::ChunkOrder;
use super::target::Target;
use super::worker::{Task, TaskQueue, Worker, recycled};
use crate::source::InputQueue;

pub struct Workers<'a> {
    target: &'a Target<'a>,
    buffers: Vec<Arc<Mutex<WorkerBuffer>>>,
    to_workers: Sender<Task>,
    chunk_order: Arc<ChunkOrder>,
    /// Each chunk comes back with its counters.
    finished: Receiver<Result<(Chunk, Counters)>>,
    spare: Vec<Chunk>,
    dispatched: u64,
    /// How many had been dispatched at the last flush.
    flushed: u64,
    in_flight: usize,
    /// Of all chunks that have come back.
    pub counters: Counters,
}

impl<'a> Workers<'a> {
    /// The threads end when this is dropped.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        target: &'a Target<'a>,
        stream_offset: u64,
    ) -> Result<Self>
    where
        'a: 'scope,
    {
        // One for each worker to read, one waiting for it, and one for the reader to fill.
        let chunk_count = 2 * target.threads + 1;
        let (to_workers, tasks) = bounded::<Task>(chunk_count);
        let (done, finished) = bounded(chunk_count);
        let buffers: Vec<_> = (0..target.threads)
            .map(|_| Arc::new(Mutex::new(WorkerBuffer::new(target))))
            .collect();
        let chunk_order = Arc::new(ChunkOrder::default());
        let queue = Arc::new(Mutex::new(TaskQueue {
            tasks,
            stream_offset,
        }));
        for buffer in &buffers {
            let worker = Worker {
                target,
                buffer: buffer.clone(),
                queue: queue.clone(),
                chunk_order: chunk_order.clone(),
            };
            let done = done.clone();
            spawn(scope, "worker", move || worker.serve(&done))?;
        }
        let spare = std::iter::repeat_with(Chunk::default)
            .take(chunk_count)
            .collect();
        Ok(Self {
            target,
            buffers,
            to_workers,
            chunk_order,
            finished,
            spare,
            dispatched: 0,
            flushed: 0,
            in_flight: 0,
            counters: Counters::default(),
        })
    }

    /// An empty chunk. It waits while all are in use, which is what slows a source that outruns the workers.
    pub fn spare_chunk(&mut self) -> Result<Chunk> {
        loop {
            while !self.finished.is_empty() {
                self.receive_finished()?;
            }
            match self.spare.pop() {
                Some(chunk) => return Ok(chunk),
                None => self.receive_finished()?,
            }
        }
    }

    pub fn dispatch(&mut self, chunk: Chunk, read_from: Option<Arc<InputQueue>>) -> Result<()> {
        if chunk.is_empty() && read_from.is_none() {
            self.spare.push(recycled(chunk));
            return Ok(());
        }
        self.dispatched += 1;
        self.in_flight += 1;
        self.chunk_order.begin(self.dispatched);
        self.to_workers
            .send(Task {
                number: self.dispatched,
                chunk,
                read_from,
            })
            .map_err(|_| stopped_error())
    }

    /// Waits until every chunk is rolled up, and says what the buffers hold.
    pub fn await_idle(&mut self) -> Result<(Counters, RejectCounts)> {
        while self.in_flight > 0 {
            self.receive_finished()?;
        }
        let (mut counters, mut reject_counts) = <(Counters, RejectCounts)>::default();
        for buffer in self.buffers.iter().map(|buffer| locked(buffer)) {
            counters += buffer.counters;
            reject_counts.merge(&buffer.reject_counts);
        }
        Ok((counters, reject_counts))
    }

    pub fn has_unflushed_chunks(&self) -> bool {
        self.dispatched > self.flushed
    }

    /// Everything that was dispatched since the last time.
    pub fn take_buffers(&mut self) -> Result<Vec<WorkerBuffer>> {
        self.await_idle()?;
        self.flushed = self.dispatched;
        Ok(self
            .buffers
            .iter()
            .map(|buffer| std::mem::replace(&mut *locked(buffer), WorkerBuffer::new(self.target)))
            .collect())
    }

    fn receive_finished(&mut self) -> Result<()> {
        let (chunk, counters) = self.finished.recv().map_err(|_| stopped_error())??;
        self.in_flight -= 1;
        self.counters += counters;
        self.spare.push(recycled(chunk));
        Ok(())
    }
}

fn stopped_error() -> Error {
    Error::failed("the workers have stopped")
}
