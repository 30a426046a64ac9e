//! Puts commands to the machine in one order, and lets nothing out before it is durable.
//!
//! Commands that arrive during one write to the spool share the next. The machine runs ahead of the
//! spool within such a group, so no reply, status or sealed batch leaves until the write has
//! succeeded. If it fails, the machine is thrown away, and `connect` rebuilds it from the spool.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender};
use hydrant_listener::{Backlog, Reply, Responder, StatusCode};
use hydrant_plugin::{Context, Result};
use serde_json::json;

use super::event::{Event, Hello};
use super::machine::{self, Machine, PartAction, SealedBatch};
use super::part::Part;
use super::refusal::Refusal;
use super::routes::Command;
use crate::status::{Status, StatusBoard, Txid};

/// Each gives at most two spool entries. The listener bounds their bytes.
const MAX_COMMANDS_PER_WRITE: usize = 1024;
/// Storm retries a refused batch without end, so the log shows each kind of refusal only this often.
const WARN_EVERY: Duration = Duration::from_secs(30);

/// A sealed batch on its way to the host.
pub(crate) struct FinalBatch {
    pub(crate) batch: SealedBatch,
    pub(crate) bytes: u64,
    /// The spool position after its seal.
    pub(crate) floor: u64,
}

pub(crate) struct Sequencer {
    pub(crate) machine: Machine,
    pub(crate) context: Context,
    pub(crate) board: StatusBoard,
    /// The batches that are sealed and not yet in the table.
    pub(crate) limbo: Arc<Backlog>,
    pub(crate) max_batch_bytes: u64,
    pub(crate) final_batches: Sender<Result<FinalBatch>>,
    pub(crate) warned: HashMap<&'static str, Instant>,
}

/// What one write to the spool will hold.
#[derive(Default)]
struct Group {
    entries: Vec<Vec<u8>>,
    /// With floors counted from the group's first entry.
    sealed: Vec<FinalBatch>,
}

impl Sequencer {
    /// Replays the spool's events, until about this many bytes of final batches are handed over again. Returns whether
    /// that was all.
    pub(crate) fn recover(
        &mut self,
        events: impl Iterator<Item = Result<(u64, Event)>>,
        mut bytes: u64,
    ) -> Result<bool> {
        for event in events {
            let (position, event) = event?;
            if matches!(event, Event::Reset { .. }) {
                self.board.clear();
            }
            if let Some(final_batch) = self.apply(event, position) {
                bytes = bytes.saturating_sub(final_batch.bytes);
                self.hand_over(final_batch);
                if bytes == 0 {
                    return Ok(false);
                }
            }
        }
        self.post_staged();
        Ok(true)
    }

    /// Runs until the listener stops or the spool fails.
    pub(crate) fn serve(mut self, commands: Receiver<(Command, Responder)>) {
        while let Ok(first) = commands.recv() {
            let group = std::iter::once(first)
                .chain(commands.try_iter())
                .take(MAX_COMMANDS_PER_WRITE);
            if let Err(error) = self.serve_group(group) {
                let _ = self.final_batches.send(Err(error));
                return;
            }
        }
    }

    fn serve_group(&mut self, commands: impl Iterator<Item = (Command, Responder)>) -> Result<()> {
        let mut group = Group::default();
        let mut replies = Vec::new();
        for (command, responder) in commands {
            let reply = match command {
                Command::Open(hello) => self.open(hello, &mut group)?,
                Command::Put { session, part } => self.put(&session, part, &mut group)?,
                Command::Seal { session, txid } => self.seal(&session, txid, &mut group)?,
            };
            replies.push((responder, reply));
        }
        if !group.entries.is_empty() {
            let first = self.context.spool().append_all(&group.entries)?;
            for final_batch in group.sealed {
                self.hand_over(FinalBatch {
                    floor: first + final_batch.floor,
                    ..final_batch
                });
            }
            self.post_staged();
        }
        replies
            .into_iter()
            .for_each(|(responder, reply)| responder.send(reply));
        Ok(())
    }

    fn open(&mut self, hello: Hello, group: &mut Group) -> Result<Reply> {
        if let Err(refusal) = self.machine.check_hello(&hello) {
            return Ok(self.refuse(&refusal));
        }
        let session = machine::session_id(&hello, uuid::Uuid::new_v4().as_u128());
        let reply = Reply::ok(json!({"session": session}));
        self.record(Event::Opened { hello, session }, group)?;
        Ok(reply)
    }

    fn put(&mut self, session: &str, part: Part, group: &mut Group) -> Result<Reply> {
        let (partition, first_seal) = match self.machine.check_part(session, &part.header) {
            Ok(PartAction::Stage {
                partition,
                first_seal,
            }) => (partition, first_seal),
            Ok(PartAction::Repeat) => return Ok(Reply::ok(json!({}))),
            Err(refusal) => return Ok(self.refuse(&refusal)),
        };
        // Sealing comes first and only limbo counts, or a full spool could never drain.
        if let Some(txid) = first_seal {
            self.record(Event::Sealed { txid }, group)?;
        }
        if self.limbo.bytes() > self.limbo.limit() {
            self.count_refusal("full");
            let message = "more than \"maxSpoolBytes\" of final batches are waiting for the table";
            return Ok(Reply::try_later("full", message));
        }
        let limit = self.max_batch_bytes;
        if self.machine.staged_bytes_beside(partition) + part.body.len() as u64 > limit {
            let message =
                format!("the batch is over {limit} bytes; send less or raise \"maxSpoolBytes\"");
            return Ok(Reply::error(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too-large",
                message,
            ));
        }
        self.record(Event::Staged { partition, part }, group)?;
        Ok(Reply::ok(json!({})))
    }

    fn seal(&mut self, session: &str, txid: Txid, group: &mut Group) -> Result<Reply> {
        match self.machine.check_seal(session, txid) {
            Ok(Some(txid)) => self.record(Event::Sealed { txid }, group)?,
            Ok(None) => {}
            Err(refusal) => return Ok(self.refuse(&refusal)),
        }
        Ok(Reply::ok(json!({})))
    }

    fn record(&mut self, event: Event, group: &mut Group) -> Result<()> {
        let index = group.entries.len() as u64;
        group.entries.push(event.encode()?);
        group.sealed.extend(self.apply(event, index));
        Ok(())
    }

    fn apply(&mut self, event: Event, position: u64) -> Option<FinalBatch> {
        let batch = self.machine.apply(event)?;
        let bytes = batch
            .parts
            .values()
            .map(|part| part.body.len() as u64)
            .sum();
        self.limbo.add(bytes);
        Some(FinalBatch {
            batch,
            bytes,
            floor: position + 1,
        })
    }

    fn hand_over(&self, final_batch: FinalBatch) {
        self.board.post(
            final_batch.batch.txid,
            Status::Limbo,
            final_batch.batch.parts.keys().copied(),
        );
        // If the firehose is gone, the batch stays in the spool for the next one.
        let _ = self.final_batches.send(Ok(final_batch));
    }

    fn post_staged(&self) {
        if let Some((txid, partitions)) = self.machine.staged() {
            self.board.post(txid, Status::Current, partitions);
        }
    }

    fn count_refusal(&self, kind: &str) {
        self.context
            .metrics()
            .count("storm_refusals_total", &[("kind", kind)], 1);
    }

    fn refuse(&mut self, refusal: &Refusal) -> Reply {
        let kind = refusal.kind();
        self.count_refusal(kind);
        if refusal.needs_attention()
            && self
                .warned
                .get(kind)
                .is_none_or(|last| last.elapsed() >= WARN_EVERY)
        {
            self.warned.insert(kind, Instant::now());
            tracing::warn!("refused a sender ({kind}): {refusal}");
        }
        let status = if matches!(refusal, Refusal::Malformed(_)) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::CONFLICT
        };
        Reply::error(status, kind, refusal)
    }
}
