//! Hydrant lands a stream in a rolled-up Delta Lake table, exactly once.

mod cli;
#[cfg(test)]
mod histories;
mod http;
mod ingest;
mod monitor;
mod propose;
mod query;
mod reset;
mod source;

fn main() -> std::process::ExitCode {
    cli::main()
}
