//! The jobs' vitals in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::Watched;
use crate::ingest::{JobMetrics, Phase};
use hydrant_base::reject::REJECT_KINDS;
use hydrant_base::sync::locked;
use hydrant_loader::Series;
use hydrant_values::time;

pub fn render(jobs: &[Watched], started: Instant) -> String {
    let mut all = Vec::new();
    for Watched {
        table,
        source,
        job_metrics,
    } in jobs
    {
        for (mut series, value) in own(job_metrics, started)
            .into_iter()
            .chain(job_metrics.of_plugin.values())
        {
            series
                .labels
                .retain(|label| !label.starts_with("table=") && !label.starts_with("source="));
            series.labels.splice(
                ..0,
                [
                    Series::label("table", table),
                    Series::label("source", source),
                ],
            );
            all.push((series, value));
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let mut text = String::new();
    for family in all.chunk_by(|a, b| a.0.name == b.0.name) {
        let Series {
            name, is_counter, ..
        } = &family[0].0;
        let _ = writeln!(
            text,
            "# TYPE hydrant_{name} {}",
            if *is_counter { "counter" } else { "gauge" }
        );
        family
            .iter()
            .for_each(|(series, value)| _ = writeln!(text, "hydrant_{series} {value}"));
    }
    text
}

fn own(job_metrics: &JobMetrics, started: Instant) -> Vec<(Series, f64)> {
    let (summary, phase) = (
        locked(&job_metrics.summary).clone(),
        *locked(&job_metrics.phase),
    );
    let series = |name: &str, labels| Series {
        name: name.into(),
        is_counter: name.ends_with("_total"),
        labels,
    };
    let newest_event = summary.newest_event.map(|millis| millis as f64 / 1000.0);
    let plain = [
        ("connected", Some(f64::from(phase == Phase::Connected))),
        ("standby", Some(f64::from(phase == Phase::Standby))),
        ("commits_total", Some(summary.commits as f64)),
        (
            "commit_seconds_total",
            Some(summary.commit_time.as_secs_f64()),
        ),
        ("rows_written_total", Some(summary.rows_written as f64)),
        (
            "seconds_since_commit",
            Some(
                summary
                    .last_commit
                    .unwrap_or(started)
                    .elapsed()
                    .as_secs_f64(),
            ),
        ),
        ("newest_event_timestamp_seconds", newest_event),
        (
            "event_lag_seconds",
            newest_event.map(|newest| time::now() as f64 / 1000.0 - newest),
        ),
        (
            "spool_bytes",
            locked(&job_metrics.spool)
                .as_ref()
                .map(|spool| spool.bytes() as f64),
        ),
        (
            "rows_passed_over_total",
            Some(job_metrics.rows_passed_over.load(Ordering::Relaxed) as f64),
        ),
        (
            "upkeep_failures_total",
            Some(job_metrics.upkeep_failures.load(Ordering::Relaxed) as f64),
        ),
    ];
    let counters = summary.counters;
    let outcomes = [
        ("processed", counters.processed),
        ("processedWithError", counters.processed_with_error),
        ("thrownAway", counters.thrown_away),
        ("unparseable", counters.unparseable),
    ];
    let records = outcomes
        .map(|(outcome, count)| ("records_total", Series::label("outcome", outcome), count));
    // A counter that starts at its first event hides that event from `rate`.
    let kinds: BTreeMap<_, _> = REJECT_KINDS
        .into_iter()
        .map(|kind| (kind, 0))
        .chain(summary.rejects.by_kind())
        .collect();
    let rejects = kinds
        .into_iter()
        .map(|(kind, count)| ("rejects_total", Series::label("kind", kind), count));
    let labelled = records
        .into_iter()
        .chain(rejects)
        .map(|(name, label, count)| (series(name, vec![label]), count as f64));
    plain
        .into_iter()
        .filter_map(|(name, value)| Some((series(name, Vec::new()), value?)))
        .chain(labelled)
        .collect()
}
