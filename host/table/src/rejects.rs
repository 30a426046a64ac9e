//! Reject files. One is written as pending, named in the commit of its rows, and then copied to its final name.
//!
//! So the rejects of a table are the final files and the pending ones that a source names.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::names::{self, PENDING_REJECTS, REJECTS};
use super::snapshot::versioned;
use super::{Snapshot, Table};
use hydrant_base::error::Result;
use hydrant_base::reject::Reject;

impl Table {
    /// Writes lines of rejects, and returns the name that a commit must give them.
    pub fn write_rejects(&self, lines: Vec<u8>) -> Result<String> {
        let name = names::unique("rejects", "jsonl");
        self.storage
            .create_unique(&format!("{PENDING_REJECTS}/{name}"), lines.into())?;
        Ok(name)
    }

    /// Gives a committed file its final name. It can be repeated after a crash at any point.
    pub(crate) fn settle_rejects(&self, name: &str) -> Result<()> {
        let pending = format!("{PENDING_REJECTS}/{name}");
        let Some(lines) = self.storage.read(&pending)? else {
            return Ok(());
        };
        self.storage
            .create_unique(&format!("{REJECTS}/{name}"), lines)?;
        self.storage.delete(&pending)
    }

    /// Visits every committed reject, oldest file first.
    pub fn for_each_reject(
        &self,
        snapshot: &Snapshot,
        mut visit: impl FnMut(Reject) -> Result<()>,
    ) -> Result<()> {
        let mut files: BTreeSet<String> = snapshot
            .sources()?
            .into_values()
            .flat_map(|source| source.pending_rejects)
            .collect();
        files.extend(
            self.storage
                .list(REJECTS)?
                .into_iter()
                .map(|file| file.name)
                .filter(|name| name.ends_with(".jsonl")),
        );
        for name in files {
            let place = self.storage.path_of(&format!("{REJECTS}/{name}"));
            let mut last_header = None;
            for line in self
                .read_rejects(&name)?
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
            {
                let mut reject: Reject = versioned(line).map_err(|error| error.at(&place))?;
                reject.restore_header(&mut last_header);
                visit(reject)?;
            }
        }
        Ok(())
    }

    /// The pending copy goes only after the final one is there, so a file that has neither in this order has expired.
    fn read_rejects(&self, name: &str) -> Result<Bytes> {
        match self.storage.read(&format!("{PENDING_REJECTS}/{name}"))? {
            Some(bytes) => Ok(bytes),
            None => Ok(self
                .storage
                .read(&format!("{REJECTS}/{name}"))?
                .unwrap_or_default()),
        }
    }
}
