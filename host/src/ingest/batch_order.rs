//! Lets a worker wait until all chunks before its own are done, for the few steps that must follow record order.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex};

use hydrant_base::sync::locked;

/// Workers take chunks in order, so every earlier one is in another worker's hands, and no wait is for ever.
#[derive(Default)]
pub struct BatchOrder {
    unfinished: Mutex<BTreeSet<u64>>,
    finished: Condvar,
}

impl BatchOrder {
    pub fn begin(&self, chunk: u64) {
        locked(&self.unfinished).insert(chunk);
    }

    pub fn wait_for(&self, chunk: u64) {
        drop(
            self.finished
                .wait_while(locked(&self.unfinished), |unfinished| {
                    unfinished.first() != Some(&chunk)
                }),
        );
    }

    pub fn finish(&self, chunk: u64) {
        locked(&self.unfinished).remove(&chunk);
        self.finished.notify_all();
    }
}
