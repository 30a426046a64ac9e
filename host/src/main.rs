//! Hydrant lands a stream in a rolled-up Delta Lake table, exactly once.

mod admission;
mod cli;
#[cfg(test)]
mod histories;
mod ingest;
mod intervals;
mod monitor;
mod propose;
mod query;
mod reset;
mod source;
mod table_requests;

fn main() -> std::process::ExitCode {
    cli::main()
}
