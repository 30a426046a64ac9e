//! One data source's way in. A single thread spools its requests, so their order is that of their positions.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use crossbeam::channel::{Receiver, Sender};
use hydrant_plugin::{Error, Result, Spool};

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
    /// Accepted, and not in the table yet.
    pub(crate) waiting_bytes: AtomicU64,
    pub(crate) max_waiting_bytes: u64,
    /// When the stream ends, in epoch milliseconds.
    pub(crate) shutoff: AtomicI64,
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
    /// Passes on what was acknowledged before this start.
    pub(crate) fn replay(&mut self) -> Result<()> {
        for stored in self.spool.replay() {
            let stored = stored?;
            let position = stored.position;
            let entry = Entry::decode(stored.bytes)
                .map_err(|error| error.context(format!("spool entry {position}")))?;
            self.inbox
                .waiting_bytes
                .fetch_add(entry.bytes.len() as u64, Ordering::Relaxed);
            let _ = self.to_firehose.send(Ok(Spooled {
                changes: self.producers.record(&entry.header),
                entry,
                position,
            }));
        }
        Ok(())
    }

    /// Runs until the port lets go of the sender, or a write fails.
    pub(crate) fn serve(mut self, submissions: Receiver<Submission>) {
        while let Ok(first) = submissions.recv() {
            let (mut bytes, mut group) = (first.entry.bytes.len(), vec![first]);
            while group.len() < MAX_GROUP
                && bytes < MAX_GROUP_BYTES
                && let Ok(next) = submissions.try_recv()
            {
                bytes += next.entry.bytes.len();
                group.push(next);
            }
            if let Err(error) = self.store(group) {
                let _ = self.to_firehose.send(Err::<_, Error>(error));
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
        for (
            (
                changes,
                Submission {
                    entry,
                    events,
                    pending_reply,
                },
            ),
            position,
        ) in fresh.into_iter().zip(first..)
        {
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
            self.inbox
                .waiting_bytes
                .fetch_sub(entry.bytes.len() as u64, Ordering::Relaxed);
            pending_reply.settle(None);
        }
        Ok(())
    }
}
