//! The version of Hydrant's own stored formats.

use hydrant_base::error::{Error, FailedAt, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Of the table, and of every JSON object in it.
pub const FORMAT_VERSION: u32 = 1;

/// Reads a stored JSON object, unless a newer release wrote it.
pub fn parse_versioned<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_slice(json).failed_at("it is damaged")?;
    if version > FORMAT_VERSION {
        return Err(too_new(version));
    }
    serde_json::from_slice(json).failed_at("it is damaged")
}

pub fn too_new(version: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "it has format version {version}, and this release knows up to {FORMAT_VERSION}; upgrade Hydrant"
    ))
}
