//! Merges files into fewer, by the table's own definition, and swaps them in the log.

use serde_json::json;

use super::actions::{Action, Add};
use super::columns::Schema;
use super::commit::{Commit, Precondition};
use super::merger::Merger;
use super::snapshot::FORMAT_VERSION;
use super::{
    Column, DataFile, Inventory, LiveFile, Snapshot, Statistics, Stop, Table, names, provenance,
};
use hydrant_base::error::{Error, Result};
use hydrant_spec::Role;
use hydrant_values::time::Millis;

/// Within what means files are merged.
#[derive(Clone, Copy)]
pub struct MergeLimits<'a> {
    pub max_rows: usize,
    /// If the rows of one instant need more than this, they are merged in several passes.
    pub max_bytes: usize,
    pub stop: Stop<'a>,
}

impl Table {
    /// Files with the same rows, each key once.
    pub fn merge_files(
        &self,
        snapshot: &Snapshot,
        inputs: &[LiveFile],
        limits: MergeLimits<'_>,
    ) -> Result<Vec<DataFile>> {
        let mut outputs = self.rewrite(
            snapshot,
            &Vec::from_iter(inputs.iter().map(|it| &it.add)),
            &|_| true,
            limits,
        )?;
        // Deleted rows are taken to have stood for as many records as the others.
        let undeleted_records = |input: &LiveFile| {
            let written_rows = Statistics::of(&input.add).num_records;
            (u128::from(input.add.records()?) * u128::from(input.rows))
                .checked_div(written_rows.into())
        };
        if let Some(records) = inputs.iter().map(undeleted_records).sum::<Option<u128>>() {
            provenance::set_records(&mut outputs, records as u64);
        }
        if let Some(spans) = provenance::joined_spans(inputs.iter().map(|input| &input.add)) {
            outputs
                .iter_mut()
                .for_each(|output| output.set_spans(&spans));
        }
        Ok(outputs)
    }

    /// Merges the rows whose time is kept into new files, which have no tags yet.
    pub(crate) fn rewrite(
        &self,
        snapshot: &Snapshot,
        inputs: &[&Add],
        keeps: &dyn Fn(Millis) -> bool,
        limits: MergeLimits<'_>,
    ) -> Result<Vec<DataFile>> {
        let (definition, columns) = (
            snapshot.definition()?,
            all_columns(snapshot).map_err(|error| error.at(self.location()))?,
        );
        let files = inputs
            .iter()
            .map(|input| self.rows(input, &columns))
            .collect::<Result<_>>()?;
        Merger::new(self, &definition, &columns, files, limits).merge(keeps)
    }

    /// Puts files in the place of others with the same rows, or with no outputs drops rows.
    /// It does nothing if an input has gone meanwhile. Either way the inventory is up to date afterwards.
    pub fn swap_files(
        &self,
        inventory: &mut Inventory,
        inputs: &[LiveFile],
        outputs: Option<&[DataFile]>,
    ) -> Result<()> {
        let added = || outputs.into_iter().flatten().map(|file| &file.add);
        // Most of the way is gone before the commit, which other writers of this process must wait for.
        inventory.catch_up(
            self,
            &*self.awaited_snapshot()?.ok_or_else(|| self.missing())?,
        )?;
        let snapshot = self.commit(|snapshot| {
            inventory.catch_up(self, snapshot.ok_or_else(|| self.missing())?)?;
            if !inputs.iter().all(|input| inventory.has(input))
                && Precondition::InputsLive.applies()
            {
                return Ok(None);
            }
            let removals = inputs
                .iter()
                .map(|input| input.add.removal(outputs.is_none()));
            Ok(Some(Commit {
                operation: if outputs.is_some() {
                    "OPTIMIZE"
                } else {
                    "DELETE"
                },
                info: json!({"version": FORMAT_VERSION}),
                actions: removals
                    .chain(added().map(|add| {
                        Action::Add(Add {
                            data_change: false,
                            ..add.clone()
                        })
                    }))
                    .collect(),
                begun: added().filter_map(|add| names::begun(&add.path)).min(),
                ..Commit::default()
            }))
        })?;
        inventory.catch_up(self, &snapshot)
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
