//! Starts batches, replays those that fail, and gives each up once it and all before it are whole.
//!
//! It has no thread of its own. While the host does not ask for records, no batch starts.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossbeam::channel::RecvTimeoutError;
use hydrant_plugin::{Error, ErrorKind, Result};

use crate::launch::Tasks;
use crate::message::{BatchResult, Report, Start};
use crate::{Attempt, Observer, Status};

/// How many batches run at once, and so how many may be replayed. It is enough to keep every stage of a pipeline busy.
pub const MAX_IN_FLIGHT: usize = 8;
/// With the back-off, a fault has about two and a half seconds to pass.
const MAX_FAILURES: u32 = 8;
const FIRST_BACKOFF: Duration = Duration::from_millis(20);
/// How often a spout that has nothing is asked again.
const IDLE_PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Master {
    pub(crate) tasks: Tasks,
    observer: Option<Observer>,
    is_finite: bool,
    /// The first batch that is not final.
    head: Attempt,
    /// From the head on.
    in_flight: VecDeque<PendingBatch>,
    /// How many batches from the head on were started before a failure, and must be started again.
    to_replay: usize,
    failures: u32,
    not_before: Instant,
    is_input_idle: bool,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Running,
    /// No new batch starts.
    Draining,
    /// The stop tuple is on its way.
    Flushing,
    Ended,
}

#[derive(Default)]
struct PendingBatch {
    reports: usize,
    result: BatchResult,
    failure: Option<Error>,
}

pub(crate) enum Next {
    Batch { txid: u64, result: BatchResult },
    Idle,
    Ended,
}

impl Master {
    pub(crate) fn new(
        tasks: Tasks,
        observer: Option<Observer>,
        is_finite: bool,
        first_txid: u64,
    ) -> Self {
        Self {
            tasks,
            observer,
            is_finite,
            head: Attempt {
                txid: first_txid,
                attempt: 0,
            },
            in_flight: VecDeque::new(),
            to_replay: 0,
            failures: 0,
            not_before: Instant::now(),
            is_input_idle: false,
            phase: Phase::Running,
        }
    }

    pub(crate) fn deactivate(&mut self) {
        self.phase = self.phase.max(Phase::Draining);
    }

    pub(crate) fn announce(&mut self, txid: u64, status: Status) {
        if let Some(observer) = &mut self.observer {
            observer(txid, status, self.tasks.partitions.len());
        }
    }

    pub(crate) fn next(&mut self, deadline: Instant) -> Result<Next> {
        while self.phase != Phase::Ended {
            if let Some(failure) = self
                .in_flight
                .front_mut()
                .and_then(|head| head.failure.take())
            {
                self.replay(failure)?;
            }
            if let Some(PendingBatch { result, .. }) = self
                .in_flight
                .pop_front_if(|head| head.reports == self.tasks.count())
            {
                return Ok(self.finish(result));
            }
            self.start_batches()?;
            let wake = if self.in_flight.is_empty() {
                deadline.min(self.not_before)
            } else {
                deadline
            };
            match self.tasks.reports.recv_deadline(wake) {
                Ok(report) => self.record_report(report),
                Err(RecvTimeoutError::Timeout) if wake < deadline => {}
                Err(RecvTimeoutError::Timeout) => return Ok(Next::Idle),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::stop("the topology's tasks have stopped"));
                }
            }
        }
        Ok(Next::Ended)
    }

    fn start_batches(&mut self) -> Result<()> {
        while Instant::now() >= self.not_before {
            let txid = self.head.txid + self.in_flight.len() as u64;
            let room = if self.is_input_idle { 1 } else { MAX_IN_FLIGHT };
            match self.phase {
                _ if self.to_replay > 0 => self.to_replay -= 1,
                Phase::Draining if self.in_flight.is_empty() => self.phase = Phase::Flushing,
                Phase::Running if self.in_flight.len() < room => {
                    if !self
                        .tasks
                        .coordinators
                        .iter_mut()
                        .try_fold(true, |all, it| Result::Ok(it.is_ready(txid)? && all))?
                    {
                        self.not_before = Instant::now() + IDLE_PAUSE;
                        break;
                    }
                }
                _ => break,
            }
            let start = Start {
                attempt: Attempt { txid, ..self.head },
                is_stop: self.phase == Phase::Flushing,
                oldest: self.head.txid,
            };
            for spout in &self.tasks.spouts {
                let _ = spout.send(start);
            }
            self.in_flight.push_back(PendingBatch::default());
            self.announce(txid, Status::Current);
            if txid == self.head.txid {
                self.let_committers_finish();
            }
        }
        Ok(())
    }

    fn let_committers_finish(&self) {
        for (committer, _) in self
            .tasks
            .bolts
            .iter()
            .filter(|(_, is_committer)| *is_committer)
        {
            let _ = committer.send(self.head);
        }
    }

    fn record_report(&mut self, Report { attempt, result }: Report) {
        let index = attempt
            .txid
            .checked_sub(self.head.txid)
            .filter(|_| attempt.attempt == self.head.attempt);
        let Some(batch) = index.and_then(|index| self.in_flight.get_mut(index as usize)) else {
            return;
        };
        match result {
            Ok(result) => {
                batch.reports += 1;
                batch.result.merge(result);
            }
            Err(failure) => drop(batch.failure.get_or_insert(failure)),
        }
    }

    /// A failure is acted on only when its batch is the head, so that it holds up no earlier one.
    fn replay(&mut self, failure: Error) -> Result<()> {
        self.failures += 1;
        if failure.kind() == ErrorKind::Config {
            return Err(failure);
        }
        if self.failures == MAX_FAILURES {
            return Err(Error::stop(format!(
                "txid {} failed {MAX_FAILURES} times in {failure}",
                self.head.txid
            )));
        }
        tracing::warn!(
            "txid {} will be replayed: it failed in {failure}",
            self.head.txid
        );
        self.head.attempt += 1;
        self.to_replay = self.in_flight.drain(..).count();
        self.not_before = Instant::now() + FIRST_BACKOFF * 2u32.pow(self.failures - 1);
        Ok(())
    }

    fn finish(&mut self, result: BatchResult) -> Next {
        let txid = self.head.txid;
        (self.head.txid, self.failures, self.is_input_idle) = (txid + 1, 0, !result.has_input);
        match self.phase {
            Phase::Flushing => self.phase = Phase::Ended,
            _ if result.has_input => {}
            _ if self.is_finite => self.deactivate(),
            _ => self.not_before = Instant::now() + IDLE_PAUSE,
        }
        self.let_committers_finish();
        self.announce(txid, Status::Limbo);
        Next::Batch { txid, result }
    }
}
