//! A table's columns, sources and segments.

use std::collections::BTreeMap;

use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_engine::Role;
use hydrant_table::{Checkpoint, PluginVersions, Snapshot, Table, Tier, segment_sizes};
use hydrant_values::time::{self, Granularity, Zone};
use serde::Serialize;

use crate::source::{files_set_aside, reads_files};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub table: String,
    pub version: u64,
    pub query_granularity: Granularity,
    pub segment_granularity: Granularity,
    #[serde(skip)]
    pub zone: Zone,
    pub rollup: bool,
    pub rows: u64,
    pub bytes: u64,
    pub reject_bytes: u64,
    pub columns: Vec<ColumnStatus>,
    pub sources: BTreeMap<String, SourceStatus>,
    pub segments: Vec<SegmentStatus>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ColumnStatus {
    pub name: String,
    pub stored_name: String,
    /// `time`, `dimension` or `metric`.
    pub role: &'static str,
    /// As a spec names it, such as `string` or `longSum`.
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    #[serde(rename = "type")]
    pub type_name: String,
    pub identity: Option<String>,
    /// Those of its last run.
    pub plugins: PluginVersions,
    pub tiers: Vec<Tier>,
    /// `None` if no host lives that owns it.
    pub owner: Option<String>,
    pub epoch: u64,
    pub sequence: u64,
    pub committed_at: Option<String>,
    pub counters: Counters,
    pub checkpoint: Checkpoint,
    /// The files that are not being read, each with the reason.
    pub set_aside: BTreeMap<String, String>,
    pub spool_floor: Option<u64>,
    pub spool_bytes: u64,
}

#[derive(Serialize)]
pub struct SegmentStatus {
    /// `None` for another program's files that lie in no one segment.
    pub start: Option<String>,
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
}

pub fn gather(table: &Table, snapshot: &Snapshot) -> Result<Status> {
    let definition = snapshot.definition()?;
    let mut sources = BTreeMap::new();
    for (id, state) in snapshot.sources()? {
        let stored = table.source(&id);
        let checkpoint = stored.checkpoint(&state)?;
        let source = SourceStatus {
            set_aside: if reads_files(&state.type_name) {
                files_set_aside(&checkpoint)
            } else {
                BTreeMap::new()
            },
            checkpoint,
            owner: stored.lock_holder()?,
            spool_bytes: stored.spool_bytes()?,
            type_name: state.type_name,
            identity: state.identity,
            tiers: state.settings.tiers,
            plugins: state.settings.plugins,
            epoch: state.epoch,
            sequence: state.sequence,
            committed_at: state.committed_at.map(time::to_iso),
            counters: snapshot.counters(&id)?,
            spool_floor: state.spool_floor,
        };
        sources.insert(id, source);
    }
    let columns = snapshot.columns()?.into_iter().map(|column| {
        let (role, type_name) = match column.role {
            Role::Time => ("time", "timestamp".into()),
            Role::Dimension(column_type) => ("dimension", column_type.name().into()),
            Role::Metric(aggregate) => ("metric", aggregate.to_string()),
        };
        ColumnStatus {
            name: column.name,
            stored_name: column.stored_name,
            role,
            type_name,
        }
    });
    let segments = segment_sizes(table, snapshot)?;
    Ok(Status {
        table: table.location().into(),
        version: snapshot.version,
        query_granularity: definition.query_granularity,
        segment_granularity: definition.segment_granularity,
        zone: definition.zone(),
        rollup: definition.rollup,
        rows: segments.values().map(|size| size.rows).sum(),
        bytes: segments.values().map(|size| size.bytes).sum(),
        reject_bytes: table.rejects().bytes(snapshot)?,
        columns: columns.collect(),
        sources,
        segments: segments
            .into_iter()
            .map(|(start, it)| SegmentStatus {
                start: start.map(time::to_iso),
                rows: it.rows,
                files: it.files,
                bytes: it.bytes,
            })
            .collect(),
    })
}

impl Status {
    /// Its granularities, in words.
    pub fn layout(&self) -> String {
        let rows = match (self.rollup, self.query_granularity) {
            (true, Granularity::NONE) => "Rolled up by the millisecond".into(),
            (true, Granularity::All) => "Rolled up over all time".into(),
            (true, size) => format!("Rolled up by {size}"),
            (false, Granularity::NONE) => "One row a record".into(),
            (false, size) => format!("One row a record, with times by {size}"),
        };
        match self.segment_granularity {
            Granularity::All => format!("{rows}, in one segment"),
            size => format!("{rows}, in segments by {size}"),
        }
    }
}
