//! Builds a crate with the user's own cargo.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hydrant_base::error::{Error, FailedAt, Result};
use serde_json::Value;

use super::Profile;

pub const MANIFEST: &str = "Cargo.toml";

pub fn build(folder: &Path, package: Option<&str>, profile: Profile) -> Result<PathBuf> {
    let location = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    tracing::info!(
        "building {} in {} with cargo, which runs its code",
        package.unwrap_or("the crate"),
        location.display()
    );
    // Not the cargo in $CARGO: the folder's own rust-toolchain.toml decides.
    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--lib", "--message-format=json-render-diagnostics"])
        .current_dir(folder);
    cargo
        .args(package.map(|package| format!("--package={package}")))
        .args((profile == Profile::Release).then_some("--release"));
    let output = cargo
        .stderr(Stdio::inherit())
        .output()
        .failed_at("cannot run cargo, which rustup installs")?;
    if !output.status.success() {
        return Err(Error::failed(
            "it does not build; cargo's messages are above",
        ));
    }
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(std::result::Result::ok);
    let mut libraries: Vec<PathBuf> = messages.filter_map(|message| cdylib_of(&message)).collect();
    // A package is built after all that it depends on.
    libraries.pop().ok_or_else(|| {
        Error::failed(
            "it builds no plugin; its Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
        )
    })
}

fn cdylib_of(message: &Value) -> Option<PathBuf> {
    message["target"]["crate_types"]
        .as_array()?
        .iter()
        .find(|kind| *kind == "cdylib")?;
    message["filenames"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str)
        .find(|file| file.ends_with(DLL_SUFFIX))
        .map(PathBuf::from)
}
