//! What `run`, `check` and `sample` share: a spec file, made ready without connecting or writing.

use std::path::PathBuf;

use clap::Args;

use super::{Global, open_table};
use crate::error::{Error, Result};
use crate::source::{self, Connector};
use crate::spec::{self, Job};
use crate::table::Table;

#[derive(Args)]
pub struct JobArguments {
    /// The JSON file that describes the job
    spec: PathBuf,
    /// The folder of tables, or an s3:// URL; a job's is named after its dataSource
    #[arg(long, value_name = "DIR", default_value = "hydrant-data")]
    data_dir: PathBuf,
}

pub struct Prepared {
    pub job: Job,
    pub connector: Box<dyn Connector>,
    pub table: Table,
}

impl JobArguments {
    /// Reports the problems of all the file's jobs at once.
    pub fn prepare(&self, global: &Global) -> Result<Vec<Prepared>> {
        let catalog = global.catalog()?;
        let (mut prepared, mut problems) = (Vec::new(), Vec::<Error>::new());
        for job in spec::read(&self.spec)? {
            let connector = source::prepare(&job, &catalog).map_err(|problem| problems.push(problem));
            let table = open_table(&self.data_dir.join(&job.schema.data_source))?;
            problems.extend(crate::ingest::plan_for(&job, &table).err());
            prepared.extend(connector.ok().map(|connector| Prepared { job, connector, table }));
        }
        problems
            .into_iter()
            .reduce(|all, next| Error::new(all.kind, format!("{all}\n{next}")))
            .map_or(Ok(prepared), Err)
    }
}
