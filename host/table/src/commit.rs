//! The one loop through which every change is made.

use std::sync::Arc;

use serde_json::{Value, json};

use super::actions::{self, Action};
use super::{Snapshot, Table, kernel, names};
use hydrant_base::error::{Error, Kind, Result};
use hydrant_base::sync::{locked, release_freed_memory};
use hydrant_storage::Created;
use hydrant_values::time::{self, Millis};

const COMMITS_PER_LOG_CHECKPOINT: u64 = 100;

/// What a commit rests on. The simulation waives each in turn, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition {
    NotVacuumed,
    Ownership,
    NotLanded,
    ExclusiveKeys,
    FreshRemoves,
    NoNewRows,
    InputsLive,
}

#[cfg(feature = "simulation")]
thread_local! {
    pub static WAIVED: std::cell::Cell<Option<Precondition>> = const { std::cell::Cell::new(None) };
}

impl Precondition {
    pub(crate) fn applies(self) -> bool {
        #[cfg(feature = "simulation")]
        if WAIVED.get() == Some(self) {
            return false;
        }
        true
    }
}

#[derive(Default)]
pub struct Commit {
    pub operation: &'static str,
    /// What Hydrant adds to the commit's info.
    pub info: Value,
    pub actions: Vec<Action>,
    /// When the oldest of the new files that it names was begun.
    pub begun: Option<Millis>,
    /// A log checkpoint follows it, even if none is due.
    pub wants_checkpoint: bool,
}

impl Table {
    /// Commits what `plan` makes of the newest version, and returns the result.
    ///
    /// After anything but plain success, `plan` is asked again about whatever is newest then. An error
    /// does not mean that nothing was written, so it must answer `None` when it finds its own work.
    pub(crate) fn commit(
        &self,
        mut plan: impl FnMut(Option<&Snapshot>) -> Result<Option<Commit>>,
    ) -> Result<Arc<Snapshot>> {
        let mut newest = locked(&self.newest);
        let (mut backoff, mut last_taken) = (self.storage.backoff(), None);
        loop {
            let refreshed_at = time::now();
            if let Err(error) = self.refresh(&mut newest) {
                backoff.wait_after(error)?;
                continue;
            }
            self.own_commits.loss()?;
            let before = newest.as_deref();
            before
                .map(Snapshot::check_writable)
                .transpose()
                .map_err(|error| error.at(self.location()))?;
            let Some(mut commit) = plan(before)? else {
                return newest.clone().ok_or_else(|| self.missing());
            };
            let version = Snapshot::next_version(before);
            if let Some(snapshot) = before {
                check_not_vacuumed(snapshot, commit.begun)?;
                snapshot
                    .check_allows(&commit.actions)
                    .map_err(|error| error.at(self.location()))?;
                commit.wants_checkpoint |= snapshot.has_bare_checkpoint
                    || version.is_multiple_of(COMMITS_PER_LOG_CHECKPOINT);
                if commit.wants_checkpoint {
                    // The new checkpoint is made from the last, which another engine may have written without them.
                    snapshot.restate_domains(&mut commit.actions);
                }
            }

            let (wants_checkpoint, actions) = (commit.wants_checkpoint, commit.into_actions());
            let bytes = bytes::Bytes::from(actions::encode(&actions)?);
            let name = names::commit(version);
            match self.storage.create(&name, bytes.clone()) {
                // A host that slept for days may have written into a slot that had expired, where nobody reads.
                Ok(Created::Yes) if time::now() - refreshed_at > time::HOUR => *newest = None,
                Ok(Created::Yes) => {
                    self.own_commits.note(version, &bytes, &actions);
                    let after = Arc::new(Snapshot {
                        has_bare_checkpoint: false,
                        ..Snapshot::after(before, actions, &bytes)
                    });
                    if wants_checkpoint {
                        self.checkpoint_log(after.clone());
                    }
                    return Ok(newest.insert(after).clone());
                }
                // S3 also says so while another write of the name is under way, and that one may yet fail.
                Ok(Created::NameTaken)
                    if last_taken.replace(name.clone()).as_ref() == Some(&name) =>
                {
                    backoff.wait_after(
                        Error::failed("it is taken but not there").at(self.storage.path_of(&name)),
                    )?;
                }
                Ok(Created::NameTaken) => {}
                Err(error) => backoff.wait_after(error)?,
            }
        }
    }

    /// A checkpoint only makes opening faster, so it is written beside the commits and may fail.
    fn checkpoint_log(&self, snapshot: Arc<Snapshot>) {
        let mut running = locked(&self.log_checkpointer);
        if running.as_ref().is_none_or(|thread| thread.is_finished()) {
            let storage = self.storage.clone();
            *running = Some(std::thread::spawn(move || {
                if let Err(error) = kernel::write_log_checkpoint(&*storage, &snapshot) {
                    tracing::warn!("no log checkpoint was written: {error}");
                }
                release_freed_memory();
            }));
        }
    }
}

impl Commit {
    fn into_actions(self) -> Vec<Action> {
        let info = json!({
            "timestamp": time::now(),
            "operation": self.operation,
            "operationParameters": {},
            // Without it, other engines take every append for a conflict with their own deletes.
            "isBlindAppend": !self.actions.iter().any(|action| matches!(action, Action::Remove(_))),
            "engineInfo": concat!("Hydrant/", env!("CARGO_PKG_VERSION")),
            "hydrant": self.info,
        });
        std::iter::once(Action::CommitInfo(info))
            .chain(self.actions)
            .collect()
    }
}

fn check_not_vacuumed(snapshot: &Snapshot, begun: Option<Millis>) -> Result<()> {
    let cutoff = snapshot.vacuum_cutoff()?;
    match begun {
        Some(begun) if begun < cutoff && Precondition::NotVacuumed.applies() => Err(Error::new(
            Kind::Retry,
            format!(
                "a vacuum may have deleted this commit's files, which were begun before {}",
                time::to_iso(cutoff)
            ),
        )),
        _ => Ok(()),
    }
}
