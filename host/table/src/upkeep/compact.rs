//! Picks the files of a segment that are merged together.

use std::collections::BTreeMap;

use hydrant_base::error::Result;

use super::swap::{Swap, swap_files};
use crate::data::FULL_FILE_BYTES;
use crate::data::rewrite::Rewriter;
use crate::{Inventory, LiveFile, MergeLimits, Snapshot, Table};

/// A tier is merged once it has this many files, and each tier's files are this many times as large as the last's.
/// So a row is rewritten once a tier, however long its segment stays open.
const TIER_FILES: usize = 8;
const FIRST_TIER_BYTES: u64 = 256 << 10;
/// One merge holds its inputs in memory, and decodes a page of each.
const MAX_INPUTS: usize = 32;
/// Each column of each input takes some 20 KB for its decoder, so a wide table merges fewer files at a time.
const MAX_INPUT_COLUMNS: usize = 8192;
const MAX_INPUT_BYTES: u64 = 2 * FULL_FILE_BYTES;
/// Each merges the last one's outputs. Beside a running job there would always be another file.
const MAX_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum CompactionMode {
    /// Until no segment has two files that are not full.
    Whole,
    /// Only the tiers that have filled up.
    Tiers,
}

/// Merges what is due. Losing a race to another writer is success.
pub fn compact(
    table: &Table,
    inventory: &mut Inventory,
    mode: CompactionMode,
    limits: MergeLimits<'_>,
) -> Result<()> {
    let mut snapshot = table.snapshot()?;
    // A damaged file must not keep the other segments from being merged.
    let mut outcome = split_spanning(table, &snapshot, inventory, limits);
    for round in 0..MAX_ROUNDS {
        // Most passes find nothing to do, and then one look at the log is enough.
        if round > 0 || !inventory.is_at(&snapshot) {
            snapshot = table.snapshot()?;
            inventory.catch_up(table, &snapshot)?;
        }
        let max_inputs =
            (MAX_INPUT_COLUMNS / snapshot.columns()?.len().max(1)).clamp(2, MAX_INPUTS);
        let merges = due_merges(inventory, mode, limits.max_rows, max_inputs);
        let rewriter = Rewriter {
            table,
            snapshot: &snapshot,
            limits,
        };
        for inputs in &merges {
            (limits.stop)()?;
            if inputs.iter().all(|input| inventory.has(input)) {
                match rewriter.merge(inputs) {
                    Ok(outputs) => {
                        swap_files(table, inventory, inputs, Swap::MergedInto(&outputs))?
                    }
                    Err(error) => outcome = outcome.and(Err(error)),
                }
            }
        }
        if merges.is_empty() || outcome.is_err() {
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
    let rewriter = Rewriter {
        table,
        snapshot,
        limits,
    };
    for file in &spanning {
        let outputs = rewriter.merge(file)?;
        swap_files(table, inventory, file, Swap::MergedInto(&outputs))?;
    }
    Ok(())
}

/// The inputs of each merge that is due.
fn due_merges(
    inventory: &Inventory,
    mode: CompactionMode,
    max_rows: usize,
    max_inputs: usize,
) -> Vec<Vec<LiveFile>> {
    // The writer ends a file on an estimate, so one that it took for full may be smaller.
    let is_full =
        |file: &LiveFile| file.rows >= max_rows as u64 || file.add.size >= FULL_FILE_BYTES / 2;
    let tier = |file: &LiveFile| match mode {
        CompactionMode::Whole => None,
        CompactionMode::Tiers => (file.add.size / FIRST_TIER_BYTES).checked_ilog(TIER_FILES as u64),
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for file in inventory
        .files()
        .filter(|file| file.segment().is_some() && !is_full(file))
    {
        groups
            .entry((file.segment(), tier(file)))
            .or_default()
            .push(file);
    }
    let enough = if mode == CompactionMode::Whole {
        2
    } else {
        TIER_FILES
    };
    let mut merges = Vec::new();
    for mut files in groups.into_values() {
        files.sort_by_key(|file| file.add.size);
        while files.len() >= enough {
            let mut bytes = 0;
            let fits = |file: &&&LiveFile| {
                bytes += file.add.size;
                bytes <= MAX_INPUT_BYTES
            };
            let count = files.iter().take(max_inputs).take_while(fits).count();
            merges.push(files.drain(..count).cloned().collect());
        }
    }
    merges
}
