//! Reject files. One is written as pending, named in the commit of its rows, and then copied to its final name.
//!
//! So the rejects of a table are the final files and the pending ones that a source names.

use std::collections::BTreeSet;

use bytes::Bytes;
use hydrant_base::error::Result;
use hydrant_base::reject::Reject;
use hydrant_storage::Storage;

use crate::Snapshot;
use crate::log::format::parse_versioned;
use crate::names::{self, REJECTS};

/// A table's reject files.
pub struct Rejects<'a> {
    storage: &'a dyn Storage,
}

impl<'a> Rejects<'a> {
    pub(crate) fn new(storage: &'a dyn Storage) -> Self {
        Self { storage }
    }

    /// The names of the files that are committed, and may not have their final copy yet.
    pub(crate) fn committed_pending(snapshot: &Snapshot) -> Result<BTreeSet<String>> {
        let sources = snapshot.sources()?.into_values();
        Ok(sources.flat_map(|source| source.pending_rejects).collect())
    }

    /// Writes lines of rejects, and returns the name that a commit must give them.
    pub fn write(&self, lines: Vec<u8>) -> Result<String> {
        let name = names::unique("rejects", "jsonl");
        self.storage
            .create_unique(&names::pending_rejects(&name), lines.into())?;
        Ok(name)
    }

    /// Gives a committed file its final name. It can be repeated after a crash at any point.
    pub(crate) fn finalize(&self, name: &str) -> Result<()> {
        let pending = names::pending_rejects(name);
        let Some(lines) = self.storage.read(&pending)? else {
            return Ok(());
        };
        self.storage
            .create_unique(&names::final_rejects(name), lines)?;
        self.storage.delete(&pending)
    }

    /// Visits every committed reject, oldest file first.
    pub fn for_each(
        &self,
        snapshot: &Snapshot,
        mut visit: impl FnMut(Reject) -> Result<()>,
    ) -> Result<()> {
        let mut files = Self::committed_pending(snapshot)?;
        files.extend(
            self.storage
                .list(REJECTS)?
                .into_iter()
                .map(|file| file.name)
                .filter(|name| name.ends_with(".jsonl")),
        );
        for name in files {
            let path = self.storage.path_of(&names::final_rejects(&name));
            let mut last_header = None;
            for line in self
                .read(&name)?
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
            {
                let mut reject: Reject = parse_versioned(line).map_err(|error| error.at(&path))?;
                reject.restore_header(&mut last_header);
                visit(reject)?;
            }
        }
        Ok(())
    }

    /// The pending copy goes only after the final one is there, so a file that has neither in this order has expired.
    fn read(&self, name: &str) -> Result<Bytes> {
        match self.storage.read(&names::pending_rejects(name))? {
            Some(bytes) => Ok(bytes),
            None => Ok(self
                .storage
                .read(&names::final_rejects(name))?
                .unwrap_or_default()),
        }
    }
}
