//! Picks the files of a segment that are merged together.

use std::collections::BTreeMap;

use hydrant_base::error::Result;

use super::swap::{Swap, swap_files};
use super::thin::thin;
use crate::data::FULL_FILE_BYTES;
use crate::data::rewrite::{Rewriter, Shape};
use crate::{Inventory, LiveFile, MergeLimits, Snapshot, Table, repair};

/// A level is merged once it has this many files, and each level's files are this many times as large as the last's.
/// So a row is rewritten once a level, however long its segment stays open.
const LEVEL_FILES: usize = 8;
const FIRST_LEVEL_BYTES: u64 = 256 << 10;
/// Each merges the last one's outputs. Beside a running job there would always be another file.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum CompactionMode {
    /// Until no segment has two files that are not full.
    Whole,
    /// Only the levels that have filled up.
    Levels,
}

impl CompactionMode {
    fn enough_files(self) -> usize {
        if self == Self::Whole { 2 } else { LEVEL_FILES }
    }
}

/// Thins and merges what is due. Losing a race to another writer is success, and so is giving way to a repair.
pub fn compact(
    table: &Table,
    inventory: &mut Inventory,
    mode: CompactionMode,
    limits: MergeLimits<'_>,
) -> Result<()> {
    let mut snapshot = table.snapshot()?;
    // A damaged file must not keep the other segments from being merged.
    let mut outcome = split_spanning(table, &snapshot, inventory, limits);
    outcome = outcome.and(thin(table, inventory, limits));
    for round in 0..MAX_ROUNDS {
        // Most passes find nothing to do, and then one look at the log is enough.
        if round > 0 || !inventory.is_at(&snapshot) {
            snapshot = table.snapshot()?;
            inventory.catch_up(table, &snapshot)?;
        }
        let groups = due_groups(inventory, mode, limits.max_rows);
        if groups.is_empty() || repair::is_under_way(table)? {
            break;
        }
        let rewriter = Rewriter::new(table, &snapshot, limits)?;
        for inputs in &merges_of(groups, mode, &rewriter.stored) {
            (limits.stop)()?;
            if inputs.iter().all(|input| inventory.has(input)) {
                match rewriter.merge(inputs) {
                    Ok(_) if repair::is_under_way(table)? => return outcome,
                    Ok(outputs) => {
                        swap_files(table, inventory, inputs, Swap::MergedInto(&outputs))?
                    }
                    Err(error) => outcome = outcome.and(Err(error)),
                }
            }
        }
        if outcome.is_err() {
            break;
        }
    }
    outcome
}

/// Rewrites each file that may lie in several segments, as another engine's `OPTIMIZE` leaves them.
pub fn split_spanning(
    table: &Table,
    snapshot: &Snapshot,
    inventory: &mut Inventory,
    limits: MergeLimits<'_>,
) -> Result<()> {
    inventory.catch_up(table, snapshot)?;
    let spanning: Vec<_> = inventory
        .files()
        .filter(|file| file.segment().is_none())
        .map(|file| [file.clone()])
        .collect();
    for file in &spanning {
        let outputs = Rewriter::new(table, snapshot, limits)?.merge(file)?;
        swap_files(table, inventory, file, Swap::MergedInto(&outputs))?;
    }
    Ok(())
}

/// The sets of files that may be merged with each other, and are many enough.
fn due_groups(inventory: &Inventory, mode: CompactionMode, max_rows: usize) -> Vec<Vec<&LiveFile>> {
    // The writer ends a file on an estimate, so one that it took for full may be smaller.
    let is_full =
        |file: &LiveFile| file.rows >= max_rows as u64 || file.add.size >= FULL_FILE_BYTES / 2;
    let level = |file: &LiveFile| match mode {
        CompactionMode::Whole => None,
        CompactionMode::Levels => {
            (file.add.size / FIRST_LEVEL_BYTES).checked_ilog(LEVEL_FILES as u64)
        }
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in inventory
        .files()
        .filter(|file| file.segment().is_some() && !is_full(file))
    {
        groups
            .entry((file.segment(), level(file), file.add.detail_tag()))
            .or_default()
            .push(file);
    }
    groups
        .into_values()
        .filter(|files| files.len() >= mode.enough_files())
        .collect()
}

/// The inputs of each merge.
fn merges_of(
    groups: Vec<Vec<&LiveFile>>,
    mode: CompactionMode,
    shape: &Shape,
) -> Vec<Vec<LiveFile>> {
    let mut merges = Vec::new();
    for mut files in groups {
        files.sort_by_key(|file| file.add.size);
        while files.len() >= mode.enough_files() {
            let count = shape.files_per_merge(&files);
            merges.push(files.drain(..count).cloned().collect());
        }
    }
    merges
}
