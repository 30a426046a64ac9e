//! Whether a job may write as its source. It is asked before the job changes anything.

use super::{Snapshot, SourceState, Table};
use crate::SourceInfo;
use hydrant_base::error::{Error, Result};
use hydrant_spec::BUILT_IN;
use hydrant_spec::{Job, WriteMode, default_source_id};

impl Table {
    pub fn check_source(&self, job: &Job, info: &SourceInfo) -> Result<()> {
        let Some(snapshot) = self.awaited_snapshot()? else {
            return Ok(());
        };
        let check = || {
            let stored = snapshot.source_to_claim(&job.source.id, info)?;
            let is_new = stored.sequence == 0 && stored.spool_floor.is_none();
            if is_new && job.source.is_id_default && job.mode == WriteMode::Append {
                check_not_renamed(&snapshot, &job.source.id, info)?;
            }
            Ok(())
        };
        check().map_err(|error: Error| error.at(self.location()))
    }
}

impl Snapshot {
    /// What is stored of a source, unless its positions mean something else than the claimant's would.
    pub(crate) fn source_to_claim(&self, id: &str, info: &SourceInfo) -> Result<SourceState> {
        self.check_not_lost(id)?;
        let (stored, wanted) = (
            self.source(id)?.unwrap_or_default(),
            SourceState::of_kind(info),
        );
        if !wanted.is_like(&stored) && stored.has_positions() {
            let (held, wanted) = (stored.kind(), wanted.kind());
            return Err(Error::usage(format!(
                "the source \"{id}\" holds positions in {held}, not {wanted}; give this job another ioConfig.id"
            )));
        }
        Ok(stored)
    }
}

/// An id is by default the type's name, so a type under a new name would be a new source, and start again.
fn check_not_renamed(snapshot: &Snapshot, id: &str, info: &SourceInfo) -> Result<()> {
    let is_built_in = |type_name: &str| BUILT_IN.contains(&type_name);
    if is_built_in(&info.type_name) {
        return Ok(());
    }
    let wanted = SourceState::of_kind(info);
    for (other, state) in snapshot
        .sources()?
        .into_iter()
        .filter(|(other, state)| other != id && state.has_positions())
    {
        let has_own_name = other == default_source_id(&state.type_name);
        let is_same = if state.is_like(&wanted) {
            // Siblings hand exclusive keys on with their positions, and pushed input cannot be read again.
            has_own_name || (state.exclusive.is_empty() && state.spool_floor.is_none())
        } else {
            has_own_name && state.identity.is_some() && state.identity == wanted.identity
        };
        let (kind, choice) = (
            state.kind(),
            format!("set ioConfig.id to \"{other}\" to go on from there"),
        );
        if is_same && state.is_like(&wanted) {
            return Err(Error::usage(format!(
                "the table has read {kind} as the source \"{other}\", and this job would start again as \"{id}\"; \
                 {choice}, or to \"{id}\" if it reads other records"
            )));
        }
        if is_same {
            return Err(Error::usage(format!(
                "the table has read {kind} as the source \"{other}\", and a job of another type cannot go on from \
                 there; set ioConfig.id to \"{id}\" to start as a first run does"
            )));
        }
        if has_own_name
            && !is_built_in(&state.type_name)
            && state.spool_floor.is_none()
            && !info.needs_spool
        {
            tracing::warn!(
                "\"{id}\" is a new source; if it reads what \"{other}\" has read, those records count twice"
            );
        }
    }
    Ok(())
}
