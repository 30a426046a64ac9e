//! The commands that change what is stored, and what they share: a lock, a progress bar and a plan.

pub mod delete;
pub mod migrate;
pub mod replay;
pub mod rewrite;
pub mod rollback;

use clap::Args;
use hydrant_base::error::{Error, Result};
use hydrant_base::sync::cores;
use hydrant_base::text::counted;
use hydrant_table::Amount;
use hydrant_table::repair::{self, Repair};
use hydrant_table::{Predicate, Snapshot, Table};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::logging::BARS;
use super::output::{print, print_json};
use super::{Global, MERGE_LIMITS};
use crate::question::{interval_text, predicate};

/// Which rows.
#[derive(Args)]
pub struct Matching {
    /// Only rows with this value of a dimension, or among its values; repeat a column to allow several
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    conditions: Vec<String>,
    /// Only rows from START and before END, in the table's zone, such as 2026-03-02/P1D
    #[arg(long, value_name = "START/END", value_parser = interval_text)]
    interval: Option<String>,
}

impl Matching {
    fn predicate(&self, snapshot: &Snapshot) -> Result<Predicate> {
        predicate(&self.conditions, self.interval.as_deref(), snapshot)
    }
}

/// What was or would be done to one table.
struct Plan {
    /// Sentences for the user.
    steps: Vec<String>,
    /// An object, for programs.
    figures: Value,
}

impl Plan {
    fn show(mut self, table: &Table, is_done: bool, global: &Global) -> Result<()> {
        if global.json {
            self.figures["table"] = table.location().into();
            self.figures["steps"] = json!(self.steps);
            self.figures["done"] = is_done.into();
            return print_json(&self.figures);
        }
        print_steps(table.location(), &self.steps, is_done)
    }
}

pub(super) fn print_steps(subject: &str, steps: &[String], is_done: bool) -> Result<()> {
    let heading = if is_done { "Done for" } else { "The plan for" };
    print(&format!("{heading} {subject}:\n  {}", steps.join("\n  ")))
}

pub(super) fn require_yes(is_confirmed: bool) -> Result<()> {
    if is_confirmed {
        Ok(())
    } else {
        Err(Error::usage("nothing was changed; add --yes to do it"))
    }
}

/// Runs a repair under its lock, or only its plan.
fn with_repair<T>(
    table: &Table,
    is_confirmed: bool,
    work: impl FnOnce(&Repair<'_>) -> Result<T>,
) -> Result<T> {
    let _lock = is_confirmed.then(|| repair::lock(table)).transpose()?;
    let (bar, threads) = (progress_bar(), cores());
    work(&Repair {
        table,
        is_confirmed,
        limits: MERGE_LIMITS,
        threads,
        on_progress: &|task, done, all| show_progress(&bar, task, done, all),
    })
}

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    BARS.add(bar.with_finish(ProgressFinish::AndClear))
}

fn show_progress(bar: &ProgressBar, task: &'static str, done: u64, all: u64) {
    bar.set_message(task);
    bar.set_length(all);
    bar.set_position(done);
}

fn records(amount: Amount) -> String {
    let about = if amount.is_estimate { "about " } else { "" };
    format!("{about}{}", counted(amount.records, "record"))
}

fn records_in_rows(amount: Amount) -> String {
    format!("{} in {}", records(amount), counted(amount.rows, "row"))
}
