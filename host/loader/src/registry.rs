//! `registry.json` binds a type's name to one library, to pin it or to give it another name.
//!
//! One that merely lies in the working directory may be a stranger's, so it only adds types, or chooses among
//! installed libraries.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};

use hydrant_base::error::{Error, Result};
use hydrant_base::text::printable;
use semver::VersionReq;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Provider;
use super::search::Folder;

#[derive(Default)]
pub struct Registry {
    pub file: PathBuf,
    pub types: BTreeMap<String, Entry>,
    /// Whether the user asked for it with `--registry`.
    pub is_named: bool,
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
    #[serde(default, deserialize_with = "requirement")]
    version: Option<VersionReq>,
}

fn requirement<'de, D: Deserializer<'de>>(
    input: D,
) -> std::result::Result<Option<VersionReq>, D::Error> {
    let unreadable = |error| {
        serde::de::Error::custom(format!(
            "{error}; write it like \"1.2\", \"=1.2.3\" or \">=1.2, <3\""
        ))
    };
    String::deserialize(input)?
        .parse()
        .map(Some)
        .map_err(unreadable)
}

#[derive(Deserialize)]
struct Contents {
    types: BTreeMap<String, Entry>,
}

impl Entry {
    pub fn check_version(&self, provider: &Provider) -> Result<()> {
        match &self.version {
            Some(required)
                if !provider
                    .semantic_version()
                    .is_some_and(|it| required.matches(&it)) =>
            {
                let found = printable(&provider.version);
                Err(Error::usage(format!(
                    "its version is {found}, and the registry requires {required}"
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn is_path(&self) -> bool {
        self.library.contains('/') || self.library == "." || self.library.ends_with(DLL_SUFFIX)
    }
}

impl Registry {
    /// Reads the named file, or else the working directory's if there is one and it is Hydrant's.
    pub fn read(named: Option<&Path>, built_in: &[String]) -> Result<Self> {
        let file = named.unwrap_or(Path::new("registry.json")).to_owned();
        let is_named = named.is_some();
        if !is_named && !file.is_file() {
            return Ok(Self::default());
        }
        let bytes = match std::fs::read(&file) {
            Err(error) if !is_named => {
                tracing::warn!("{} is ignored: {error}", file.display());
                return Ok(Self::default());
            }
            other => other.map_err(|error| Error::usage(error).at(file.display()))?,
        };
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if !is_named && !is_hydrant_registry(&text) {
            return Ok(Self::default());
        }
        let contents: Contents =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
                .map_err(|error| Error::usage(error).at(file.display()))?;
        let mut registry = Self {
            file,
            types: contents.types,
            is_named,
        };
        for name in built_in {
            if !is_named && registry.types.remove(name).is_some() {
                tracing::warn!(
                    "{}: {}",
                    registry.file.display(),
                    registry.cannot_rebind(name, "built in")
                );
            }
        }
        Ok(registry)
    }

    /// Why an entry is ignored.
    pub fn cannot_rebind(&self, name: &str, status: &str) -> String {
        format!(
            "types.{name} is ignored, as that type is {status}; to use it, add --registry {}",
            self.file.display()
        )
    }

    /// A path is relative to the registry. A bare name is looked for in the search folders.
    pub fn locate(&self, entry: &Entry, folders: &[Folder]) -> Option<PathBuf> {
        let name = &entry.library;
        if entry.is_path() {
            return Some(self.file.parent().unwrap_or(Path::new("")).join(name));
        }
        let file_name = format!("{DLL_PREFIX}{name}{DLL_SUFFIX}");
        folders
            .iter()
            .map(|folder| folder.path.join(&file_name))
            .find(|path| path.exists())
    }
}

/// Other tools use the same file name. A mistake in one of ours must still be reported, or a pin would be dropped unseen.
fn is_hydrant_registry(text: &str) -> bool {
    let Ok(contents) = serde_json::from_str::<Value>(text) else {
        return text.contains("\"types\"") && text.contains("\"library\"");
    };
    let mut entries = contents["types"]
        .as_object()
        .into_iter()
        .flat_map(|types| types.values());
    entries.any(|entry| entry["library"].is_string() || entry["sha256"].is_string())
}

/// For a type in the registry that Hydrant ships with: a line that says how to get its plugin.
pub fn how_to_get(name: &str) -> Option<String> {
    let own: Contents = serde_json::from_str(include_str!("../../../registry.json")).ok()?;
    let package = own.types.get(name)?.library.replace('_', "-");
    Some(format!(
        "\n  to get it: hydrant plugins add --git URL {package}, with the URL of Hydrant's repository\
         \n  or in a checkout: cargo build --release --package hydrant --package {package}"
    ))
}
