//! One source and the table that the kit keeps for it, through any number of connections and crashes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hydrant_abi::message::{Advance, Checkpoint, Connect, MODE_RUN};
use hydrant_base::error::Result;
use hydrant_base::text::{counted, excerpt};
use serde::de::DeserializeOwned;

use super::process::ChildProcess;
use super::source::{Expected, RunningFeed, TestSource, numbered};
use super::wire::{Call, FillReply, RecordBytes, Request};
use super::{CheckResult, Kit, NotPassed, require};
use crate::State;

const FED_RECORDS: u32 = 400;
/// Where the kit stops reading a source that makes its own records.
const MAX_OWN_RECORDS: usize = 20_000;
/// Batches are kept small, so that there are many places to commit and to crash.
const BATCHES: usize = 80;
const FILL_MILLIS: u64 = 20;
/// How long a source that should have nothing more is watched for a record too many.
const EXTRA_RECORD_WAIT: Duration = Duration::from_millis(100);

pub struct Trial<'k> {
    kit: &'k Kit<'k>,
    pub source: TestSource,
    pub expected: Expected,
    pub is_fed: bool,
    feeding: Option<RunningFeed>,
    pub checkpoint: Checkpoint,
    spool_floor: u64,
    epoch: u64,
    sequence: u64,
    /// With their origins.
    pub stored: Vec<(String, RecordBytes)>,
    /// Read since the last flush. A crash forgets them.
    pub unstored: Vec<(String, RecordBytes)>,
    /// How long a missing record is waited for.
    pub timeout: Duration,
}

/// What `commit` returned, with the records that it covers.
pub struct Flush {
    sequence: u64,
    advance: Advance,
    records: Vec<(String, RecordBytes)>,
}

/// Why reading stopped. Each is at a boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Enough,
    WantsCommit,
    /// Nothing more comes.
    Exhausted,
    Ended,
}

impl StopReason {
    pub fn is_last(self) -> bool {
        matches!(self, Self::Exhausted | Self::Ended)
    }
}

impl<'k> Trial<'k> {
    pub fn new(kit: &'k Kit<'k>) -> CheckResult<Self> {
        Self::with(kit, numbered(0..FED_RECORDS))
    }

    /// A source that holds these records or, if it cannot be fed, its own.
    pub fn with(kit: &'k Kit<'k>, records: Vec<RecordBytes>) -> CheckResult<Self> {
        let mut trial = Self::unfed(
            kit,
            TestSource::new(kit, &kit.config())?,
            Expected {
                records,
                is_prefix: false,
            },
        );
        let feeding = trial.source.feed(kit, &trial.expected.records)?;
        if kit.is_pushed() {
            trial.feeding = Some(feeding);
        } else if !feeding.finish()? {
            trial.is_fed = false;
            trial.expected = kit
                .own_records
                .get_or_init(|| Self::read_own_records(kit))
                .clone()?;
        }
        Ok(trial)
    }

    pub fn unfed(kit: &'k Kit<'k>, source: TestSource, expected: Expected) -> Self {
        Self {
            kit,
            source,
            expected,
            is_fed: true,
            feeding: None,
            checkpoint: Checkpoint::new(),
            spool_floor: 0,
            epoch: 0,
            sequence: 0,
            stored: Vec::new(),
            unstored: Vec::new(),
            timeout: kit.settings.timeout,
        }
    }

    fn read_own_records(kit: &'k Kit<'k>) -> CheckResult<Expected> {
        let unknown = Expected {
            records: vec![RecordBytes::new(""); MAX_OWN_RECORDS],
            is_prefix: true,
        };
        let mut trial = Self::unfed(kit, TestSource::new(kit, &kit.config())?, unknown);
        let mut process = trial.start()?;
        if !trial.read(&mut process, 1)?.is_last() {
            trial.timeout = trial.timeout.min(Duration::from_secs(2));
            trial.read_to_end(&mut process)?;
        }
        let records: Vec<_> = trial
            .stored
            .drain(..)
            .chain(trial.unstored.drain(..))
            .map(|(_, record)| record)
            .collect();
        if records.is_empty() {
            return Err(NotPassed::FeedFailed(
                "it gave no record, and has no feed".into(),
            ));
        }
        Ok(Expected {
            is_prefix: records.len() >= MAX_OWN_RECORDS,
            records,
        })
    }

    /// A new process, connected.
    pub fn start(&mut self) -> CheckResult<ChildProcess> {
        let mut process = ChildProcess::start(self.kit)?;
        self.connect(&mut process)?;
        Ok(process)
    }

    /// Connects from the table and commits the starting position, as the host does.
    pub fn connect(&mut self, process: &mut ChildProcess) -> CheckResult {
        process.call::<()>(&self.connection(MODE_RUN))?;
        self.commit(process)
    }

    pub fn connection(&mut self, mode: &str) -> Request {
        self.unstored.clear();
        self.epoch += 1;
        let request = Connect {
            type_name: self.kit.provider.info.name.clone(),
            config: self.source.config.clone(),
            mode: mode.into(),
            table: "kit".into(),
            source: self.id(),
            epoch: self.epoch,
            commit_period_millis: 1000,
            checkpoint: self.checkpoint.clone(),
            spool_floor: self.spool_floor,
            batch_records: Some(self.expected.records.len().div_ceil(BATCHES)),
            strict: true,
            ..Connect::default()
        };
        Request::Connect {
            request: Box::new(request),
            spool: self.kit.is_pushed().then(|| self.source.spool_folder()),
        }
    }

    fn id(&self) -> String {
        let [.., (_, name)] = &self.source.values;
        name.clone()
    }

    pub fn request(&self, call: Call) -> Request {
        Request::Call {
            source: self.id(),
            call,
        }
    }

    pub fn call<T: DeserializeOwned>(&self, process: &mut ChildProcess, call: Call) -> Result<T> {
        process.call(&self.request(call))
    }

    /// A share of the records, such that a dozen of them leave some over.
    pub fn random_share(&self, random: &mut fastrand::Rng) -> usize {
        random.usize(1..=self.expected.records.len().div_ceil(16))
    }

    /// Reads to the first boundary after `wanted` more records, if that many come.
    pub fn read(&mut self, process: &mut ChildProcess, wanted: usize) -> CheckResult<StopReason> {
        let before = self.unstored.len();
        let mut last_progress = Instant::now();
        let mut is_at_boundary = true;
        loop {
            let FillReply {
                state,
                is_boundary,
                wants_commit,
                origin,
                records,
                ..
            } = self.call(
                process,
                Call::Fill {
                    timeout_millis: FILL_MILLIS,
                },
            )?;
            is_at_boundary = is_boundary || (is_at_boundary && records.is_empty());
            if !records.is_empty() {
                last_progress = Instant::now();
            }
            self.unstored
                .extend(records.into_iter().map(|record| (origin.clone(), record)));
            self.watch_feed()?;
            let count = self.stored.len() + self.unstored.len();
            let expected = self.expected.records.len();
            let wait = if count >= expected {
                EXTRA_RECORD_WAIT
            } else {
                self.timeout
            };
            let limit = if self.expected.is_prefix {
                expected
            } else {
                3 * expected
            };
            let is_exhausted = last_progress.elapsed() > wait || count >= limit;
            if !is_at_boundary {
                let is_cut_off = state == State::Ended
                    || last_progress.elapsed() > self.timeout
                    || count > 10 * expected;
                require(!is_cut_off, || {
                    "`progress` never came back to a boundary, so the host could never commit"
                        .into()
                })?;
            } else if state == State::Ended {
                return Ok(StopReason::Ended);
            } else if is_exhausted {
                return Ok(StopReason::Exhausted);
            } else if self.unstored.len() - before >= wanted {
                return Ok(StopReason::Enough);
            } else if wants_commit && state == State::Idle && !self.unstored.is_empty() {
                return Ok(StopReason::WantsCommit);
            }
        }
    }

    fn watch_feed(&mut self) -> CheckResult {
        match self
            .feeding
            .take_if(RunningFeed::is_over)
            .map(RunningFeed::finish)
            .transpose()?
        {
            Some(false) => Err(NotPassed::FeedFailed(
                "nothing pushes records to it, since it has no feed".into(),
            )),
            _ => Ok(()),
        }
    }

    pub fn next_sequence(&self) -> u64 {
        self.sequence + 1
    }

    pub fn flush(&mut self, process: &mut ChildProcess) -> CheckResult<Flush> {
        let sequence = self.next_sequence();
        let advance = self.call(process, Call::Commit { sequence })?;
        Ok(Flush {
            sequence,
            advance,
            records: std::mem::take(&mut self.unstored),
        })
    }

    /// The table's commit. Returns the call that tells the plugin of it.
    pub fn store(&mut self, flush: Flush) -> Request {
        self.stored.extend(flush.records);
        self.checkpoint.extend(flush.advance.changes);
        self.checkpoint.retain(|_, position| !position.is_null());
        self.spool_floor = self.spool_floor.max(flush.advance.spool_floor.unwrap_or(0));
        self.sequence = flush.sequence;
        self.request(Call::Committed {
            sequence: flush.sequence,
        })
    }

    pub fn commit(&mut self, process: &mut ChildProcess) -> CheckResult {
        let flush = self.flush(process)?;
        Ok(process.call(&self.store(flush))?)
    }

    /// Reads and commits until nothing more comes.
    pub fn read_to_end(&mut self, process: &mut ChildProcess) -> CheckResult<StopReason> {
        loop {
            let stop_reason = self.read(process, self.expected.records.len().div_ceil(4))?;
            self.commit(process)?;
            if stop_reason.is_last() {
                return Ok(stop_reason);
            }
        }
    }

    /// Ends a check: a new process reads what is left, and the table must then be right.
    pub fn finish_and_verify(&mut self) -> CheckResult {
        let mut process = self.start()?;
        self.read_to_end(&mut process)?;
        self.verify()
    }

    pub fn verify(&self) -> CheckResult {
        let compared = if self.expected.is_prefix {
            self.expected.records.len()
        } else {
            usize::MAX
        };
        let mut surplus = BTreeMap::<&RecordBytes, i64>::new();
        self.stored
            .iter()
            .take(compared)
            .for_each(|(_, record)| *surplus.entry(record).or_default() += 1);
        self.expected
            .records
            .iter()
            .for_each(|record| *surplus.entry(record).or_default() -= 1);
        let describe = |sign: i64, what: &str| {
            let count: i64 = surplus.values().map(|count| (sign * count).max(0)).sum();
            let in_order = self
                .expected
                .records
                .iter()
                .chain(self.stored.iter().map(|(_, record)| record));
            let first = in_order
                .into_iter()
                .find(|record| surplus.get(record).is_some_and(|count| sign * count > 0))?;
            Some(format!(
                "{} {what}, the first: {}",
                counted(count.unsigned_abs(), "record"),
                excerpt(first.bytes())
            ))
        };
        let mut problems: Vec<_> = [describe(-1, "lost"), describe(1, "repeated or unknown")]
            .into_iter()
            .flatten()
            .collect();
        if !problems.is_empty() && !self.is_fed {
            problems.push("(with no feed, the source must make the same records each time)".into());
        }
        require(problems.is_empty(), || problems.join("\n"))
    }
}
