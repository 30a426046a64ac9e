//! One data source's way in. A single thread spools its requests, so their order is that of their positions.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use crossbeam::channel::{Receiver, Sender};
use hydrant_listener::Backlog;
use hydrant_plugin::{Result, Spool, SpoolEntry};

use crate::entry::Entry;
use crate::pending_reply::PendingReply;
use crate::producers::{CheckpointChanges, Producers};

/// Requests that wait share one write, up to this many, or until they pass this size.
const MAX_GROUP: usize = 4096;
const MAX_GROUP_BYTES: usize = 16 << 20;

/// What the port and the firehose both know of a data source.
pub(crate) struct Inbox {
    pub(crate) data_source: String,
    pub(crate) service: String,
    pub(crate) backlog: Backlog,
    /// When the stream ends, in epoch milliseconds.
    pub(crate) shutoff: AtomicI64,
}

/// The way to submit to an inbox. Its spooler runs as long as there is one.
pub(crate) struct InboxHandle {
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) submissions: Sender<Submission>,
}

impl InboxHandle {
    pub(crate) fn submit(&self, submission: Submission) {
        self.inbox.backlog.add(submission.entry.size());
        // If the spooler has failed, the reply stays unsettled and answers 503.
        let _ = self.submissions.send(submission);
    }
}

pub(crate) struct Submission {
    pub(crate) entry: Entry,
    pub(crate) events: u64,
    pub(crate) pending_reply: Arc<PendingReply>,
}

/// An entry that is durable.
pub(crate) struct Spooled {
    pub(crate) entry: Entry,
    pub(crate) position: u64,
    pub(crate) changes: CheckpointChanges,
}

pub(crate) struct Spooler {
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) spool: Spool,
    pub(crate) producers: Producers,
    pub(crate) to_firehose: Sender<Result<Spooled>>,
}

impl Spooler {
    /// Passes on about this many bytes of what was acknowledged before this start. Returns whether that was all.
    pub(crate) fn replay(
        &mut self,
        entries: impl Iterator<Item = Result<SpoolEntry>>,
        mut bytes: u64,
    ) -> Result<bool> {
        for stored in entries {
            let stored = stored?;
            let position = stored.position;
            let entry = Entry::decode(stored.bytes)
                .map_err(|error| error.context(format!("spool entry {position}")))?;
            self.inbox.backlog.add(entry.size());
            bytes = bytes.saturating_sub(entry.size());
            let _ = self.to_firehose.send(Ok(Spooled {
                changes: self.producers.record(&entry.header),
                entry,
                position,
            }));
            if bytes == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs until the port lets go of the sender, or a write fails.
    pub(crate) fn serve(mut self, submissions: Receiver<Submission>) {
        while let Ok(first) = submissions.recv() {
            let mut bytes = first.entry.bytes.len();
            let mut group = vec![first];
            while group.len() < MAX_GROUP
                && bytes < MAX_GROUP_BYTES
                && let Ok(next) = submissions.try_recv()
            {
                bytes += next.entry.bytes.len();
                group.push(next);
            }
            if let Err(error) = self.store(group) {
                let _ = self.to_firehose.send(Err(error));
                return;
            }
        }
    }

    fn store(&mut self, group: Vec<Submission>) -> Result<()> {
        let (mut fresh, mut repeated) = (Vec::new(), Vec::new());
        for submission in group {
            if self.producers.has_seen(&submission.entry.header) {
                repeated.push(submission);
            } else {
                fresh.push((self.producers.record(&submission.entry.header), submission));
            }
        }
        let entries: Vec<_> = fresh
            .iter()
            .map(|(_, submission)| &submission.entry.bytes)
            .collect();
        let first = if entries.is_empty() {
            0
        } else {
            self.spool.append_all(&entries)?
        };
        for ((changes, submission), position) in fresh.into_iter().zip(first..) {
            let Submission {
                entry,
                events,
                pending_reply,
            } = submission;
            let _ = self.to_firehose.send(Ok(Spooled {
                entry,
                position,
                changes,
            }));
            pending_reply.settle(Some(events));
        }
        // Only now: the request that they repeat may be in this very group.
        for Submission {
            entry,
            pending_reply,
            ..
        } in repeated
        {
            self.inbox.backlog.remove(entry.size());
            pending_reply.settle(None);
        }
        Ok(())
    }
}
