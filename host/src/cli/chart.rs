//! `hydrant query --chart`: one bar for each row.

use std::collections::BTreeMap;
use std::sync::Arc;

use hydrant_base::error::{Error, Result};
use hydrant_engine::StoredType;
use hydrant_values::expr::to_double;
use hydrant_values::time::{DAY, Millis};
use hydrant_values::value::Value;

use super::output::aligned;
use crate::query::{Context, Row, TableVersion, time_of};
use crate::question::{BucketSize, Plan, Question, bucket_length};

/// Of the longest bar, in characters. With its labels it fits 80 columns.
const WIDTH: f64 = 48.0;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// Without other options it goes by time. By dimensions, the largest comes first.
pub fn plan(mut question: Question, table: Arc<TableVersion>) -> Result<Plan> {
    if question.group_by.is_none() {
        question.granularity.get_or_insert(BucketSize::Auto);
    }
    question.group_by.get_or_insert_default();
    question.count_rows |=
        !table.definition.rollup && table.columns.iter().all(|it| it.role.aggregate().is_none());
    let mut plan = Plan::new(&question, table)?;
    let measure = &plan.headings()[measure_of(&plan)?];
    if plan.granularity.is_none() && question.order_by.is_empty() {
        plan.order_by(&[format!("{}:desc", measure.name)])?;
    }
    Ok(plan)
}

fn measure_of(plan: &Plan) -> Result<usize> {
    let measure = plan
        .main_measure()
        .filter(|it| plan.headings()[*it].stored_type != StoredType::Text);
    measure.ok_or_else(|| {
        Error::usage("--chart: it needs a metric that is a number; name one first in --metrics")
    })
}

/// With the number of all rows.
pub fn draw(plan: &Plan, context: &Context, shown: usize) -> Result<(String, usize)> {
    let (headings, measure, mut rows) = (plan.headings(), measure_of(plan)?, Vec::new());
    let count = plan.answer(context, shown, &mut |row| {
        rows.push(row);
        Ok(())
    })?;
    if rows.is_empty() {
        return Ok(("0 rows\n".into(), 0));
    }
    let rows = with_gaps(plan, rows);
    let number = |row: &Row| to_double(&row[measure]).filter(|it| it.is_finite());
    let (least, greatest) = rows
        .iter()
        .filter_map(number)
        .fold((0.0, 0.0), |(a, b), it| (it.min(a), it.max(b)));
    let names = headings[..plan.key_count()]
        .iter()
        .chain([&headings[measure]])
        .map(|it| it.name.clone());
    let mut lines = vec![names.chain([String::new()]).collect::<Vec<_>>()];
    for row in &rows {
        let values = plan.shown(&headings, row);
        let mut cells = Vec::from_iter(values[..plan.key_count()].iter().map(|it| it.for_people()));
        if plan.granularity.is_some() {
            cells[0] = time_label(plan, time_of(row));
        }
        cells.extend(match number(row) {
            None if row[measure].is_null() => [String::new(), String::new()],
            size => [
                values[measure].for_people(),
                bar(size.unwrap_or(0.0), least, greatest),
            ],
        });
        lines.push(cells);
    }
    if plan.granularity.is_some() {
        lines[0][0] = format!("time ({})", plan.zone);
    }
    Ok((aligned(&lines), count))
}

/// Where there is only the time, a bucket without rows gets an empty line, so that the bars keep their places.
fn with_gaps(plan: &Plan, rows: Vec<Row>) -> Vec<Row> {
    let (first, last) = (time_of(&rows[0]), time_of(&rows[rows.len() - 1]));
    let is_series = plan.key_count() == 1 && rows.is_sorted_by_key(time_of);
    let (true, Some(starts)) = (
        is_series,
        plan.buckets_between(first, last, rows.len() + 100),
    ) else {
        return rows;
    };
    let empty = |time| {
        [
            vec![Value::Long(time)],
            vec![Value::Null; rows[0].len() - 1],
        ]
        .concat()
    };
    let mut by_time = BTreeMap::from_iter(starts.into_iter().map(|time| (time, empty(time))));
    by_time.extend(rows.into_iter().map(|row| (time_of(&row), row)));
    by_time.into_values().collect()
}

/// As much of the time as the buckets differ in.
fn time_label(plan: &Plan, time: Millis) -> String {
    let length = plan.granularity.map_or(0, bucket_length);
    let kept = match length {
        DAY.. => "2026-03-02".len(),
        60_000.. => "2026-03-02T10:00".len(),
        1000.. => "2026-03-02T10:00:00".len(),
        _ => "2026-03-02T10:00:00.000".len(),
    };
    plan.zone
        .to_iso(time)
        .replace('T', " ")
        .chars()
        .take(kept)
        .collect()
}

/// From zero, which lies as far right as the negative values need.
fn bar(value: f64, least: f64, greatest: f64) -> String {
    let length = |size: f64| (size.abs() / (greatest - least) * WIDTH * 8.0).round() as usize;
    let (zero, eighths) = (
        length(least).div_ceil(8),
        length(value).max(usize::from(value != 0.0)),
    );
    if value < 0.0 {
        " ".repeat(zero.saturating_sub(eighths.div_ceil(8))) + &"█".repeat(eighths.div_ceil(8))
    } else {
        " ".repeat(zero) + &"█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
    }
}
