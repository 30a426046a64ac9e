//! `hydrant rejects`.

use std::path::PathBuf;

use clap::Args;

use super::output::{print, print_json};
use super::{Global, open_table};
use crate::error::Result;
use crate::row::Stored;
use crate::text::counted;

#[derive(Args)]
pub struct Arguments {
    /// The table's folder: DATA_DIR/DATA_SOURCE
    table: PathBuf,
    /// Show at most this many [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let limit = arguments.limit.unwrap_or(if global.json { u64::MAX } else { 50 });
    let (mut count, mut partial) = (0, 0);
    table.for_each_reject(&*table.head()?, |reject| {
        count += 1;
        partial += u64::from(reject.stored == Stored::Partial);
        match global.json {
            _ if count > limit => Ok(()),
            true => print_json(&reject),
            false => print(&reject.describe()),
        }
    })?;
    match count {
        _ if global.json => Ok(()),
        0 => print("No record was rejected."),
        _ => print(&format!(
            "{}, {partial} of them stored in part. --json prints them all, whole.",
            counted(count, "reject")
        )),
    }
}
