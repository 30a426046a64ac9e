//! What `hydrant run` prints when a job has ended.

use std::collections::BTreeMap;
use std::fmt::Write;

use hydrant_base::text::counted;
use hydrant_engine::{ColumnType, StoredType};
use hydrant_spec::{DataSchema, Job, Metric, MetricInput, WriteMode};
use hydrant_table::SegmentChange;
use hydrant_values::time::to_iso;
use indicatif::HumanCount;
use serde_json::{Map, Value, json};

use super::output::command_line;
use crate::ingest::{JobMetrics, Summary};

pub struct Report<'a> {
    pub job: &'a Job,
    pub summary: &'a Summary,
    /// The table's location.
    pub table: &'a str,
    pub seconds: f64,
}

impl Report<'_> {
    pub fn to_json(&self, job_metrics: &JobMetrics) -> Value {
        let Self {
            job,
            summary,
            table,
            seconds,
        } = *self;
        let metrics: Map<_, _> = job_metrics
            .of_plugin
            .values()
            .iter()
            .map(|(metric, value)| (metric.to_string(), json!(value)))
            .collect();
        json!({
            "dataSource": job.schema.data_source,
            "source": job.source.id,
            "table": table,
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
            "metrics": metrics,
        })
    }

    pub fn describe(&self) -> String {
        let Self {
            job,
            summary,
            table,
            seconds,
        } = *self;
        let counters = &summary.counters;
        let records = counted(counters.stored(), "record");
        let rows = counted(summary.rows_written, "row");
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
        if counters.stored() > 0 {
            text += &suggestion(&job.schema, table);
        }
        text
    }
}

/// What to type next to see a job's table.
fn suggestion(schema: &DataSchema, table: &str) -> String {
    let counts = || {
        schema
            .metrics
            .iter()
            .filter(|it| matches!(it.input, MetricInput::Count))
    };
    // That is how `init` names the count of the records that have a field.
    let count_of = |field: &str| {
        let counts_field =
            |it: &&Metric| it.filter.is_some() && it.name.strip_suffix("_count") == Some(field);
        counts()
            .find(counts_field)
            .or_else(|| counts().find(|it| it.filter.is_none()))
    };
    let mut sums = schema
        .metrics
        .iter()
        .filter(|it| it.filter.is_none() && it.aggregate.is_sum());
    let average = sums.find_map(|sum| match &sum.input {
        // `--ratio` could not tell such names from its own punctuation.
        MetricInput::Fields(fields) if !fields[0].contains('=') && !sum.name.contains('/') => {
            Some((
                &fields[0],
                format!("{}/{}", sum.name, count_of(&fields[0])?.name),
            ))
        }
        _ => None,
    });
    let dimension = schema
        .dimensions
        .iter()
        .find(|it| it.column_type != Some(ColumnType::Json) && !it.name.contains(','));
    let (Some((field, quotient)), Some(dimension)) = (average, dimension) else {
        let has_chart = schema
            .metrics
            .first()
            .map_or(!schema.granularity.rollup, |it| {
                it.aggregate.stored_type() != StoredType::Text
            });
        let arguments = if has_chart {
            &["query", table, "--chart"][..]
        } else {
            &["query", table]
        };
        return format!("To see it:\n  {}\n", command_line(arguments));
    };
    let ratio = format!("avg_{field}={quotient}");
    let command = command_line(&[
        "query",
        table,
        "--group-by",
        &dimension.name,
        "--ratio",
        &ratio,
    ]);
    format!("To see the {field} per record:\n  {command}\n")
}

fn describe_replace(job: &Job, changes: &[SegmentChange]) -> String {
    let Some((from, to)) = replaced_range(job, changes) else {
        return "Replaced no segment.\n".into();
    };
    let segments = counted(changes.len() as u64, "segment");
    let before = counted(total(changes, |change| change.records_before), "record");
    let after = total(changes, |change| change.records_after);
    let rows = total(changes, |change| change.rows_removed);
    format!(
        "Replaced {} from {from} to {to}, in {segments}: {before} before, {} now.\n",
        counted(rows, "row"),
        HumanCount(after)
    )
}

/// Null unless a segment was replaced.
fn replaced_json(job: &Job, changes: &[SegmentChange]) -> Value {
    let Some((from, to)) = replaced_range(job, changes) else {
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
fn replaced_range(job: &Job, changes: &[SegmentChange]) -> Option<(String, String)> {
    let (from, to) = (changes.first()?.segment.start, changes.last()?.segment.end);
    let mut intervals = job
        .schema
        .granularity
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
