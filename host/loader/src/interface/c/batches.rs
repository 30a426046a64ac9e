//! Sorts the records of one `fill` into batches. A plugin may push any record at any time, while the records of a batch
//! must be alike, so one `fill` may make several. They are handed on one by one, before the plugin is called again.

use std::collections::VecDeque;
use std::mem::take;

use hydrant_abi::Batch;
use hydrant_abi::message::Connect;
use hydrant_plugin::Record;
use hydrant_plugin::export::BatchOptions;

pub struct Batches {
    options: BatchOptions,
    waiting: VecDeque<Batch>,
}

impl Batches {
    pub fn new(request: &Connect) -> Self {
        Self {
            options: BatchOptions::of(request),
            waiting: VecDeque::new(),
        }
    }

    /// Takes the buffers of a cleared batch, for the first records.
    pub fn start(&mut self, cleared: &mut Batch) {
        self.waiting.push_back(take(cleared));
    }

    /// Returns whether it is time for the plugin to return.
    pub fn push(&mut self, record: &Record<'_>) -> hydrant_plugin::Result<bool> {
        let has_several = self.waiting.len() > 1;
        if let Some(last) = self.waiting.back_mut() {
            let mut batch = self.options.writer(last);
            if !batch.is_full() && batch.accepts(record) {
                batch.push(record)?;
                return Ok(has_several || batch.is_full());
            }
        }
        let next = self.waiting.push_back_mut(Batch::default());
        self.options.writer(next).push(record).map(|()| true)
    }

    pub fn pop(&mut self) -> Option<Batch> {
        self.waiting.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}
