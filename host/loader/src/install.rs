//! Puts a library into the user's plugin folder, once it has passed its probe.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hydrant_base::error::{Error, FailedAt, Result};

use super::probe::CachedFailures;
use super::search::{self, Folder};
use super::{Image, Provider};

/// Returns the installed file and its types. An earlier version of the same plugin is replaced.
pub fn install(library: &Path) -> Result<(PathBuf, Vec<Provider>)> {
    let types = Provider::all(Image::read(library)?, CachedFailures::Retry)?;
    let providers = types
        .into_iter()
        .map(|(_, provider)| provider)
        .collect::<Result<Vec<_>>>()?;
    let first = providers
        .first()
        .ok_or_else(|| Error::failed("it provides no type"))?;
    let folder = search::user_folder()
        .ok_or_else(|| Error::failed("there is no data folder; set HOME or XDG_DATA_HOME"))?;
    let name = first
        .plugin
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let file = folder.join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"));

    for other in Folder::any_library(folder.clone())
        .libraries()
        .into_iter()
        .filter(|other| *other != file)
    {
        let types = Image::read(&other)
            .and_then(|image| Provider::all(image, CachedFailures::Trust))
            .unwrap_or_default();
        if let Some((name, _)) = types
            .iter()
            .find(|(name, _)| providers.iter().any(|provider| provider.info.name == *name))
        {
            return Err(Error::failed(format!(
                "{} already provides \"{name}\"; remove that file first",
                other.display()
            )));
        }
    }
    // A host that looks meanwhile sees the old file or the new one, never half of one.
    let write = || {
        std::fs::create_dir_all(&folder)?;
        let mut partial = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(&folder)?;
        partial.write_all(&first.image.bytes)?;
        partial.as_file().sync_all()?;
        std::io::Result::Ok(partial.persist(&file)?)
    };
    write().failed_at(format!("cannot write {}", file.display()))?;
    Ok((file, providers))
}
