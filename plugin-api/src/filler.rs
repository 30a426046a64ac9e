//! Gathers a firehose's records into batches, so that the ABI is crossed once a batch.
//!
//! A batch is flagged as a boundary only if the firehose has handed over nothing beyond it. After a
//! batch that is no boundary, the next one ends on the first boundary, so the host can always commit soon.

use std::time::{Duration, Instant};

use hydrant_abi::message::Connect;
use hydrant_abi::{self as abi, flag};

use crate::batch::BatchOptions;
use crate::{Batch, Error, Firehose, Poll, Result};

/// Reading the clock costs as much as a short record, so a fast source is timed only this often.
const RECORDS_PER_CLOCK_READ: usize = 32;
/// A slow source is given at least this long to fill a batch.
const MIN_GATHER_TIME: Duration = Duration::from_millis(10);

pub(crate) struct BatchFiller {
    options: BatchOptions,
    is_strict: bool,
    /// A record that could not join the last batch, and opens the next.
    carried: abi::Batch,
    last_was_boundary: bool,
    end_at_boundary: bool,
}

impl BatchFiller {
    pub(crate) fn new(request: &Connect) -> Self {
        Self {
            options: BatchOptions::of(request),
            is_strict: request.strict,
            carried: abi::Batch::default(),
            last_was_boundary: true,
            end_at_boundary: false,
        }
    }

    /// Ends the stream on behalf of a firehose that has nothing to drain.
    pub(crate) fn end_at_next_boundary(&mut self) {
        self.end_at_boundary = true;
    }

    pub(crate) fn fill(
        &mut self,
        firehose: &mut impl Firehose,
        buffer: &mut abi::Batch,
        timeout: Duration,
    ) -> Result<Poll> {
        let poll = if self.end_at_boundary && self.last_was_boundary {
            Poll::Ended
        } else {
            match firehose.fill(
                &mut Batch {
                    buffer,
                    options: &self.options,
                },
                timeout,
            ) {
                Ok(Some(poll)) => poll,
                Ok(None) => self.gather(firehose, buffer, timeout)?,
                Err(error) if error.is_interruption() && buffer.is_empty() => Poll::Idle,
                Err(error) if error.is_interruption() => Poll::Ready,
                Err(error) => return Err(error),
            }
        };
        let progress = firehose.progress();
        self.last_was_boundary = progress.at_boundary && self.carried.is_empty();
        if self.last_was_boundary {
            buffer.flags |= flag::BOUNDARY
                | if progress.commit_now {
                    flag::COMMIT_NOW
                } else {
                    0
                };
        }
        Ok(poll)
    }

    fn gather(
        &mut self,
        firehose: &mut impl Firehose,
        buffer: &mut abi::Batch,
        timeout: Duration,
    ) -> Result<Poll> {
        let deadline = Instant::now() + timeout.max(MIN_GATHER_TIME);
        let mut gathered = self.carried.len();
        if gathered > 0 {
            std::mem::swap(buffer, &mut self.carried);
        }
        let mut batch = Batch {
            buffer,
            options: &self.options,
        };
        loop {
            if gathered > 0 {
                let progress = firehose.progress();
                let awaited =
                    progress.commit_now || (progress.at_boundary && !self.last_was_boundary);
                let timed = gathered < RECORDS_PER_CLOCK_READ
                    || gathered.is_multiple_of(RECORDS_PER_CLOCK_READ);
                if awaited || batch.is_full() || (timed && Instant::now() >= deadline) {
                    return Ok(Poll::Ready);
                }
            }
            match has_more(
                firehose,
                if gathered == 0 {
                    timeout
                } else {
                    Duration::ZERO
                },
            )? {
                Poll::Ready => {}
                other => return Ok(other),
            }
            if self.is_strict && firehose.has_more(Duration::ZERO)? != Poll::Ready {
                return Err(Error::stop(
                    "has_more said Ready and then took it back; it must consume nothing",
                ));
            }
            let record = firehose.next_row()?;
            if !batch.accepts(&record) {
                Batch {
                    buffer: &mut self.carried,
                    options: &self.options,
                }
                .push(&record)?;
                return Ok(Poll::Ready);
            }
            batch.push(&record)?;
            gathered += 1;
        }
    }
}

/// A signal ends a socket's timed read with EINTR. As an error, that would cost all that was read since the last commit.
fn has_more(firehose: &mut impl Firehose, timeout: Duration) -> Result<Poll> {
    match firehose.has_more(timeout) {
        Err(error) if error.is_interruption() => Ok(Poll::Idle),
        other => other,
    }
}
