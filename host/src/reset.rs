//! Moves a source's position by hand. What a position means is its plugin's business.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hydrant_abi::message::{self, Checkpoint, ResetPlan};
use hydrant_base::error::{Error, Result};
use hydrant_base::text::{counted, excerpt};
use hydrant_loader::Catalog;
use hydrant_spec::is_source_id;
use hydrant_table::{Claimant, Delivery, Owner, PositionUpdate, SourceInfo, SourceState, Table};
use serde_json::Value;

use crate::source::{Services, SourceType, type_in_table};
use crate::table_requests;

const KEEP_ROWS: &str = "Keep all rows, so records that are read again count twice.";

pub struct Request {
    pub source: Option<String>,
    pub to: Option<String>,
    pub keep_unstored: Option<bool>,
    pub is_confirmed: bool,
}

/// What was or would be done.
pub struct Report {
    pub source: String,
    /// Sentences for the user.
    pub steps: Vec<String>,
}

/// It fails while the source has a live owner.
pub fn reset(table: &Table, catalog: &Catalog, request: &Request) -> Result<Report> {
    let snapshot = table.snapshot()?;
    let sources = snapshot.sources()?;
    if let Some(id) = &request.source
        && is_source_id(id)
        && !sources.contains_key(id)
        && snapshot.has_lost_positions()
    {
        return start_afresh(table, id, request);
    }
    let (id, state) = choose_source(&sources, request.source.as_deref())?;
    let lock = table
        .source(id)
        .lock(false)
        .map_err(|error| Error::new(error.kind, format!("{error}; stop it first")))?;
    let has_type = !state.type_name.is_empty();
    let source_type = has_type
        .then(|| type_in_table(&state.type_name, catalog))
        .transpose()?;
    let make_plan = || plan(table, id, source_type.as_deref(), request);
    let mut steps = make_plan()?.steps;
    if request.is_confirmed {
        let owner = Owner::claim(table, claimant(id, state), lock)?;
        // Only now is it sure that no earlier host adds anything.
        let plan = make_plan()?;
        carry_out(owner, plan.changes, &plan.spool_entries)?;
        steps = plan.steps;
    }
    Ok(Report {
        source: id.clone(),
        steps,
    })
}

/// The one that was named, or else the only one.
fn choose_source<'a>(
    sources: &'a BTreeMap<String, SourceState>,
    named: Option<&str>,
) -> Result<(&'a String, &'a SourceState)> {
    let chosen = match named {
        Some(id) => sources.get_key_value(id),
        None if sources.len() == 1 => sources.first_key_value(),
        None => None,
    };
    chosen.ok_or_else(|| {
        let ids = sources.keys().cloned().collect::<Vec<_>>().join(", ");
        Error::usage(format!(
            "name one of the table's sources with --source: {ids}"
        ))
    })
}

/// Claims a source as what the table already knows it to be.
fn claimant(id: &str, state: &SourceState) -> Claimant {
    let info = SourceInfo {
        needs_spool: state.spool_floor.is_some(),
        type_name: state.type_name.clone(),
        identity: state.identity.clone(),
        ..SourceInfo::default()
    };
    Claimant {
        id: id.into(),
        info,
        is_replace: false,
        spec: None,
        settings: state.settings.clone(),
    }
}

fn carry_out(mut owner: Owner<'_>, changes: Checkpoint, spool_entries: &[Vec<u8>]) -> Result<()> {
    if let Some(spool) = &owner.spool
        && !spool_entries.is_empty()
    {
        spool.append(&spool_entries.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    }
    owner.resume()?;
    // The true position of a key that a sibling gave up is the sibling's, until this source has held it.
    let mut holds = owner.state().holds();
    holds.extend(owner.inherited(&changes));
    publish_position(&mut owner, changes, holds)?;
    publish_position(&mut owner, Checkpoint::new(), BTreeSet::new())
}

fn publish_position(
    owner: &mut Owner<'_>,
    changes: Checkpoint,
    holds: BTreeSet<String>,
) -> Result<()> {
    let position = PositionUpdate {
        changes,
        spool_floor: None,
        holds: Some(holds),
    };
    owner.publish(Delivery {
        position,
        ..Delivery::default()
    })?;
    Ok(())
}

/// For a source that the table may have forgotten, with its type.
fn start_afresh(table: &Table, id: &str, request: &Request) -> Result<Report> {
    if request.to.is_some() {
        return Err(Error::usage(
            "the table no longer knows this source's type, so it can only be reset without --to",
        ));
    }
    if request.is_confirmed {
        table.source(id).start_afresh()?;
    }
    let steps = [
        "Give up its lost positions. The next run starts as a first one does.",
        KEEP_ROWS,
    ];
    Ok(Report {
        source: id.into(),
        steps: steps.map(Into::into).into(),
    })
}

fn plan(
    table: &Table,
    id: &str,
    source_type: Option<&dyn SourceType>,
    request: &Request,
) -> Result<ResetPlan> {
    let snapshot = table.snapshot()?;
    let state = snapshot.source(id)?.unwrap_or_default();
    let (point, spool) = table.source(id).inspect(&snapshot, &state)?;
    let source = table_requests::connect(point);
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
        None => default_plan(source_type, &state, checkpoint, request.to.as_deref())?,
    };
    if let held @ 1.. = state.holds().len() {
        let keys = counted(held as u64, "exclusive key");
        plan.steps.push(format!(
            "Give up {keys}, which other sources may then take."
        ));
    }
    Ok(plan)
}

/// For a type that has no plan of its own.
fn default_plan(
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
    let mut plan = match to {
        None => forget_all(checkpoint),
        Some(json) => move_to(json, source_type, &checkpoint)?,
    };
    plan.steps.push(KEEP_ROWS.into());
    Ok(plan)
}

fn forget_all(checkpoint: Checkpoint) -> ResetPlan {
    let positions = counted(checkpoint.len() as u64, "position");
    let removals = checkpoint.into_keys().map(|key| (key, Value::Null));
    ResetPlan {
        steps: vec![format!(
            "Forget {positions}. The next run starts as a first one does."
        )],
        changes: removals.collect(),
        spool_entries: Vec::new(),
    }
}

fn move_to(
    json: &str,
    source_type: Option<&dyn SourceType>,
    checkpoint: &Checkpoint,
) -> Result<ResetPlan> {
    let changes: Checkpoint = serde_json::from_str(json).map_err(|error| {
        Error::usage(format!(
            "--to takes a JSON object of keys and positions: {error}"
        ))
    })?;
    check_changes(source_type, checkpoint, &changes)
        .map_err(|error| Error::usage(error).at("--to"))?;
    let step = |(key, to): (&String, _)| {
        let from = excerpt(checkpoint.get(key).unwrap_or(&Value::Null).to_string());
        format!("Move {key} from {from} to {to}.")
    };
    Ok(ResetPlan {
        steps: changes.iter().map(step).collect(),
        changes,
        spool_entries: Vec::new(),
    })
}

fn check_changes(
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
