//! `hydrant rewrite`.

use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_table::Shape;
use hydrant_table::repair::{Action, RowChange};
use serde_json::json;

use super::{Matching, Plan, records, records_in_rows, require_yes, with_repair};
use crate::assignments::Assignments;
use crate::cli::{Global, find_table, readable_snapshot};

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    #[command(flatten)]
    matching: Matching,
    /// A dimension's or a metric's new value, such as 'price=price/100'; may be repeated
    #[arg(long, value_name = "COLUMN=EXPRESSION", required = true)]
    set: Vec<String>,
    /// Do it
    #[arg(long)]
    yes: bool,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let snapshot = readable_snapshot(&table)?;
    let assignments = Assignments::new(&arguments.set, Shape::of(&snapshot)?)?;
    let change = RowChange {
        predicate: &arguments.matching.predicate(&snapshot)?,
        action: Action::Set(&|shape, rows, selected| assignments.apply(shape, rows, selected)),
    };
    let report = with_repair(&table, arguments.yes, |repair| change.run(repair))?;
    let (matching, files) = (
        records_in_rows(report.matching),
        counted(report.files as u64, "file"),
    );
    let plan = Plan {
        steps: vec![
            format!(
                "Set {} for {matching}, in {files}.",
                arguments.set.join(" and ")
            ),
            format!("Before and after: {}.", records(report.all)),
            "Keep all positions. Rows that are committed later stay as they come.".into(),
        ],
        figures: json!({
            "recordsBefore": report.all.records,
            "recordsAfter": report.all.records,
            "rowsMatched": report.matching.rows,
            "files": report.files,
            "version": report.version,
        }),
    };
    plan.show(&table, arguments.yes, global)?;
    require_yes(arguments.yes)
}
