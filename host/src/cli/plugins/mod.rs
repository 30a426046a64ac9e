//! `hydrant plugins`.

mod add;
mod describe;
mod list;
mod new;
mod remove;
mod test;

use std::path::PathBuf;

use clap::Subcommand;
use hydrant_base::error::Result;
use hydrant_loader::probe;

use super::Global;

#[derive(Subcommand)]
pub enum Command {
    /// List the types that specs can name, and the files that were skipped
    List,
    /// Show a type's library and its config
    Describe {
        #[arg(value_name = "TYPE")]
        name: String,
    },
    /// Install a plugin for this user, from a library, a crate or a git repository
    Add(add::Arguments),
    /// Uninstall a plugin that `add` has installed; tables keep their rows and positions
    Remove {
        /// A type that it provides, its own name, or its file's
        name: String,
    },
    /// Start a plugin: a project that builds, runs and passes `plugins test` as it is
    New(new::Arguments),
    /// Run the conformance kit, which crashes a plugin at every step to see that it loses nothing
    Test(Box<test::Arguments>),
    /// Calls a library as the conformance kit says, over standard input.
    #[command(hide = true)]
    Drive { library: PathBuf },
    /// Loads a library for the parent process, which then need not risk it.
    #[command(hide = true)]
    Probe {
        library: PathBuf,
        verdict_file: PathBuf,
    },
}

pub fn run(command: &Command, global: &Global) -> Result<()> {
    match command {
        Command::List => list::run(global),
        Command::Describe { name } => describe::run(name, global),
        Command::Add(arguments) => add::run(arguments, global),
        Command::Remove { name } => remove::run(name, global),
        Command::New(arguments) => new::run(arguments, global),
        Command::Test(arguments) => test::run(arguments, global),
        Command::Drive { library } => hydrant_loader::conformance::serve(library),
        Command::Probe {
            library,
            verdict_file,
        } => probe::answer(library, verdict_file),
    }
}
