//! Brings the table to other columns and another definition. Positions stay.

mod columns;

use std::collections::BTreeMap;

pub use columns::ColumnChange;
use columns::Conversion;
use hydrant_base::error::{Error, Result};
use hydrant_engine::{ColumnRequest, Rows};
use hydrant_values::time::{Millis, STORABLE, to_iso};
use serde_json::json;

use super::rows::{batches_of, rehearse, swap, write};
use super::{Repair, changed_meanwhile, lock_sources, with_retries};
use crate::data::rewrite::{Rewriter, Shape};
use crate::log::actions::{Action, Metadata};
use crate::records::{Amount, RecordCounter};
use crate::transaction::Operation;
use crate::{Column, Definition, Inventory, Snapshot, SourceLock, StoredSpec};

/// What the table is to become.
pub struct Migration<'a> {
    pub definition: Definition,
    pub columns: &'a [ColumnRequest],
    /// Whether a stored column that is not among those stays as it is.
    pub keeps: &'a dyn Fn(&Column) -> bool,
    pub spec: StoredSpec,
}

pub struct MigrationReport {
    /// As it was.
    pub definition: Definition,
    pub columns: Vec<ColumnChange>,
    pub before: Amount,
    /// With the rows after it. `None` if nothing was committed.
    pub version: Option<(u64, u64)>,
    /// False if a job could run on the table as it is, and nothing is dropped.
    pub is_needed: bool,
}

impl Migration<'_> {
    /// It fails while any source has a live owner.
    pub fn run(&self, repair: &Repair<'_>) -> Result<MigrationReport> {
        let mut locks = BTreeMap::new();
        with_retries(|| self.attempt(repair, &mut locks))
    }

    fn attempt(
        &self,
        repair: &Repair<'_>,
        locks: &mut BTreeMap<String, SourceLock>,
    ) -> Result<MigrationReport> {
        let (table, snapshot) = (repair.table, repair.table.snapshot_with_retries()?);
        let mut rewriter = Rewriter::new(table, &snapshot, repair.limits)?;
        let (old, new) = (rewriter.stored.definition.clone(), &self.definition);
        if old.rollup && !new.rollup {
            return Err(Error::usage(
                "granularitySpec.rollup: rows that are rolled up cannot be taken apart again",
            ));
        }
        let conversion = Conversion::new(&snapshot, &rewriter.stored, self.columns, self.keeps)?;
        rewriter.written = Shape::new(&conversion.schema, new.clone())?;
        let (mut inventory, counter) = (
            Inventory::of(table, &snapshot)?,
            RecordCounter::new(table, &snapshot)?,
        );
        let amounts = repair.each("counting", inventory.files().collect(), |file| {
            counter.of_file(&file.add)
        })?;
        let mut report = MigrationReport {
            is_needed: old != *new || conversion.changes.iter().any(|it| it.from.is_some()),
            definition: old.clone(),
            columns: conversion.changes.clone(),
            before: amounts.into_iter().sum(),
            version: None,
        };
        if !report.is_needed {
            return Ok(report);
        }
        let edit = |rows: &mut Rows<'static>| {
            coarsen(&mut rows.times, &old, new)?;
            conversion
                .apply(rows, &rewriter.stored, &rewriter.written)
                .map(|()| Vec::new())
        };
        let batches = batches_of(inventory.files(), &rewriter.written);
        if !repair.is_confirmed {
            return rehearse(repair, &rewriter.stored, &batches, &edit).map(|()| report);
        }
        lock_sources(table, &snapshot, locks)?;
        self.spec.store(&*table.storage)?;
        let outputs = write(repair, &rewriter, &batches, &edit)?;
        let version = table.commit_once(|newest| {
            inventory.catch_up(table, newest)?;
            let inputs = || batches.iter().flat_map(|batch| &batch.inputs);
            let has_same_files = inputs().count() == inventory.files().count()
                && inputs().all(|it| inventory.has(it));
            if !has_same_files || Shape::of(newest)? != rewriter.stored {
                return Err(changed_meanwhile("the table"));
            }
            let mut commit = swap(Operation::Migrate, &batches, &outputs);
            commit.info =
                json!({"specHash": self.spec.hash, "recordsChanged": report.before.records});
            commit.actions.push(self.metadata(newest, &conversion));
            // A host that has lost its lock, or has just started, would still write rows of the old shape.
            for (id, state) in newest.sources()? {
                commit.actions.push(state.fenced().to_action(&id)?);
            }
            Ok(Some(commit))
        })?;
        report.version =
            version.map(|version| (version, outputs.iter().map(|file| file.rows).sum()));
        Ok(report)
    }

    fn metadata(&self, snapshot: &Snapshot, conversion: &Conversion) -> Action {
        let mut metadata = Metadata::clone(&snapshot.metadata);
        metadata.schema_string = json!(conversion.schema).to_string();
        metadata
            .configuration
            .extend(self.definition.to_properties());
        Action::MetaData(metadata)
    }
}

/// Fails for a row whose records would fall into several of the new buckets.
fn coarsen(times: &mut [Millis], old: &Definition, new: &Definition) -> Result<()> {
    let (mut held, mut wanted) = (0..0, 0..0);
    for time in times {
        if !held.contains(time) {
            held = old.bucket(*time);
            wanted = if wanted.contains(time) {
                wanted
            } else {
                new.bucket(*time)
            };
        }
        if held.start < wanted.start || wanted.end < held.end {
            let [start, end] = [
                held.start.max(STORABLE.start),
                held.end.min(STORABLE.end - 1),
            ]
            .map(to_iso);
            return Err(Error::usage(format!(
                "granularitySpec: rows are rolled up over {start}/{end}, which the new granularities would divide; only the source has that detail"
            )));
        }
        // The rows of all time start where their interval does.
        *time = if held == wanted {
            *time
        } else {
            wanted.start.max(STORABLE.start)
        };
    }
    Ok(())
}
