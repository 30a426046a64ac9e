//! `hydrant plugins add`.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::text::printable;
use hydrant_loader::build::{self, Profile};
use hydrant_loader::install::{Downgrade, Installed, install};
use serde_json::json;

use crate::cli::Global;
use crate::cli::output::{print, print_json};

#[derive(Args)]
pub struct Arguments {
    /// A built library or a project's folder; with --git, a package's name or folder
    source: PathBuf,
    /// Clone this repository and build the package in it
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// Install it even if the installed version is newer
    #[arg(long)]
    yes: bool,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let source = &arguments.source;
    let downgrade = if arguments.yes {
        Downgrade::Allow
    } else {
        Downgrade::Refuse
    };
    let installed = match &arguments.git {
        None => build::library_at(source, Profile::Release)
            .and_then(|library| install(&library, downgrade)),
        Some(url) => {
            let checkout = tempfile::tempdir().failed_at("cannot make a temporary folder")?;
            clone(url, checkout.path())?;
            build::build(
                checkout.path(),
                Some(&source.to_string_lossy()),
                Profile::Release,
            )
            .and_then(|library| install(&library, downgrade))
        }
    };
    let (installed, replaced) = installed.map_err(|error| error.at(source.display()))?;
    let (file, names) = (&installed.file, installed.type_names());
    let catalog = global.catalog()?;
    // A registry speaks only for its own folder, and may be the one in the crate that was just built.
    for (name, provider) in names.iter().zip(&installed.types) {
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
    let (plugin, version) = installed.plugin().unwrap_or_default();
    let old_version = replaced
        .as_ref()
        .and_then(Installed::plugin)
        .map(|(_, version)| version);
    if global.json {
        return print_json(&json!({
            "file": file.to_string_lossy(),
            "types": names,
            "plugin": plugin,
            "version": version,
            "replacedVersion": old_version,
        }));
    }
    let replacing = old_version
        .map(|old| format!(" in place of {old}"))
        .unwrap_or_default();
    print(&printable(&format!(
        "Installed {plugin} {version}{replacing} as {}, which provides: {}",
        file.display(),
        names.join(", ")
    )))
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
