//! Deletes expired commits, and thins the log's checkpoints.

use std::collections::HashSet;

use hydrant_base::error::Result;
use hydrant_storage::ObjectInfo;
use hydrant_values::time::{self, HOUR, Millis};

use super::Garbage;
use crate::log::kernel;
use crate::names::{self, LOG};
use crate::transaction::{Commit, Operation};
use crate::{Snapshot, Stop, Table};

/// A reader may still be opening a checkpoint for this long after it was the newest.
const GRACE: Millis = 600_000;

/// Returns what it has deleted.
pub fn clean_log(table: &Table, stop: Stop<'_>) -> Result<Garbage> {
    let snapshot = table.writable_snapshot()?;
    let retention = snapshot.properties().log_retention();
    let Some(retention) = retention.map_err(|error| error.at(table.location()))? else {
        return Ok(Garbage::new());
    };
    let log = table.storage.list(LOG)?;
    let expired = expired(&log, time::now(), retention);
    if expired.is_empty()
        || leaves_protected_files(&snapshot, &log, &expired)
        || !ensure_checkpoint_has_domains(table)?
    {
        return Ok(Garbage::new());
    }
    for (name, _) in &expired {
        stop()?;
        table.storage.delete(name)?;
    }
    Ok(expired)
}

/// An engine that drops a feature protects the history up to then, which must go all at once or not at all.
fn leaves_protected_files(snapshot: &Snapshot, log: &[ObjectInfo], deleted: &Garbage) -> bool {
    const PROPERTY: &str = "delta.requireCheckpointProtectionBeforeVersion";
    let Some(Ok(first_unprotected)) = snapshot.properties().get(PROPERTY).map(str::parse::<u64>)
    else {
        return false;
    };
    let deleted: HashSet<_> = deleted.iter().map(|(name, _)| name).collect();
    log.iter().any(|file| {
        names::version_of(&file.name).is_some_and(|version| version < first_unprotected)
            && !deleted.contains(&format!("{LOG}/{}", file.name))
    })
}

/// Whether the newest checkpoint holds the domains. If it does not, a better one is begun.
fn ensure_checkpoint_has_domains(table: &Table) -> Result<bool> {
    let loaded = kernel::load(&*table.storage, None)?;
    if !loaded.has_bare_checkpoint || loaded.domains.is_empty() {
        return Ok(true);
    }
    let mut commit = Commit::new(Operation::Checkpoint, Vec::new());
    commit.wants_checkpoint = true;
    // It is tried only once, since the next cleanup looks again.
    let mut untried = Some(commit);
    table.commit(|_| Ok(untried.take()))?;
    Ok(false)
}

/// In the order of their versions: a host that finds its last commit still there trusts that no later one has expired.
fn expired(log: &[ObjectInfo], now: Millis, retention: Millis) -> Garbage {
    let with_versions = || {
        log.iter()
            .filter_map(|file| Some((names::version_of(&file.name)?, file)))
    };
    let checkpoints: Vec<_> = with_versions()
        .filter(|(_, file)| file.name.ends_with(".checkpoint.parquet"))
        .collect();
    let last_before = |time| {
        checkpoints
            .iter()
            .rev()
            .find(|(_, file)| file.written < time)
            .map_or(0, |(version, _)| *version)
    };
    let oldest_kept = last_before(now - retention.max(GRACE));
    let oldest_in_use = last_before(now - GRACE);
    let mut hours = HashSet::new();
    let thinned = checkpoints
        .iter()
        .filter(|(version, _)| (oldest_kept..oldest_in_use).contains(version));
    let thinned: HashSet<_> = thinned
        .filter(|(_, file)| !hours.insert(file.written / HOUR))
        .map(|(_, file)| &file.name)
        .collect();
    let expired = with_versions()
        .filter(|(version, file)| *version < oldest_kept || thinned.contains(&file.name));
    expired
        .map(|(_, file)| (format!("{LOG}/{}", file.name), file.size))
        .collect()
}

#[cfg(test)]
#[test]
fn every_version_within_the_retention_can_still_be_read() {
    // A commit every five minutes for five hours, and a checkpoint every third.
    let file = |version: i64, kind| ObjectInfo {
        name: format!("{version:020}.{kind}"),
        size: 0,
        written: version * 300_000,
    };
    let mut log: Vec<_> = (0..=60).map(|version| file(version, "json")).collect();
    log.extend(
        (3..=60)
            .step_by(3)
            .map(|version| file(version, "checkpoint.parquet")),
    );
    log.sort_by_key(|file| file.name.clone());
    let expired: Vec<_> = expired(&log, 5 * HOUR, 2 * HOUR)
        .into_iter()
        .map(|(name, _)| name)
        .collect();
    let kept = |kind| -> Vec<_> {
        let kept = log.iter().filter(|file| {
            file.name.ends_with(kind) && !expired.contains(&format!("{LOG}/{}", file.name))
        });
        kept.filter_map(|file| names::version_of(&file.name))
            .collect()
    };
    assert_eq!(
        (kept("json"), kept("parquet")),
        ((33..=60).collect(), vec![33, 36, 48, 57, 60])
    );
    assert!(expired.is_sorted());
}
