//! The thread that writes and commits one flush while the next is being read.

use std::sync::atomic::Ordering;
use std::thread::Scope;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Select, Sender, bounded};
use hydrant_abi::message::Advance;
use hydrant_base::error::{Error, Result};
use hydrant_base::sync::{catch_panic, locked, spawn};
use hydrant_table::{Delivery, Owner};

use super::JobMetrics;
use super::buffer::{self, WorkerBuffer};
use super::target::Target;
use crate::table_requests;

/// A stream never ends, so this many stand for all its records.
const RECORDS_BEFORE_A_FIELD_IS_MISSED: u64 = 10_000;

/// The records up to a boundary, and the position that follows them.
pub struct Flush {
    pub buffers: Vec<WorkerBuffer>,
    pub advance: Advance,
}

pub struct Publisher {
    flushes: Sender<Flush>,
    /// The source's stored sequence after each flush.
    results: Receiver<Result<u64>>,
    /// The sequence of the flush in flight, or else of the next one. A flush in which nothing moved does not use it up.
    pub sequence: u64,
    pub is_busy: bool,
}

impl Publisher {
    /// The thread finishes its flush and ends when this is dropped.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        owner: &'scope mut Owner<'_>,
        target: &'scope Target<'_>,
        job_metrics: &'scope JobMetrics,
        to_upkeep: Option<&'scope Sender<()>>,
    ) -> Result<Self> {
        let (flushes, waiting) = bounded(1);
        let (done, results) = bounded(1);
        let sequence = owner.state().sequence + 1;
        spawn(scope, "publisher", move || {
            for flush in waiting {
                *locked(&job_metrics.publishing_since) = Some(Instant::now());
                let outcome = catch_panic(|| publish(flush, owner, target, job_metrics));
                *locked(&job_metrics.publishing_since) = None;
                if matches!(outcome, Ok(true)) {
                    // First, so that a source which hears of the commit finds room in the spool.
                    owner.clean_up();
                    // If it is full, upkeep has yet to hear of an earlier commit.
                    if let Some(to_upkeep) = to_upkeep {
                        let _ = to_upkeep.try_send(());
                    }
                }
                let _ = done.send(outcome.map(|_| owner.state().sequence));
            }
        })?;
        Ok(Self {
            flushes,
            results,
            sequence,
            is_busy: false,
        })
    }

    pub fn send(&mut self, flush: Flush) -> Result<()> {
        self.is_busy = true;
        self.flushes.send(flush).map_err(|_| stopped_error())
    }

    pub fn has_result(&self) -> bool {
        !self.results.is_empty()
    }

    /// Returns early once there is one.
    pub fn await_result(&self, timeout: Duration) {
        let mut select = Select::new();
        select.recv(&self.results);
        let _ = select.ready_timeout(timeout);
    }

    /// Waits for the flush in flight, and returns its sequence once it is in the table.
    pub fn wait(&mut self) -> Result<Option<u64>> {
        if !std::mem::take(&mut self.is_busy) {
            return Ok(None);
        }
        let stored = self.results.recv().map_err(|_| stopped_error())??;
        Ok(Some(std::mem::replace(&mut self.sequence, stored + 1)))
    }
}

/// Returns whether there was anything to commit.
fn publish(
    flush: Flush,
    owner: &mut Owner<'_>,
    target: &Target<'_>,
    job_metrics: &JobMetrics,
) -> Result<bool> {
    let started = Instant::now();
    let (delivery, reject_counts) = buffer::write(flush.buffers, target)?;
    let (counters, files) = (delivery.counters, delivery.files.len() as u64);
    let rows: u64 = delivery.files.iter().map(|file| file.rows).sum();
    let newest = delivery.files.iter().map(|file| file.newest).max();
    let Some(published) = target.deliver(
        owner,
        Delivery {
            position: table_requests::position(flush.advance),
            ..delivery
        },
    )?
    else {
        return Ok(false);
    };
    tracing::debug!(
        "committed {} records as {rows} rows in {files} files",
        counters.total()
    );
    let mut summary = locked(&job_metrics.summary);
    if owner.state().counters.records.stored() == 0
        && summary.rejects.total() == 0
        && reject_counts.total() > 0
    {
        tracing::warn!(
            "every record so far was rejected, and the source has moved past them; once the spec is fixed, `hydrant replay` stores them"
        );
    }
    job_metrics
        .rows_passed_over
        .store(target.plan.rows_passed_over(), Ordering::Relaxed);
    let reject_bytes = target.new_reject_bytes.swap(0, Ordering::Relaxed);
    job_metrics
        .reject_bytes
        .fetch_add(reject_bytes, Ordering::Relaxed);
    summary.counters += counters;
    summary.rejects.merge(&reject_counts);
    summary.rows_written += rows;
    summary.replaced.extend(published.replaced);
    summary.files_written += files;
    summary.commits += 1;
    summary.commit_time += started.elapsed();
    summary.last_commit = Some(Instant::now());
    summary.newest_event = summary.newest_event.max(newest);
    if summary.counters.stored() >= RECORDS_BEFORE_A_FIELD_IS_MISSED {
        target.plan.warn_of_unseen_fields(summary.counters.total());
    }
    Ok(true)
}

fn stopped_error() -> Error {
    Error::failed("the publisher has stopped")
}
