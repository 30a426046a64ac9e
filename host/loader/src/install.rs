//! Puts a library into the user's plugin folder once it has passed its probe, and takes one out.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::text::printable;

use super::probe::CachedFailures;
use super::search::{self, Folder};
use super::{Image, Provider};

/// A file in the user's folder.
pub struct Installed {
    pub file: PathBuf,
    /// None if it does not load.
    pub types: Vec<Provider>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Downgrade {
    Allow,
    Refuse,
}

impl Installed {
    /// The plugin's name and version.
    pub fn plugin(&self) -> Option<(&str, &str)> {
        self.types.first().map(|it| (&*it.plugin, &*it.version))
    }

    pub fn type_names(&self) -> Vec<&str> {
        self.types.iter().map(|it| it.info.name.as_str()).collect()
    }

    fn is_named(&self, name: &str) -> bool {
        self.file.file_name().is_some_and(|file| file == name)
            || self.plugin().is_some_and(|(plugin, _)| plugin == name)
            || self.type_names().contains(&name)
    }
}

/// Returns what is installed now, and the other version of the same plugin that it has replaced.
pub fn install(library: &Path, downgrade: Downgrade) -> Result<(Installed, Option<Installed>)> {
    let types = Provider::all(Image::read(library)?, CachedFailures::Retry)?;
    let types = types
        .into_iter()
        .map(|(_, provider)| provider)
        .collect::<Result<Vec<_>>>()?;
    let new = types
        .first()
        .ok_or_else(|| Error::failed("it provides no type"))?;
    let folder = user_folder()?;
    let name = new
        .plugin
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let file = folder.join(format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"));

    let (mut same, others): (Vec<_>, Vec<_>) =
        installed_in(&folder).partition(|it| it.file == file);
    for other in others {
        if let Some(rival) = types
            .iter()
            .find(|it| other.type_names().contains(&it.info.name.as_str()))
        {
            let (file, name) = (other.file.display(), &rival.info.name);
            return Err(Error::failed(format!(
                "{file} already provides \"{name}\"; run `hydrant plugins remove {name}` first"
            )));
        }
    }
    let replaced = same.pop();
    if let Some(old) = replaced.as_ref().and_then(|it| it.types.first())
        && downgrade == Downgrade::Refuse
        && old
            .semantic_version()
            .zip(new.semantic_version())
            .is_some_and(|(old, new)| old.cmp_precedence(&new).is_gt())
    {
        return Err(Error::usage(printable(&format!(
            "{} {} is installed, and {} is older, so it may not read the positions that were stored since; add --yes to install it",
            old.plugin, old.version, new.version
        ))));
    }
    // A host that looks meanwhile sees the old file or the new one, never half of one.
    let write = || {
        std::fs::create_dir_all(&folder)?;
        let mut partial = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(&folder)?;
        partial.write_all(&new.image.bytes)?;
        partial.as_file().sync_all()?;
        std::io::Result::Ok(partial.persist(&file)?)
    };
    write().failed_at(format!("cannot write {}", file.display()))?;
    Ok((Installed { file, types }, replaced))
}

/// By the name of a type, of the plugin or of the file. `None` if the user's folder has no such library.
pub fn remove(name: &str) -> Result<Option<Installed>> {
    let mut named = Vec::from_iter(installed_in(&user_folder()?).filter(|it| it.is_named(name)));
    if named.len() > 1 {
        let files = named
            .iter()
            .filter_map(|it| Some(it.file.file_name()?.to_string_lossy()));
        return Err(Error::usage(printable(&format!(
            "name one of these files: {}",
            Vec::from_iter(files).join(", ")
        ))));
    }
    let Some(removed) = named.pop() else {
        return Ok(None);
    };
    std::fs::remove_file(&removed.file)
        .failed_at(format!("cannot remove {}", removed.file.display()))?;
    Ok(Some(removed))
}

fn user_folder() -> Result<PathBuf> {
    search::user_folder()
        .ok_or_else(|| Error::failed("there is no data folder; set HOME or XDG_DATA_HOME"))
}

fn installed_in(folder: &Path) -> impl Iterator<Item = Installed> {
    Folder::any_library(folder.into())
        .libraries()
        .into_iter()
        .map(|file| {
            let types =
                Image::read(&file).and_then(|image| Provider::all(image, CachedFailures::Trust));
            let types = types
                .into_iter()
                .flatten()
                .filter_map(|(_, provider)| provider.ok());
            Installed {
                file,
                types: types.collect(),
            }
        })
}
