//! `hydrant rejects`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use hydrant_base::error::Result;
use hydrant_base::reject::{REJECT_KINDS, Reject, Stored};
use hydrant_base::text::{counted, csv_cell, excerpt};
use hydrant_table::Table;
use hydrant_values::time::{self, Millis, Period};

use super::output::{aligned, print, print_json, write};
use super::{Global, find_table};
use crate::report::rejects::Summary;

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    /// Show at most this many [default: 50, or all with --json or --csv]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Count them by source and kind, each with an example
    #[arg(long, conflicts_with_all = ["csv", "limit"])]
    summary: bool,
    /// Only those of this kind; may be repeated
    #[arg(long, value_parser = PossibleValuesParser::new(REJECT_KINDS))]
    kind: Vec<String>,
    /// Only those of this source
    #[arg(long, value_name = "ID")]
    source: Option<String>,
    /// Only those that came from this time on, or within a period such as PT6H
    #[arg(long, value_name = "TIME|PERIOD", value_parser = parse_since)]
    since: Option<Millis>,
}

fn parse_since(text: &str) -> std::result::Result<Millis, &'static str> {
    let ago = || Period::parse(text).map(|it| time::now().saturating_sub(it.about()));
    time::parse_iso(text)
        .or_else(ago)
        .ok_or("give a time such as 2026-03-10T14:00Z, or a period such as PT6H")
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    if arguments.summary {
        summarize(&table, arguments, global)
    } else {
        list(&table, arguments, global)
    }
}

impl Arguments {
    fn for_each(&self, table: &Table, mut visit: impl FnMut(Reject) -> Result<()>) -> Result<()> {
        table.rejects().for_each(&*table.snapshot()?, |reject| {
            let is_wanted = (self.kind.is_empty() || self.kind.iter().any(|it| *it == reject.kind))
                && (self.source.is_none() || self.source.as_deref() == reject.source.as_deref())
                && (self.since.is_none() || self.since <= time::parse_iso(&reject.time));
            if is_wanted { visit(reject) } else { Ok(()) }
        })
    }

    fn nothing(&self) -> &'static str {
        let has_filter = !self.kind.is_empty() || self.source.is_some() || self.since.is_some();
        if has_filter {
            "No reject matches."
        } else {
            "No record was rejected."
        }
    }
}

fn summarize(table: &Table, arguments: &Arguments, global: &Global) -> Result<()> {
    let mut summary = Summary::default();
    arguments.for_each(table, |reject| {
        summary.add(&reject);
        Ok(())
    })?;
    let groups = summary.into_groups();
    if global.json {
        return groups.iter().try_for_each(print_json);
    } else if groups.is_empty() {
        return print(arguments.nothing());
    }
    let headings = [
        "source",
        "kind",
        "count",
        "stored in part",
        "first",
        "last",
        "example",
    ]
    .map(String::from);
    let cells = groups.into_iter().map(|it| {
        let [count, partial] = [it.count, it.partial].map(|it| it.to_string());
        vec![
            it.source.unwrap_or_default(),
            it.kind,
            count,
            partial,
            it.first,
            it.last,
            excerpt(it.example),
        ]
    });
    print(&aligned(&Vec::from_iter(
        [headings.to_vec()].into_iter().chain(cells),
    )))
}

fn list(table: &Table, arguments: &Arguments, global: &Global) -> Result<()> {
    let is_for_programs = global.json || arguments.csv;
    if arguments.csv {
        write("origin,position,kind,stored,reason,raw\n")?;
    }
    let limit = arguments
        .limit
        .unwrap_or(if is_for_programs { u64::MAX } else { 50 });
    let (mut count, mut partial) = (0, 0);
    arguments.for_each(table, |reject| {
        count += 1;
        partial += u64::from(reject.stored == Stored::Partial);
        if count > limit {
            Ok(())
        } else if global.json {
            print_json(&reject)
        } else if arguments.csv {
            write(&csv_line(&reject))
        } else {
            print(&reject.describe())
        }
    })?;
    if is_for_programs {
        return Ok(());
    }
    match count {
        0 => print(arguments.nothing()),
        _ => print(&format!(
            "{}, {partial} of them stored in part. --json prints them all, whole.",
            counted(count, "reject")
        )),
    }
}

fn csv_line(reject: &Reject) -> String {
    let [origin, kind, reason, raw] =
        [&reject.origin, &*reject.kind, &reject.reason, &reject.raw].map(csv_cell);
    let position = reject
        .position
        .map(|position| position.to_string())
        .unwrap_or_default();
    let stored = if reject.stored == Stored::Partial {
        "partial"
    } else {
        "none"
    };
    format!("{origin},{position},{kind},{stored},{reason},{raw}\n")
}
