//! Deletes the files that no reader or writer can need.
//!
//! A file that no commit names may be on its way into one, so a cutoff is committed first. No later commit may
//! name a file that was begun before it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use delta_kernel::object_store::path::Path as ObjectPath;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::actions::Unknown;
use super::commit::Commit;
use super::names::{self, PENDING_REJECTS, REJECTS};
use super::snapshot::{FORMAT_VERSION, domain_action};
use super::{Snapshot, Stop, Table, kernel};
use hydrant_base::error::Result;
use hydrant_values::time::{self, Millis};

const DOMAIN: &str = "hydrant.upkeep";
/// What S3 takes in one request.
const DELETES_PER_STEP: usize = 1000;

#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Upkeep {
    version: u32,
    /// Files begun before this, and in no commit, may have been deleted.
    vacuum_cutoff: Millis,
    #[serde(flatten)]
    rest: Unknown,
}

/// Names, with their sizes.
pub type Garbage = Vec<(String, u64)>;

impl Snapshot {
    pub(crate) fn vacuum_cutoff(&self) -> Result<Millis> {
        Ok(self
            .domain::<Upkeep>(DOMAIN)?
            .unwrap_or_default()
            .vacuum_cutoff)
    }
}

/// The last part of a path in the log, which is a URI, and an absolute one if another engine so chose.
fn file_name(path: &str) -> String {
    let encoded = path.rsplit('/').next().unwrap_or(path);
    ObjectPath::from_url_path(encoded).map_or_else(|_| encoded.into(), String::from)
}

/// What a vacuum may delete.
#[derive(Default)]
struct Unused {
    /// The log says that they were removed.
    removed: Garbage,
    /// The log does not name them, but a writer still might.
    abandoned: Garbage,
}

impl Table {
    /// Deletes what was replaced or abandoned before the cutoff, and returns it.
    pub fn vacuum(&self, cutoff: Millis, stop: Stop<'_>) -> Result<Garbage> {
        let snapshot = self.snapshot()?;
        snapshot
            .check_writable()
            .map_err(|error| error.at(self.location()))?;
        // A half-written file's name is used again, so one is removed only when its writer is surely gone.
        self.storage.sweep(cutoff.min(time::now() - time::DAY))?;
        let Unused { removed, abandoned } = self.unused(&snapshot, cutoff)?;
        // These need no commit, for which a full disk has no room until they are gone.
        let mut deleted = self.delete_all(removed, stop)?;
        if !abandoned.is_empty() {
            let snapshot = self.commit_cutoff(cutoff)?;
            deleted.extend(self.delete_all(self.unused(&snapshot, cutoff)?.abandoned, stop)?);
        }
        Ok(deleted)
    }

    /// Deletes the reject files that were begun before a time, and returns them.
    pub fn expire_rejects(&self, before: Millis, stop: Stop<'_>) -> Result<Garbage> {
        let snapshot = self.snapshot()?;
        snapshot
            .check_writable()
            .map_err(|error| error.at(self.location()))?;
        let committed: HashSet<_> = snapshot
            .sources()?
            .into_values()
            .flat_map(|source| source.pending_rejects)
            .collect();
        let mut old = self.begun_before(PENDING_REJECTS, before)?;
        old.retain(|(path, _)| {
            path.rsplit('/')
                .next()
                .is_some_and(|name| committed.contains(name))
        });
        old.extend(self.begun_before(REJECTS, before)?);
        self.delete_all(old, stop)
    }

    fn commit_cutoff(&self, cutoff: Millis) -> Result<Arc<Snapshot>> {
        self.commit(|snapshot| {
            let stored: Upkeep = snapshot
                .ok_or_else(|| self.missing())?
                .domain(DOMAIN)?
                .unwrap_or_default();
            if stored.vacuum_cutoff >= cutoff {
                return Ok(None);
            }
            let upkeep = Upkeep {
                version: FORMAT_VERSION,
                vacuum_cutoff: cutoff,
                ..stored
            };
            let (info, actions) = (
                json!({"version": FORMAT_VERSION}),
                vec![domain_action(DOMAIN.into(), &upkeep)?],
            );
            Ok(Some(Commit {
                operation: "VACUUM START",
                info,
                actions,
                ..Commit::default()
            }))
        })
    }

    fn unused(&self, snapshot: &Snapshot, cutoff: Millis) -> Result<Unused> {
        let live: HashSet<_> = self
            .live_files(snapshot)?
            .iter()
            .map(|file| file_name(&file.path))
            .collect();
        let mut removed = HashMap::<_, Millis>::new();
        for (path, time) in kernel::tombstones(&*self.storage, snapshot.version)? {
            // A path with a folder may be another table's file, unless its name is one of ours, which are unique.
            if !path.contains('/') || names::begun(&file_name(&path)).is_some() {
                let last = removed.entry(file_name(&path)).or_default();
                *last = time.max(*last);
            }
        }
        let mut unused = Unused::default();
        for file in self.storage.list("")? {
            // Another program's file is deleted only if the log says that it was removed.
            let (list, last_use) = match removed.get(&file.name) {
                Some(time) => (&mut unused.removed, Some(*time)),
                None => (&mut unused.abandoned, names::begun(&file.name)),
            };
            if file.name.ends_with(".parquet")
                && !live.contains(&file.name)
                && last_use.is_some_and(|it| it < cutoff)
            {
                list.push((file.name, file.size));
            }
        }
        let (mut own, mut named) = (self.begun_before(PENDING_REJECTS, cutoff)?, HashSet::new());
        for (id, source) in snapshot.sources()? {
            own.extend(self.begun_before(names::of_source(&id, "").trim_end_matches('/'), cutoff)?);
            let bases = [source.checkpoint.base, source.checkpoint.previous_base];
            named.extend(
                bases
                    .into_iter()
                    .flatten()
                    .map(|base| names::of_source(&id, &base)),
            );
            named.extend(
                source
                    .pending_rejects
                    .iter()
                    .map(|name| format!("{PENDING_REJECTS}/{name}")),
            );
        }
        unused
            .abandoned
            .extend(own.into_iter().filter(|(path, _)| !named.contains(path)));
        Ok(unused)
    }

    fn begun_before(&self, folder: &str, time: Millis) -> Result<Garbage> {
        let old = self
            .storage
            .list(folder)?
            .into_iter()
            .filter(|file| names::begun(&file.name).is_some_and(|it| it < time));
        Ok(old
            .map(|file| (format!("{folder}/{}", file.name), file.size))
            .collect())
    }

    fn delete_all(&self, garbage: Garbage, stop: Stop<'_>) -> Result<Garbage> {
        let names: Vec<_> = garbage.iter().map(|(name, _)| name.clone()).collect();
        names
            .chunks(DELETES_PER_STEP)
            .try_for_each(|names| stop().and_then(|()| self.storage.delete_many(names)))?;
        Ok(garbage)
    }
}
