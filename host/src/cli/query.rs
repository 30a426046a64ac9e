//! `hydrant query`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hydrant_base::error::Result;
use hydrant_base::sync::keep_freed_memory;
use hydrant_base::text::counted;
use hydrant_spec::{DataSchema, MetricInput};
use hydrant_values::time::{Granularity, Zone};

use super::output::{aligned, command_line, csv_cell, print, print_json, write};
use super::values::{JsonRow, ShownValue};
use super::{Global, interval_text, open_table};
use crate::query::{Query, Question, Row};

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
    #[arg(long, value_name = "START/END", value_parser = interval_text)]
    interval: Option<String>,
    /// The zone in which times are bucketed, read and shown, such as Europe/Berlin [default: the table's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = Zone::parse)]
    time_zone: Option<Zone>,
    /// Only rows with this value of a dimension, or among its values; repeat a column to allow several
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<String>,
    /// Add a quotient of two metrics, such as avg_price=totalPrice/orders; may be repeated
    #[arg(long, value_name = "NAME=A/B")]
    ratio: Vec<String>,
    /// Add a quantile of a sketch, such as p95=latency:0.95; may be repeated
    #[arg(long, value_name = "NAME=COLUMN:RANK")]
    quantile: Vec<String>,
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
    keep_freed_memory();
    let table = open_table(&arguments.table)?;
    let snapshot = table.snapshot()?;
    let question = Question {
        group_by: arguments.group_by.clone(),
        granularity: arguments.granularity,
        interval: arguments.interval.clone(),
        zone: arguments.time_zone,
        conditions: arguments.conditions.clone(),
        ratios: arguments.ratio.clone(),
        quantiles: arguments.quantile.clone(),
        order_by: arguments.order_by.clone(),
        limit: arguments.limit,
    };
    let query = Query::new(&question, &snapshot)?;
    if arguments.sql {
        let sql = query.to_sql(table.location());
        return if global.json {
            print_json(&serde_json::json!({"sql": sql}))
        } else if std::io::stdout().is_terminal() {
            print(&sql)
        } else {
            // SQL has no way to escape a character in a column's name.
            write(&(sql + "\n"))
        };
    }
    let format = if global.json {
        Format::Json
    } else {
        arguments.format
    };
    let headings = query.headings();
    let names = headings.iter().map(|heading| heading.name.as_str());
    let zone = query.zone;
    let answer = |kept, show: &mut dyn FnMut(Vec<ShownValue<'_>>) -> Result<()>| {
        query.answer(&table, &snapshot, kept, &mut |row: Row| {
            let values = row.iter().zip(&headings);
            show(
                values
                    .map(|(value, heading)| ShownValue {
                        value,
                        stored_type: heading.stored_type,
                        zone,
                    })
                    .collect(),
            )
        })
    };
    match format {
        Format::Json => answer(usize::MAX, &mut |row| {
            print_json(&JsonRow(names.clone().zip(row).collect()))
        })
        .map(drop),
        Format::Csv => {
            let write_line = |cells: Vec<String>| write(&(cells.join(",") + "\n"));
            // It waits for the first row, so that a table which cannot be read gives no output.
            let mut header = Some(names.map(csv_cell).collect());
            answer(usize::MAX, &mut |row| {
                header.take().map_or(Ok(()), write_line)?;
                write_line(row.into_iter().map(ShownValue::for_csv).collect())
            })?;
            header.map_or(Ok(()), write_line)
        }
        Format::Table => {
            let shown = arguments.limit.unwrap_or(SHOWN_ROWS);
            let mut lines = vec![names.map(String::from).collect()];
            let count = answer(shown, &mut |row| {
                lines.push(row.into_iter().map(ShownValue::for_people).collect());
                Ok(())
            })?;
            let rest = if count > shown {
                format!("; the first {shown} are shown, and --limit shows more")
            } else {
                String::new()
            };
            print(&format!(
                "{}{}{rest}",
                aligned(&lines),
                counted(count as u64, "row")
            ))
        }
    }
}

/// What to type next to see a job's table.
pub fn suggest(schema: &DataSchema, table: &str) -> String {
    let unfiltered = || {
        schema
            .metrics
            .iter()
            .filter(|metric| metric.filter.is_none() && metric.aggregate.is_sum())
    };
    let count = unfiltered().find(|metric| matches!(metric.input, MetricInput::Count));
    let average = unfiltered().find_map(|sum| match &sum.input {
        MetricInput::Fields(fields) => Some((&fields[0], format!("{}/{}", sum.name, count?.name))),
        _ => None,
    });
    let ratio = average
        .as_ref()
        .map(|(field, quotient)| format!("avg_{field}={quotient}"));
    let mut arguments = vec!["query", table];
    arguments.extend(
        schema
            .dimensions
            .first()
            .into_iter()
            .flat_map(|dimension| ["--group-by", &dimension.name]),
    );
    arguments.extend(ratio.iter().flat_map(|ratio| ["--ratio", ratio]));
    let what = average.map_or("the totals".into(), |(field, _)| {
        format!("the {field} per record")
    });
    format!("To see {what}:\n  {}\n", command_line(&arguments))
}
