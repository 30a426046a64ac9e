//! Writes stored rows again as new files, merged by the table's own definition. It commits nothing.

use hydrant_base::error::{Error, Result};
use hydrant_engine::Role;
use hydrant_values::time::Millis;

use super::Scan;
use super::merger;
use crate::{
    Add, Column, DataFile, LiveFile, Schema, Snapshot, Statistics, Stop, Table, provenance,
};

/// The limits within which files are merged.
#[derive(Clone, Copy)]
pub struct MergeLimits<'a> {
    /// Of one new file.
    pub max_rows: usize,
    /// If the rows of one instant need more than this, they are merged in several passes.
    pub max_bytes: usize,
    pub stop: Stop<'a>,
}

pub struct Rewriter<'a> {
    pub table: &'a Table,
    pub snapshot: &'a Snapshot,
    pub limits: MergeLimits<'a>,
}

impl Rewriter<'_> {
    /// Files with the same rows, each key once.
    pub fn merge(&self, inputs: &[LiveFile]) -> Result<Vec<DataFile>> {
        let files: Vec<_> = inputs.iter().map(|input| &input.add).collect();
        let mut outputs = self.rewrite(&files, &|_| true)?;
        // Deleted rows are taken to have stood for as many records as the others.
        let undeleted_records = |input: &LiveFile| {
            let written_rows = Statistics::of(&input.add).num_records;
            (u128::from(input.add.records()?) * u128::from(input.rows))
                .checked_div(written_rows.into())
        };
        if let Some(records) = inputs.iter().map(undeleted_records).sum::<Option<u128>>() {
            provenance::set_records(&mut outputs, records as u64);
        }
        if let Some(spans) = provenance::joined_spans(files) {
            outputs
                .iter_mut()
                .for_each(|output| output.set_spans(&spans));
        }
        Ok(outputs)
    }

    /// Merges the rows whose time is kept into new files, which have no tags yet.
    pub fn rewrite(
        &self,
        inputs: &[&Add],
        keeps: &dyn Fn(Millis) -> bool,
    ) -> Result<Vec<DataFile>> {
        let definition = self.snapshot.definition()?;
        let columns =
            all_columns(self.snapshot).map_err(|error| error.at(self.table.location()))?;
        let scan = Scan::all_rows(self.table, &columns);
        merger::merge(scan, &definition, inputs, keeps, self.limits)
    }
}

/// The time, the dimensions and the metrics, in that order.
fn all_columns(snapshot: &Snapshot) -> Result<Vec<Column>> {
    let mut columns = snapshot.columns()?;
    if columns.iter().flat_map(Column::fields).count() != Schema::of(snapshot)?.width() {
        return Err(Error::failed(
            "another program added a column, and Hydrant cannot know how to merge it; drop it, or run a spec that declares it",
        ));
    }
    columns.sort_by_key(|column| {
        (
            column.role != Role::Time,
            matches!(column.role, Role::Metric(_)),
        )
    });
    Ok(columns)
}
