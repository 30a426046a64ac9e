//! The call that a plugin is in, so that another thread can tell when it does not come back.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hydrant_base::sync::locked;

#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Option<Call>>>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Call {
    pub name: &'static str,
    pub began: Instant,
    /// How long it may take.
    pub limit: Duration,
}

impl Calls {
    pub fn during<T>(&self, name: &'static str, limit: Duration, call: impl FnOnce() -> T) -> T {
        *locked(&self.0) = Some(Call {
            name,
            began: Instant::now(),
            limit,
        });
        let outcome = call();
        *locked(&self.0) = None;
        outcome
    }

    pub fn current(&self) -> Option<Call> {
        *locked(&self.0)
    }
}
