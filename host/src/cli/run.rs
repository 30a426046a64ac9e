//! `hydrant run`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::num::NonZero;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Map, Value, json};

use super::Global;
use super::jobs::{JobArguments, Prepared};
use super::logging::BARS;
use super::output::{command_line, print, print_json};
use super::signals::stop_on_signals;
use crate::admission::check_source;
use crate::ingest::{self, JobMetrics, OnConflict, Options, Phase, Progress, Summary};
use crate::intervals::fit_intervals;
use crate::monitor::{self, Watched};
use crate::source::Connector;
use hydrant_base::error::{FailedAt, Result};
use hydrant_base::sync::{catch_panic, locked, parallel_map};
use hydrant_base::text::counted;
use hydrant_spec::{Job, WriteMode};
use hydrant_table::{SegmentChange, Table};
use hydrant_values::time::to_iso;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// How many threads parse and roll up [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Serve /metrics and /healthz on HOST:PORT, or on a port of loopback
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// While another host owns the source, wait, and take over when it dies
    #[arg(long)]
    standby: bool,
    /// Take the source from another host, which then exits with status 3
    #[arg(long, conflicts_with = "standby")]
    take_over: bool,
    /// Let a replace remove other sources' rows, or most of a segment's records
    #[arg(long)]
    yes: bool,
}

struct Ready {
    job: Job,
    connector: Box<dyn Connector>,
    table: Arc<Table>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let stop = stop_on_signals().failed_at("cannot handle signals")?;
    raise_descriptor_limit();
    let (mut jobs, mut tables) = (Vec::new(), BTreeMap::new());
    for Prepared {
        mut job,
        connector,
        table,
    } in arguments.job.prepare(global)?
    {
        job.replace.has_consent = arguments.yes;
        // The jobs of one table share it, so that each commit is read once and they never race for the next.
        let table = tables
            .entry(job.schema.data_source.clone())
            .or_insert_with(|| Arc::new(table))
            .clone();
        check_source(&table, &job, connector.info())?;
        fit_intervals(&table, &mut job)?;
        jobs.push((
            Ready {
                job,
                connector,
                table,
            },
            Arc::<JobMetrics>::default(),
        ));
    }
    if let Some(address) = &arguments.metrics {
        let watched = jobs.iter().map(|(Ready { job, .. }, job_metrics)| Watched {
            table: job.schema.data_source.clone(),
            source: job.source.id.clone(),
            job_metrics: job_metrics.clone(),
        });
        tracing::info!(
            "serving http://{}/metrics",
            monitor::serve(address, watched.collect())?
        );
    }
    let on_conflict = match arguments {
        Arguments { standby: true, .. } => OnConflict::StandBy,
        Arguments {
            take_over: true, ..
        } => OnConflict::TakeOver,
        _ => OnConflict::Fail,
    };
    let threads = arguments.threads.map_or_else(
        || std::thread::available_parallelism().map_or(1, NonZero::get),
        usize::from,
    );
    let (count, first_failure) = (jobs.len(), OnceLock::new());
    let types: Vec<_> = jobs
        .iter()
        .map(|(prepared, _)| prepared.connector.info().type_name.clone())
        .collect();
    parallel_map(jobs, count, |(prepared, job_metrics)| {
        let peers = types
            .iter()
            .filter(|name| **name == prepared.connector.info().type_name)
            .count()
            - 1;
        let options = Options {
            threads,
            stop: &stop,
            on_progress: &drop,
            on_conflict,
            peers,
            job_metrics: &job_metrics,
        };
        // The others stop too, so that whatever restarts this process hears of it.
        if let Err(error) = catch_panic(|| run_job(&prepared, options, global)) {
            stop.store(true, Ordering::Relaxed);
            let error = if count > 1 {
                error.at(&prepared.job.schema.data_source)
            } else {
                error
            };
            first_failure
                .set(error)
                .unwrap_or_else(|later| tracing::error!("{later}"));
        }
        Ok(())
    })?;
    first_failure.into_inner().map_or(Ok(()), Err)?;
    tables
        .values()
        .try_for_each(|table| table.check_own_commits())
}

fn run_job(
    Ready {
        job,
        connector,
        table,
    }: &Ready,
    options: Options<'_>,
    global: &Global,
) -> Result<()> {
    let started = Instant::now();
    let bar = BARS.add(
        ProgressBar::no_length()
            .with_prefix(job.schema.data_source.clone())
            .with_finish(ProgressFinish::AndClear),
    );
    let options = Options {
        on_progress: &|progress| show(&bar, progress),
        ..options
    };
    let summary = ingest::run(job, &**connector, table, &options)?;
    *locked(&options.job_metrics.phase) = Phase::Ended;
    bar.finish_and_clear();

    let seconds = started.elapsed().as_secs_f64();
    if !global.json {
        return print(
            &(describe(job, &summary, table.location(), seconds)
                + &super::query::suggest(&job.schema, table.location())),
        );
    }
    print_json(&json!({
        "dataSource": job.schema.data_source,
        "source": job.source.id,
        "table": table.location(),
        "processed": summary.counters.processed,
        "processedWithError": summary.counters.processed_with_error,
        "thrownAway": summary.counters.thrown_away,
        "unparseable": summary.counters.unparseable,
        "rejects": summary.rejects.by_kind().collect::<BTreeMap<_, _>>(),
        "rowsWritten": summary.rows_written,
        "rowsReplaced": total(&summary.replaced, |change| change.rows_removed),
        "replaced": replaced_json(job, &summary.replaced),
        "filesWritten": summary.files_written,
        "commits": summary.commits,
        "seconds": seconds,
        "metrics": Map::from_iter(options.job_metrics.of_plugin.values().iter().map(|(it, value)| (it.to_string(), json!(value)))),
    }))
}

/// With the usual 1,024, a listener's connections would leave none for the table. If it fails, that limit stays.
fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
}

fn show(bar: &ProgressBar, progress: Progress) {
    let template = match progress.extent {
        Some(_) => "{prefix} {wide_bar} {percent}%  {msg}  {decimal_bytes_per_sec}  {eta} left",
        None => "{prefix} {spinner} {msg}  {elapsed}",
    };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    if let Some((read, total)) = progress.extent {
        bar.set_length(total);
        bar.set_position(read);
    }
    bar.set_message(counted(progress.records, "record"));
    bar.tick();
}

fn describe(job: &Job, summary: &Summary, table: &str, seconds: f64) -> String {
    let counters = &summary.counters;
    let (records, rows) = (
        counted(counters.stored(), "record"),
        counted(summary.rows_written, "row"),
    );
    let mut text = format!("Stored {records} as {rows} in {table}, in {seconds:.2} s.\n");
    if counters.total() == 0 && job.mode == WriteMode::Append {
        text += "The source had nothing new. To read it all again, use another --data-dir.\n";
    }
    if job.mode == WriteMode::Replace {
        text += &describe_replace(job, &summary.replaced);
    }
    if counters.total() > counters.processed {
        let _ = writeln!(
            text,
            "Of {} read: {}.",
            HumanCount(counters.total()),
            super::status::describe_counters(counters)
        );
    }
    if summary.rejects.total() > 0 {
        let kinds: Vec<_> = summary
            .rejects
            .by_kind()
            .map(|(kind, count)| format!("{} {kind}", HumanCount(count)))
            .collect();
        let kept = counted(summary.rejects.total(), "reject");
        let _ = writeln!(
            text,
            "Kept {kept} ({}). To see them: {}",
            kinds.join(", "),
            command_line(&["rejects", table])
        );
    }
    text
}

fn describe_replace(job: &Job, changes: &[SegmentChange]) -> String {
    let Some((from, to)) = dates(job, changes) else {
        return "Replaced no segment.\n".into();
    };
    let segments = counted(changes.len() as u64, "segment");
    let before = counted(total(changes, |change| change.records_before), "record");
    let (after, rows) = (
        total(changes, |change| change.records_after),
        total(changes, |change| change.rows_removed),
    );
    format!(
        "Replaced {} from {from} to {to}, in {segments}: {before} before, {} now.\n",
        counted(rows, "row"),
        HumanCount(after)
    )
}

/// Null unless a segment was replaced.
fn replaced_json(job: &Job, changes: &[SegmentChange]) -> Value {
    let Some((from, to)) = dates(job, changes) else {
        return Value::Null;
    };
    let segment = |change: &SegmentChange| {
        json!({
            "start": to_iso(change.segment.start),
            "recordsBefore": change.records_before,
            "recordsAfter": change.records_after,
            "sources": change.sources,
        })
    };
    json!({
        "from": from,
        "to": to,
        "recordsBefore": total(changes, |change| change.records_before),
        "recordsAfter": total(changes, |change| change.records_after),
        "segments": Vec::from_iter(changes.iter().map(segment)),
    })
}

/// The start and the end of what was replaced: the segments, as far as they lie in the intervals.
fn dates(job: &Job, changes: &[SegmentChange]) -> Option<(String, String)> {
    let (from, to) = (changes.first()?.segment.start, changes.last()?.segment.end);
    let mut intervals = job
        .schema
        .grain
        .intervals
        .iter()
        .filter(|it| it.start < to && from < it.end);
    let (first, last) = (intervals.clone().next(), intervals.next_back());
    Some((
        to_iso(first.map_or(from, |it| it.start.max(from))),
        to_iso(last.map_or(to, |it| it.end.min(to))),
    ))
}

fn total(changes: &[SegmentChange], figure: fn(&SegmentChange) -> u64) -> u64 {
    changes.iter().map(figure).sum()
}
