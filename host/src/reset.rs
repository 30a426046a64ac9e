//! Moves a source's position by hand. What a position means is its plugin's business.

use std::collections::BTreeSet;
use std::sync::Arc;

use hydrant_abi::message::{self, Advance, Checkpoint, ResetPlan};
use serde_json::Value;

use crate::source::{Services, SourceType, type_in_table};
use hydrant_base::error::{Error, Result};
use hydrant_base::text::{counted, excerpt};
use hydrant_loader::Catalog;
use hydrant_spec::{WriteMode, is_source_id};
use hydrant_table::SourceInfo;
use hydrant_table::{Claimant, Delivery, Owner, SourceState, Table};

const KEEP_ROWS: &str = "Keep all rows, so records that are read again count twice.";

pub struct Request {
    pub source: Option<String>,
    pub to: Option<String>,
    pub keep_unstored: Option<bool>,
    pub is_confirmed: bool,
}

/// Returns the source's id, and what was or would be done. It fails while the source has a live owner.
pub fn reset(table: &Table, catalog: &Catalog, request: &Request) -> Result<(String, Vec<String>)> {
    let snapshot = table.snapshot()?;
    let mut sources = snapshot.sources()?;
    if let Some(id) = request
        .source
        .as_ref()
        .filter(|id| is_source_id(id) && !sources.contains_key(*id))
        && snapshot.has_lost_positions()
    {
        return start_afresh(table, id, request);
    }
    let ids = sources.keys().cloned().collect::<Vec<_>>().join(", ");
    let chosen = request.source.as_ref().map_or_else(
        || sources.first_key_value().filter(|_| sources.len() == 1),
        |id| sources.get_key_value(id),
    );
    let id = chosen
        .ok_or_else(|| {
            Error::usage(format!(
                "name one of the table's sources with --source: {ids}"
            ))
        })?
        .0
        .clone();
    let state = sources.remove(&id).unwrap_or_default();
    let lock = table
        .lock_source(&id, false)
        .map_err(|error| Error::new(error.kind, format!("{error}; stop it first")))?;
    let has_type = !state.type_name.is_empty();
    let source_type = has_type
        .then(|| type_in_table(&state.type_name, catalog))
        .transpose()?;
    let make_plan = || plan(table, &id, source_type.as_deref(), request);
    let shown = make_plan()?;
    if !request.is_confirmed {
        return Ok((id, shown.steps));
    }
    let info = SourceInfo {
        needs_spool: state.spool_floor.is_some(),
        type_name: state.type_name,
        identity: state.identity,
        ..SourceInfo::default()
    };
    let mut owner = Owner::claim(
        table,
        Claimant {
            id: id.clone(),
            info,
            mode: WriteMode::Append,
            spec_hash: None,
        },
        lock,
    )?;
    // Only now is it sure that no earlier host adds anything.
    let ResetPlan {
        steps,
        changes,
        spool_entries,
    } = make_plan()?;
    if let Some(spool) = owner.spool.as_ref().filter(|_| !spool_entries.is_empty()) {
        spool.append(&spool_entries.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    }
    owner.resume()?;
    // The true position of a key that a sibling gave up is the sibling's, until this source has held it.
    let holds = Some(
        owner
            .state()
            .holds()
            .into_iter()
            .chain(owner.inherited(&changes))
            .collect(),
    );
    owner.publish(Delivery {
        advance: Advance {
            changes,
            spool_floor: None,
            holds,
        },
        ..Delivery::default()
    })?;
    owner.publish(Delivery {
        advance: Advance {
            holds: Some(BTreeSet::new()),
            ..Advance::default()
        },
        ..Delivery::default()
    })?;
    Ok((id, steps))
}

/// For a source that the table may have forgotten, with its type.
fn start_afresh(table: &Table, id: &str, request: &Request) -> Result<(String, Vec<String>)> {
    if request.to.is_some() {
        return Err(Error::usage(
            "the table no longer knows this source's type, so it can only be reset without --to",
        ));
    }
    if request.is_confirmed {
        table.start_afresh(id)?;
    }
    let steps = [
        "Give up its lost positions. The next run starts as a first one does.",
        KEEP_ROWS,
    ];
    Ok((id.into(), steps.map(Into::into).into()))
}

fn plan(
    table: &Table,
    id: &str,
    source_type: Option<&dyn SourceType>,
    request: &Request,
) -> Result<ResetPlan> {
    let snapshot = table.snapshot()?;
    let state = snapshot.source(id)?.unwrap_or_default();
    let (source, spool) = table.inspect(&snapshot, id, &state)?;
    let checkpoint = source.checkpoint.clone();
    let asked = message::Reset {
        source,
        to: request.to.clone(),
        keep_unstored: request.keep_unstored,
    };
    let services = Services {
        spool: Some(Arc::new(spool)),
        ..Services::default()
    };
    let own_plan = source_type.map(|it| it.plan_reset(asked, services));
    let mut plan = match own_plan.transpose()?.flatten() {
        Some(plan) => plan,
        None => plain_plan(source_type, &state, checkpoint, request.to.as_deref())?,
    };
    let held = state.holds().len() as u64;
    plan.steps.extend((held > 0).then(|| {
        format!(
            "Give up {}, which other sources may then take.",
            counted(held, "exclusive key")
        )
    }));
    Ok(plan)
}

/// For a type that has no plan of its own.
fn plain_plan(
    source_type: Option<&dyn SourceType>,
    state: &SourceState,
    checkpoint: Checkpoint,
    to: Option<&str>,
) -> Result<ResetPlan> {
    if state.spool_floor.is_some() {
        return Err(Error::usage(format!(
            "\"{}\" keeps input in the spool and offers no reset; use another ioConfig.id",
            state.type_name
        )));
    }
    let (changes, mut steps): (Checkpoint, Vec<_>) = match to {
        None => {
            let step = format!(
                "Forget {}. The next run starts as a first one does.",
                counted(checkpoint.len() as u64, "position")
            );
            (
                checkpoint
                    .into_keys()
                    .map(|key| (key, Value::Null))
                    .collect(),
                vec![step],
            )
        }
        Some(json) => {
            let changes: Checkpoint = serde_json::from_str(json).map_err(|error| {
                Error::usage(format!(
                    "--to takes a JSON object of keys and positions: {error}"
                ))
            })?;
            check(source_type, &checkpoint, &changes)
                .map_err(|error| Error::usage(format!("--to: {error}")))?;
            let step = |(key, to): (&String, _)| {
                format!(
                    "Move {key} from {} to {to}.",
                    excerpt(checkpoint.get(key).unwrap_or(&Value::Null).to_string())
                )
            };
            let steps = changes.iter().map(step).collect();
            (changes, steps)
        }
    };
    steps.push(KEEP_ROWS.into());
    Ok(ResetPlan {
        steps,
        changes,
        spool_entries: Vec::new(),
    })
}

fn check(
    source_type: Option<&dyn SourceType>,
    checkpoint: &Checkpoint,
    changes: &Checkpoint,
) -> Result<()> {
    let (forgotten, set): (Checkpoint, Checkpoint) = changes
        .clone()
        .into_iter()
        .partition(|(_, to)| to.is_null());
    if let Some(key) = forgotten.keys().find(|key| !checkpoint.contains_key(*key)) {
        let like = checkpoint
            .keys()
            .find(|known| known.ends_with(key.trim_start_matches('.')));
        let hint = like.map_or("`hydrant status` shows its keys".into(), |like| {
            format!("did you mean \"{like}\"?")
        });
        return Err(Error::usage(format!(
            "the source has no position \"{key}\"; {hint}"
        )));
    }
    source_type.map_or(Ok(()), |it| it.check_positions(set))
}
