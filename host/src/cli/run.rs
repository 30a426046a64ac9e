//! `hydrant run`.

use std::fmt::Write;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use clap::Args;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Global;
use super::jobs::{JobArguments, Prepared};
use super::logging::BARS;
use super::output::{command_line, print, print_json};
use crate::error::{FailedAt, Result};
use crate::ingest::{self, Options, Progress, Summary};
use crate::plugin::Metrics;
use crate::sync::{contained, side_by_side};
use crate::text::counted;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: JobArguments,
    /// How many threads parse and roll up [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let stop = stop_on_signals().failed_at("cannot handle signals")?;
    let jobs = arguments.job.prepare(global)?;
    let threads =
        arguments.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), usize::from);
    let (count, first_failure) = (jobs.len(), OnceLock::new());
    side_by_side(jobs, count, |prepared| {
        // The others stop too, so that whatever restarts this process hears of it.
        if let Err(error) = contained(|| run_job(&prepared, threads, &stop, global)) {
            stop.store(true, Ordering::Relaxed);
            let error = if count > 1 { error.at(&prepared.job.schema.data_source) } else { error };
            first_failure.set(error).unwrap_or_else(|later| tracing::error!("{later}"));
        }
        Ok(())
    })?;
    first_failure.into_inner().map_or(Ok(()), Err)
}

fn run_job(
    Prepared { job, connector, table }: &Prepared,
    threads: usize,
    stop: &AtomicBool,
    global: &Global,
) -> Result<()> {
    let started = Instant::now();
    let bar = BARS.add(
        ProgressBar::no_length().with_prefix(job.schema.data_source.clone()).with_finish(ProgressFinish::AndClear),
    );
    let options = Options { threads, stop, on_progress: &|progress| show(&bar, progress), metrics: Metrics::default() };
    let summary = ingest::run(job, &**connector, table, &options)?;
    bar.finish_and_clear();

    let seconds = started.elapsed().as_secs_f64();
    if !global.json {
        return print(
            &(describe(&summary, table.location(), seconds) + &super::query::suggest(&job.schema, table.location())),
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
        "rejects": summary.rejects.by_kind().collect::<std::collections::BTreeMap<_, _>>(),
        "rowsWritten": summary.rows_written,
        "rowsReplaced": summary.rows_replaced,
        "filesWritten": summary.files_written,
        "commits": summary.commits,
        "seconds": seconds,
        "metrics": options.metrics.values(),
    }))
}

/// The first signal sets the flag. A second finds it set, and exits.
fn stop_on_signals() -> std::io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 1, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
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

fn describe(summary: &Summary, table: &str, seconds: f64) -> String {
    let counters = &summary.counters;
    let (records, rows) = (counted(counters.stored(), "record"), counted(summary.rows_written, "row"));
    let mut text = format!("Stored {records} as {rows} in {table}, in {seconds:.2} s.\n");
    if summary.rows_replaced > 0 {
        let _ = writeln!(text, "Replaced {} of the same segments.", counted(summary.rows_replaced, "row"));
    }
    if counters.total() > counters.processed {
        let _ =
            writeln!(text, "Of {} read: {}.", HumanCount(counters.total()), super::status::describe_counters(counters));
    }
    if summary.rejects.total() > 0 {
        let kinds: Vec<_> =
            summary.rejects.by_kind().map(|(kind, count)| format!("{} {kind}", HumanCount(count))).collect();
        let kept = counted(summary.rejects.total(), "reject");
        let _ =
            writeln!(text, "Kept {kept} ({}). To see them: {}", kinds.join(", "), command_line(&["rejects", table]));
    }
    text
}
