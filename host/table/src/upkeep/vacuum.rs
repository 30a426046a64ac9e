//! Deletes the files that no reader or writer can need.

use std::collections::{HashMap, HashSet};

use delta_kernel::object_store::path::Path as ObjectPath;
use hydrant_base::error::Result;
use hydrant_values::time::{self, Millis};

use super::Garbage;
use super::log_cleanup::clean_log;
use crate::log::kernel;
use crate::names::{self, PENDING_REJECTS, REJECTS};
use crate::transaction::vacuum_cutoff;
use crate::{Rejects, Snapshot, Stop, Table};

/// What S3 takes in one request.
const DELETES_PER_STEP: usize = 1000;

/// Deletes data files that have been out of use for `age`, the log's expired part, and perhaps old rejects.
pub fn vacuum(
    table: &Table,
    age: Millis,
    reject_age: Option<Millis>,
    stop: Stop<'_>,
) -> Result<Garbage> {
    let vacuum = Vacuum { table, stop };
    // Each is tried whatever becomes of the others, since on a full disk only some can succeed.
    let rejects = match reject_age {
        Some(age) => vacuum.delete_rejects(time::now() - age),
        None => Ok(Garbage::new()),
    };
    let log = clean_log(table, stop);
    let files = vacuum.delete_unused(time::now() - age);
    Ok([files?, rejects?, log?].concat())
}

struct Vacuum<'a> {
    table: &'a Table,
    stop: Stop<'a>,
}

/// What a vacuum may delete.
#[derive(Default)]
struct Unused {
    /// The log says that they were removed.
    removed: Garbage,
    /// The log does not name them, but a writer still might.
    abandoned: Garbage,
}

impl Vacuum<'_> {
    /// Deletes what was replaced or abandoned before the cutoff, and returns it.
    fn delete_unused(&self, cutoff: Millis) -> Result<Garbage> {
        let table = self.table;
        let snapshot = table.writable_snapshot()?;
        // A half-written file's name is used again, so one is removed only when its writer is surely gone.
        table
            .storage
            .delete_partial_writes(cutoff.min(time::now() - time::DAY))?;
        let Unused { removed, abandoned } = self.find_unused(&snapshot, cutoff)?;
        // These need no commit, for which a full disk has no room until they are gone.
        let mut deleted = self.delete_all(removed)?;
        if !abandoned.is_empty() {
            let snapshot = table.commit(|snapshot| vacuum_cutoff::raise(snapshot, cutoff))?;
            deleted.extend(self.delete_all(self.find_unused(&snapshot, cutoff)?.abandoned)?);
        }
        Ok(deleted)
    }

    /// Deletes the committed reject files that were begun before a time, and returns them.
    fn delete_rejects(&self, before: Millis) -> Result<Garbage> {
        let committed = committed_pending_rejects(&*self.table.writable_snapshot()?)?;
        let mut old = self.begun_before(PENDING_REJECTS, before)?;
        old.retain(|(path, _)| committed.contains(path));
        old.extend(self.begun_before(REJECTS, before)?);
        self.delete_all(old)
    }

    fn find_unused(&self, snapshot: &Snapshot, cutoff: Millis) -> Result<Unused> {
        let mut unused = self.unused_data_files(snapshot, cutoff)?;
        unused
            .abandoned
            .extend(self.unused_source_files(snapshot, cutoff)?);
        Ok(unused)
    }

    fn unused_data_files(&self, snapshot: &Snapshot, cutoff: Millis) -> Result<Unused> {
        let live = self.table.live_files(snapshot)?;
        let live: HashSet<_> = live.iter().map(|file| file_name(&file.path)).collect();
        let mut removed_at = HashMap::<_, Millis>::new();
        for (path, time) in kernel::tombstones(&*self.table.storage, snapshot.version)? {
            // A path with a folder may be another table's file, unless its name is one of ours, which are unique.
            if !path.contains('/') || names::begun(&file_name(&path)).is_some() {
                let last = removed_at.entry(file_name(&path)).or_default();
                *last = time.max(*last);
            }
        }
        let mut unused = Unused::default();
        for file in self.table.storage.list("")? {
            // Another program's file is deleted only if the log says that it was removed.
            let (list, last_use) = match removed_at.get(&file.name) {
                Some(time) => (&mut unused.removed, Some(*time)),
                None => (&mut unused.abandoned, names::begun(&file.name)),
            };
            if file.name.ends_with(".parquet")
                && !live.contains(&file.name)
                && last_use.is_some_and(|time| time < cutoff)
            {
                list.push((file.name, file.size));
            }
        }
        Ok(unused)
    }

    /// The pending rejects and the checkpoint bases that no source names.
    fn unused_source_files(&self, snapshot: &Snapshot, cutoff: Millis) -> Result<Garbage> {
        let mut old = self.begun_before(PENDING_REJECTS, cutoff)?;
        let mut named = committed_pending_rejects(snapshot)?;
        for (id, source) in snapshot.sources()? {
            old.extend(self.begun_before(&names::source_folder(&id), cutoff)?);
            named.extend(
                source
                    .checkpoint
                    .bases()
                    .map(|base| names::of_source(&id, base)),
            );
        }
        old.retain(|(path, _)| !named.contains(path));
        Ok(old)
    }

    fn begun_before(&self, folder: &str, time: Millis) -> Result<Garbage> {
        let files = self.table.storage.list(folder)?.into_iter();
        Ok(files
            .filter(|file| names::begun(&file.name).is_some_and(|begun| begun < time))
            .map(|file| (format!("{folder}/{}", file.name), file.size))
            .collect())
    }

    fn delete_all(&self, garbage: Garbage) -> Result<Garbage> {
        let names: Vec<_> = garbage.iter().map(|(name, _)| name.clone()).collect();
        for names in names.chunks(DELETES_PER_STEP) {
            (self.stop)()?;
            self.table.storage.delete_many(names)?;
        }
        Ok(garbage)
    }
}

fn committed_pending_rejects(snapshot: &Snapshot) -> Result<HashSet<String>> {
    let files = Rejects::committed_pending(snapshot)?;
    Ok(files
        .iter()
        .map(|name| names::pending_rejects(name))
        .collect())
}

/// The last part of a path in the log, which is a URI, and an absolute one if another engine so chose.
fn file_name(path: &str) -> String {
    let encoded = path.rsplit('/').next().unwrap_or(path);
    ObjectPath::from_url_path(encoded).map_or_else(|_| encoded.into(), String::from)
}
