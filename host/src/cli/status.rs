//! `hydrant status`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::text::{counted, printable};
use hydrant_table::Tier;
use hydrant_values::time::{self, Zone};
use indicatif::{DecimalBytes, HumanCount};

use super::output::{aligned, print, print_json};
use super::{Global, find_table};
use crate::data_folder::{DEFAULT_DATA_DIR, DataFolder};
use crate::report::overview::{self, Overview};
use crate::report::positions;
use crate::report::status::{self, ColumnStatus, SegmentStatus, SourceStatus, Status};

/// Longer lists are whole only under `--json`.
const SHOWN: usize = 12;

#[derive(Args)]
pub struct Arguments {
    /// A table's name, folder or URL, or a folder of tables
    #[arg(default_value = DEFAULT_DATA_DIR)]
    table: PathBuf,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    if table.try_snapshot()?.is_none() && list_tables(&arguments.table, global)? {
        return Ok(());
    }
    let status =
        status::gather(&table, &*table.snapshot()?).map_err(|error| error.at(table.location()))?;
    if global.json {
        print_json(&status)
    } else {
        print(&describe(&status))
    }
}

/// False if the folder has none.
fn list_tables(folder: &Path, global: &Global) -> Result<bool> {
    let tables = overview::of_folder(&DataFolder::open(folder)?, &[])?;
    if global.json {
        tables.iter().try_for_each(print_json)?;
    } else if !tables.is_empty() {
        let headings = [
            "table",
            "rows",
            "records",
            "size",
            "newest row",
            "last commit",
            "state",
        ];
        let lines = [headings.map(String::from).to_vec()]
            .into_iter()
            .chain(tables.iter().map(overview_cells));
        print(&aligned(&Vec::from_iter(lines)))?;
    }
    Ok(!tables.is_empty())
}

fn overview_cells(table: &Overview) -> Vec<String> {
    vec![
        table.name.clone(),
        HumanCount(table.rows).to_string(),
        table
            .records
            .map(|it| HumanCount(it).to_string())
            .unwrap_or_default(),
        DecimalBytes(table.bytes).to_string(),
        table.last_time.clone().unwrap_or_default(),
        table.committed_at.clone().unwrap_or_default(),
        table.state.clone(),
    ]
}

fn describe(status: &Status) -> String {
    let mut text = format!(
        "{}: {}, {}, at version {}\n",
        status.table,
        counted(status.rows, "row"),
        DecimalBytes(status.bytes),
        status.version
    );
    let _ = writeln!(text, "  {}", status.layout());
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
        text += &aligned(&Vec::from_iter(
            newest.map(|it| segment_cells(it, status.zone)),
        ));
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

fn segment_cells(segment: &SegmentStatus, zone: Zone) -> Vec<String> {
    let start = segment.start.as_deref().and_then(time::parse_iso);
    vec![
        start.map_or("(several)".into(), |it| zone.to_iso(it)),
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
    let positions = positions::of_checkpoint(&source.checkpoint);
    text += &aligned(&Vec::from_iter(
        positions.iter().take(SHOWN).map(|it| it.to_vec()),
    ));
    text + &left_out(positions.len(), "position")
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
