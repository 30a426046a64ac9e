//! Keeps two hosts from fighting over one source. Safety does not rest on it, but on the commit loop and the fence.

use super::{Table, names};
use hydrant_base::error::{Error, Result};
use hydrant_storage::Locked;

const LOCK: &str = "owner.lock";

/// Released on drop.
pub struct SourceLock {
    _held: Box<dyn Send + Sync>,
}

impl Table {
    /// Fails as fenced while another host lives that holds the lock.
    pub fn lock_source(&self, id: &str, by_force: bool) -> Result<SourceLock> {
        let machine = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let me = format!("process {} on {}", std::process::id(), machine.trim());
        match self
            .storage
            .lock(&names::of_source(id, LOCK), &me, by_force)?
        {
            Locked::ByMe(held) => Ok(SourceLock { _held: held }),
            Locked::ByOther { holder } => {
                let problem = format!(
                    "another host ({holder}) owns the source \"{id}\" (a job with other input needs its own ioConfig.id)"
                );
                Err(Error::fenced(problem).at(self.location()))
            }
        }
    }

    /// The source's live owner.
    pub fn owner_of(&self, id: &str) -> Result<Option<String>> {
        self.storage.holder(&names::of_source(id, LOCK))
    }
}
