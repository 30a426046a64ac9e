//! What one run of a query may take, and what it has to say besides its rows.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use hydrant_base::error::{Error, Result};
use hydrant_base::sync::locked;

/// Nobody reads more.
const MAX_NOTES: usize = 10;

/// Shared by the threads of a run, and by whoever may stop it.
pub struct Context {
    max_bytes: usize,
    bytes: AtomicUsize,
    interruption: OnceLock<Interruption>,
    notes: Mutex<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interruption {
    Cancelled,
    TimedOut,
    OutOfMemory,
}

/// Some of a run's memory, which is given back when this is dropped.
pub struct Reservation<'c> {
    context: &'c Context,
    bytes: usize,
}

impl Context {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            bytes: AtomicUsize::new(0),
            interruption: OnceLock::new(),
            notes: Mutex::default(),
        }
    }

    /// The run fails at its next batch, with the error that this returns. The first reason stands.
    pub fn interrupt(&self, reason: Interruption) -> Error {
        Error::failed(match self.interruption.get_or_init(|| reason) {
            Interruption::Cancelled => "the query was cancelled".into(),
            Interruption::TimedOut => "the query has run out of time".into(),
            Interruption::OutOfMemory => format!(
                "the query needs more than its {} MiB of memory; ask for fewer groups or rows",
                self.max_bytes >> 20
            ),
        })
    }

    pub fn interruption(&self) -> Option<Interruption> {
        self.interruption.get().copied()
    }

    pub fn check(&self) -> Result<()> {
        self.interruption()
            .map_or(Ok(()), |reason| Err(self.interrupt(reason)))
    }

    pub fn reservation(&self) -> Reservation<'_> {
        Reservation {
            context: self,
            bytes: 0,
        }
    }

    /// A reason why the answer may not be what was meant.
    pub fn note(&self, note: String) {
        let mut notes = locked(&self.notes);
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.notes))
    }
}

impl Reservation<'_> {
    /// Fails if the run is over its limit, or was interrupted.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let before = self.context.bytes.fetch_add(change, Ordering::Relaxed);
        if before.wrapping_add(change) > self.context.max_bytes {
            self.context.interrupt(Interruption::OutOfMemory);
        }
        self.context.check()
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes + bytes)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.context.bytes.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
