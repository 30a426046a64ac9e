//! Deletes or edits the rows that match, as they are in one version. Rows that are committed later stay as they are.

use std::collections::BTreeMap;

use hydrant_base::error::{Error, Result};
use hydrant_engine::Rows;
use hydrant_values::time::{STORABLE, to_iso};
use serde_json::json;

use super::{Repair, changed_meanwhile, with_retries};
use crate::data::rewrite::{Edit, Rewriter, Shape};
use crate::records::{Amount, RecordCounter};
use crate::segments::{overlap, times_of};
use crate::transaction::precondition::Precondition;
use crate::transaction::{Commit, Operation};
use crate::{DataFile, Inventory, LiveFile, Predicate, Scan};

pub struct RowChange<'a> {
    pub predicate: &'a Predicate,
    pub action: Action<'a>,
}

#[derive(Clone, Copy)]
pub enum Action<'a> {
    Delete,
    Set(Setter<'a>),
}

/// Changes the selected rows of a batch of this shape.
type Setter<'a> = &'a (dyn Fn(&Shape, &mut Rows<'static>, &[u32]) -> Result<()> + Sync);

pub struct RowReport {
    /// The whole table, before.
    pub all: Amount,
    pub matching: Amount,
    pub files: usize,
    /// `None` if nothing was committed.
    pub version: Option<u64>,
}

/// Files that are written again together.
pub(super) struct Batch {
    pub inputs: Vec<LiveFile>,
    pub dropped_records: u64,
}

impl RowChange<'_> {
    pub fn run(&self, repair: &Repair<'_>) -> Result<RowReport> {
        with_retries(|| self.attempt(repair))
    }

    fn attempt(&self, repair: &Repair<'_>) -> Result<RowReport> {
        let (table, snapshot) = (repair.table, repair.table.snapshot_with_retries()?);
        let mut inventory = Inventory::of(table, &snapshot)?;
        let mut rewriter = Rewriter::new(table, &snapshot, repair.limits)?;
        let (shape, counter) = (
            rewriter.stored.clone(),
            RecordCounter::new(table, &snapshot)?,
        );
        self.check_columns(&shape)?;
        let files = Vec::from_iter(inventory.files());
        let amounts = repair.each("searching", files.clone(), |file| {
            self.check_interval(file, &shape, repair)?;
            counter.split(&file.add, self.predicate)
        })?;
        let touched = Vec::from_iter(
            files
                .into_iter()
                .zip(&amounts)
                .filter(|(_, [_, matching])| matching.rows > 0),
        );
        let [all, matching] =
            [0, 1].map(|index| amounts.iter().map(|both| both[index]).sum::<Amount>());
        let mut report = RowReport {
            all,
            matching,
            files: touched.len(),
            version: None,
        };

        let edit = |rows: &mut Rows<'static>| {
            let selected = self.predicate.select(rows, shape.dimensions());
            match self.action {
                Action::Delete => Ok(selected),
                Action::Set(set) => set(&shape, rows, &selected).map(|()| Vec::new()),
            }
        };
        let (operation, batches) = match self.action {
            Action::Set(_) => (
                Operation::Rewrite,
                batches_of(touched.iter().map(|(file, _)| *file), &shape),
            ),
            Action::Delete => {
                // The rows that stay have keys of their own already.
                rewriter.written.definition.rollup = false;
                let alone = |(file, [_, matching]): &(&LiveFile, &[Amount; 2])| Batch {
                    inputs: vec![(*file).clone()],
                    dropped_records: matching.records,
                };
                (Operation::Delete, touched.iter().map(alone).collect())
            }
        };
        if !repair.is_confirmed && operation == Operation::Rewrite {
            rehearse(repair, &shape, &batches, &edit)?;
        }
        if !repair.is_confirmed || batches.is_empty() {
            return Ok(report);
        }
        let outputs = write(repair, &rewriter, &batches, &edit)?;
        inventory.catch_up(table, &*table.snapshot_with_retries()?)?;
        report.version = table.commit_once(|snapshot| {
            inventory.catch_up(table, snapshot)?;
            let mut inputs = batches.iter().flat_map(|batch| &batch.inputs);
            if !inputs.all(|input| inventory.has(input))
                && Precondition::RepairedFilesLive.applies()
            {
                return Err(changed_meanwhile("the files"));
            }
            let mut commit = swap(operation, &batches, &outputs);
            commit.info = json!({"recordsChanged": matching.records});
            Ok(Some(commit))
        })?;
        Ok(report)
    }

    fn check_columns(&self, shape: &Shape) -> Result<()> {
        let mut tested = self.predicate.conditions.iter().map(|(column, _)| column);
        match tested.find(|column| !shape.columns.contains(column)) {
            Some(column) => Err(Error::failed(format!(
                "the column \"{}\" has changed meanwhile; run it again",
                column.name
            ))),
            None => Ok(()),
        }
    }

    /// A row stands for its whole bucket, and cannot be split.
    fn check_interval(&self, file: &LiveFile, shape: &Shape, repair: &Repair<'_>) -> Result<()> {
        let ends = self
            .predicate
            .interval
            .iter()
            .flat_map(|it| [it.start, it.end]);
        for end in ends.filter(|end| STORABLE.contains(end)) {
            let bucket = file.add.detail().bucket(&shape.definition, end);
            let cut = Predicate {
                interval: Some(bucket.clone()),
                conditions: self.predicate.conditions.clone(),
            };
            if bucket.start < end
                && overlap(&bucket, &times_of(&file.add))
                && has_match(file, &cut, shape, repair)?
            {
                return Err(Error::usage(format!(
                    "--interval: {} cuts through rows that are rolled up over {}/{}; widen it to whole buckets",
                    to_iso(end),
                    to_iso(bucket.start.max(STORABLE.start)),
                    to_iso(bucket.end.min(STORABLE.end - 1)),
                )));
            }
        }
        Ok(())
    }
}

fn has_match(
    file: &LiveFile,
    predicate: &Predicate,
    shape: &Shape,
    repair: &Repair<'_>,
) -> Result<bool> {
    let scan = Scan {
        table: repair.table,
        columns: &shape.columns,
        predicate,
    };
    for rows in scan.open(&file.add)? {
        if !predicate.select(&rows?, shape.dimensions()).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Those of one new segment go together, as many as one merge takes, so that their rows roll up again.
pub(super) fn batches_of<'f>(
    files: impl Iterator<Item = &'f LiveFile>,
    written: &Shape,
) -> Vec<Batch> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let segment = file
            .segment()
            .map(|start| written.definition.segment_granularity.bucket(start).start);
        groups
            .entry((segment, file.add.detail_tag()))
            .or_default()
            .push(file);
    }
    let mut batches = Vec::new();
    for mut files in groups.into_values() {
        while !files.is_empty() {
            let count = written.files_per_merge(&files);
            let inputs = files.drain(..count).cloned().collect();
            batches.push(Batch {
                inputs,
                dropped_records: 0,
            });
        }
    }
    batches
}

/// Runs an edit and writes nothing, so that a plan fails where the change would.
pub(super) fn rehearse(
    repair: &Repair<'_>,
    stored: &Shape,
    batches: &[Batch],
    edit: Edit<'_>,
) -> Result<()> {
    let files = batches.iter().flat_map(|batch| &batch.inputs).collect();
    let rehearsed = repair.each("checking", files, |file: &LiveFile| {
        Scan::all_rows(repair.table, &stored.columns)
            .open(&file.add)?
            .try_for_each(|rows| edit(&mut rows?).map(drop))
    });
    rehearsed.map(drop)
}

pub(super) fn write(
    repair: &Repair<'_>,
    rewriter: &Rewriter<'_>,
    batches: &[Batch],
    edit: Edit<'_>,
) -> Result<Vec<DataFile>> {
    let merge = |batch: &Batch| rewriter.merge_edited(&batch.inputs, edit, batch.dropped_records);
    Ok(repair
        .each("writing", batches.iter().collect(), merge)?
        .concat())
}

pub(super) fn swap(operation: Operation, batches: &[Batch], outputs: &[DataFile]) -> Commit {
    let inputs = batches.iter().flat_map(|batch| &batch.inputs);
    let mut commit = Commit::new(
        operation,
        inputs.map(|input| input.add.removal(true)).collect(),
    );
    outputs
        .iter()
        .for_each(|output| commit.add_new_file(output.add.clone()));
    commit
}
