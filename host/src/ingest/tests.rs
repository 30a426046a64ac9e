use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hydrant_base::error::{Error, Kind, Result};
use hydrant_formats::json::Json;
use hydrant_formats::{Chunk, Consume, Decoder, FieldNames, Format, InputPlan};
use hydrant_loader::Catalog;
use hydrant_storage::faults::Faulty;
use hydrant_table::{Inventory, Table};
use serde_json::json;
use tempfile::TempDir;

use super::{JobMetrics, OnConflict, Options, run};

/// JSON, whose decoder fails once after it has handed its records on.
#[derive(Debug)]
struct FailsOnce(Kind, Arc<AtomicBool>);

struct FailingDecoder(Box<dyn Decoder>, Kind, Arc<AtomicBool>);

impl Format for FailsOnce {
    fn decoder(&self, plan: &Arc<InputPlan>) -> Box<dyn Decoder> {
        Box::new(FailingDecoder(
            Json::default().decoder(plan),
            self.0,
            self.1.clone(),
        ))
    }
}

impl Decoder for FailingDecoder {
    fn decode(
        &mut self,
        chunk: &Chunk,
        fields: &mut FieldNames,
        consume: Consume<'_>,
    ) -> Result<()> {
        self.0.decode(chunk, fields, consume)?;
        if self.2.swap(true, Ordering::Relaxed) {
            Ok(())
        } else {
            Err(Error::new(self.1, "the registry is down"))
        }
    }
}

/// The records that the run counted or its error, and the rows in the table.
fn run_with_failure(kind: Kind) -> (std::result::Result<u64, String>, u64) {
    let spec = json!({
        "dataSchema": {"dataSource": "t", "timestampSpec": {"column": "t", "format": "millis"}},
        "ioConfig": {"firehose": {"type": "inline", "data": "{\"t\":1}\n{\"t\":2}\n"}, "appendToExisting": true}});
    let mut job = hydrant_spec::parse(&spec.to_string(), "spec.json", &hydrant_spec::NoPlugins)
        .unwrap()
        .remove(0);
    job.format.syntax = Arc::new(FailsOnce(kind, Arc::default()));
    let catalog = Catalog::new(&[], None, crate::source::built_in_names()).unwrap();
    let connector = crate::source::prepare(&job, &catalog).unwrap();
    let folder = TempDir::new().unwrap();
    let table = Table::new(Faulty::new(&folder));
    let options = Options {
        threads: 2,
        stop: &AtomicBool::new(false),
        on_progress: &drop,
        on_conflict: OnConflict::Fail,
        peers: 0,
        job_metrics: &JobMetrics::default(),
    };
    let outcome = run(&job, &*connector, &table, &options);
    let inventory = Inventory::of(&table, &table.snapshot().unwrap()).unwrap();
    let counted = outcome
        .map(|summary| summary.counters.total())
        .map_err(|error| error.to_string());
    (counted, inventory.files().map(|file| file.rows).sum())
}

#[test]
fn a_decoder_that_asks_for_a_retry_makes_no_reject_and_nothing_counts_twice() {
    assert_eq!(run_with_failure(Kind::Retry), (Ok(2), 2));
}

#[test]
fn a_decoder_that_fails_stops_the_job_and_nothing_is_stored() {
    assert_eq!(
        run_with_failure(Kind::Failed),
        (Err("the registry is down".into()), 0)
    );
}
