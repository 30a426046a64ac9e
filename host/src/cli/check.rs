//! `hydrant check`.

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_spec::{Job, WriteMode};
use serde_json::{Value, json};

use super::Global;
use super::jobs::{JobArguments, Prepared};
use super::output::{print, print_json};
use crate::replace_intervals::fit_intervals;
use crate::source_check::check_source;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    for Prepared {
        mut job,
        connector,
        table,
    } in arguments.job.prepare_unbuilt(global)?
    {
        if let Some(connector) = &connector {
            check_source(&table, &job, connector.info())?;
        }
        fit_intervals(&table, &mut job)?;
        if connector.is_none() {
            tracing::warn!(
                "the config of \"{}\" is not checked, because its project would have to be built; `hydrant sample` does that",
                job.source.type_name
            );
        }
        if global.json {
            print_json(&to_json(&job))?;
        } else {
            print(&describe(&job, table.location()))?;
        }
    }
    Ok(())
}

fn to_json(job: &Job) -> Value {
    let mode = match job.mode {
        WriteMode::Append => "append",
        WriteMode::Replace => "replace",
    };
    json!({
        "dataSource": job.schema.data_source,
        "source": job.source.id,
        "type": job.source.type_name,
        "mode": mode,
    })
}

fn describe(job: &Job, table: &str) -> String {
    let verb = match job.mode {
        WriteMode::Append => "appends to",
        WriteMode::Replace => "replaces segments of",
    };
    let dimensions = counted(job.schema.dimensions.len() as u64, "dimension");
    let metrics = counted(job.schema.metrics.len() as u64, "metric");
    let discovered = if job.schema.discovery.is_some() {
        " (and all that it discovers)"
    } else {
        ""
    };
    format!(
        "The job is valid. It reads \"{}\" and {verb} {table}, with {dimensions}{discovered} and {metrics}.",
        job.source.type_name
    )
}
