//! The firehose's end of the thread that spools a plugin's requests.

use std::ops::ControlFlow;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};
use hydrant_plugin::{Error, Poll, Result};

/// Gives out each `T` that the thread has made durable, or the error that ended the thread.
pub struct SpoolThread<T> {
    name: &'static str,
    stored: Receiver<Result<T>>,
    thread: Option<JoinHandle<()>>,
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
        };
        (unstarted, sender)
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
        match self.thread.take().map(JoinHandle::join) {
            Some(Err(_)) => Err(Error::stop(format!("the {} panicked", self.name))),
            _ => Ok(()),
        }
    }
}
