//! `hydrant history`.

use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::Result;
use hydrant_table::{StoredSpec, history};

use super::output::{aligned, print, print_json};
use super::{Global, find_table};
use crate::report::history::Line;

const SHOWN_COMMITS: usize = 30;

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    /// Show at most this many commits [default: 30, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print the spec that wrote this version
    #[arg(long, value_name = "VERSION", conflicts_with = "limit")]
    spec: Option<u64>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let snapshot = table.snapshot()?;
    if let Some(version) = arguments.spec {
        return print(&StoredSpec::of_version(&table, version)?.text);
    }
    let lines = history(&table, &snapshot).map(|entry| entry.map(Line::of));
    if global.json {
        let mut lines = lines.take(arguments.limit.unwrap_or(usize::MAX));
        return lines.try_for_each(|line| print_json(&line?));
    }
    let headings = [
        "version",
        "time",
        "operation",
        "source",
        "records",
        "rows",
        "interval",
        "read",
    ];
    let mut cells = vec![headings.map(String::from).to_vec()];
    for line in lines.take(arguments.limit.unwrap_or(SHOWN_COMMITS)) {
        cells.push(cells_of(line?));
    }
    print(&aligned(&cells))
}

fn cells_of(line: Line) -> Vec<String> {
    let summary = line.summary();
    vec![
        line.version.to_string(),
        line.time.unwrap_or_default(),
        line.operation,
        line.source.unwrap_or_default(),
        line.records.map(|it| it.to_string()).unwrap_or_default(),
        line.rows.to_string(),
        line.interval.unwrap_or_default(),
        summary,
    ]
}
