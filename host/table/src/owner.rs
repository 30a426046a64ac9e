//! The one host that writes for a source: how it claims the source, and what it commits.

use std::sync::Arc;

use hydrant_abi::message::{Advance, Checkpoint, Connect};
use serde_json::json;

use super::actions::Action;
use super::checkpoint::Positions;
use super::commit::{Commit, Precondition};
use super::exclusive::{self, Inheritance};
use super::snapshot::FORMAT_VERSION;
use super::{DataFile, Replace, SegmentChange, Snapshot, SourceLock, SourceState, Table, names};
use crate::SourceInfo;
use hydrant_base::error::{Error, Result};
use hydrant_base::reject::Counters;
use hydrant_spec::WriteMode;
use hydrant_storage::spool::Spool;
use hydrant_values::time;

/// Who claims a source.
pub struct Claimant {
    pub id: String,
    pub info: SourceInfo,
    pub mode: WriteMode,
    pub spec_hash: Option<String>,
}

impl Claimant {
    /// A replace reads its source from the start, so it has no use for a stream's positions.
    fn keeps_positions(&self) -> bool {
        self.mode == WriteMode::Append || self.info.has_ledger
    }
}

pub struct Owner<'a> {
    table: &'a Table,
    claimant: Claimant,
    pub spool: Option<Arc<Spool>>,
    /// As last committed, less the reject files that have been settled since.
    state: SourceState,
    checkpoint: Positions,
    inheritance: Inheritance,
    /// The table's version when the source last connected.
    begun: u64,
    /// Bases of the checkpoint that the table no longer names.
    spent_bases: Vec<String>,
    _lock: SourceLock,
}

/// Everything from one cut, with its files already durable.
#[derive(Default)]
pub struct Delivery {
    pub files: Vec<DataFile>,
    pub reject_files: Vec<String>,
    pub counters: Counters,
    pub bytes_read: u64,
    pub advance: Advance,
}

pub struct Published {
    /// Empty for an append.
    pub replaced: Vec<SegmentChange>,
}

impl<'a> Owner<'a> {
    /// Shuts out every host that had the source before.
    pub fn claim(table: &'a Table, claimant: Claimant, lock: SourceLock) -> Result<Self> {
        let (id, info) = (&claimant.id, &claimant.info);
        let run_id = uuid::Uuid::new_v4().to_string();
        let snapshot = table.commit(|snapshot| {
            let stored = snapshot
                .ok_or_else(|| table.missing())?
                .source_to_claim(id, info);
            let stored = stored.map_err(|error| error.at(table.location()))?;
            if stored.run_id == run_id {
                return Ok(None);
            }
            let claimed = claimed(stored, info, &run_id);
            Ok(Some(commit_of(
                &claimant,
                "CLAIM SOURCE",
                &claimed,
                Vec::new(),
            )?))
        })?;
        let state = snapshot.source(id)?.unwrap_or_default();
        if state.sequence > 1 {
            table
                .storage
                .backoff()
                .retry(|| table.warn_of_lost_commit(&snapshot, id))?;
        }
        let checkpoint = table.stored_positions(id, &state)?;
        let inheritance = Inheritance::default();
        let mut owner = Self {
            table,
            claimant,
            spool: None,
            state,
            checkpoint,
            inheritance,
            begun: snapshot.version,
            spent_bases: Vec::new(),
            _lock: lock,
        };
        if let Some(floor) = owner
            .state
            .spool_floor
            .filter(|_| owner.claimant.info.needs_spool)
        {
            let still_owner = || owner.stored_sequence(&*table.snapshot()?).map(drop);
            owner.spool = Some(Arc::new(Spool::start(
                table.storage.clone(),
                names::spool(&owner.claimant.id),
                floor,
                still_owner,
            )?));
        }
        owner.tidy();
        Ok(owner)
    }

    pub fn state(&self) -> &SourceState {
        &self.state
    }

    /// What the source must be told to go on from the table.
    pub fn resume(&mut self) -> Result<Connect> {
        // A commit of nothing reads the newest version, and waits an outage out.
        let snapshot = self.table.commit(|_| Ok(None))?;
        if self.stored_sequence(&snapshot)? != self.state.sequence {
            return Err(Error::failed(
                "a commit that seemed to fail has landed; run the job again",
            )
            .at(self.table.location()));
        }
        let (mut request, inheritance) =
            self.table
                .positions(&snapshot, &self.claimant.id, &self.state)?;
        (self.begun, self.inheritance) = (snapshot.version, inheritance);
        if !self.claimant.keeps_positions() {
            (request.checkpoint, request.siblings) = Default::default();
        }
        Ok(request)
    }

    /// Those of the keys that a sibling had last, and has given up.
    pub fn inherited(&self, keys: &Checkpoint) -> Vec<String> {
        let Inheritance {
            positions,
            still_held,
            ..
        } = &self.inheritance;
        keys.keys()
            .filter(|key| positions.contains_key(*key) && !still_held.contains(*key))
            .cloned()
            .collect()
    }

    /// Fails as fenced once another host has claimed the source. It borrows nothing of the owner.
    pub fn tenancy(&self) -> impl Fn() -> Result<()> + use<'a> {
        let (table, id, run_id) = (
            self.table,
            self.claimant.id.clone(),
            self.state.run_id.clone(),
        );
        move || {
            let stored = table.snapshot()?.source(&id)?.unwrap_or_default();
            table.own_commits.loss()?;
            if stored.run_id == run_id {
                Ok(())
            } else {
                Err(deposed(table, &id, &stored))
            }
        }
    }

    /// Commits rows, rejects and the position as one. `None` if nothing moved.
    pub fn publish(&mut self, delivery: Delivery) -> Result<Option<Published>> {
        self.deliver(delivery, None)
    }

    /// The same, in the place of stored rows.
    pub fn replace(
        &mut self,
        delivery: Delivery,
        replace: &Replace<'_>,
    ) -> Result<Option<Published>> {
        self.deliver(delivery, Some(replace))
    }

    fn deliver(
        &mut self,
        delivery: Delivery,
        replace: Option<&Replace<'_>>,
    ) -> Result<Option<Published>> {
        let Delivery {
            mut files,
            reject_files,
            counters,
            bytes_read,
            advance,
        } = delivery;
        let (table, id) = (self.table, &self.claimant.id);
        files.iter_mut().for_each(|file| file.set_source(id));
        let mut next = self.state.clone();
        let changes = if self.claimant.keeps_positions() {
            self.move_on(&mut next, advance)
        } else {
            Checkpoint::new()
        };
        let has_moved = !changes.is_empty()
            || next.spool_floor != self.state.spool_floor
            || next.exclusive != self.state.exclusive;
        let drops_rows = replace.is_some_and(|replace| replace.job.replace.drops_existing);
        if !has_moved && !drops_rows && counters.total() == 0 {
            return Ok(None);
        }
        let base =
            table.advance_checkpoint(id, &mut next.checkpoint, &self.checkpoint, &changes)?;
        let new_names = files
            .iter()
            .map(|file| &file.add.path)
            .chain(&reject_files)
            .chain(&base);
        let begun = new_names.filter_map(|name| names::begun(name)).min();
        next.sequence += 1;
        next.committed_at = Some(time::now());
        next.bytes_read += bytes_read;
        next.counters.records += counters;
        next.pending_rejects.extend(reject_files);

        let mut replaced = Vec::new();
        table.commit(|snapshot| {
            let snapshot = snapshot.ok_or_else(|| table.missing())?;
            if self.stored_sequence(snapshot)? == next.sequence && Precondition::NotLanded.applies()
            {
                return Ok(None);
            }
            if !next.exclusive.is_empty() && Precondition::ExclusiveKeys.applies() {
                exclusive::check(&next, &snapshot.siblings(id, &next)?)?;
            }
            let actions = files
                .iter()
                .map(|file| Action::Add(file.add.clone()))
                .collect();
            let mut commit = Commit {
                begun,
                ..commit_of(&self.claimant, "STREAMING UPDATE", &next, actions)?
            };
            if let Some(replace) = replace {
                let started = time::now();
                let replacement = table.replacement(snapshot, self.begun, &files, replace)?;
                commit.operation = "WRITE";
                commit.info["keepsRows"] = replacement.keeps_rows.into();
                commit.begun = begun
                    .into_iter()
                    .chain(replacement.keeps_rows.then_some(started))
                    .min();
                commit.actions.extend(replacement.actions);
                replaced = replacement.changes;
            }
            Ok(Some(commit))
        })?;
        let kept = [&next.checkpoint.base, &next.checkpoint.previous_base];
        let former = [
            &self.state.checkpoint.base,
            &self.state.checkpoint.previous_base,
        ];
        self.spent_bases.extend(
            former
                .into_iter()
                .filter(|base| !kept.contains(base))
                .flatten()
                .cloned(),
        );
        self.state = next;
        self.checkpoint.apply(&changes)?;
        Ok(Some(Published { replaced }))
    }

    /// What follows a commit, and can wait for the next one if it fails.
    pub fn tidy(&mut self) {
        let succeeded = |outcome: Result<()>| {
            outcome
                .inspect_err(|error| tracing::warn!("{error}; this will be tried again"))
                .is_ok()
        };
        self.state
            .pending_rejects
            .retain(|name| !succeeded(self.table.settle_rejects(name)));
        self.spent_bases.retain(|name| {
            !succeeded(
                self.table
                    .storage
                    .delete(&names::of_source(&self.claimant.id, name)),
            )
        });
        if let Some((spool, floor)) = self.spool.as_ref().zip(self.state.spool_floor) {
            succeeded(spool.trim(floor));
        }
    }

    /// Applies the floor and the exclusive keys, and returns the positions that really change.
    fn move_on(&self, next: &mut SourceState, advance: Advance) -> Checkpoint {
        let mut changes = advance.changes;
        if let Some(keys) = &advance.holds {
            self.inheritance.hold(next, keys, &mut changes);
        }
        changes.retain(|key, position| !self.checkpoint.is_at(key, position));
        next.spool_floor = next
            .spool_floor
            .map(|floor| floor.max(advance.spool_floor.unwrap_or(0)));
        changes
    }

    /// Fails unless the source is still this host's.
    fn stored_sequence(&self, snapshot: &Snapshot) -> Result<u64> {
        let id = &self.claimant.id;
        let stored = snapshot.source(id)?.unwrap_or_default();
        let is_mine = stored.run_id == self.state.run_id
            && stored.sequence.wrapping_sub(self.state.sequence) <= 1;
        if !is_mine && Precondition::Ownership.applies() {
            return Err(deposed(self.table, id, &stored));
        }
        Ok(stored.sequence)
    }
}

fn deposed(table: &Table, id: &str, stored: &SourceState) -> Error {
    Error::fenced(format!(
        "another host has taken over the source \"{id}\" (epoch {})",
        stored.epoch
    ))
    .at(table.location())
}

fn claimed(stored: SourceState, info: &SourceInfo, run_id: &str) -> SourceState {
    SourceState {
        version: FORMAT_VERSION,
        type_name: info.type_name.clone(),
        identity: info.identity.clone(),
        epoch: stored.epoch + 1,
        run_id: run_id.into(),
        spool_floor: stored.spool_floor.or(info.needs_spool.then_some(0)),
        ..stored
    }
}

fn commit_of(
    claimant: &Claimant,
    operation: &'static str,
    state: &SourceState,
    mut actions: Vec<Action>,
) -> Result<Commit> {
    let info = json!({"version": FORMAT_VERSION, "source": claimant.id, "epoch": state.epoch, "sequence": state.sequence, "specHash": claimant.spec_hash});
    actions.push(state.to_action(&claimant.id)?);
    Ok(Commit {
        operation,
        info,
        actions,
        ..Commit::default()
    })
}
