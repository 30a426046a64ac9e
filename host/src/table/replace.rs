//! Which files a replace removes, and when it must not.

use std::collections::BTreeSet;

use super::actions::{self, Action, Add};
use super::commit::Precondition;
use super::segments::segments_of;
use super::{Head, Table, kernel, names};
use crate::error::{Error, Result};
use crate::time::{self, Millis};

impl Table {
    /// The live files of some segments. Fails if rows were added to them after the version `begun`.
    pub(super) fn replaced_files(&self, head: &Head, begun: u64, segments: &BTreeSet<Millis>) -> Result<Vec<Add>> {
        let granularity = head.definition()?.segment_granularity;
        let touched = |file: &Add| {
            let (first, last) = segments_of(file, granularity).unwrap_or((Millis::MIN, Millis::MAX));
            segments.range(first..=last.max(first)).next().map(|&segment| (time::to_iso(segment), first == last))
        };
        for version in begun + 1..=head.version {
            for action in
                actions::decode(&*self.storage, version, &self.storage.read_required(&names::commit(version))?)?
            {
                if let Action::Add(file @ Add { data_change: true, .. }) = action
                    && let Some((segment, _)) = touched(&file)
                    && Precondition::NoNewRows.applies()
                {
                    let problem = format!("another source added rows to the segment {segment} during this replace");
                    return Err(Error::failed(format!(
                        "{problem}, so nothing was changed; run it again to replace those too"
                    )));
                }
            }
        }
        let mut replaced = Vec::new();
        let version = if Precondition::FreshRemoves.applies() { head.version } else { begun };
        for file in kernel::live_files(&*self.storage, version)? {
            match touched(&file) {
                Some((_, true)) => replaced.push(file),
                Some((segment, false)) => {
                    let problem = format!(
                        "another program wrote this file, and it may hold rows from outside the segment {segment}"
                    );
                    return Err(Error::failed(format!("{problem}, so nothing was changed"))
                        .at(self.storage.path_of(&file.path)));
                }
                None => {}
            }
        }
        Ok(replaced)
    }
}
