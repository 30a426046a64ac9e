//! `hydrant completions` and `hydrant manual`, which follow from the command line's own definition.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use hydrant_base::error::{FailedAt, Result};

use super::Cli;
use super::output::write;

pub fn print_completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hydrant", &mut script);
    write(&String::from_utf8_lossy(&script))
}

pub fn write_manual(folder: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.failed_at(folder.display())
}
