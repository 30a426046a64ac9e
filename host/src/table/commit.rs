//! The one loop through which every change is made.

use std::sync::Arc;

use serde_json::{Value, json};

use super::actions::{self, Action};
use super::head::{self, Head};
use super::{Table, kernel, names};
use crate::error::{Error, Kind, Result};
use crate::storage::Created;
use crate::sync::{locked, release_freed_memory};
use crate::time::{self, Millis};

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

#[cfg(test)]
thread_local! {
    pub static WAIVED: std::cell::Cell<Option<Precondition>> = const { std::cell::Cell::new(None) };
}

impl Precondition {
    pub(super) fn applies(self) -> bool {
        #[cfg(test)]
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
}

impl Table {
    /// Commits what `plan` makes of the newest version, and returns the result.
    ///
    /// After anything but plain success, `plan` is asked again about whatever is newest then. An error
    /// does not mean that nothing was written, so it must answer `None` when it finds its own work.
    pub(super) fn commit(&self, mut plan: impl FnMut(Option<&Head>) -> Result<Option<Commit>>) -> Result<Arc<Head>> {
        let mut newest = locked(&self.newest);
        let (mut patience, mut last_taken) = (self.storage.patience(), None);
        loop {
            let refreshed_at = time::now();
            if let Err(error) = head::refresh(&*self.storage, &mut newest) {
                patience.endure(error)?;
                continue;
            }
            let before = newest.as_deref();
            before.map(Head::check_writable).transpose().map_err(|error| error.at(self.location()))?;
            let Some(commit) = plan(before)? else { return newest.clone().ok_or_else(|| self.missing()) };
            before.map(|head| check_not_vacuumed(head, commit.begun)).transpose()?;

            let actions = commit.into_actions();
            let bytes = bytes::Bytes::from(actions::encode(&actions)?);
            let name = names::commit(Head::next_version(before));
            match self.storage.create(&name, bytes.clone()) {
                // A host that slept for days may have written into a slot that had expired, where nobody reads.
                Ok(Created::Yes) if time::now() - refreshed_at > time::HOUR => *newest = None,
                Ok(Created::Yes) => {
                    let after = Arc::new(Head::after(before, actions, &bytes));
                    self.checkpoint_log_if_due(after.version);
                    return Ok(newest.insert(after).clone());
                }
                // S3 also says so while another write of the name is under way, and that one may yet fail.
                Ok(Created::NameTaken) if last_taken.replace(name.clone()).as_ref() == Some(&name) => {
                    patience.endure(Error::failed("it is taken but not there").at(self.storage.path_of(&name)))?;
                }
                Ok(Created::NameTaken) => {}
                Err(error) => patience.endure(error)?,
            }
        }
    }

    /// A checkpoint only makes opening faster, so it is written beside the commits and may fail.
    fn checkpoint_log_if_due(&self, version: u64) {
        let mut running = locked(&self.log_checkpointer);
        let is_due = version > 0 && version.is_multiple_of(COMMITS_PER_LOG_CHECKPOINT);
        if is_due && running.as_ref().is_none_or(|thread| thread.is_finished()) {
            let storage = self.storage.clone();
            *running = Some(std::thread::spawn(move || {
                if let Err(error) = kernel::write_log_checkpoint(&*storage, version) {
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
            "engineInfo": concat!("Hydrant/", env!("CARGO_PKG_VERSION")),
            "hydrant": self.info,
        });
        std::iter::once(Action::CommitInfo(info)).chain(self.actions).collect()
    }
}

fn check_not_vacuumed(head: &Head, begun: Option<Millis>) -> Result<()> {
    let cutoff = head.vacuum_cutoff()?;
    match begun {
        Some(begun) if begun < cutoff && Precondition::NotVacuumed.applies() => Err(Error::new(
            Kind::Retry,
            format!("a vacuum may have deleted this commit's files, which were begun before {}", time::to_iso(cutoff)),
        )),
        _ => Ok(()),
    }
}
