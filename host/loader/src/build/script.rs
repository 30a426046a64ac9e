//! Builds a plugin in any language: `sh build.sh FILE`, run in its folder, must write the library to `FILE`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hydrant_base::error::{Error, FailedAt, Result};

pub const NAME: &str = "build.sh";
const LIBRARY: &str = "libplugin.so";

pub fn build(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder).map_err(Error::failed)?;
    tracing::info!("building {} by running its {NAME}", folder.display());
    let target = folder.join("target");
    // Built aside and then renamed, so that another host never reads half a library, nor this one a stale one.
    let scratch = std::fs::create_dir_all(&target)
        .and_then(|()| tempfile::tempdir_in(&target))
        .failed_at(format!("cannot write to {}", target.display()))?;
    let (built, library) = (scratch.path().join(LIBRARY), target.join(LIBRARY));
    let mut shell = Command::new("sh");
    shell.arg(NAME).arg(&built).current_dir(&folder);
    // Standard input and output are the command's own.
    shell.stdin(Stdio::null()).stdout(std::io::stderr());
    if !shell.status().failed_at("cannot run sh")?.success() {
        return Err(Error::failed(format!(
            "it does not build; the messages of {NAME} are above"
        )));
    }
    std::fs::rename(&built, &library).failed_at(format!(
        "{NAME} wrote no library to the file that it was given"
    ))?;
    Ok(library)
}
