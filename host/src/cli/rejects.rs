//! `hydrant rejects`.

use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::reject::{Reject, Stored};
use hydrant_base::text::counted;

use super::output::{csv_cell, print, print_json, write};
use super::{Global, open_table};

#[derive(Args)]
pub struct Arguments {
    /// The table's folder or URL: DATA_DIR/DATA_SOURCE
    table: PathBuf,
    /// Show at most this many [default: 50, or all with --json or --csv]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let is_for_programs = global.json || arguments.csv;
    if arguments.csv {
        write("origin,position,kind,stored,reason,raw\n")?;
    }
    let limit = arguments
        .limit
        .unwrap_or(if is_for_programs { u64::MAX } else { 50 });
    let (mut count, mut partial) = (0, 0);
    table.rejects().for_each(&*table.snapshot()?, |reject| {
        count += 1;
        partial += u64::from(reject.stored == Stored::Partial);
        if count > limit {
            Ok(())
        } else if global.json {
            print_json(&reject)
        } else if arguments.csv {
            write(&csv_line(&reject))
        } else {
            print(&reject.describe())
        }
    })?;
    if is_for_programs {
        return Ok(());
    }
    match count {
        0 => print("No record was rejected."),
        _ => print(&format!(
            "{}, {partial} of them stored in part. --json prints them all, whole.",
            counted(count, "reject")
        )),
    }
}

fn csv_line(reject: &Reject) -> String {
    let [origin, kind, reason, raw] =
        [&reject.origin, &*reject.kind, &reject.reason, &reject.raw].map(csv_cell);
    let position = reject
        .position
        .map(|position| position.to_string())
        .unwrap_or_default();
    let stored = if reject.stored == Stored::Partial {
        "partial"
    } else {
        "none"
    };
    format!("{origin},{position},{kind},{stored},{reason},{raw}\n")
}
