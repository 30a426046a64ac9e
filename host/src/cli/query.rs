//! `hydrant query`.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::Value;

use super::output::{aligned, command_line, csv_cell, print, print_json, write};
use super::{Global, open_table};
use crate::error::Result;
use crate::query::{Datum, Query, Question};
use crate::spec::{DataSchema, Merge, MetricInput};
use crate::text::counted;
use crate::time::{self, Granularity, Millis};

/// What the format `table` shows without `--limit`.
const SHOWN_ROWS: usize = 100;

#[derive(Args)]
pub struct Arguments {
    /// The table's folder or URL: DATA_DIR/DATA_SOURCE
    table: PathBuf,
    /// The dimensions to keep, or '' for none [default: all]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    group_by: Option<Vec<String>>,
    /// The size of the time buckets, such as hour [default: as stored, or all with --group-by]
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Granularity::named(name).ok_or(format!("use one of: {}", Granularity::names().join(", "))))]
    granularity: Option<Granularity>,
    /// Only rows from START and before END, such as 2026-03-02/P1D
    #[arg(long, value_name = "START/END", value_parser = |text: &str| time::parse_interval(text).ok_or("it is not an ISO 8601 interval, such as 2026-03-02/2026-03-03"))]
    interval: Option<Range<Millis>>,
    /// Only rows with this value of a dimension; repeat a column to allow several
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<String>,
    /// Add a quotient of two metrics, such as avg_price=totalPrice/orders; may be repeated
    #[arg(long, value_name = "NAME=A/B")]
    ratio: Vec<String>,
    /// Sort by these columns, each with :desc if wanted [default: time, then dimensions]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    order_by: Vec<String>,
    /// At most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// How to print the rows; json is one line a row
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Print the DuckDB statement that gives the same answer
    #[arg(long)]
    sql: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let head = table.head()?;
    let question = Question {
        group_by: arguments.group_by.clone(),
        granularity: arguments.granularity,
        interval: arguments.interval.clone(),
        conditions: arguments.conditions.clone(),
        ratios: arguments.ratio.clone(),
        order_by: arguments.order_by.clone(),
        limit: arguments.limit,
    };
    let query = Query::new(&question, &head)?;
    if arguments.sql {
        let sql = query.to_sql(table.location());
        return if global.json { print_json(&serde_json::json!({"sql": sql})) } else { print(&sql) };
    }
    let (headings, rows) = (query.headings(), query.answer(&table, &head)?);
    match if global.json { Format::Json } else { arguments.format } {
        Format::Json => rows
            .iter()
            .try_for_each(|row| print_json(&headings.iter().cloned().zip(row.iter().map(to_json)).collect::<Value>())),
        Format::Csv => [headings.into_iter().map(Datum::Text).collect()]
            .iter()
            .chain(&rows)
            .try_for_each(|row| write(&csv_line(row))),
        Format::Table => {
            let shown = arguments.limit.unwrap_or(SHOWN_ROWS);
            let lines: Vec<_> = [headings]
                .into_iter()
                .chain(rows.iter().take(shown).map(|row| row.iter().map(for_people).collect()))
                .collect();
            let rest = if rows.len() > shown {
                format!("; the first {shown} are shown, and --limit shows more")
            } else {
                String::new()
            };
            print(&format!("{}{}{rest}", aligned(&lines), counted(rows.len() as u64, "row")))
        }
    }
}

pub fn to_json(datum: &Datum) -> Value {
    match datum {
        Datum::Null => Value::Null,
        Datum::Time(millis) => time::to_iso(*millis).into(),
        Datum::Long(number) => (*number).into(),
        // With the fewest digits that give the same float.
        Datum::Float(number) => to_json(&Datum::Double(number.to_string().parse().unwrap_or(f64::NAN))),
        Datum::Double(number) if number.is_finite() => (*number).into(),
        Datum::Double(number) => number.to_string().replace("inf", "Infinity").into(),
        Datum::Text(text) => text.as_str().into(),
    }
}

fn plain(datum: &Datum) -> String {
    match to_json(datum) {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Eight digits hide the rounding noise of a sum.
fn for_people(datum: &Datum) -> String {
    match datum {
        Datum::Double(number) if number.abs() < 1e6 => {
            plain(&Datum::Double(format!("{number:.7e}").parse().unwrap_or(*number)))
        }
        Datum::Double(number) if number.abs() < 1e15 => format!("{number:.2}"),
        other => plain(other),
    }
}

fn csv_line(row: &[Datum]) -> String {
    let cell = |datum: &Datum| match datum {
        Datum::Null => String::new(),
        Datum::Text(text) => csv_cell(text),
        other => plain(other),
    };
    row.iter().map(cell).collect::<Vec<_>>().join(",") + "\n"
}

/// What to type next to see a job's table.
pub fn suggest(schema: &DataSchema, table: &str) -> String {
    let unfiltered =
        || schema.metrics.iter().filter(|metric| metric.filter.is_none() && metric.aggregate.merge == Merge::Sum);
    let count = unfiltered().find(|metric| matches!(metric.input, MetricInput::Count));
    let average = unfiltered().find_map(|sum| match &sum.input {
        MetricInput::Field(field) => Some((field, format!("{}/{}", sum.name, count?.name))),
        _ => None,
    });
    let ratio = average.as_ref().map(|(field, quotient)| format!("avg_{field}={quotient}"));
    let mut arguments = vec!["query", table];
    arguments.extend(schema.dimensions.first().into_iter().flat_map(|dimension| ["--group-by", &dimension.name]));
    arguments.extend(ratio.iter().flat_map(|ratio| ["--ratio", ratio]));
    let what = average.map_or("the totals".into(), |(field, _)| format!("the {field} per record"));
    format!("To see {what}:\n  {}\n", command_line(&arguments))
}
