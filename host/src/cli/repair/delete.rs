//! `hydrant delete`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_engine::StoredType;
use hydrant_table::Amount;
use hydrant_table::Snapshot;
use hydrant_table::repair::{Action, Purge, Purged, RowChange};
use serde_json::json;

use super::{Matching, Plan, records, records_in_rows, require_yes, with_repair};
use crate::cli::{Global, find_table, readable_snapshot};

#[derive(Args)]
#[command(group = ArgGroup::new("rows").args(["conditions", "interval"]).required(true).multiple(true))]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    #[command(flatten)]
    matching: Matching,
    /// Also take the values of --where out of rejects, spools, old files and the log. It cannot be rolled back
    #[arg(long, requires = "conditions")]
    purge: bool,
    /// Do it
    #[arg(long)]
    yes: bool,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let snapshot = readable_snapshot(&table)?;
    let predicate = &arguments.matching.predicate(&snapshot)?;
    let change = RowChange {
        predicate,
        action: Action::Delete,
    };
    let (report, purged) = with_repair(&table, arguments.yes, |repair| {
        let report = change.run(repair)?;
        Ok((
            report,
            arguments
                .purge
                .then(|| Purge(predicate).run(repair))
                .transpose()?,
        ))
    })?;
    let after = Amount {
        records: report.all.records.saturating_sub(report.matching.records),
        ..report.all
    };
    let mut plan = Plan {
        steps: vec![
            format!(
                "Delete {}, from {}.",
                records_in_rows(report.matching),
                counted(report.files as u64, "file")
            ),
            format!(
                "Before: {}. After: {}.",
                records(report.all),
                records(after)
            ),
            "Keep all positions, so no source reads them again.".into(),
        ],
        figures: json!({
            "recordsBefore": report.all.records,
            "recordsAfter": after.records,
            "rowsMatched": report.matching.rows,
            "files": report.files,
            "version": report.version,
        }),
    };
    if let Some(purged) = purged {
        plan.figures["rejectsRemoved"] = purged.rejects.into();
        plan.steps.extend(describe_purge(&purged, &snapshot)?);
    }
    plan.show(&table, arguments.yes, global)?;
    require_yes(arguments.yes)
}

fn describe_purge(purged: &Purged, snapshot: &Snapshot) -> Result<Vec<String>> {
    let (rejects, requests) = (
        counted(purged.rejects, "reject"),
        counted(purged.spool.stored, "stored request"),
    );
    let mut steps = vec![
        format!("Remove {rejects} and {requests} in spools that hold the value, whatever their time."),
        "Delete all files that are out of use, and the value from the log's statistics. No older version can then be read or restored.".into(),
    ];
    let mut left =
        vec!["the sources themselves, other columns, and copies of the table".to_owned()];
    for column in snapshot.columns()? {
        if column.role.stored_type() == StoredType::Bytes {
            left.push(format!(
                "the sketch \"{}\" of other rows, if it has counted the value",
                column.name
            ));
        }
    }
    left.extend(
        purged
            .in_positions
            .iter()
            .map(|id| format!("the positions of the source \"{id}\"")),
    );
    if purged.spool.waiting > 0 {
        let waiting = counted(purged.spool.waiting, "request");
        left.push(format!(
            "{waiting} in spools that the table has yet to take; purge again once it has"
        ));
    }
    if purged.spares_new_files {
        left.push(
            "what a running source has not committed yet, or a crash has left in the last hour"
                .into(),
        );
    }
    steps.extend(left.iter().map(|place| format!("Not reached: {place}.")));
    Ok(steps)
}
