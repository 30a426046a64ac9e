//! The one thread that calls the source, and decides when to flush.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use hydrant_base::error::{Error, Kind, Result};
use hydrant_base::text::counted;
use hydrant_spec::{Job, WriteMode};

use super::publisher::{Flush, Publisher};
use super::workers::Workers;
use super::{Options, Progress, TICK};
use crate::lookups;
use crate::source::{Source, State};

/// How often a position that moves without rows is committed.
const QUIET_COMMIT_PERIOD: Duration = Duration::from_secs(300);
/// How soon a host with nothing to commit learns that it was deposed.
const OWNERSHIP_CHECK_PERIOD: Duration = Duration::from_secs(3);
pub const DRAIN_LIMIT: Duration = Duration::from_secs(30);
/// The source may be waiting to hear of the commit in flight.
const TICK_WHILE_PUBLISHING: Duration = Duration::from_millis(5);

pub struct Reader<'a> {
    job: &'a Job,
    options: &'a Options<'a>,
    source: &'a mut dyn Source,
    workers: Workers<'a>,
    publisher: Publisher,
    /// Nothing shows yet that the spec fits the input. Rejects alone are then not committed, so a rerun can read them again.
    is_spec_unproven: bool,
    is_at_boundary: bool,
    is_commit_wanted: bool,
    last_flush: Instant,
    next_period: Instant,
    next_progress: Instant,
    drain_deadline: Option<Instant>,
}

/// Why a flush is considered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FlushReason {
    /// The commit period has passed.
    Period,
    /// The source asks for a commit, and goes on meanwhile.
    Requested,
    /// The source has ended, or gives nothing more until it is told of a commit.
    Stalled,
}

pub fn interrupted() -> Error {
    Error::failed("the replace was interrupted, so no row was changed")
}

impl<'a> Reader<'a> {
    pub fn new(
        job: &'a Job,
        options: &'a Options<'a>,
        source: &'a mut dyn Source,
        workers: Workers<'a>,
        publisher: Publisher,
        is_spec_unproven: bool,
    ) -> Self {
        let now = Instant::now();
        Self {
            job,
            options,
            source,
            workers,
            publisher,
            is_spec_unproven,
            is_at_boundary: true,
            is_commit_wanted: false,
            last_flush: now,
            next_period: now + job.tuning.commit_period,
            next_progress: now,
            drain_deadline: None,
        }
    }

    /// `check_ownership` fails once the source is another host's.
    pub fn run(mut self, check_ownership: &dyn Fn() -> Result<()>) -> Result<()> {
        let outcome = self.read_all(check_ownership);
        // A commit whose fate is unknown must end the job, even if the source's own failure would pass.
        let has_dropped_records =
            self.options.stop.load(Ordering::Relaxed) && self.workers.has_unflushed_chunks();
        match (outcome, self.publisher.wait()) {
            // There will be no other connection, so the job must not end as if all that it read were stored.
            (Err(error), Ok(_)) if error.kind == Kind::Retry && has_dropped_records => {
                Err(Error::failed(format!(
                    "{error}; what was read since the last commit is not stored, and the next run reads it again"
                )))
            }
            (Err(error), _) if error.kind != Kind::Retry => Err(error),
            (outcome, published) => published.and(outcome),
        }
    }

    fn read_all(&mut self, check_ownership: &dyn Fn() -> Result<()>) -> Result<()> {
        if self.job.mode == WriteMode::Append {
            // A source that starts "from now" must not choose another now after a crash.
            self.flush()?;
            self.finish_publishing()?;
        }
        let mut last_check = Instant::now();
        loop {
            if self.publisher.has_result() {
                self.finish_publishing()?;
            }
            if !self.publisher.is_busy && last_check.elapsed() > OWNERSHIP_CHECK_PERIOD {
                // Any other failure is the next commit's to report.
                match check_ownership() {
                    Err(error) if error.kind == Kind::Fenced => return Err(error),
                    _ => {}
                }
                last_check = Instant::now();
            }
            if self.has_drained_too_long()? {
                tracing::warn!(
                    "the source did not end within {} s; the next run reads what is left",
                    DRAIN_LIMIT.as_secs()
                );
                break;
            }
            match self.read_chunk()? {
                State::Ended if self.is_at_boundary || self.drain_deadline.is_some() => break,
                State::Ended => {
                    return Err(Error::failed(
                        "the source ended inside a transaction; nothing after the last commit was stored",
                    ));
                }
                state => self.flush_if_due(state)?,
            }
        }
        self.finish_publishing()?;
        if self.is_at_boundary {
            self.consider_flush(FlushReason::Stalled)?;
        }
        self.finish_publishing()
    }

    fn has_drained_too_long(&mut self) -> Result<bool> {
        if self.drain_deadline.is_none() && self.options.stop.load(Ordering::Relaxed) {
            if self.job.mode == WriteMode::Replace {
                return Err(interrupted());
            }
            tracing::info!(
                "stopping after one more commit; a second signal stops at once, and loses nothing either"
            );
            self.drain_deadline = Some(Instant::now() + DRAIN_LIMIT);
            self.source.deactivate()?;
        }
        Ok(self
            .drain_deadline
            .is_some_and(|deadline| Instant::now() > deadline))
    }

    fn read_chunk(&mut self) -> Result<State> {
        let mut chunk = self.workers.spare_chunk()?;
        let now = Instant::now();
        let until_period = self.next_period.checked_duration_since(now).unwrap_or(TICK);
        let timeout = if self.publisher.is_busy {
            TICK_WHILE_PUBLISHING
        } else {
            TICK.min(until_period)
        };
        let read_from = self.source.direct_queue();
        let state = if read_from.is_some() {
            State::Ready
        } else {
            self.source.fill(&mut chunk, timeout)?
        };
        self.is_at_boundary = chunk.is_boundary || (self.is_at_boundary && chunk.is_empty());
        self.is_commit_wanted |= chunk.wants_commit;
        self.workers.dispatch(chunk, read_from)?;
        self.check_error_limit(None)?;
        if now >= self.next_progress {
            self.next_progress = now + TICK;
            (self.options.on_progress)(Progress {
                records: self.workers.counters.total(),
                extent: self.source.extent(),
            });
        }
        Ok(state)
    }

    fn flush_if_due(&mut self, state: State) -> Result<()> {
        let is_stalled = self.is_commit_wanted && state == State::Idle;
        if self.job.mode == WriteMode::Replace {
            self.is_commit_wanted = false;
            let problem = "the source waits for a commit, and a replace commits only at its end; set appendToExisting to true";
            return if is_stalled {
                Err(Error::failed(problem))
            } else {
                Ok(())
            };
        }
        let reason = if is_stalled {
            FlushReason::Stalled
        } else if self.is_commit_wanted {
            FlushReason::Requested
        } else if Instant::now() >= self.next_period {
            FlushReason::Period
        } else {
            return Ok(());
        };
        if is_stalled && self.publisher.is_busy {
            self.publisher.await_result(TICK_WHILE_PUBLISHING);
        }
        if self.is_at_boundary && !self.publisher.is_busy {
            self.consider_flush(reason)
        } else {
            Ok(())
        }
    }

    fn consider_flush(&mut self, reason: FlushReason) -> Result<()> {
        self.next_period = Instant::now() + self.job.tuning.commit_period;
        let (counters, rejects) = self.workers.await_idle()?;
        self.check_error_limit(rejects.most_common())?;
        self.is_spec_unproven &= counters.stored() == 0;
        if self.is_spec_unproven
            && rejects.total() == counters.total()
            && let Some(example) = rejects.most_common()
        {
            let problem = format!(
                "nothing was stored, because every record was rejected ({})",
                counted(rejects.total(), "record")
            );
            return match reason {
                FlushReason::Stalled => Err(Error::failed(format!(
                    "{problem}; most of them like this one:\n  {example}"
                ))),
                FlushReason::Period | FlushReason::Requested => Ok(()),
            };
        }
        let is_quiet = counters.stored() + rejects.total() == 0;
        if !is_quiet
            || reason != FlushReason::Period
            || self.last_flush.elapsed() >= QUIET_COMMIT_PERIOD
        {
            self.flush()?;
        }
        // No worker holds a row now, so all the rows of a commit see the same entries.
        lookups::refresh(self.job);
        Ok(())
    }

    fn check_error_limit(&self, example: Option<&str>) -> Result<()> {
        let errors = self.workers.counters.unparseable + self.workers.counters.processed_with_error;
        let Some(limit) = self
            .job
            .tuning
            .max_parse_exceptions
            .filter(|limit| errors > *limit)
        else {
            return Ok(());
        };
        let example = example
            .map(|example| format!("; most of them like this one:\n  {example}"))
            .unwrap_or_default();
        Err(Error::failed(format!(
            "more records had errors than maxParseExceptions allows ({limit}), so nothing more was stored{example}"
        )))
    }

    fn flush(&mut self) -> Result<()> {
        // In this order, since a worker that reads from the source moves its position.
        let buffers = self.workers.take_buffers()?;
        let advance = self.source.commit(self.publisher.sequence)?;
        (self.last_flush, self.is_commit_wanted) = (Instant::now(), false);
        self.publisher.send(Flush { buffers, advance })
    }

    fn finish_publishing(&mut self) -> Result<()> {
        self.publisher
            .wait()?
            .map_or(Ok(()), |sequence| self.source.committed(sequence))
    }
}
