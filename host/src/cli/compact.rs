//! `hydrant compact`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::output::{print, print_json};
use super::{Global, open_table};
use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_spec::DEFAULT_TUNING;
use hydrant_table::upkeep::{Thoroughness, compact};
use hydrant_table::{Inventory, MergeLimits};

#[derive(Args)]
pub struct Arguments {
    /// The table's folder or URL: DATA_DIR/DATA_SOURCE
    table: PathBuf,
    /// The most rows in a file, as the spec's maxRowsPerSegment [default: 5000000]
    #[arg(long, value_name = "N")]
    max_rows: Option<NonZero<usize>>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let size = |it: &Inventory| {
        (
            it.files().count() as u64,
            it.files().map(|file| file.rows).sum::<u64>(),
        )
    };
    let snapshot = table.snapshot()?;
    snapshot
        .definition()
        .map_err(|error| error.at(table.location()))?;
    let mut inventory = Inventory::of(&table, &snapshot)?;
    let before = size(&inventory);
    let max_rows = arguments
        .max_rows
        .map_or(DEFAULT_TUNING.max_rows_per_file, NonZero::get);
    let max_bytes = DEFAULT_TUNING.max_bytes_in_memory / 2;
    compact(
        &table,
        &mut inventory,
        Thoroughness::Whole,
        MergeLimits {
            max_rows,
            max_bytes,
            stop: &|| Ok(()),
        },
    )?;
    let after = size(&inventory);
    if global.json {
        return print_json(
            &json!({"filesBefore": before.0, "rowsBefore": before.1, "files": after.0, "rows": after.1}),
        );
    }
    let [before, after] = [before, after]
        .map(|(files, rows)| format!("{} in {}", counted(rows, "row"), counted(files, "file")));
    print(&format!(
        "{} had {before}, and has {after}.",
        table.location()
    ))
}
