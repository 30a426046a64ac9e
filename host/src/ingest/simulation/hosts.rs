//! What each simulated host does. Its records go through the real reader, workers, spool, publisher and reconnects.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hydrant_base::error::Result;
use hydrant_spec::Job;
use hydrant_table::upkeep::{self, CompactionMode};
use hydrant_table::{Inventory, MergeLimits, SourceInfo, Table};
use serde_json::json;

use super::super::{JobMetrics, OnConflict, Options, Run, Target, plan_for};
use super::records::{Guarantees, PARTITION, WINDOWED};
use super::sources::{Input, Simulated};

pub struct Host {
    pub table: Table,
    pub guarantees: Arc<Mutex<Guarantees>>,
    /// Decides when its sources fail. `None` if they never do.
    pub seed: Option<u64>,
}

impl Host {
    /// Takes over the push source, stores what is in its spool, and takes these records.
    pub fn receive(&self, ids: Range<i64>) -> Result<()> {
        self.ingest("push", Input::Pushed(ids))
    }

    /// Reads some more of the partition, and gives it up.
    pub fn pull(&self, source: &str, chunks: usize) -> Result<()> {
        self.ingest(source, Input::Partition(PARTITION, chunks))
    }

    pub fn pull_windowed(&self) -> Result<()> {
        self.ingest("windowed", Input::Partition(WINDOWED, usize::MAX))
    }

    pub fn replace(&self, first: i64) -> Result<()> {
        self.ingest("batch", Input::Whole(first))
    }

    pub fn compact(&self) -> Result<()> {
        let limits = MergeLimits {
            max_rows: 1000,
            max_bytes: 1 << 20,
            stop: &|| Ok(()),
        };
        upkeep::compact(
            &self.table,
            &mut Inventory::default(),
            CompactionMode::Whole,
            limits,
        )
    }

    /// With no grace at all.
    pub fn vacuum(&self) -> Result<()> {
        upkeep::vacuum(&self.table, 0, None, &|| Ok(())).map(drop)
    }

    fn ingest(&self, source: &str, input: Input) -> Result<()> {
        let (job, job_metrics, stop) = (job(source), JobMetrics::default(), AtomicBool::new(false));
        let plan = plan_for(&job, &self.table)?;
        let mut target = Target::new(&self.table, &job, &plan, 1)?;
        // One writer, so that the seed alone decides the order of a host's calls.
        target.writers_per_core = 1;
        if source == "b" {
            // Its worker writes files early, for a vacuum to find.
            target.bytes_per_buffer = 600;
        }
        let type_name = if source.len() == 1 { "pull" } else { source }.into();
        let connector = Simulated {
            info: SourceInfo {
                type_name,
                needs_spool: source == "push",
                ..SourceInfo::default()
            },
            guarantees: self.guarantees.clone(),
            input: Arc::new(Mutex::new(input)),
            random: self
                .seed
                .map(|seed| Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)))),
        };
        let options = Options {
            threads: 1,
            stop: &stop,
            on_progress: &drop,
            on_conflict: OnConflict::Fail,
            peers: 0,
            job_metrics: &job_metrics,
        };
        let run = Run {
            job: &job,
            connector: &connector,
            options: &options,
            target,
            min_backoff: Duration::ZERO,
        };
        run.run_with_reconnects(
            &mut run.claim(self.table.source(source).lock(false)?)?,
            None,
        )
    }
}

fn job(source: &str) -> Job {
    let mut spec = json!({
        "dataSchema": {"dataSource": "t", "timestampSpec": {"column": "time", "format": "millis"},
                       "dimensionsSpec": {"dimensions": [{"name": "id", "type": "long"}], "includeAllDimensions": true},
                       "metricsSpec": [{"type": "count", "name": "n"}]},
        "ioConfig": {"id": source, "firehose": {"type": "simulated"},
                     "appendToExisting": source != "batch", "dropExisting": source == "batch"},
        "tuningConfig": {"commitPeriod": "PT1H"}});
    if source == "windowed" {
        spec["tuningConfig"]["windowPeriod"] = json!("PT90M");
        spec["tuningConfig"]["rejectionPolicy"] = json!({"type": "messageTime"});
    }
    hydrant_spec::parse(&spec.to_string(), "spec.json", &hydrant_spec::NoPlugins)
        .unwrap()
        .remove(0)
}
