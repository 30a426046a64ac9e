//! `hydrant sample`.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use hydrant_abi::message::{Connect, MODE_SAMPLE};
use hydrant_base::error::Result;
use hydrant_base::text::{excerpt, printable};
use hydrant_engine::{ColumnRequest, Grouping, Layout, Rollup};
use hydrant_formats::{Chunk, Records};
use hydrant_loader::{Services, State};
use hydrant_spec::{Job, WriteMode};
use hydrant_transform::{Output, Pipeline, Plan, Work};
use hydrant_values::time::{Granularity, Zone};
use serde_json::{Value, json};

use super::Global;
use super::jobs::{JobArguments, Prepared};
use super::output::{print, print_json};
use crate::ingest::plan_for;
use crate::query::shown;
use crate::shown_value::ShownValue;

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

/// A binary record says more as JSON.
fn shown_record<'a>(records: &Records<'a>, row: u32) -> Cow<'a, [u8]> {
    let raw = records.raw(row);
    let is_text = str::from_utf8(&raw)
        .is_ok_and(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()));
    if is_text { raw } else { records.json(row) }
}

/// Each record of a batch, with its row and its problem.
fn samples(output: &Output<'_>, job: &Job, plan: &Plan) -> impl Iterator<Item = Result<Value>> {
    let columns = plan.columns();
    let aggregates = job
        .schema
        .metrics
        .iter()
        .map(|metric| metric.aggregate.clone());
    let mut rollup = Rollup::new(Layout::new(
        aggregates.collect(),
        Grouping::Off,
        Granularity::All,
        1,
    ));
    output.range.clone().map(move |row| {
        let problem = output.rejects.get(&row).map(|reject| &reject.reason);
        let mut sample = json!({"raw": String::from_utf8_lossy(&shown_record(output.records, row)), "row": null, "problem": problem});
        if output.stored.contains(&row) {
            rollup.update(output.rows, &[row])?;
        }
        let roles: Vec<_> = columns.iter().map(|column| &column.role).collect();
        shown::for_each_row(&mut rollup, &roles, |values| {
            let filled = columns.iter().zip(&values).filter(|(_, value)| !value.is_null());
            let member = |(column, value): (&ColumnRequest, _)| {
                let shown = ShownValue { value, stored_type: column.role.stored_type(), zone: Zone::UTC };
                (column.name.clone(), shown.to_json())
            };
            sample["row"] = filled.map(member).collect();
        })?;
Ok(sample)
    })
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
    if job.mode == WriteMode::Append
        && let Some(snapshot) = table.try_snapshot()?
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
    let mut pipeline = Pipeline::new(&plan);
    let mut taken = Vec::new();
    let (deadline, mut state, mut records) = (
        Instant::now() + Duration::from_secs(arguments.wait.into()),
        State::Ready,
        0,
    );
    while taken.len() < arguments.limit
        && state != State::Ended
        && (state == State::Ready || Instant::now() < deadline)
    {
        let mut chunk = Chunk::default();
        state = source.fill(&mut chunk, Duration::from_millis(100))?;
        let work = Work {
            chunk: &chunk,
            stream_offset: 0,
            await_turn: &|| (),
        };
        let counters = pipeline.run(&work, &mut |output| {
            for sample in samples(&output, job, &plan).take(arguments.limit - taken.len()) {
                taken.push(sample?);
            }
            Ok(())
        })?;
        records += counters.total();
    }
    if records > 0 {
        plan.warn_of_unseen_fields(records);
    }
    source.close().map(|()| taken)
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
