//! Builds a plugin from its source, with the user's own tools: a crate with cargo, and any other by its `build.sh`.

mod cargo;
mod script;

use std::path::{Path, PathBuf};

use hydrant_base::error::{Error, Result};

/// Only cargo tells them apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Debug,
    Release,
}

/// The path itself, or the library that it builds if it is a folder.
pub fn library_at(path: &Path, profile: Profile) -> Result<PathBuf> {
    if path.is_dir() {
        build(path, None, profile)
    } else {
        Ok(path.into())
    }
}

/// `package` is a crate's name, or else the path within `folder` of a folder with a `build.sh`.
pub fn build(folder: &Path, package: Option<&str>, profile: Profile) -> Result<PathBuf> {
    let project = package.map_or(folder.into(), |package| folder.join(package));
    if project.join(script::NAME).is_file() && !project.join(cargo::MANIFEST).is_file() {
        script::build(&project)
    } else if folder.join(cargo::MANIFEST).is_file() {
        cargo::build(folder, package, profile)
    } else {
        Err(Error::usage(
            "it is neither a library nor a folder with a Cargo.toml or a build.sh",
        ))
    }
}
