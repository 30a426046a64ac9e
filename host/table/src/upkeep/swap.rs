//! The commit that takes live files out of the table.

use hydrant_base::error::Result;
use serde_json::json;

use crate::log::format::FORMAT_VERSION;
use crate::transaction::precondition::Precondition;
use crate::transaction::{Commit, Operation};
use crate::{Add, DataFile, Inventory, LiveFile, Table};

/// What becomes of the files' rows.
#[derive(Clone, Copy)]
pub enum Swap<'a> {
    MergedInto(&'a [DataFile]),
    ThinnedInto(&'a [DataFile]),
    Dropped,
}

/// It does nothing if an input has gone meanwhile, which is also how it finds its own work.
/// Either way the inventory is up to date afterwards.
pub fn swap_files(
    table: &Table,
    inventory: &mut Inventory,
    inputs: &[LiveFile],
    swap: Swap<'_>,
) -> Result<()> {
    // Catching up is slow, and other writers of this process must wait for what is left of it in the plan.
    inventory.catch_up(table, &*table.snapshot_with_retries()?)?;
    let after = table.commit(|snapshot| {
        inventory.catch_up(table, snapshot)?;
        let are_live = inputs.iter().all(|input| inventory.has(input));
        if !are_live && Precondition::InputsLive.applies() {
            return Ok(None);
        }
        Ok(Some(commit_of(inputs, swap)))
    })?;
    inventory.catch_up(table, &after)
}

fn commit_of(inputs: &[LiveFile], swap: Swap<'_>) -> Commit {
    let (operation, outputs, data_change) = match swap {
        Swap::MergedInto(outputs) => (Operation::Compact, outputs, false),
        Swap::ThinnedInto(outputs) => (Operation::Thin, outputs, true),
        Swap::Dropped => (Operation::DropExpired, &[][..], true),
    };
    let removals = inputs.iter().map(|input| input.add.removal(data_change));
    let mut commit = Commit::new(operation, removals.collect());
    commit.info = json!({"version": FORMAT_VERSION});
    for output in outputs {
        commit.add_new_file(Add {
            data_change,
            ..output.add.clone()
        });
    }
    commit
}
