//! `hydrant compact`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_table::upkeep::{CompactionMode, compact};
use hydrant_table::{Inventory, MergeLimits};
use serde_json::json;

use super::output::{print, print_json};
use super::{Global, MERGE_LIMITS, find_table, readable_snapshot};

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    /// The most rows in a file, as the spec's maxRowsPerSegment [default: 5000000]
    #[arg(long, value_name = "N")]
    max_rows: Option<NonZero<usize>>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let snapshot = readable_snapshot(&table)?;
    let mut inventory = Inventory::of(&table, &snapshot)?;
    let before = Size::of(&inventory);
    let limits = MergeLimits {
        max_rows: arguments
            .max_rows
            .map_or(MERGE_LIMITS.max_rows, NonZero::get),
        ..MERGE_LIMITS
    };
    compact(&table, &mut inventory, CompactionMode::Whole, limits)?;
    let after = Size::of(&inventory);
    if global.json {
        return print_json(&json!({
            "filesBefore": before.files,
            "rowsBefore": before.rows,
            "files": after.files,
            "rows": after.rows,
        }));
    }
    let (before, after) = (before.describe(), after.describe());
    print(&format!(
        "{} had {before}, and has {after}.",
        table.location()
    ))
}

struct Size {
    files: u64,
    rows: u64,
}

impl Size {
    fn of(inventory: &Inventory) -> Self {
        Self {
            files: inventory.files().count() as u64,
            rows: inventory.files().map(|file| file.rows).sum(),
        }
    }

    fn describe(&self) -> String {
        let (rows, files) = (counted(self.rows, "row"), counted(self.files, "file"));
        format!("{rows} in {files}")
    }
}
