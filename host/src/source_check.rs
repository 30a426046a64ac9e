//! Whether a job may write as its source. It is asked before the job changes anything.

use hydrant_base::error::{Error, Result};
use hydrant_spec::{Job, WriteMode, default_source_id};
use hydrant_table::{Snapshot, SourceInfo, SourceState, Table};

use crate::table_requests;

pub fn check_source(table: &Table, job: &Job, info: &SourceInfo) -> Result<()> {
    let Some(snapshot) = table.try_snapshot_with_retries()? else {
        return Ok(());
    };
    check_against(&snapshot, job, info).map_err(|error| error.at(table.location()))
}

fn check_against(snapshot: &Snapshot, job: &Job, info: &SourceInfo) -> Result<()> {
    let stored = SourceState::read_for_claim(snapshot, &job.source.id, info)?;
    let is_new = stored.sequence == 0 && stored.spool_floor.is_none();
    if is_new && job.source.is_id_default && job.mode == WriteMode::Append {
        check_not_renamed(snapshot, &job.source.id, info)?;
    }
    check_keeps_count(snapshot, job, &stored)
}

/// Records that add to a sum and not to the table's count would raise every mean, and nothing could tell by how much.
fn check_keeps_count(snapshot: &Snapshot, job: &Job, stored: &SourceState) -> Result<()> {
    let (metrics, columns) = (&job.schema.metrics, snapshot.columns()?);
    let is_stored = |name: &String| columns.iter().any(|column| column.name == *name);
    let Some(sum) = metrics
        .iter()
        .find(|it| it.aggregate.is_sum() && is_stored(&it.name))
    else {
        return Ok(());
    };
    // A source with a count of its own may count something else than the others do.
    let mut counts = Vec::from_iter(stored.settings.count_column.clone());
    if counts.is_empty() && table_requests::counts(job).next().is_none() {
        counts.extend(
            snapshot
                .sources()?
                .into_values()
                .filter_map(|it| it.settings.count_column),
        );
    }
    counts.retain(is_stored);
    match counts.first() {
        Some(count) if !metrics.iter().any(|it| counts.contains(&it.name)) => {
            Err(Error::usage(format!(
                "the spec adds to \"{}\" and lacks the count \"{count}\", so means would come out too high; \
             add that metric, or drop its column with `hydrant migrate SPEC`",
                sum.name
            )))
        }
        _ => Ok(()),
    }
}

/// An id is by default the type's name, so a type under a new name would be a new source, and start again.
fn check_not_renamed(snapshot: &Snapshot, id: &str, info: &SourceInfo) -> Result<()> {
    let built_in = crate::source::built_in_names();
    let is_built_in = |type_name: &str| built_in.iter().any(|name| name == type_name);
    if is_built_in(&info.type_name) {
        return Ok(());
    }
    let wanted = SourceState::of_kind(info);
    for (other, state) in snapshot.sources()? {
        if other == id || !state.has_positions() {
            continue;
        }
        let has_own_name = other == default_source_id(&state.type_name);
        let is_same = if state.is_like(&wanted) {
            // Siblings hand exclusive keys on with their positions, and pushed input cannot be read again.
            has_own_name || (!state.uses_exclusive_keys() && state.spool_floor.is_none())
        } else {
            has_own_name && state.identity.is_some() && state.identity == wanted.identity
        };
        let kind = state.kind();
        if is_same && state.is_like(&wanted) {
            return Err(Error::usage(format!(
                "the table has read {kind} as the source \"{other}\", and this job would start again as \"{id}\"; \
                 set ioConfig.id to \"{other}\" to go on from there, or to \"{id}\" if it reads other records"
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
