//! Hydrant lands a stream in a rolled-up Delta Lake table, exactly once.

mod assignments;
mod cli;
mod format_plugins;
#[cfg(test)]
mod histories;
mod http;
mod ingest;
mod lookups;
mod monitor;
mod propose;
mod query;
mod replace_intervals;
mod reset;
mod source;
mod source_check;
mod stored_fields;
mod stored_spec;
mod table_requests;

fn main() -> std::process::ExitCode {
    cli::main()
}
