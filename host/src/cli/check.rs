//! `hydrant check`.

use clap::Args;
use serde_json::json;

use super::Global;
use super::jobs::{JobArguments, Prepared};
use super::output::{print, print_json};
use crate::admission::check_source;
use crate::intervals::fit_intervals;
use hydrant_base::error::Result;
use hydrant_base::text::counted;
use hydrant_spec::WriteMode;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    arguments.job.prepare_unbuilt(global)?.into_iter().try_for_each(|Prepared { mut job, connector, table }| {
        connector.iter().try_for_each(|connector| check_source(&table, &job, connector.info()))?;
        fit_intervals(&table, &mut job)?;
        let (schema, source) = (&job.schema, &job.source);
        if connector.is_none() {
            tracing::warn!(
                "the config of \"{}\" is not checked, because its crate would have to be built; `hydrant sample` does that",
                source.type_name
            );
        }
        let (mode, verb) = match job.mode {
            WriteMode::Append => ("append", "appends to"),
            WriteMode::Replace => ("replace", "replaces segments of"),
        };
        if global.json {
            return print_json(
                &json!({"dataSource": schema.data_source, "source": source.id, "type": source.type_name, "mode": mode}),
            );
        }
        let (dimensions, metrics) =
            (counted(schema.dimensions.len() as u64, "dimension"), counted(schema.metrics.len() as u64, "metric"));
        let found = if schema.discovery.is_some() { " (and all that it discovers)" } else { "" };
        print(&format!(
            "The job is valid. It reads \"{}\" and {verb} {}, with {dimensions}{found} and {metrics}.",
            source.type_name,
            table.location()
        ))
    })
}
