//! `hydrant vacuum`.

use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::{Error, Result};
use hydrant_base::text::counted;
use hydrant_table::upkeep::{self, RejectRetention};
use hydrant_values::time::{HOUR, Millis, Period};
use indicatif::DecimalBytes;
use serde_json::json;

use super::output::{print, print_json};
use super::{Global, find_table, readable_snapshot};

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    /// Delete the files that have been out of use for this long, such as P2D [default: the table's retention]
    #[arg(long, value_name = "PERIOD", value_parser = parse_age)]
    older_than: Option<Millis>,
    /// Allow a period below the table's retention, which fails readers of older versions
    #[arg(long)]
    force: bool,
    /// Also delete the rejects that are this old
    #[arg(long, value_name = "PERIOD", value_parser = parse_age)]
    rejects_older_than: Option<Millis>,
}

fn parse_age(text: &str) -> std::result::Result<Millis, &'static str> {
    Period::parse(text)
        .map(Period::about)
        .ok_or("give an ISO 8601 period, such as P2D or PT6H")
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let snapshot = readable_snapshot(&table)?;
    let retention = snapshot
        .properties()
        .file_retention()
        .map_err(|error| error.at(table.location()))?;
    let age = arguments.older_than.unwrap_or(retention);
    if age > retention {
        return Err(Error::usage(format!(
            "the log remembers removed files for only {} hours; raise delta.deletedFileRetentionDuration to keep them longer",
            retention / HOUR
        )));
    }
    if age < retention && !arguments.force {
        return Err(Error::usage(format!(
            "the table promises readers its old versions for {} hours; add --force to delete their files sooner",
            retention / HOUR
        )));
    }
    let deleted = upkeep::vacuum(
        &table,
        age,
        RejectRetention::of_all(arguments.rejects_older_than),
        &|| Ok(()),
    )?;
    let files = deleted.len() as u64;
    let bytes = deleted.iter().map(|(_, size)| size).sum();
    if global.json {
        print_json(&json!({"filesDeleted": files, "bytesDeleted": bytes}))
    } else {
        print(&format!(
            "Deleted {} ({}) from {}.",
            counted(files, "file"),
            DecimalBytes(bytes),
            table.location()
        ))
    }
}
