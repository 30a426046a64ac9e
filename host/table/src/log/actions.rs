//! The lines of a Delta commit, as far as Hydrant writes or reads them.

use std::collections::BTreeMap;

use hydrant_base::error::{FailedAt, Result};
use hydrant_values::time::Millis;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The fields of a stored object that this release does not know, and writes back as they are.
pub type Unknown = Map<String, Value>;

#[derive(Serialize, Deserialize, Clone, Debug)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    CommitInfo(Value),
    Protocol(Protocol),
    MetaData(Metadata),
    DomainMetadata(Domain),
    Add(Add),
    Remove(Remove),
    /// What other engines write besides, such as `txn`.
    #[serde(untagged)]
    Other(Unknown),
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub schema_string: String,
    #[serde(default)]
    pub partition_columns: Vec<String>,
    #[serde(default)]
    pub configuration: BTreeMap<String, String>,
    #[serde(flatten)]
    pub rest: Unknown,
}

#[derive(Serialize, Deserialize, Clone, Debug)]
pub struct Domain {
    pub domain: String,
    pub configuration: String,
    pub removed: bool,
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Add {
    pub path: String,
    pub partition_values: Unknown,
    pub size: u64,
    pub modification_time: Millis,
    pub data_change: bool,
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Tags>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

pub type Tags = BTreeMap<String, Option<String>>;

/// Where another engine has noted which of a file's rows it deleted.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<i32>,
    pub size_in_bytes: i32,
    pub cardinality: u64,
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Remove {
    pub path: String,
    pub deletion_timestamp: Option<Millis>,
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<Unknown>,
    pub size: Option<u64>,
    /// Part of the file's identity: without it, nothing is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

impl Action {
    /// Sets a metadata domain to an object's JSON.
    pub fn set_domain(name: &str, content: &impl Serialize) -> Result<Self> {
        Ok(Self::DomainMetadata(Domain {
            domain: name.into(),
            configuration: serde_json::to_string(content).failed_at(name)?,
            removed: false,
        }))
    }
}

impl Add {
    pub(crate) fn removal(&self, data_change: bool) -> Action {
        Action::Remove(Remove {
            path: self.path.clone(),
            deletion_timestamp: Some(hydrant_values::time::now()),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(Unknown::new()),
            size: Some(self.size),
            deletion_vector: self.deletion_vector.clone(),
        })
    }
}

pub fn encode(actions: &[Action]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut bytes, action).failed_at("cannot encode a commit")?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}
