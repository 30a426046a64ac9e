//! Hands spooled requests to the host. Each one's end is a boundary, so it lands whole or not at all.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, RecvTimeoutError};
use hydrant_listener::{Framing, LENGTH_PREFIXED, RecordCursor, client};
use hydrant_plugin::{
    Capability, Commit, Context, Drain, Error, Firehose, FirehoseFactory, Mode, Poll, Progress,
    Record, Reset, ResetPlan, Result,
};
use serde_json::{Value, json};

use crate::config::Config;
use crate::inbox::{Inbox, Spooled, Spooler};
use crate::port::{self, InboxHandle, Registration};
use crate::producers::{CheckpointChanges, Producers};
use crate::routes::{PRODUCER_ID, PRODUCER_SEQ};

pub(crate) struct Receiver {
    inbox: Arc<Inbox>,
    /// `None` once it takes no more requests.
    registration: Option<Registration>,
    spooler: Option<JoinHandle<()>>,
    spooled: channel::Receiver<Result<Spooled>>,
    request: RecordCursor,
    /// Everything since the last `commit`.
    uncommitted: Option<Uncommitted>,
}

#[derive(Default)]
struct Uncommitted {
    floor: u64,
    bytes: u64,
    changes: CheckpointChanges,
}

impl FirehoseFactory for Receiver {
    const TYPE: &str = "receiver";
    const REQUIRES: &[Capability] = &[Capability::Spool];
    type Config = Config;

    fn check(config: &Config) -> Result<()> {
        if config.max_spool_bytes == 0 {
            return Err(Error::config("maxSpoolBytes: it must be at least 1"));
        }
        config.listener().checked_address().map(drop)
    }

    fn connect(config: Config, context: Context) -> Result<Self> {
        let inbox = Arc::new(Inbox {
            data_source: context.table().into(),
            service: config
                .service_name
                .clone()
                .unwrap_or_else(|| context.table().into()),
            waiting_bytes: 0.into(),
            max_waiting_bytes: config.max_spool_bytes,
            shutoff: i64::MAX.into(),
        });
        // Both channels are unbounded in length, and bounded in bytes by `maxSpoolBytes`.
        let (to_firehose, spooled) = channel::unbounded();
        let (submissions, submitted) = channel::unbounded();
        let producers = Producers::stored(&context)?;
        let mut spooler = Spooler {
            inbox: inbox.clone(),
            spool: context.spool(),
            producers,
            to_firehose,
        };
        let mut receiver = Self {
            inbox,
            registration: None,
            spooler: None,
            spooled,
            request: RecordCursor::default(),
            uncommitted: None,
        };
        // Joined first, so that requests wait during a long replay, and are not refused as for an unknown data source.
        let handle = (context.mode() == Mode::Run).then(|| InboxHandle {
            inbox: receiver.inbox.clone(),
            submissions,
        });
        receiver.registration = handle
            .map(|handle| port::join(config.listener(), handle, &context))
            .transpose()?;
        spooler.replay()?;
        receiver.spooler = Some(
            thread::Builder::new()
                .name("spooler".into())
                .spawn(|| spooler.serve(submitted))?,
        );
        Ok(receiver)
    }

    fn reset(request: &Reset, context: Context) -> Result<ResetPlan> {
        if request.to.is_some() {
            return Err(Error::config(
                "--to: a receiver has no position to move, only sequence numbers to forget",
            ));
        }
        let plan = context.keys().fold(ResetPlan::default(), |plan, key| {
            plan.position(key, Value::Null)
        });
        Ok(plan
            .step(format!(
                "Forget the sequence numbers of all producers ({}).",
                context.keys().count()
            ))
            .step("Keep all rows, and the requests in the spool with their numbers."))
    }

    fn self_test() -> Option<Value> {
        Some(json!({"listen": "127.0.0.1:${port}", "token": "token-${name}", "serviceName": "kit"}))
    }

    fn feed(config: Config, records: &[Vec<u8>]) -> Result<()> {
        let request = format!(
            "POST /druid/worker/v1/chat/{}/push-events",
            config.service_name.as_deref().unwrap_or("kit")
        );
        for (seq, records) in records.chunks(8).enumerate() {
            let mut body = Vec::new();
            records
                .iter()
                .for_each(|record| Framing::push_prefixed(&mut body, record));
            let headers = [
                ("Content-Type", LENGTH_PREFIXED),
                (PRODUCER_ID, "kit"),
                (PRODUCER_SEQ, &seq.to_string()),
            ];
            client::send(&config.listener(), &request, &headers, &body)?;
        }
        Ok(())
    }
}

impl Firehose for Receiver {
    fn has_more(&mut self, timeout: Duration) -> Result<Poll> {
        if !self.request.is_exhausted() {
            return Ok(Poll::Ready);
        }
        if chrono::Utc::now().timestamp_millis() >= self.inbox.shutoff.load(Ordering::Relaxed) {
            self.registration = None;
        }
        let deadline = Instant::now() + timeout;
        while self.request.is_exhausted() {
            let Spooled {
                entry,
                position,
                changes,
            } = match self.spooled.recv_deadline(deadline) {
                Ok(spooled) => spooled?,
                Err(RecvTimeoutError::Timeout) => return Ok(Poll::Idle),
                Err(RecvTimeoutError::Disconnected) if self.registration.is_none() => {
                    return Ok(Poll::Ended);
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::stop("the spooler has stopped"));
                }
            };
            let uncommitted = self.uncommitted.get_or_insert_default();
            uncommitted.floor = position + 1;
            uncommitted.bytes += entry.bytes.len() as u64;
            uncommitted.changes.extend(changes);
            self.request = entry.into_cursor(position);
        }
        Ok(Poll::Ready)
    }

    fn next_row(&mut self) -> Result<Record<'_>> {
        self.request.next_row()
    }

    fn progress(&self) -> Progress {
        let Inbox {
            waiting_bytes,
            max_waiting_bytes,
            ..
        } = &*self.inbox;
        if !self.request.is_exhausted() {
            Progress::MID_TRANSACTION
        } else if self.uncommitted.is_some()
            && waiting_bytes.load(Ordering::Relaxed) > max_waiting_bytes / 2
        {
            // Asking at half full lets the commit land before senders are turned away.
            Progress::COMMIT_NOW
        } else {
            Progress::BOUNDARY
        }
    }

    fn commit(&mut self) -> Result<Commit<Self>> {
        let Some(Uncommitted {
            floor,
            bytes,
            changes,
        }) = self.uncommitted.take()
        else {
            return Ok(Commit::new());
        };
        let commit = changes
            .into_iter()
            .fold(Commit::new(), |commit, (key, position)| {
                commit.position(key, position)
            });
        Ok(commit.spool_floor(floor).then(move |receiver: &mut Self| {
            receiver
                .inbox
                .waiting_bytes
                .fetch_sub(bytes, Ordering::Relaxed);
            Ok(())
        }))
    }

    fn deactivate(&mut self) -> Result<Drain> {
        self.registration = None;
        Ok(Drain::UntilEnded)
    }

    fn close(&mut self) -> Result<()> {
        self.registration = None;
        self.spooler.take().map_or(Ok(()), |thread| {
            thread
                .join()
                .map_err(|_| Error::stop("the spooler panicked"))
        })
    }
}
