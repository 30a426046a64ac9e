//! Notices a commit that another program overwrote, as Spark on S3 does unless it is told to write conditionally.

use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use hydrant_base::error::{Error, Result};
use hydrant_base::sync::locked;
use hydrant_storage::Storage;

use super::{Snapshot, StoredCommit};
use crate::names;

/// Such a writer lists the log and then writes the first free name. This is far longer than it takes in between.
const OVERWRITE_WINDOW: Duration = Duration::from_secs(30);
/// How far back a starting host looks for a commit that its source has lost.
const COMMITS_SEARCHED: u64 = 16;
const ADVICE: &str =
    "let other engines write only while no host runs, or make them write conditionally";

/// In the info of a commit from which a purge has taken statistics: the checksum that it had.
pub const PURGED_FROM: &str = "purgedFrom";

/// The commits of this process that have not been read back yet, oldest first.
#[derive(Default)]
pub struct OwnCommits {
    unchecked: Mutex<VecDeque<OwnCommit>>,
    /// What this process believes of the table is wrong from then on, so it commits nothing more.
    loss: OnceLock<Error>,
}

struct OwnCommit {
    version: u64,
    checksum: u32,
    made: Instant,
    /// The data files with its new rows.
    files: Vec<String>,
}

impl OwnCommits {
    pub fn note(&self, commit: &StoredCommit) {
        let new_rows = commit.added().filter(|add| add.data_change);
        locked(&self.unchecked).push_back(OwnCommit {
            version: commit.version,
            checksum: commit.checksum,
            made: Instant::now(),
            files: new_rows.map(|add| add.path.clone()).collect(),
        });
    }

    /// Reads back those that nobody can overwrite any more, and forgets them.
    pub fn check_old(&self, storage: &dyn Storage) -> Result<()> {
        let mut unchecked = locked(&self.unchecked);
        while let Some(commit) = unchecked
            .front()
            .filter(|commit| commit.made.elapsed() > OVERWRITE_WINDOW)
        {
            self.check(storage, commit)?;
            unchecked.pop_front();
        }
        Ok(())
    }

    pub fn check_all(&self, storage: &dyn Storage) -> Result<()> {
        locked(&self.unchecked)
            .iter()
            .try_for_each(|commit| self.check(storage, commit))
    }

    /// Fails once one of them is known to be overwritten.
    pub fn check_none_lost(&self) -> Result<()> {
        self.loss.get().cloned().map_or(Ok(()), Err)
    }

    fn check(&self, storage: &dyn Storage, commit: &OwnCommit) -> Result<()> {
        let stored = StoredCommit::read_checksum(storage, commit.version)?;
        if stored.is_none_or(|checksum| checksum == commit.checksum) {
            return Ok(());
        }
        let is_purged = |stored: StoredCommit| stored.own_info()[PURGED_FROM] == commit.checksum;
        if StoredCommit::read(storage, commit.version).is_ok_and(|it| it.is_some_and(is_purged)) {
            return Ok(());
        }
        let rows = match &commit.files[..] {
            [] => String::new(),
            files => format!(
                ", and with it the rows in {}, which vacuum will delete",
                files.join(", ")
            ),
        };
        let problem =
            format!("another program has overwritten this commit of ours{rows}; {ADVICE}");
        let error = Error::failed(problem).at(storage.path_of(&names::commit(commit.version)));
        // Upkeep may be the one who asks, and an idle job would not hear of it.
        if self.loss.set(error.clone()).is_ok() {
            tracing::error!("{error}");
        }
        Ok(())
    }
}

/// Says so if the source's latest commits skip a number, which its last host may not have lived to see.
pub fn warn_of_lost_commit(storage: &dyn Storage, snapshot: &Snapshot, id: &str) -> Result<()> {
    let mut later = None;
    for version in (snapshot.version.saturating_sub(COMMITS_SEARCHED)..=snapshot.version).rev() {
        let Some(commit) = StoredCommit::read(storage, version)? else {
            break;
        };
        let info = commit.own_info();
        if info["source"] == id
            && let Some(sequence) = info["sequence"].as_u64()
            && let Some((next_version, next_sequence)) = later.replace((version, sequence))
            && next_sequence > sequence.saturating_add(1)
        {
            tracing::warn!(
                "{}: another program has overwritten a commit of the source \"{id}\" between the versions \
                 {version} and {next_version}, and its rows are missing; {ADVICE}",
                storage.location()
            );
        }
    }
    Ok(())
}
