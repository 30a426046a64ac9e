//! Merges files into fewer, by the table's own definition, and swaps them in the log.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde_json::json;

use super::actions::{Action, Add};
use super::columns::Schema;
use super::commit::{Commit, Precondition};
use super::data_file::FileWriter;
use super::head::FORMAT_VERSION;
use super::{Column, DataFile, Head, Inventory, LiveFile, Stop, Table, names};
use crate::error::{Error, Result};
use crate::rollup::{Layout, Rollup};
use crate::row::{Outlet, Row};
use crate::spec::Role;
use crate::time::STORABLE;

/// Merged rows are written on at the first change of time after they have this size.
const CHUNK_BYTES: usize = 4 << 20;

/// Within what means files are merged.
#[derive(Clone, Copy)]
pub struct Means<'a> {
    pub max_rows: usize,
    /// If the rows of one instant need more than this, some keys stay apart.
    pub max_bytes: usize,
    pub stop: Stop<'a>,
}

impl Table {
    /// Files with the same rows, each key once. The inputs are sorted, so only one instant's rows are held at a time.
    pub fn merge_files(&self, head: &Head, inputs: &[LiveFile], means: Means<'_>) -> Result<Vec<DataFile>> {
        let (definition, columns) = (head.definition()?, all_columns(head).map_err(|error| error.at(self.location()))?);
        let aggregates = columns.iter().filter_map(|it| if let Role::Metric(it) = it.role { Some(it) } else { None });
        let mut rollup = Rollup::new(Layout::new(aggregates.collect(), definition.rollup));
        let mut writer = FileWriter::new(self, &columns, means.max_rows);
        let mut flush = |rollup: &mut Rollup| {
            (means.stop)()?;
            rollup.take_segments().into_iter().try_for_each(|segment| writer.write(segment))
        };
        let mut files = inputs.iter().map(|input| self.rows(&input.add, &columns)).collect::<Result<Vec<_>>>()?;
        let mut next = BinaryHeap::new();
        for (index, file) in files.iter_mut().enumerate() {
            next.extend(file.next_time()?.map(|time| Reverse((time, index))));
        }
        let (mut row, mut last_time) = (Row::default(), None);
        while let Some(Reverse((time, index))) = next.pop() {
            if !STORABLE.contains(&time) {
                return Err(Error::failed("it has a time outside the years 1 to 9999").at(&inputs[index].add.path));
            }
            if last_time.replace(time) != Some(time) && rollup.bytes() > CHUNK_BYTES {
                flush(&mut rollup)?;
            }
            row.segment = definition.segment_granularity.bucket(time).start;
            while files[index].next_time()? == Some(time) {
                files[index].take(&mut row);
                rollup.row(&row);
                if rollup.bytes() > means.max_bytes {
                    flush(&mut rollup)?;
                }
            }
            next.extend(files[index].next_time()?.map(|time| Reverse((time, index))));
        }
        flush(&mut rollup)?;
        writer.finish()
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
        inventory.catch_up(self, &*self.head()?)?;
        let head = self.commit(|head| {
            inventory.catch_up(self, head.ok_or_else(|| self.missing())?)?;
            if !inputs.iter().all(|input| inventory.has(&input.add.path)) && Precondition::InputsLive.applies() {
                return Ok(None);
            }
            let removals = inputs.iter().map(|input| input.add.removal(outputs.is_none()));
            Ok(Some(Commit {
                operation: if outputs.is_some() { "OPTIMIZE" } else { "DELETE" },
                info: json!({"version": FORMAT_VERSION}),
                actions: removals
                    .chain(added().map(|add| Action::Add(Add { data_change: false, ..add.clone() })))
                    .collect(),
                begun: added().filter_map(|add| names::begun(&add.path)).min(),
            }))
        })?;
        inventory.catch_up(self, &head)
    }
}

/// The time, the dimensions and the metrics, in that order.
fn all_columns(head: &Head) -> Result<Vec<Column>> {
    let mut columns = head.columns()?;
    if columns.iter().flat_map(Column::fields).count() != Schema::of(head)?.width() {
        return Err(Error::failed("another program added a column, and Hydrant cannot know how to merge it"));
    }
    columns.sort_by_key(|column| (column.role != Role::Time, matches!(column.role, Role::Metric(_))));
    Ok(columns)
}
