//! `hydrant sample`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use hydrant_abi::message::{Connect, MODE_SAMPLE};
use hydrant_formats::Chunk;
use serde_json::{Value, json};

use super::Global;
use super::jobs::{JobArguments, Prepared};
use super::output::{print, print_json};
use super::query::to_json;
use crate::ingest::plan_for;
use crate::query::Datum;
use hydrant_base::error::Result;
use hydrant_base::reject::Problem;
use hydrant_base::text::{excerpt, printable};
use hydrant_loader::{Services, State};
use hydrant_spec::WriteMode;
use hydrant_transform::{BatchReader, Outlet, Plan, Row, Work};
use hydrant_values::time::Zone;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// How many records to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    limit: usize,
    /// How long to wait for a stream's records
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    wait: u16,
}

/// Keeps the first records, each with its row and its problem.
struct Samples<'p> {
    plan: &'p Plan,
    limit: usize,
    taken: Vec<Value>,
    is_full: bool,
}

impl Outlet for Samples<'_> {
    fn record(&mut self, raw: &[u8], problem: Option<&Problem>) {
        self.is_full = self.taken.len() == self.limit;
        self.taken.extend((!self.is_full).then(
            || json!({"raw": String::from_utf8_lossy(raw), "row": null, "problem": problem.map(|it| &it.reason)}),
        ));
    }

    fn row(&mut self, row: &Row) {
        let Some(sample) = self.taken.last_mut().filter(|_| !self.is_full) else {
            return;
        };
        let columns = self.plan.columns();
        let cells = Datum::of_row(
            columns.iter().map(|column| column.role),
            &row.key,
            |measure| row.measures[measure],
            &row.texts,
        );
        sample["row"] = columns
            .iter()
            .zip(&cells)
            .filter(|(_, cell)| **cell != Datum::Null)
            .map(|(column, cell)| (&column.name, to_json(cell, Zone::UTC)))
            .collect();
    }
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    for prepared in arguments.job.prepare(global)? {
        let samples = sample(&prepared, arguments)?;
        if samples.is_empty() {
            tracing::warn!(
                "{}: the source has no record after its stored position",
                prepared.job.schema.data_source
            );
        }
        samples.iter().try_for_each(|sample| {
            if global.json {
                print_json(sample)
            } else {
                print(&describe(sample))
            }
        })?;
    }
    Ok(())
}

/// It starts where the next run would.
fn sample(
    Prepared {
        job,
        connector,
        table,
    }: &Prepared,
    arguments: &Arguments,
) -> Result<Vec<Value>> {
    let plan = plan_for(job, table)?;
    let (mut request, mut services) = (
        Connect::default(),
        Services {
            is_read_only: true,
            ..Services::default()
        },
    );
    if let Some(snapshot) = table
        .try_snapshot()?
        .filter(|_| job.mode == WriteMode::Append)
        && let Some(state) = snapshot.source(&job.source.id)?
    {
        let (stored, spool) = table.source(&job.source.id).inspect(&snapshot, &state)?;
        (request, services.spool) = (
            crate::table_requests::connect(stored),
            Some(Arc::new(spool)),
        );
    }
    let (table, source, batch_records) = (
        job.schema.data_source.clone(),
        job.source.id.clone(),
        Some(arguments.limit),
    );
    let mut source = connector.connect(
        Connect {
            mode: MODE_SAMPLE.into(),
            table,
            source,
            fields: plan.fields(),
            batch_records,
            ..request
        },
        services,
    )?;
    let mut reader = BatchReader::new(&plan);
    let mut samples = Samples {
        plan: &plan,
        limit: arguments.limit,
        taken: Vec::new(),
        is_full: false,
    };
    let (deadline, mut state, mut records) = (
        Instant::now() + Duration::from_secs(arguments.wait.into()),
        State::Ready,
        0,
    );
    while samples.taken.len() < arguments.limit
        && state != State::Ended
        && (state == State::Ready || Instant::now() < deadline)
    {
        let mut chunk = Chunk::default();
        state = source.fill(&mut chunk, Duration::from_millis(100))?;
        records += reader
            .read(
                &Work {
                    chunk: &chunk,
                    place: 0,
                    await_turn: &|| (),
                },
                &mut samples,
            )
            .total();
    }
    if records > 0 {
        plan.warn_of_unseen_fields(records);
    }
    source.close().map(|()| samples.taken)
}

fn describe(sample: &Value) -> String {
    let outcome = match (&sample["row"], sample["problem"].as_str().map(printable)) {
        (Value::Null, None) => "dropped by the filter".into(),
        (Value::Null, Some(problem)) => format!("rejected: {problem}"),
        (row, None) => row.to_string(),
        (row, Some(problem)) => format!("{row}\n     {problem}"),
    };
    format!(
        "{}\n  -> {outcome}",
        excerpt(sample["raw"].as_str().unwrap_or_default())
    )
}
