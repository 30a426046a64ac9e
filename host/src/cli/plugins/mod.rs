//! `hydrant plugins`.

mod describe;
mod list;

use std::path::PathBuf;

use clap::Subcommand;

use super::Global;
use crate::error::Result;
use crate::plugin::probe;

#[derive(Subcommand)]
pub enum Command {
    /// List the types that specs can name, and the files that were skipped
    List,
    /// Show a type's library and its config
    Describe {
        #[arg(value_name = "TYPE")]
        name: String,
    },
    /// Loads a library for the parent process, which then need not risk it.
    #[command(hide = true)]
    Probe { library: PathBuf, verdict_file: PathBuf },
}

pub fn run(command: &Command, global: &Global) -> Result<()> {
    match command {
        Command::List => list::run(global),
        Command::Describe { name } => describe::run(name, global),
        Command::Probe { library, verdict_file } => probe::answer(library, verdict_file),
    }
}
