//! Lets a worker wait until all chunks before its own are done, for the few steps that must follow record order.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};

use hydrant_base::sync::locked;

/// Workers take chunks in order, so every earlier one is in another worker's hands, and no wait is for ever.
#[derive(Default)]
pub struct ChunkOrder {
    unfinished: Mutex<BTreeSet<u64>>,
    finished: Condvar,
}

impl ChunkOrder {
    pub fn begin(&self, number: u64) {
        locked(&self.unfinished).insert(number);
    }

    pub fn wait_for(&self, number: u64) {
        drop(
            self.finished
                .wait_while(locked(&self.unfinished), |unfinished| {
                    unfinished.first() != Some(&number)
                }),
        );
    }

    pub fn finish(&self, number: u64) {
        locked(&self.unfinished).remove(&number);
        self.finished.notify_all();
    }
}
