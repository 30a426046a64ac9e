//! `hydrant view`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hydrant_base::error::Result;
use hydrant_engine::aggregators::Dialect;
use hydrant_values::time::Zone;

use super::query::print_sql;
use super::{Global, find_table, readable_snapshot};
use crate::query::TableVersion;
use crate::view;

#[derive(Args)]
pub struct Arguments {
    /// The table's name, folder or URL
    table: PathBuf,
    /// Whose SQL to print
    #[arg(long, value_enum, default_value_t = Engine::Duckdb)]
    engine: Engine,
    /// The zone of the column __local_time [default: the table's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = Zone::parse)]
    time_zone: Option<Zone>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Duckdb,
    Spark,
    Clickhouse,
    Trino,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = find_table(&arguments.table)?;
    let snapshot = readable_snapshot(&table)?;
    let table = TableVersion::new(table.into(), snapshot, Vec::new())?;
    let dialect = match arguments.engine {
        Engine::Duckdb => Dialect::DuckDb,
        Engine::Spark => Dialect::Spark,
        Engine::Clickhouse => Dialect::ClickHouse,
        Engine::Trino => Dialect::Trino,
    };
    let zone = arguments.time_zone.unwrap_or(table.definition.zone());
    print_sql(&view::statement(&table, dialect, zone)?, global)
}
