//! `registry.json` binds a type's name to one library, to pin it or to give it another name.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::search::Folder;
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Registry {
    pub file: PathBuf,
    pub types: BTreeMap<String, Entry>,
}

/// An unknown key is an error, since a misspelt `sha256` would pin nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub library: String,
    /// The library's own name for the type, if that differs.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub sha256: Option<String>,
}

#[derive(Deserialize)]
struct Contents {
    types: BTreeMap<String, Entry>,
}

impl Registry {
    /// Reads the named file, or else the working directory's if there is one.
    pub fn read(named: Option<&Path>) -> Result<Self> {
        let file = named.unwrap_or(Path::new("registry.json")).to_owned();
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => return Ok(Self::default()),
            other => other.map_err(|error| Error::usage(error).at(file.display()))?,
        };
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let contents: Contents = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
            .map_err(|error| Error::usage(error).at(file.display()))?;
        Ok(Self { file, types: contents.types })
    }

    /// A path is relative to the registry. A bare name is looked for in the search folders.
    pub fn locate(&self, entry: &Entry, folders: &[Folder]) -> Option<PathBuf> {
        let name = &entry.library;
        if name.contains('/') || name == "." || name.ends_with(DLL_SUFFIX) {
            return Some(self.file.parent().unwrap_or(Path::new("")).join(name));
        }
        let file_name = format!("{DLL_PREFIX}{name}{DLL_SUFFIX}");
        folders.iter().map(|folder| folder.path.join(&file_name)).find(|path| path.exists())
    }
}

/// For a type in the registry that Hydrant ships with: a line that says how to get its plugin.
pub fn how_to_get(name: &str) -> Option<String> {
    let own: Contents = serde_json::from_str(include_str!("../../../registry.json")).ok()?;
    let package = own.types.get(name)?.library.replace('_', "-");
    Some(format!(
        "\n  to get it: hydrant plugins add --git URL {package}, with the URL of Hydrant's repository\
         \n  or in a checkout: cargo build --release --package {package}"
    ))
}
