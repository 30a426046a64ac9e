//! `hydrant status`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::text::{counted, excerpt, printable};
use hydrant_engine::Role;
use hydrant_table::{Checkpoint, PluginVersions, Snapshot, Table, Tier, segment_sizes};
use hydrant_values::time::{self, Granularity};
use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use super::output::{aligned, print, print_json};
use super::{Global, open_table};
use crate::source::{files_set_aside, reads_files};

/// Longer lists are whole only under `--json`.
const SHOWN: usize = 12;

#[derive(Args)]
pub struct Arguments {
    /// The table's folder or URL: DATA_DIR/DATA_SOURCE
    table: PathBuf,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    table: String,
    version: u64,
    query_granularity: Granularity,
    segment_granularity: Granularity,
    rollup: bool,
    rows: u64,
    bytes: u64,
    reject_bytes: u64,
    columns: Vec<ColumnStatus>,
    sources: BTreeMap<String, SourceStatus>,
    segments: Vec<SegmentStatus>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ColumnStatus {
    name: String,
    stored_name: String,
    /// `time`, `dimension` or `metric`.
    role: &'static str,
    /// As a spec names it, such as `string` or `longSum`.
    #[serde(rename = "type")]
    type_name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SourceStatus {
    #[serde(rename = "type")]
    type_name: String,
    identity: Option<String>,
    /// Those of its last run.
    plugins: PluginVersions,
    tiers: Vec<Tier>,
    /// `None` if no host lives that owns it.
    owner: Option<String>,
    epoch: u64,
    sequence: u64,
    committed_at: Option<String>,
    counters: Counters,
    checkpoint: Checkpoint,
    /// The files that are not being read, each with the reason.
    set_aside: BTreeMap<String, String>,
    spool_floor: Option<u64>,
    spool_bytes: u64,
}

#[derive(Serialize)]
struct SegmentStatus {
    /// `None` for another program's files that lie in no one segment.
    start: Option<String>,
    rows: u64,
    files: u64,
    bytes: u64,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let status = gather(&table, &*table.snapshot()?).map_err(|error| error.at(table.location()))?;
    if global.json {
        print_json(&status)
    } else {
        print(&describe(&status))
    }
}

fn gather(table: &Table, snapshot: &Snapshot) -> Result<Status> {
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

fn describe(status: &Status) -> String {
    let mut text = format!(
        "{}: {}, {}, at version {}\n",
        status.table,
        counted(status.rows, "row"),
        DecimalBytes(status.bytes),
        status.version
    );
    let (query, segment) = (status.query_granularity, status.segment_granularity);
    let _ = writeln!(
        text,
        "  queryGranularity {query}, segmentGranularity {segment}, rollup {}",
        status.rollup
    );
    if status.reject_bytes > 0 {
        text += &format!(
            "  {} of rejects, which `hydrant rejects --summary` counts\n",
            DecimalBytes(status.reject_bytes)
        );
    }
    text += "\nColumns\n";
    text += &aligned(&Vec::from_iter(status.columns.iter().map(column_cells)));
    for (id, source) in &status.sources {
        text += &describe_source(id, source);
    }
    if !status.segments.is_empty() {
        let newest = status.segments.iter().rev().take(SHOWN);
        text += "\nSegments, newest first\n";
        text += &aligned(&Vec::from_iter(newest.map(segment_cells)));
    }
    text + &left_out(status.segments.len(), "segment")
}

fn column_cells(column: &ColumnStatus) -> Vec<String> {
    vec![
        column.stored_name.clone(),
        column.role.into(),
        column.type_name.clone(),
    ]
}

fn segment_cells(segment: &SegmentStatus) -> Vec<String> {
    vec![
        segment.start.clone().unwrap_or("(several)".into()),
        counted(segment.rows, "row"),
        counted(segment.files, "file"),
        DecimalBytes(segment.bytes).to_string(),
    ]
}

fn describe_source(id: &str, source: &SourceStatus) -> String {
    let mut text = format!("\nSource {id}: type {}", source.type_name);
    if let Some(identity) = &source.identity {
        text += &format!(" of {}", printable(identity));
    }
    text += &format!(", epoch {}\n", source.epoch);
    for (name, version) in &source.plugins {
        text += &format!("  plugin {} {}\n", printable(name), printable(version));
    }
    text.extend(source.tiers.iter().map(describe_tier));
    match &source.owner {
        Some(owner) => text += &format!("  running as {}", printable(owner)),
        None => text += "  not running",
    }
    if source.spool_floor.is_some() {
        text += &format!(", with {} in its spool", DecimalBytes(source.spool_bytes));
    }
    text += &format!("\n  {}", counted(source.sequence, "commit"));
    if let Some(time) = &source.committed_at {
        text += &format!(", the last at {time}");
    }
    text += &format!("\n  {}\n", describe_counters(&source.counters));
    for (path, reason) in &source.set_aside {
        text += &format!("  set aside: {}: {}\n", printable(path), printable(reason));
    }
    let positions = source.checkpoint.iter().take(SHOWN).map(|(key, position)| {
        let shown = position.get("place").unwrap_or(position);
        vec![key.clone(), excerpt(shown.to_string())]
    });
    text += &aligned(&Vec::from_iter(positions));
    text + &left_out(source.checkpoint.len(), "position")
}

fn describe_tier(Tier { after, detail }: &Tier) -> String {
    let coarser = detail.query_granularity.map(|it| format!("by {it}"));
    let dropped = detail
        .drop_dimensions
        .iter()
        .map(|it| format!("without {}", printable(it)));
    let losses = Vec::from_iter(coarser.into_iter().chain(dropped)).join(", ");
    format!(
        "  tier after {:.1} days: {losses}\n",
        *after as f64 / time::DAY as f64
    )
}

fn left_out(count: usize, noun: &str) -> String {
    if count > SHOWN {
        format!("  --json shows all {}\n", counted(count as u64, noun))
    } else {
        String::new()
    }
}

pub fn describe_counters(counters: &Counters) -> String {
    let [whole, with_error, thrown_away, unparseable] = [
        counters.processed,
        counters.processed_with_error,
        counters.thrown_away,
        counters.unparseable,
    ]
    .map(HumanCount);
    format!(
        "{whole} processed, {with_error} processed with an error, {thrown_away} thrown away, {unparseable} unparseable"
    )
}
