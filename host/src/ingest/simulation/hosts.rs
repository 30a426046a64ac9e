//! What each simulated host does. Records go through the real reader, roll-up, spool, publisher and upkeep.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;

use hydrant_abi::message::{Advance, Connect};
use hydrant_abi::{Batch, framing};
use serde_json::json;

use super::super::fold::Fold;
use super::super::publisher::{Cut, publish};
use super::super::{Target, Vitals, plan_for};
use crate::error::Result;
use crate::row::{BatchReader, Work};
use crate::source::Traits;
use crate::spec::{self, Job};
use crate::table::{Claimant, Inventory, Means, Owner, Table};
use crate::time::{self, DAY, Millis};
use crate::upkeep::{self, Thoroughness};

/// The ids of the one partition that the sources `a` and `b` take turns to read.
pub const PARTITION: Range<i64> = 0..18;
/// Each replace writes two ids of its own, from here.
pub const REPLACING: i64 = 10_000;

/// What the hosts have told the world.
#[derive(Default)]
pub struct Promises {
    pub acknowledged: BTreeSet<i64>,
    /// When each stream record was first on its way into a commit.
    pub first_published: BTreeMap<i64, Millis>,
    /// When each replace had surely looked at the table.
    pub replace_began: BTreeMap<i64, Millis>,
}

pub fn is_reject(id: i64) -> bool {
    id < REPLACING && id % 5 == 4
}

/// Replaces write the second of two days.
pub fn is_on_replaced_day(id: i64) -> bool {
    id >= REPLACING || id % 3 == 0
}

/// One of a few columns that no spec declares.
pub fn column_of(id: i64) -> String {
    format!("c{}", id % 4)
}

pub struct Host<'a> {
    pub table: Table,
    pub promises: &'a Mutex<Promises>,
}

type Publish<'a> = dyn FnMut(&[i64], serde_json::Value) -> Result<()> + 'a;

impl Host<'_> {
    /// Takes over the push source, stores what is in its spool, and then takes these records.
    pub fn receive(&self, ids: Range<i64>) -> Result<()> {
        self.connect("push", |request, spool, publish| {
            let (spool, mut floor) = (spool.unwrap(), request.spool_floor);
            let mut drain = || loop {
                let entries = spool.read(floor)?;
                let Some((last, _)) = entries.last() else { return Ok(()) };
                floor = last + 1;
                let ids: Vec<_> =
                    entries.iter().map(|(_, id)| i64::from_le_bytes(id[..].try_into().unwrap())).collect();
                publish(&ids, json!({"spoolFloor": floor}))?;
            };
            for first in ids.step_by(2) {
                spool.append(&[&first.to_le_bytes(), &(first + 1).to_le_bytes()])?;
                self.promises.lock().unwrap().acknowledged.extend([first, first + 1]);
                drain()?;
            }
            drain()
        })
    }

    /// Reads some more of the partition, and gives it up.
    pub fn pull(&self, source: &str, commits: usize) -> Result<()> {
        self.connect(source, |request, _, publish| {
            let start = request.checkpoint.get("p").map_or(0, |offset| offset.as_i64().unwrap());
            for ids in Vec::from_iter(start..PARTITION.end).chunks(3).take(commits) {
                publish(ids, json!({"changes": {"p": ids[0] + 3}, "holds": ["p"]}))?;
            }
            publish(&[], json!({"holds": []}))
        })
    }

    pub fn replace(&self, first: i64) -> Result<()> {
        self.connect("batch", |_, _, publish| {
            self.promises.lock().unwrap().replace_began.insert(first, time::now());
            publish(&[first, first + 1], json!({}))
        })
    }

    pub fn compact(&self) -> Result<()> {
        let means = Means { max_rows: 1000, max_bytes: 1 << 20, stop: &|| Ok(()) };
        upkeep::compact(&self.table, &mut Inventory::default(), Thoroughness::Whole, means)
    }

    /// With no grace at all.
    pub fn vacuum(&self) -> Result<()> {
        upkeep::vacuum(&self.table, 0, None, &|| Ok(())).map(drop)
    }

    fn connect(
        &self,
        source: &str,
        read: impl FnOnce(Connect, Option<&crate::spool::Spool>, &mut Publish<'_>) -> Result<()>,
    ) -> Result<()> {
        let job = job(source);
        let plan = plan_for(&job, &self.table)?;
        let mut target = Target::new(&self.table, &job, &plan, 1)?;
        // A host is one thread, so that the seed alone decides the order of its calls.
        target.writers_per_core = 1;
        let type_name = if source.len() == 1 { "pull" } else { source }.into();
        let traits = Traits { type_name, needs_spool: source == "push", ..Traits::default() };
        let claimant = Claimant { id: source.into(), traits, mode: job.mode, spec_hash: None };
        let mut owner = Owner::claim(&self.table, claimant, self.table.lock_source(source, false)?)?;
        let (request, spool, mut reader) = (owner.resume()?, owner.spool.clone(), BatchReader::new(&plan, true));
        read(request, spool.as_deref(), &mut |ids, advance| {
            for &id in ids {
                self.promises.lock().unwrap().first_published.entry(id).or_insert(time::now());
            }
            let (batch, mut fold) = (batch_of(ids), Fold::new(&target));
            fold.add(0, &Work { batch: &batch, header: None, place: 0, await_turn: &|| () }, &mut reader, &target)?;
            let advance: Advance = serde_json::from_value(advance).unwrap();
            publish(Cut { folds: vec![fold], advance }, &mut owner, &target, &Vitals::default()).map(|_| owner.tidy())
        })
    }
}

fn job(source: &str) -> Job {
    let spec = json!({
        "dataSchema": {"dataSource": "t", "timestampSpec": {"column": "time", "format": "millis"},
                       "dimensionsSpec": {"dimensions": [{"name": "id", "type": "long"}], "includeAllDimensions": true},
                       "metricsSpec": [{"type": "count", "name": "n"}]},
        "ioConfig": {"id": source, "firehose": {"type": "simulated"}, "appendToExisting": source != "batch"}});
    spec::parse(&spec.to_string(), "spec.json").unwrap().remove(0)
}

fn batch_of(ids: &[i64]) -> Batch {
    let line = |&id: &i64| {
        let time = if is_reject(id) { json!("never") } else { json!(DAY * i64::from(is_on_replaced_day(id))) };
        format!("{}\n", json!({"time": time, "id": id, column_of(id): "x"}))
    };
    Batch {
        framing: framing::LINES,
        data: ids.iter().map(line).collect::<String>().into_bytes().into(),
        ..Batch::default()
    }
}
