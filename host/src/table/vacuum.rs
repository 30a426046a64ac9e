//! Deletes the files that no reader or writer can need.
//!
//! The cutoff is committed first. No later commit may name a file that was begun before it, so such
//! a file is needed only if the log names it already.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::actions::Unknown;
use super::commit::Commit;
use super::head::{FORMAT_VERSION, domain_action};
use super::names::{self, PENDING_REJECTS, REJECTS};
use super::{Head, Stop, Table, kernel};
use crate::error::Result;
use crate::time::{self, Millis};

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

impl Head {
    pub(super) fn vacuum_cutoff(&self) -> Result<Millis> {
        Ok(self.domain::<Upkeep>(DOMAIN)?.unwrap_or_default().vacuum_cutoff)
    }
}

impl Table {
    /// Deletes what was replaced or abandoned before the cutoff, and returns it.
    pub fn vacuum(&self, cutoff: Millis, stop: Stop<'_>) -> Result<Garbage> {
        // A half-written file's name is used again, so one is removed only when its writer is surely gone.
        self.storage.sweep(cutoff.min(time::now() - time::DAY))?;
        if self.garbage(&*self.head()?, cutoff)?.is_empty() {
            return Ok(Garbage::new());
        }
        let head = self.commit(|head| {
            let stored: Upkeep = head.ok_or_else(|| self.missing())?.domain(DOMAIN)?.unwrap_or_default();
            if stored.vacuum_cutoff >= cutoff {
                return Ok(None);
            }
            let actions = vec![domain_action(
                DOMAIN.into(),
                &Upkeep { version: FORMAT_VERSION, vacuum_cutoff: cutoff, ..stored },
            )?];
            Ok(Some(Commit {
                operation: "VACUUM START",
                info: json!({"version": FORMAT_VERSION}),
                actions,
                begun: None,
            }))
        })?;
        self.delete_all(self.garbage(&head, cutoff)?, stop)
    }

    /// Deletes the reject files that were begun before a time, and returns them.
    pub fn expire_rejects(&self, before: Millis, stop: Stop<'_>) -> Result<Garbage> {
        // Listed first: a file that had its final copy then, and is not pending now, never will be again.
        let mut old = self.begun_before(REJECTS, before)?;
        let pending: Vec<_> = self.head()?.sources()?.into_values().flat_map(|source| source.pending_rejects).collect();
        old.retain(|(path, _)| !pending.iter().any(|name| path.ends_with(name)));
        self.delete_all(old, stop)
    }

    fn garbage(&self, head: &Head, cutoff: Millis) -> Result<Garbage> {
        let (files, removed) = (self.live_files(head)?, kernel::tombstones(&*self.storage, head.version)?);
        let mut garbage = Garbage::new();
        // Another engine may name one of our files by its absolute URI.
        let live: HashSet<_> = files.iter().filter_map(|file| file.path.rsplit('/').next()).collect();
        for file in self.storage.list("")?.into_iter().filter(|file| !live.contains(file.name.as_str())) {
            // Another program's file is deleted only if the log says that it was removed.
            let last_use = removed.get(&file.name).copied().max(names::begun(&file.name));
            if file.name.ends_with(".parquet") && last_use.is_some_and(|time| time < cutoff) {
                garbage.push((file.name, file.size));
            }
        }
        let (mut own, mut named) = (self.begun_before(PENDING_REJECTS, cutoff)?, HashSet::new());
        for (id, source) in head.sources()? {
            own.extend(self.begun_before(names::of_source(&id, "").trim_end_matches('/'), cutoff)?);
            named.extend(source.checkpoint.base.map(|base| names::of_source(&id, &base)));
            named.extend(source.pending_rejects.iter().map(|name| format!("{PENDING_REJECTS}/{name}")));
        }
        garbage.extend(own.into_iter().filter(|(path, _)| !named.contains(path)));
        Ok(garbage)
    }

    fn begun_before(&self, folder: &str, time: Millis) -> Result<Garbage> {
        let old =
            self.storage.list(folder)?.into_iter().filter(|file| names::begun(&file.name).is_some_and(|it| it < time));
        Ok(old.map(|file| (format!("{folder}/{}", file.name), file.size)).collect())
    }

    fn delete_all(&self, garbage: Garbage, stop: Stop<'_>) -> Result<Garbage> {
        let names: Vec<_> = garbage.iter().map(|(name, _)| name.clone()).collect();
        names.chunks(DELETES_PER_STEP).try_for_each(|names| stop().and_then(|()| self.storage.delete_many(names)))?;
        Ok(garbage)
    }
}
