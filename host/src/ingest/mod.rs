//! Runs a job: a reader hands batches to workers, and at each cut a publisher commits what they have folded.

mod fold;
mod publisher;
mod reader;
mod summary;
mod target;
mod turns;
mod workers;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hydrant_abi::message::{Connect, MODE_RUN};
use publisher::Publisher;
use reader::Reader;
pub use summary::Summary;
use target::Target;
use workers::Workers;

use crate::error::{Kind, Result};
use crate::plugin::{Metrics, Services};
use crate::row::Plan;
use crate::source::Connector;
use crate::spec::{Job, WriteMode};
use crate::sync::locked;
use crate::table::{Claimant, Owner, Table};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LAST_BACKOFF: Duration = Duration::from_secs(30);
/// How soon a request to stop is noticed.
const TICK: Duration = Duration::from_millis(100);

pub struct Options<'a> {
    pub threads: usize,
    /// Asks the job to drain, commit and end.
    pub stop: &'a AtomicBool,
    /// Called several times a second.
    pub on_progress: &'a dyn Fn(Progress),
    pub metrics: Metrics,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Read since the source connected, committed or not.
    pub records: u64,
    /// The bytes read and the bytes in all, if the source knows.
    pub extent: Option<(u64, u64)>,
}

struct Run<'a> {
    job: &'a Job,
    connector: &'a dyn Connector,
    options: &'a Options<'a>,
    target: Target<'a>,
    summary: Mutex<Summary>,
}

/// Ingests until the source ends or the job is stopped, and says what was committed.
pub fn run(job: &Job, connector: &dyn Connector, table: &Table, options: &Options<'_>) -> Result<Summary> {
    let plan = plan_for(job, table)?;
    let lock = table.lock_source(&job.source.id)?;
    let target = Target::new(table, job, &plan, options.threads)?;
    let claimant = Claimant {
        id: job.source.id.clone(),
        traits: connector.traits().clone(),
        mode: job.mode,
        spec_hash: Some(job.hash.clone()),
    };
    let mut owner = Owner::claim(table, claimant, lock)?;
    let run = Run { job, connector, options, target, summary: Mutex::default() };
    let mut backoff = FIRST_BACKOFF;
    loop {
        let connected_at = Instant::now();
        let error = match run.connection(&mut owner, backoff > FIRST_BACKOFF) {
            Ok(()) => break,
            Err(error) if error.kind == Kind::Retry => error,
            Err(error) => return Err(error),
        };
        if connected_at.elapsed() > 2 * LAST_BACKOFF {
            backoff = FIRST_BACKOFF;
        }
        tracing::warn!("{error}; connecting again in {:.1} s", backoff.as_secs_f64());
        if run.is_stopped_within(backoff) {
            if job.mode == WriteMode::Replace {
                return Err(reader::interrupted());
            }
            break;
        }
        backoff = LAST_BACKOFF.min(2 * backoff);
    }
    let summary = locked(&run.summary).clone();
    if summary.counters.total() > summary.counters.unparseable {
        plan.warn_of_unseen_fields(summary.counters.total());
    }
    Ok(summary)
}

/// Fails if the job does not fit the table. It changes nothing.
pub fn plan_for(job: &Job, table: &Table) -> Result<Plan> {
    let in_table = table.try_head()?.map(|head| head.columns()).transpose()?.unwrap_or_default();
    let plan = Plan::new(job, in_table.into_iter().map(|column| (column.name, column.role)).collect());
    table.check(&job.schema, &plan.columns()).map(|()| plan)
}

impl Run<'_> {
    /// From `connect` to `close`. Whatever was read after the last cut is dropped with it.
    fn connection(&self, owner: &mut Owner<'_>, is_again: bool) -> Result<()> {
        let request = Connect {
            mode: MODE_RUN.into(),
            table: self.job.schema.data_source.clone(),
            commit_period_millis: self.job.tuning.commit_period.as_millis() as u64,
            fields: self.target.plan.fields(),
            ..owner.resume()?
        };
        let services =
            Services { metrics: self.options.metrics.clone(), spool: owner.spool.clone(), is_read_only: false };
        let mut source = self.connector.connect(request, services)?;
        if is_again {
            tracing::info!("connected again");
        }
        let is_untried = self.job.mode == WriteMode::Replace
            || (self.connector.traits().is_finite && owner.state().counters.records.stored() == 0);
        let place = owner.state().bytes_read;
        let outcome = std::thread::scope(|scope| {
            let workers = Workers::start(scope, &self.target, place, self.connector.traits().is_decoded)?;
            let publisher = Publisher::start(scope, owner, &self.target, &self.summary)?;
            Reader::new(self.job, self.options, &mut *source, workers, publisher, is_untried).run()
        });
        outcome.and(source.close())
    }

    fn is_stopped_within(&self, wait: Duration) -> bool {
        let deadline = Instant::now() + wait;
        while !self.options.stop.load(Ordering::Relaxed) && Instant::now() < deadline {
            std::thread::sleep(TICK);
        }
        self.options.stop.load(Ordering::Relaxed)
    }
}
