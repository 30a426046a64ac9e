//! The specs that have written to the table, each stored once under its hash.

use hydrant_base::error::{Error, Result};
use hydrant_storage::Storage;

use crate::log::StoredCommit;
use crate::{Table, names};

pub struct StoredSpec {
    pub hash: String,
    /// JSON, without secrets.
    pub text: String,
}

impl StoredSpec {
    /// The one that wrote a version.
    pub fn of_version(table: &Table, version: u64) -> Result<Self> {
        let storage = &*table.storage;
        let missing = |problem: &str| {
            Error::usage(format!("version {version} {problem}")).at(table.location())
        };
        let commit = StoredCommit::read_with_retries(storage, version)?
            .ok_or_else(|| missing("is not in the log"))?;
        let hash = commit.own_info()["specHash"]
            .as_str()
            .filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit()));
        let hash = hash.ok_or_else(|| missing("was not written by a spec"))?;
        let text = storage.read(&names::spec(hash))?;
        let text = text.ok_or_else(|| {
            missing(&format!(
                "was written by the spec {hash}, before specs were stored"
            ))
        })?;
        Ok(Self {
            hash: hash.into(),
            text: String::from_utf8_lossy(&text).into(),
        })
    }

    pub(crate) fn store(&self, storage: &dyn Storage) -> Result<()> {
        let name = names::spec(&self.hash);
        if storage.backoff().retry(|| storage.exists(&name))? {
            return Ok(());
        }
        storage.create_unique(&name, self.text.clone().into())
    }
}
