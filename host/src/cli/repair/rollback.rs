//! `hydrant rollback`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hydrant_base::error::{Error, Result};
use hydrant_base::text::counted;
use hydrant_table::repair::{Input, Rollback, RollbackPlan, SourceRollback};
use hydrant_table::{Snapshot, Table, version_at};
use hydrant_values::time;
use serde_json::json;

use super::{Plan, records_in_rows, require_yes, with_repair};
use crate::cli::{Global, find_table, readable_snapshot};
use crate::report::history::describe_moves;

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    /// A version that `hydrant history` shows, or a time such as 2026-03-10T14:00Z
    #[arg(long, value_name = "VERSION|TIME")]
    to: String,
    /// Give up the pushed input that has come since, in place of reading it again from the spool
    #[arg(long, value_enum)]
    unstored: Option<Unstored>,
    /// Do it
    #[arg(long)]
    yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Unstored {
    Drop,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let rollback = Rollback {
        version: version_of(&arguments.to, &table, &*readable_snapshot(&table)?)?,
        drops_unstored: arguments.unstored.is_some(),
    };
    let report = with_repair(&table, arguments.yes, |repair| rollback.run(repair))?;
    plan(&report, rollback.version).show(&table, report.version.is_some(), global)?;
    match report.sources.iter().find(|it| it.input == Input::Lacking) {
        Some(SourceRollback { id, undone, .. }) => Err(Error::usage(format!(
            "nothing was changed: the source \"{id}\" cannot give {} again; add --unstored drop to lose them",
            counted(undone.total(), "record")
        ))),
        None => require_yes(arguments.yes),
    }
}

fn version_of(text: &str, table: &Table, snapshot: &Snapshot) -> Result<u64> {
    if let Ok(version) = text.parse() {
        return Ok(version);
    }
    let problem = |what: &str| Error::usage(format!("--to: \"{text}\" {what}"));
    let time = time::parse_iso(text)
        .ok_or_else(|| problem("is neither a version nor a time, such as 2026-03-10T14:00Z"))?;
    version_at(table, snapshot, time)?
        .ok_or_else(|| problem("is before the oldest version that vacuum has left"))
}

fn plan(report: &RollbackPlan, version: u64) -> Plan {
    let mut steps = vec![
        format!("Go back to version {version}."),
        format!(
            "Before: {}. After: {}.",
            records_in_rows(report.before),
            records_in_rows(report.after)
        ),
    ];
    if report.restores_columns {
        steps.push("Restore the columns and granularities of that version.".into());
    }
    for (verb, count) in [
        ("Remove", report.rejects_removed),
        ("Bring back", report.rejects_restored),
    ] {
        steps.extend((count > 0).then(|| format!("{verb} {}.", counted(count, "reject"))));
    }
    steps.extend(report.sources.iter().flat_map(describe));
    let figures = json!({
        "to": version,
        "recordsBefore": report.before.records,
        "recordsAfter": report.after.records,
        "rejectsRemoved": report.rejects_removed,
        "rejectsRestored": report.rejects_restored,
        "version": report.version,
    });
    Plan { steps, figures }
}

fn describe(source: &SourceRollback) -> Vec<String> {
    let (id, records) = (&source.id, counted(source.undone.total(), "record"));
    let moves = describe_moves(&source.positions);
    let step = match source.input {
        Input::ReadAgain if moves.is_empty() => return Vec::new(),
        Input::ReadAgain => format!(
            "Move \"{id}\": {moves}. Its next run reads on from there, if the source still has those records."
        ),
        Input::FromSpool => {
            format!("The next run of \"{id}\" takes {records} from its spool again.")
        }
        Input::Dropped => format!("Lose {records} of \"{id}\", which were acknowledged."),
        Input::Lacking => format!(
            "\"{id}\" has taken {records} since, which no tuningConfig.spoolRetention has kept."
        ),
    };
    let of_storm = match source.input {
        _ if !source.positions.contains_key("txid") || source.type_name != "storm" => None,
        Input::FromSpool => Some(
            "Storm sends no txid again. The spool brings the source back to its newest one, and the topology goes on from there.",
        ),
        _ => Some(
            "Storm sends no txid again. The source keeps its newest one, so the topology can go on without those batches.",
        ),
    };
    [step]
        .into_iter()
        .chain(of_storm.map(String::from))
        .collect()
}
