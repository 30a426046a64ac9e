//! The folders in which plugins are looked for, in order.

use std::env::consts::{DLL_EXTENSION, DLL_PREFIX};
use std::path::PathBuf;

use hydrant_base::error::{Error, Result};

pub struct Folder {
    pub path: PathBuf,
    /// The executable's own folder may hold any number of unrelated libraries.
    name_prefix: String,
}

pub fn folders(named: &[PathBuf]) -> Result<Vec<Folder>> {
    if let Some(missing) = named.iter().find(|folder| !folder.is_dir()) {
        return Err(Error::usage(format!(
            "--plugin-dir {}: there is no such folder",
            missing.display()
        )));
    }
    let from_environment = std::env::var_os("HYDRANT_PLUGIN_DIR").unwrap_or_default();
    let from_environment =
        std::env::split_paths(&from_environment).filter(|path| !path.as_os_str().is_empty());
    let mut folders: Vec<_> = named
        .iter()
        .cloned()
        .chain(from_environment)
        .map(Folder::any_library)
        .collect();
    if let Some(beside) = std::env::current_exe()
        .ok()
        .and_then(|host| Some(host.parent()?.to_owned()))
    {
        folders.push(Folder::any_library(beside.join("plugins")));
        folders.push(Folder {
            path: beside,
            name_prefix: format!("{DLL_PREFIX}hydrant_"),
        });
    }
    folders.extend(user_folder().map(Folder::any_library));
    Ok(folders)
}

/// Where `plugins add` installs.
pub fn user_folder() -> Option<PathBuf> {
    Some(dirs::data_dir()?.join("hydrant/plugins"))
}

impl Folder {
    pub fn any_library(path: PathBuf) -> Self {
        Self {
            path,
            name_prefix: String::new(),
        }
    }

    /// In the order of their names. A folder that is not there has none.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(&self.path)
            .into_iter()
            .flatten()
            .flatten();
        let named_so = entries.filter(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with(&self.name_prefix)
        });
        let mut libraries: Vec<_> = named_so.map(|entry| entry.path()).collect();
        libraries.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == DLL_EXTENSION)
                && !path.is_dir()
        });
        libraries.sort();
        libraries
    }
}
