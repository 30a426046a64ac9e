//! The one thread that calls the source, and decides when to flush.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::publisher::{Cut, Publisher};
use super::workers::Workers;
use super::{Options, Progress, TICK};
use crate::source::{Source, State};
use hydrant_base::error::{Error, Kind, Result};
use hydrant_base::text::counted;
use hydrant_spec::{Job, WriteMode};

/// How often a position that moves without rows is committed.
const QUIET_COMMIT_PERIOD: Duration = Duration::from_secs(300);
/// How soon a host with nothing to commit learns that it was deposed.
const TENANCY_PERIOD: Duration = Duration::from_secs(3);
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
    is_untried: bool,
    is_at_boundary: bool,
    is_commit_wanted: bool,
    last_cut: Instant,
    next_look: Instant,
    next_progress: Instant,
    drain_deadline: Option<Instant>,
}

/// Why a flush is considered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// The commit period has passed.
    Period,
    /// The source asks for a commit, and goes on meanwhile.
    Asked,
    /// The source has ended, or gives nothing more until it is told of a commit.
    Standstill,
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
        is_untried: bool,
    ) -> Self {
        let now = Instant::now();
        Self {
            job,
            options,
            source,
            workers,
            publisher,
            is_untried,
            is_at_boundary: true,
            is_commit_wanted: false,
            last_cut: now,
            next_look: now + job.tuning.commit_period,
            next_progress: now,
            drain_deadline: None,
        }
    }

    /// `tenancy` fails once the source is another host's.
    pub fn run(mut self, tenancy: &dyn Fn() -> Result<()>) -> Result<()> {
        let outcome = self.read_all(tenancy);
        // A commit whose fate is unknown must end the job, even if the source's own failure would pass.
        let has_dropped =
            self.options.stop.load(Ordering::Relaxed) && self.workers.has_uncut_batches();
        match (outcome, self.publisher.wait()) {
            // There will be no other connection, so the job must not end as if all that it read were stored.
            (Err(error), Ok(_)) if error.kind == Kind::Retry && has_dropped => {
                Err(Error::failed(format!(
                    "{error}; what was read since the last commit is not stored, and the next run reads it again"
                )))
            }
            (Err(error), _) if error.kind != Kind::Retry => Err(error),
            (outcome, published) => published.and(outcome),
        }
    }

    fn read_all(&mut self, tenancy: &dyn Fn() -> Result<()>) -> Result<()> {
        if self.job.mode == WriteMode::Append {
            // A source that starts "from now" must not choose another now after a crash.
            self.cut()?;
            self.finish_publishing()?;
        }
        let mut last_check = Instant::now();
        loop {
            if self.publisher.has_receipt() {
                self.finish_publishing()?;
            }
            if !self.publisher.is_busy && last_check.elapsed() > TENANCY_PERIOD {
                // Any other failure is the next commit's to report.
                match tenancy() {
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
            match self.read_batch()? {
                State::Ended if self.is_at_boundary || self.drain_deadline.is_some() => break,
                State::Ended => {
                    return Err(Error::failed(
                        "the source ended inside a transaction; nothing after the last commit was stored",
                    ));
                }
                state => self.cut_if_due(state)?,
            }
        }
        self.finish_publishing()?;
        if self.is_at_boundary {
            self.consider_cut(Occasion::Standstill)?;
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

    fn read_batch(&mut self) -> Result<State> {
        let mut chunk = self.workers.spare_batch()?;
        let now = Instant::now();
        let until_look = self.next_look.checked_duration_since(now).unwrap_or(TICK);
        let timeout = if self.publisher.is_busy {
            TICK_WHILE_PUBLISHING
        } else {
            TICK.min(until_look)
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

    fn cut_if_due(&mut self, state: State) -> Result<()> {
        let is_stuck = self.is_commit_wanted && state == State::Idle;
        if self.job.mode == WriteMode::Replace {
            self.is_commit_wanted = false;
            let problem = "the source waits for a commit, and a replace commits only at its end; set appendToExisting to true";
            return if is_stuck {
                Err(Error::failed(problem))
            } else {
                Ok(())
            };
        }
        let occasion = if is_stuck {
            Occasion::Standstill
        } else if self.is_commit_wanted {
            Occasion::Asked
        } else if Instant::now() >= self.next_look {
            Occasion::Period
        } else {
            return Ok(());
        };
        if is_stuck && self.publisher.is_busy {
            self.publisher.await_receipt(TICK_WHILE_PUBLISHING);
        }
        if self.is_at_boundary && !self.publisher.is_busy {
            self.consider_cut(occasion)
        } else {
            Ok(())
        }
    }

    fn consider_cut(&mut self, occasion: Occasion) -> Result<()> {
        self.next_look = Instant::now() + self.job.tuning.commit_period;
        let (counters, rejects) = self.workers.settle()?;
        self.check_error_limit(rejects.most_common())?;
        self.is_untried &= counters.stored() == 0;
        if self.is_untried
            && rejects.total() == counters.total()
            && let Some(example) = rejects.most_common()
        {
            let problem = format!(
                "nothing was stored, because every record was rejected ({})",
                counted(rejects.total(), "record")
            );
            return match occasion {
                Occasion::Standstill => Err(Error::failed(format!(
                    "{problem}; most of them like this one:\n  {example}"
                ))),
                Occasion::Period | Occasion::Asked => Ok(()),
            };
        }
        let is_quiet = counters.stored() + rejects.total() == 0;
        if is_quiet && occasion == Occasion::Period && self.last_cut.elapsed() < QUIET_COMMIT_PERIOD
        {
            return Ok(());
        }
        self.cut()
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

    fn cut(&mut self) -> Result<()> {
        // In this order, since a worker that reads from the source moves its position.
        let buffers = self.workers.take_buffers()?;
        let advance = self.source.commit(self.publisher.sequence)?;
        (self.last_cut, self.is_commit_wanted) = (Instant::now(), false);
        self.publisher.send(Cut { buffers, advance })
    }

    fn finish_publishing(&mut self) -> Result<()> {
        self.publisher
            .wait()?
            .map_or(Ok(()), |sequence| self.source.committed(sequence))
    }
}
