//! `hydrant plugins add`.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_loader::cargo::{self, Profile};
use hydrant_loader::install::install;
use serde_json::json;

use crate::cli::Global;
use crate::cli::output::{print, print_json};

#[derive(Args)]
pub struct Arguments {
    /// A built library or a crate's folder; with --git, a package's name
    source: PathBuf,
    /// Clone this repository and build the package in it
    #[arg(long, value_name = "URL")]
    git: Option<String>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let source = &arguments.source;
    let installed = match &arguments.git {
        None => cargo::library_at(source, Profile::Release).and_then(|library| install(&library)),
        Some(url) => {
            let checkout = tempfile::tempdir().failed_at("cannot make a temporary folder")?;
            clone(url, checkout.path())?;
            cargo::build(
                checkout.path(),
                Some(&source.to_string_lossy()),
                Profile::Release,
            )
            .and_then(|library| install(&library))
        }
    };
    let (file, providers) = installed.map_err(|error| error.at(source.display()))?;
    let names: Vec<_> = providers
        .iter()
        .map(|provider| provider.info.name.as_str())
        .collect();
    let catalog = global.catalog()?;
    // A registry speaks only for its own folder, and may be the one in the crate that was just built.
    for (name, provider) in names.iter().zip(&providers) {
        if !catalog.is_registered(name)
            && let Ok(first) = catalog.resolve(name)
            && first.image.sha256 != provider.image.sha256
        {
            tracing::warn!(
                "\"{name}\" is still taken from {}, which is searched first",
                first.image.path.display()
            );
        }
    }
    if global.json {
        return print_json(&json!({"file": file.to_string_lossy(), "types": names}));
    }
    print(&format!(
        "Installed {}, which provides: {}",
        file.display(),
        names.join(", ")
    ))
}

fn clone(url: &str, folder: &Path) -> Result<()> {
    let status = Command::new("git")
        .args(["clone", "--quiet", "--depth=1", "--", url])
        .arg(folder)
        .status()
        .failed_at("cannot run git")?;
    // The URL may hold a password, so it is not repeated.
    if status.success() {
        Ok(())
    } else {
        Err(Error::failed(
            "the repository could not be cloned; git's message is above",
        ))
    }
}
