//! Keeps two hosts from fighting over one source. Safety does not rest on it, but on the commit loop and the fence.

use super::{Table, names};
use crate::error::{Error, Result};
use crate::storage::Locked;

/// Released on drop.
pub struct SourceLock {
    _held: Box<dyn Send + Sync>,
}

impl Table {
    pub fn lock_source(&self, id: &str) -> Result<SourceLock> {
        match self.storage.lock(&names::of_source(id, "owner.lock"), &format!("process {}", std::process::id()))? {
            Locked::ByMe(held) => Ok(SourceLock { _held: held }),
            Locked::ByOther { holder } => {
                Err(Error::fenced(format!("another host ({holder}) owns the source \"{id}\"; stop that one first"))
                    .at(self.location()))
            }
        }
    }
}
