//! Hydrant lands a stream in a rolled-up Delta Lake table, exactly once.
//!
//! One folder is one step, and imports only those listed before it.

mod error;
#[cfg(test)]
mod histories;
mod sync;
mod text;
mod vector;

mod value;

mod time;

mod expr;

mod filter;

mod spec;

mod storage;

mod spool;

mod plugin;

mod frame;

mod source;

mod parse;

mod row;

mod rollup;

mod table;

mod upkeep;

mod query;

mod ingest;

mod monitor;

mod propose;

mod reset;

mod conformance;

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
