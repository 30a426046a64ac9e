//! `hydrant query`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hydrant_base::error::{Error, Result};
use hydrant_base::sync::keep_freed_memory;
use hydrant_base::text::counted;

use super::output::{aligned, print, print_json, write, write_json};
use super::{Global, chart, find_table, readable_snapshot};
use crate::query::{Context, TableVersion};
use crate::question::{Plan, Question, write_csv};
use crate::shown_value::{JsonRow, ShownValue};

/// What a table or a chart shows without `--limit`.
const SHOWN_ROWS: usize = 100;

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    #[command(flatten)]
    question: Question,
    /// How to print the rows; json is one line a row
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Draw one metric as bars: by time, or by the dimensions of --group-by
    #[arg(long, conflicts_with_all = ["format", "json", "sql", "native"])]
    chart: bool,
    /// Print the DuckDB statement that gives the same answer
    #[arg(long)]
    sql: bool,
    /// Print the same as a native query of Druid's, which `hydrant serve` answers
    #[arg(long, conflicts_with = "sql")]
    native: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    // The parser sees the conflict only if --json follows the command's name.
    if arguments.chart && global.json {
        return Err(Error::usage("--chart cannot be used with --json"));
    }
    keep_freed_memory();
    let table = find_table(&arguments.table)?;
    let snapshot = readable_snapshot(&table)?;
    let files = table.live_files(&snapshot)?;
    let table = TableVersion::new(table.into(), snapshot, files)?.into();
    let plan = if arguments.chart {
        chart::plan(arguments.question.clone(), table)?
    } else {
        Plan::new(&arguments.question, table)?
    };
    if arguments.sql {
        return print_sql(&plan.to_sql(), global);
    } else if arguments.native {
        if arguments.question.limit == Some(0) {
            return Err(Error::usage("a native query has no --limit below 1"));
        }
        return write_json(&format!("{:#}", plan.to_native()));
    }
    let context = Context::new(usize::MAX);
    let shown = arguments.question.limit.unwrap_or(SHOWN_ROWS);
    let format = if global.json {
        Format::Json
    } else {
        arguments.format
    };
    let outcome = match format {
        _ if arguments.chart => chart::draw(&plan, &context, shown)
            .and_then(|(bars, count)| print(&(bars + &left_out(count, shown)))),
        Format::Json => print_json_rows(&plan, &context),
        Format::Csv => write_csv(&plan, &context, &mut write),
        Format::Table => print_table(&plan, &context, shown),
    };
    context
        .take_notes()
        .iter()
        .for_each(|note| tracing::warn!("{note}"));
    outcome
}

pub fn print_sql(sql: &str, global: &Global) -> Result<()> {
    if global.json {
        print_json(&serde_json::json!({"sql": sql}))
    } else if std::io::stdout().is_terminal() {
        print(sql)
    } else {
        // SQL has no way to escape a character in a column's name.
        write(&format!("{sql}\n"))
    }
}

fn print_json_rows(plan: &Plan, context: &Context) -> Result<()> {
    let headings = plan.headings();
    let mut print_row = |row| {
        let names = headings.iter().map(|heading| heading.name.as_str());
        print_json(&JsonRow(names.zip(plan.shown(&headings, &row)).collect()))
    };
    plan.answer(context, usize::MAX, &mut print_row).map(drop)
}

fn print_table(plan: &Plan, context: &Context, shown: usize) -> Result<()> {
    let headings = plan.headings();
    let mut lines = vec![headings.iter().map(|it| it.name.clone()).collect()];
    let count = plan.answer(context, shown, &mut |row| {
        lines.push(
            plan.shown(&headings, &row)
                .into_iter()
                .map(ShownValue::for_people)
                .collect(),
        );
        Ok(())
    })?;
    let total = if count > shown {
        left_out(count, shown)
    } else {
        counted(count as u64, "row")
    };
    let estimates = match &plan.estimates()[..] {
        [] => String::new(),
        names => format!("\nEstimated: {}", names.join(", ")),
    };
    print(&(aligned(&lines) + &total + &estimates))
}

fn left_out(count: usize, shown: usize) -> String {
    if count > shown {
        format!(
            "{}; the first {shown} are shown, and --limit shows more",
            counted(count as u64, "row")
        )
    } else {
        String::new()
    }
}
