//! Hands spooled requests to the host. Each one's end is a boundary, so it lands whole or not at all.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam::channel;
use hydrant_listener::{Backlog, Framing, LENGTH_PREFIXED, RecordCursor, SpoolThread, client};
use hydrant_plugin::{
    Capability, Commit, Context, Drain, Error, Firehose, FirehoseFactory, Mode, Poll, Progress,
    Record, Reset, ResetPlan, Result,
};
use serde_json::{Value, json};

use crate::config::Config;
use crate::inbox::{Inbox, InboxHandle, Spooled, Spooler};
use crate::port::{self, Registration};
use crate::producers::{CheckpointChanges, Producers};
use crate::routes::{PRODUCER_ID, PRODUCER_SEQ};

pub(crate) struct Receiver {
    inbox: Arc<Inbox>,
    /// `None` once it takes no more requests.
    registration: Option<Registration>,
    spooler: SpoolThread<Spooled>,
    /// The one that is being handed over.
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
            backlog: Backlog::new(config.max_spool_bytes),
            shutoff: i64::MAX.into(),
        });
        let (mut spool_thread, to_firehose) = SpoolThread::new("spooler");
        let mut spooler = Spooler {
            inbox: inbox.clone(),
            spool: context.spool(),
            producers: Producers::stored(&context)?,
            to_firehose,
        };
        // Unbounded in length, and bounded in bytes by the backlog.
        let (submissions, submitted) = channel::unbounded();
        let handle = InboxHandle {
            inbox: inbox.clone(),
            submissions,
        };
        // Registered first, so that requests wait during a long replay, and are not refused as for an unknown data source.
        let registration = if context.mode() == Mode::Run {
            Some(port::register(config.listener(), handle, &context)?)
        } else {
            None
        };
        let mut entries = spooler.spool.replay();
        let is_whole = spooler.replay(&mut entries, inbox.backlog.replayed_at_once())?;
        let rest = (!is_whole).then(|| spool_thread.long_replay(&spooler.to_firehose));
        spool_thread.start(move || {
            if rest.is_none_or(|it| it.finish(|bytes| spooler.replay(&mut entries, bytes))) {
                spooler.serve(submitted);
            }
        })?;
        Ok(Self {
            inbox,
            registration,
            spooler: spool_thread,
            request: RecordCursor::default(),
            uncommitted: None,
        })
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
            let body = Framing::prefixed_body(records);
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
            } = match self.spooler.next(deadline, self.registration.is_some())? {
                ControlFlow::Continue(spooled) => spooled,
                ControlFlow::Break(poll) => return Ok(poll),
            };
            let uncommitted = self.uncommitted.get_or_insert_default();
            uncommitted.floor = position + 1;
            uncommitted.bytes += entry.size();
            uncommitted.changes.extend(changes);
            self.request = entry.into_cursor(position);
        }
        Ok(Poll::Ready)
    }

    fn next_row(&mut self) -> Result<Record<'_>> {
        self.request.next_row()
    }

    fn progress(&self) -> Progress {
        if !self.request.is_exhausted() {
            return Progress::MID_TRANSACTION;
        }
        self.inbox
            .backlog
            .progress_at_boundary(self.uncommitted.is_some())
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
            receiver.inbox.backlog.remove(bytes);
            Ok(())
        }))
    }

    fn deactivate(&mut self) -> Result<Drain> {
        self.registration = None;
        self.spooler.give_up_replay();
        Ok(Drain::UntilEnded)
    }

    fn close(&mut self) -> Result<()> {
        self.registration = None;
        self.spooler.join()
    }
}
