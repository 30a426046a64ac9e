//! The command line, one file a command. Results go to standard output; logs and progress to standard error.

mod chart;
mod check;
mod compact;
mod completions;
mod history;
mod init;
mod jobs;
mod logging;
mod output;
mod plugins;
mod query;
mod rejects;
mod repair;
mod reset;
mod run;
mod run_report;
mod sample;
mod serve;
mod signals;
mod status;
mod vacuum;
mod view;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand};
use hydrant_base::error::Result;
use hydrant_base::sync::catch_panic;
use hydrant_loader::Catalog;
use hydrant_spec::{DEFAULT_TUNING, is_data_source};
use hydrant_storage::Store;
use hydrant_table::{MergeLimits, Snapshot, Table};

use crate::data_folder::DEFAULT_DATA_DIR;

const EXIT_STATUSES: &str =
    "Exit status: 0 done, 1 failed, 2 wrong usage or spec, 3 another host owns the source.";

/// For the commands that merge files without a spec.
const MERGE_LIMITS: MergeLimits<'static> = MergeLimits {
    max_rows: DEFAULT_TUNING.max_rows_per_file,
    max_bytes: DEFAULT_TUNING.max_bytes_in_memory / 2,
    stop: &|| Ok(()),
};

/// Lands streams in rolled-up Delta Lake tables, exactly once.
#[derive(Parser)]
#[command(name = "hydrant", version, long_version = long_version(), after_help = EXIT_STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Global {
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Look for plugins in this folder first; may be repeated
    #[arg(long, global = true, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// The file that binds type names to libraries [default: ./registry.json]
    #[arg(long, global = true, value_name = "FILE")]
    registry: Option<PathBuf>,
    /// Log every commit, and what plugins log for debugging
    #[arg(long, short, global = true)]
    verbose: bool,
    /// How log lines are written
    #[arg(
        long,
        global = true,
        value_enum,
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Ingest what a spec describes, until its source ends or you stop it
    Run(run::Arguments),
    /// Print a spec that is proposed from some data
    Init(init::Arguments),
    /// Check a spec, and store nothing
    Check(check::Arguments),
    /// Show a spec's first records beside the rows that they give, and store nothing
    Sample(sample::Arguments),
    /// Show a table's rows, rolled up again
    Query(Box<query::Arguments>),
    /// Serve a console, and answer Druid's native queries
    Serve(serve::Arguments),
    /// Print a view through which another engine reads a table rightly
    View(view::Arguments),
    /// Show a table's sources, positions, counters and segments, or list a folder's tables
    Status(status::Arguments),
    /// Show the records that were not stored whole
    Rejects(rejects::Arguments),
    /// Show a table's commits, newest first
    History(history::Arguments),
    /// Take rows, positions and rejects back to an earlier version. It needs --yes
    Rollback(repair::rollback::Arguments),
    /// Store the rejects that a corrected spec can read
    Replay(repair::replay::Arguments),
    /// Remove the rows that match. It needs --yes
    Delete(repair::delete::Arguments),
    /// Change stored dimensions and metrics by expression. It needs --yes
    Rewrite(repair::rewrite::Arguments),
    /// Bring a table to a spec that `run` refuses. It needs --yes
    Migrate(repair::migrate::Arguments),
    /// Move a source's position. It shows what it would do, and needs --yes
    Reset(reset::Arguments),
    /// Merge each segment's files, so that a key is one row
    Compact(compact::Arguments),
    /// Delete the files that the table no longer needs
    Vacuum(vacuum::Arguments),
    /// Find, install, create and test plugins
    #[command(subcommand)]
    Plugins(plugins::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    Manual { folder: PathBuf },
}

impl Global {
    fn catalog(&self) -> Result<Catalog> {
        Catalog::new(
            &self.plugin_dir,
            self.registry.as_deref(),
            crate::source::built_in_names(),
        )
    }
}

fn long_version() -> &'static str {
    format!(
        "{} ({})",
        env!("CARGO_PKG_VERSION"),
        hydrant_values::time::zone_rules()
    )
    .leak()
}

fn open_table(path: &Path) -> Result<Table> {
    Ok(Table::new(Arc::new(Store::open(path)?)))
}

/// A name alone means the table in the default data folder, unless there is one by that path.
fn find_table(given: &Path) -> Result<Table> {
    let (table, in_default) = (open_table(given)?, Path::new(DEFAULT_DATA_DIR).join(given));
    if given.to_str().is_some_and(is_data_source)
        && in_default.is_dir()
        && table.try_snapshot()?.is_none()
    {
        return open_table(&in_default);
    }
    Ok(table)
}

/// The newest version, unless Hydrant cannot read the table's rows.
fn readable_snapshot(table: &Table) -> Result<Arc<Snapshot>> {
    let snapshot = table.snapshot()?;
    snapshot
        .definition()
        .map_err(|error| error.at(table.location()))?;
    Ok(snapshot)
}

pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    logging::start(global.verbose, global.log_format);
    let outcome = catch_panic(|| match command {
        Command::Run(arguments) => run::run(&arguments, &global),
        Command::Check(arguments) => check::run(&arguments, &global),
        Command::Init(arguments) => init::run(&arguments, &global),
        Command::Sample(arguments) => sample::run(&arguments, &global),
        Command::Query(arguments) => query::run(&arguments, &global),
        Command::Serve(arguments) => serve::run(&arguments, &global),
        Command::View(arguments) => view::run(&arguments, &global),
        Command::Status(arguments) => status::run(&arguments, &global),
        Command::Rejects(arguments) => rejects::run(&arguments, &global),
        Command::History(arguments) => history::run(&arguments, &global),
        Command::Rollback(arguments) => repair::rollback::run(&arguments, &global),
        Command::Replay(arguments) => repair::replay::run(&arguments, &global),
        Command::Delete(arguments) => repair::delete::run(&arguments, &global),
        Command::Rewrite(arguments) => repair::rewrite::run(&arguments, &global),
        Command::Migrate(arguments) => repair::migrate::run(&arguments, &global),
        Command::Reset(arguments) => reset::run(&arguments, &global),
        Command::Compact(arguments) => compact::run(&arguments, &global),
        Command::Vacuum(arguments) => vacuum::run(&arguments, &global),
        Command::Plugins(command) => plugins::run(&command, &global),
        Command::Completions { shell } => completions::print_completions(shell),
        Command::Manual { folder } => completions::write_manual(&folder),
    });
    outcome.map_or_else(
        |error| {
            tracing::error!("{error}");
            error.exit_status().into()
        },
        |()| ExitCode::SUCCESS,
    )
}
