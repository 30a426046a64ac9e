//! The firehose's end of the thread that spools a plugin's requests.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use hydrant_plugin::{Error, Poll, Result};

/// How far a long replay runs ahead of the firehose.
const PORTION_BYTES: u64 = 16 << 20;
const PORTION_POLL_PERIOD: Duration = Duration::from_millis(2);

/// The part of a spool that `connect` has left unread. After a rollback, that can be more than memory holds.
pub struct LongReplay<T> {
    to_firehose: Sender<Result<T>>,
    is_given_up: Arc<AtomicBool>,
}

impl<T> LongReplay<T> {
    /// Calls `replay` with a number of bytes whenever the firehose has taken all, until it says that the spool is at
    /// its end. False if it has failed or was given up: the thread must then end, and write nothing.
    pub fn finish(self, mut replay: impl FnMut(u64) -> Result<bool>) -> bool {
        while !self.is_given_up.load(Ordering::Relaxed) {
            if !self.to_firehose.is_empty() {
                thread::sleep(PORTION_POLL_PERIOD);
                continue;
            }
            match replay(PORTION_BYTES) {
                Ok(true) => return true,
                Ok(false) => {}
                Err(error) => {
                    let _ = self.to_firehose.send(Err(error));
                    return false;
                }
            }
        }
        false
    }
}

/// Gives out each `T` that the thread has made durable, or the error that ended the thread.
pub struct SpoolThread<T> {
    name: &'static str,
    stored: Receiver<Result<T>>,
    thread: Option<JoinHandle<()>>,
    is_replay_given_up: Arc<AtomicBool>,
}

impl<T> Drop for SpoolThread<T> {
    fn drop(&mut self) {
        self.give_up_replay();
    }
}

impl<T> SpoolThread<T> {
    /// Starts nothing yet, so that the spool can first be replayed into the sender. The channel is unbounded in length,
    /// and the [`Backlog`](crate::Backlog) bounds its bytes.
    pub fn new(name: &'static str) -> (Self, Sender<Result<T>>) {
        let (sender, stored) = channel::unbounded();
        let unstarted = Self {
            name,
            stored,
            thread: None,
            is_replay_given_up: Arc::default(),
        };
        (unstarted, sender)
    }

    /// For the thread to finish before it serves.
    pub fn long_replay(&self, to_firehose: &Sender<Result<T>>) -> LongReplay<T> {
        LongReplay {
            to_firehose: to_firehose.clone(),
            is_given_up: self.is_replay_given_up.clone(),
        }
    }

    /// What a long replay has not reached stays in the spool, for the next run.
    pub fn give_up_replay(&self) {
        self.is_replay_given_up.store(true, Ordering::Relaxed);
    }

    /// `serve` owns the sender, and must return once no more requests can come.
    pub fn start(&mut self, serve: impl FnOnce() + Send + 'static) -> Result<()> {
        self.thread = Some(thread::Builder::new().name(self.name.into()).spawn(serve)?);
        Ok(())
    }

    /// Continues with what was stored next, or breaks with the answer for `has_more`. While the plugin `is_listening`,
    /// the thread's end is an error.
    pub fn next(&self, deadline: Instant, is_listening: bool) -> Result<ControlFlow<Poll, T>> {
        match self.stored.recv_deadline(deadline) {
            Ok(stored) => stored.map(ControlFlow::Continue),
            Err(RecvTimeoutError::Timeout) => Ok(ControlFlow::Break(Poll::Idle)),
            Err(RecvTimeoutError::Disconnected) if is_listening => {
                Err(Error::stop(format!("the {} has stopped", self.name)))
            }
            Err(RecvTimeoutError::Disconnected) => Ok(ControlFlow::Break(Poll::Ended)),
        }
    }

    /// Waits for the thread's end. The plugin must have stopped listening.
    pub fn join(&mut self) -> Result<()> {
        self.give_up_replay();
        match self.thread.take().map(JoinHandle::join) {
            Some(Err(_)) => Err(Error::stop(format!("the {} panicked", self.name))),
            _ => Ok(()),
        }
    }
}
