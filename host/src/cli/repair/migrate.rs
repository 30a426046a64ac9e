//! `hydrant migrate`.

use std::collections::BTreeMap;

use clap::Args;
use hydrant_base::error::{Error, Result};
use hydrant_engine::{ColumnRequest, Role};
use hydrant_spec::Job;
use hydrant_table::repair::{ColumnChange, Migration, MigrationReport};
use hydrant_table::{Column, Definition, Table};
use serde_json::json;

use super::{Plan, records, records_in_rows, require_yes, with_repair};
use crate::cli::jobs::{JobArguments, Prepared};
use crate::cli::{Global, readable_snapshot};
use crate::{stored_spec, table_requests};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// Do it
    #[arg(long)]
    yes: bool,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let prepared = arguments.job.prepare_unfitting(global)?;
    let mut tables = BTreeMap::<_, (&Table, Vec<&Job>)>::new();
    for Prepared { job, table, .. } in &prepared {
        let (_, jobs) = tables
            .entry(&job.schema.data_source)
            .or_insert((table, Vec::new()));
        jobs.push(job);
    }
    let mut is_needed = false;
    for (table, jobs) in tables.into_values() {
        let report = migrate(table, &jobs, arguments.yes)?;
        is_needed |= report.is_needed;
        plan(&report, &table_requests::definition(jobs[0])).show(table, arguments.yes, global)?;
    }
    require_yes(arguments.yes || !is_needed)
}

/// To the columns that any of its jobs has.
fn migrate(table: &Table, jobs: &[&Job], is_confirmed: bool) -> Result<MigrationReport> {
    let stored = readable_snapshot(table)?.columns()?;
    let stored = Vec::from_iter(stored.into_iter().map(|it| (it.name, it.role)));
    let (definition, mut columns) = (
        table_requests::definition(jobs[0]),
        Vec::<ColumnRequest>::new(),
    );
    for job in jobs {
        let mut agrees = table_requests::definition(job) == definition;
        let wanted = hydrant_transform::Plan::new(job, stored.clone()).columns();
        for column in wanted.into_iter().filter(|it| !it.is_discovered) {
            match columns.iter().find(|it| it.name == column.name) {
                Some(known) => agrees &= known.role == column.role,
                None => columns.push(column),
            }
        }
        if !agrees {
            let problem = "its jobs differ in their granularitySpec or in a column's type";
            return Err(Error::usage(problem).at(table.location()));
        }
    }
    let migration = Migration {
        definition,
        columns: &columns,
        keeps: &|column| jobs.iter().any(|job| may_discover(job, column)),
        spec: stored_spec::of(jobs[0]),
    };
    with_repair(table, is_confirmed, |repair| migration.run(repair))
}

fn may_discover(job: &Job, column: &Column) -> bool {
    let is_declared = job
        .schema
        .dimensions
        .iter()
        .any(|it| it.name == column.name);
    let is_open = job
        .schema
        .discovery
        .as_ref()
        .is_some_and(|it| !it.exclusions.contains(&column.name));
    matches!(column.role, Role::Dimension(_)) && (is_declared || is_open)
}

fn plan(report: &MigrationReport, wanted: &Definition) -> Plan {
    let figures = json!({
        "recordsBefore": report.before.records,
        "recordsAfter": report.before.records,
        "rowsBefore": report.before.rows,
        "rowsAfter": report.version.map(|(_, rows)| rows),
        "version": report.version.map(|(version, _)| version),
    });
    if !report.is_needed {
        return Plan {
            steps: vec!["Nothing: the table fits the spec.".into()],
            figures,
        };
    }
    let changes = report.definition.changes_to(wanted).into_iter();
    let mut steps = Vec::from_iter(
        changes.map(|(key, [old, new])| format!("Change {key} from \"{old}\" to \"{new}\".")),
    );
    if report.definition.zone() != wanted.zone() {
        steps.push(Definition::ON_ZONES.into());
    }
    steps.extend(report.columns.iter().filter_map(describe));
    steps.push(format!(
        "Write {} again. After: {}.",
        records_in_rows(report.before),
        records(report.before)
    ));
    steps.push(
        "Keep all positions. Every source must be stopped, and go on with a spec that fits.".into(),
    );
    Plan { steps, figures }
}

fn describe(ColumnChange { name, from, to }: &ColumnChange) -> Option<String> {
    Some(match (from, to) {
        (Some(from), Some(to)) => format!("Change \"{name}\" from a {from} to a {to}."),
        (Some(from), None) => format!("Drop \"{name}\", a {from}, with all its values."),
        (None, to) => format!(
            "Add \"{name}\", a {}, which is null in the stored rows.",
            to.as_ref()?
        ),
    })
}
