//! `hydrant check`.

use clap::Args;
use serde_json::json;

use super::output::{print, print_json};
use super::{Global, JobArguments, open_table};
use crate::error::Result;
use crate::spec::WriteMode;
use crate::text::counted;
use crate::{source, spec};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let job = spec::read(&arguments.job.spec)?;
    source::prepare(&job, &global.catalog()?)?;
    let table = open_table(&arguments.job.data_dir.join(&job.schema.data_source))?;
    table.check(&job.schema)?;
    let (mode, verb) = match job.mode {
        WriteMode::Append => ("append", "appends to"),
        WriteMode::Replace => ("replace", "replaces segments of"),
    };
    if global.json {
        return print_json(
            &json!({"dataSource": job.schema.data_source, "source": job.source.id, "type": job.source.type_name, "mode": mode}),
        );
    }
    let (dimensions, metrics) =
        (counted(job.schema.dimensions.len() as u64, "dimension"), counted(job.schema.metrics.len() as u64, "metric"));
    print(&format!(
        "The spec is valid. It reads \"{}\" and {verb} {}, with {dimensions} and {metrics}.",
        job.source.type_name,
        table.location()
    ))
}
