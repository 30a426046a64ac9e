//! Takes rows, positions, counters and rejects back to an earlier version, in one more commit.
//!
//! A file that comes back is copied to a new name. Vacuum deletes removed files without a commit, so it could take the
//! old one at any moment, while a new one has the same protection as every writer's.

mod since;
mod sources;

use std::collections::BTreeMap;

use hydrant_base::error::{Error, Result};
use serde_json::json;
use since::Since;
pub use sources::{Input, SourceRollback};

use super::{Repair, changed_meanwhile, lock_sources, purge, with_retries};
use crate::log::actions::{Action, Metadata};
use crate::log::kernel;
use crate::records::{Amount, RecordCounter};
use crate::rejects::RejectDomain;
use crate::transaction::{Commit, Operation};
use crate::{Add, Definition, RejectChange, RejectWriter, Snapshot, SourceLock, Table, names};

pub struct Rollback {
    pub version: u64,
    /// Input that cannot be read again may be given up.
    pub drops_unstored: bool,
}

pub struct RollbackPlan {
    pub before: Amount,
    pub after: Amount,
    pub sources: Vec<SourceRollback>,
    pub rejects_removed: u64,
    pub rejects_restored: u64,
    pub restores_columns: bool,
    /// `None` if nothing was committed.
    pub version: Option<u64>,
}

impl Rollback {
    /// It fails while any source has a live owner.
    pub fn run(&self, repair: &Repair<'_>) -> Result<RollbackPlan> {
        let mut locks = BTreeMap::new();
        with_retries(|| self.attempt(repair, &mut locks))
    }

    fn attempt(
        &self,
        repair: &Repair<'_>,
        locks: &mut BTreeMap<String, SourceLock>,
    ) -> Result<RollbackPlan> {
        let (table, now) = (repair.table, repair.table.snapshot_with_retries()?);
        lock_sources(table, &now, locks)?;
        let then = self.load(table, &now)?;
        let since = Since::read(table, &then, &now)?;
        let (files_now, files_then) = (table.live_files(&now)?, table.live_files(&then)?);
        let (removed, restored) = (
            lacking(&files_now, &files_then),
            lacking(&files_then, &files_now),
        );
        repair.each("checking", restored.clone(), |file| {
            if !table.storage.exists(&file.name()?)? {
                return Err(self.vacuumed(&file.path));
            }
            Ok(())
        })?;
        let amount = |snapshot, files: &[Add]| {
            let counter = RecordCounter::new(table, snapshot)?;
            Ok::<_, Error>(
                repair
                    .each("counting", files.iter().collect(), |file| {
                        counter.of_file(file)
                    })?
                    .into_iter()
                    .sum(),
            )
        };
        let mut rejects = RejectChange {
            removed: since.new_rejects(table, &now)?,
            added: Vec::new(),
        };
        let metadata = restored_metadata(&then, &now)?;
        let mut plan = RollbackPlan {
            before: amount(&now, &files_now)?,
            after: amount(&then, &files_then)?,
            sources: self.sources(table, &then, &now, &since)?,
            rejects_removed: self.read_rejects(table, &rejects.removed, None)?,
            rejects_restored: self.read_rejects(table, &since.removed_rejects(), None)?,
            restores_columns: metadata.is_some(),
            version: None,
        };
        if !repair.is_confirmed || plan.sources.iter().any(|it| it.input == Input::Lacking) {
            return Ok(plan);
        }

        let copies = repair.each("copying", restored, |file| self.copy(table, file))?;
        let mut writer = RejectWriter::new(table.rejects());
        self.read_rejects(table, &since.removed_rejects(), Some(&mut writer))?;
        rejects.added = writer.finish()?;
        let mut commit = Commit::new(
            Operation::Rollback,
            removed.iter().map(|it| it.removal(true)).collect(),
        );
        commit.info = json!({"to": self.version});
        copies
            .into_iter()
            .for_each(|copy| commit.add_new_file(copy));
        commit.actions.extend(metadata);
        plan.sources
            .iter()
            .try_for_each(|source| source.restore(table, &mut commit))?;
        let mut domain = RejectDomain::of(&now)?;
        domain.recounts = RejectDomain::of(&then)?.recounts;
        domain.commit_with(&rejects, &mut commit)?;
        plan.version = table.commit_once(|newest| {
            if newest.version != now.version {
                return Err(changed_meanwhile("the table"));
            }
            Ok(Some(commit.clone()))
        })?;
        rejects.finalize(table.rejects());
        Ok(plan)
    }

    fn load(&self, table: &Table, now: &Snapshot) -> Result<Snapshot> {
        let (version, storage) = (self.version, &*table.storage);
        if version > now.version {
            return Err(Error::usage(format!(
                "there is no version {version}; the newest is {}",
                now.version
            )));
        }
        if let Some(purge) = purge::last_version(now)?.filter(|purge| version < *purge) {
            return Err(Error::usage(format!(
                "version {purge} has purged a value, so no rollback goes back before it"
            )));
        }
        if !storage.exists(&names::commit(version))? {
            return Err(self.vacuumed(&names::commit(version)));
        }
        kernel::load(storage, Some(version))
    }

    fn vacuumed(&self, file: &str) -> Error {
        Error::usage(format!(
            "version {} cannot be restored, because vacuum has deleted {file}",
            self.version
        ))
    }

    fn copy(&self, table: &Table, file: &Add) -> Result<Add> {
        let (storage, path) = (&*table.storage, names::unique("part", "parquet"));
        let name = file.name()?;
        let bytes = storage.read_with_retries(&name)?;
        storage.create_unique(&path, bytes.ok_or_else(|| self.vacuumed(&file.path))?)?;
        Ok(Add {
            path,
            data_change: true,
            ..file.clone()
        })
    }

    /// Returns how many there are in these files.
    fn read_rejects(
        &self,
        table: &Table,
        files: &[String],
        mut copy: Option<&mut RejectWriter<'_>>,
    ) -> Result<u64> {
        let mut count = 0;
        for name in files {
            let mut visit = |reject| {
                count += 1;
                copy.as_mut().map_or(Ok(()), |copy| copy.push(reject))
            };
            if !table.rejects().for_each_in(name, &mut visit)? {
                return Err(self.vacuumed(&names::final_rejects(name)));
            }
        }
        Ok(count)
    }
}

/// The files that are not among the others, with the same rows.
fn lacking<'f>(files: &'f [Add], others: &[Add]) -> Vec<&'f Add> {
    let others = BTreeMap::from_iter(
        others
            .iter()
            .map(|file| (&file.path, &file.deletion_vector)),
    );
    files
        .iter()
        .filter(|file| others.get(&file.path) != Some(&&file.deletion_vector))
        .collect()
}

/// The old columns and definition with today's other properties, unless they are the same.
fn restored_metadata(then: &Snapshot, now: &Snapshot) -> Result<Option<Action>> {
    let mut metadata = Metadata::clone(&now.metadata);
    metadata
        .schema_string
        .clone_from(&then.metadata.schema_string);
    metadata
        .configuration
        .extend(Definition::of(then)?.to_properties());
    let is_same = metadata.schema_string == now.metadata.schema_string
        && Definition::of(then)? == Definition::of(now)?;
    Ok((!is_same).then_some(Action::MetaData(metadata)))
}
