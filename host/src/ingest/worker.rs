//! One thread that takes batches in the source's order, and folds them.

use std::sync::{Arc, Mutex};

use crossbeam::channel::{Receiver, Sender};
use hydrant_abi::Batch;

use super::batch_order::BatchOrder;
use super::buffer::WorkerBuffer;
use super::target::Target;
use crate::source::Tap;
use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::sync::{catch_panic, locked};
use hydrant_formats::frame::Header;
use hydrant_transform::{BatchReader, Work};

pub struct Dispatch {
    pub number: u64,
    pub batch: Batch,
    pub content: Content,
}

/// Where the records of a dispatch are.
pub enum Content {
    InBatch(Option<Arc<Header>>),
    /// The worker draws them into a batch of its own, which stays in its core's cache.
    InSource(Arc<dyn Tap>),
}

/// A worker holds this until it has its records, so that their order is that of the dispatches.
pub struct Intake {
    pub dispatches: Receiver<Dispatch>,
    /// How many bytes the source has given, over all runs.
    pub place: u64,
}

pub struct Worker<'a> {
    pub target: &'a Target<'a>,
    pub buffer: Arc<Mutex<WorkerBuffer>>,
    pub intake: Arc<Mutex<Intake>>,
    pub batch_order: Arc<BatchOrder>,
    pub is_decoded: bool,
}

impl Worker<'_> {
    /// Sends each dispatch's batch back with its counters, until either channel is closed.
    pub fn serve(&self, done: &Sender<Result<(Batch, Counters)>>) {
        let (mut reader, mut own) = (
            BatchReader::new(self.target.plan, self.is_decoded),
            Batch::default(),
        );
        loop {
            let mut intake = locked(&self.intake);
            let Ok(Dispatch {
                number,
                batch,
                content,
            }) = intake.dispatches.recv()
            else {
                return;
            };
            let counters = catch_panic(|| {
                let (header, batch) = match content {
                    Content::InBatch(header) => (header, &batch),
                    Content::InSource(tap) => (tap.draw(&mut own)?, &own),
                };
                let place = intake.place;
                intake.place += batch.data.len() as u64;
                drop(intake);
                let work = Work {
                    batch,
                    header: header.as_ref(),
                    place,
                    await_turn: &|| self.batch_order.wait_for(number),
                };
                locked(&self.buffer).add(number, &work, &mut reader, self.target)
            });
            self.batch_order.finish(number);
            own = emptied(own);
            if done
                .send(counters.map(|counters| (batch, counters)))
                .is_err()
            {
                return;
            }
        }
    }
}

/// One huge record must not keep its memory for the rest of the run.
pub fn emptied(mut batch: Batch) -> Batch {
    batch.clear();
    if batch.data.capacity() > 8 * Batch::TARGET_BYTES {
        Batch::default()
    } else {
        batch
    }
}
