//! One version of the table, without its list of files. It follows the log one commit at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::actions::{self, Action, Domain, Metadata, Protocol};
use super::{Table, kernel, names};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_storage::Storage;

/// Of the table, and of every JSON object in it.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub version: u64,
    pub(crate) protocol: Protocol,
    pub(crate) metadata: Arc<Metadata>,
    pub(crate) domains: BTreeMap<String, Arc<str>>,
    /// The checksum of this version's commit.
    pub(crate) checksum: Option<u32>,
    /// The newest log checkpoint left the domains out, so they had to be found in older commits.
    pub(crate) has_bare_checkpoint: bool,
}

impl Snapshot {
    pub(crate) fn next_version(snapshot: Option<&Self>) -> u64 {
        snapshot.map_or(0, |snapshot| snapshot.version + 1)
    }

    /// The version that a commit makes of the one before.
    pub(crate) fn after(before: Option<&Self>, actions: Vec<Action>, bytes: &[u8]) -> Self {
        let (version, checksum) = (Self::next_version(before), Some(crc32fast::hash(bytes)));
        let mut snapshot = Self {
            version,
            checksum,
            ..before.cloned().unwrap_or_default()
        };
        for action in actions {
            match action {
                Action::Protocol(protocol) => snapshot.protocol = protocol,
                Action::MetaData(metadata) => snapshot.metadata = Arc::new(metadata),
                Action::DomainMetadata(Domain {
                    domain,
                    removed: true,
                    ..
                }) => drop(snapshot.domains.remove(&domain)),
                Action::DomainMetadata(Domain {
                    domain,
                    configuration,
                    ..
                }) => drop(snapshot.domains.insert(domain, configuration.into())),
                Action::CommitInfo(_) | Action::Add(_) | Action::Remove(_) | Action::Other(_) => {}
            }
        }
        snapshot
    }

    pub(crate) fn domain<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.domains
            .get(name)
            .map(|json| versioned(json.as_bytes()).map_err(|error| error.at(name)))
            .transpose()
    }
}

pub fn domain_action(name: String, content: &impl Serialize) -> Result<Action> {
    let configuration = serde_json::to_string(content).failed_at(&name)?;
    Ok(Action::DomainMetadata(Domain {
        domain: name,
        configuration,
        removed: false,
    }))
}

/// Reads a stored JSON object, unless a newer release wrote it.
pub fn versioned<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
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

impl Table {
    /// Brings a head up to date.
    pub(crate) fn refresh(&self, snapshot: &mut Option<Arc<Snapshot>>) -> Result<()> {
        let storage = &*self.storage;
        self.own_commits.check_settled(storage)?;
        if let Some(known) = snapshot {
            let mut newest = known.clone();
            while let Some(bytes) = storage.read(&names::commit(newest.version + 1))? {
                let actions = actions::decode(storage, newest.version + 1, &bytes)?;
                newest = Arc::new(Snapshot::after(Some(&newest), actions, &bytes));
            }
            // The next commit is also absent if it has expired, or if the table was deleted and made again.
            // Old commits expire in order, so while the known one is there, no later one has expired.
            if known.checksum.is_some() && known.checksum == checksum(storage, known.version)? {
                *known = newest;
                return Ok(());
            }
            self.own_commits.check_all(storage)?;
        }
        *snapshot = None;
        if has_log(storage)? {
            let loaded = kernel::load(storage)?;
            *snapshot = Some(Arc::new(Snapshot {
                checksum: checksum(storage, loaded.version)?,
                ..loaded
            }));
        }
        Ok(())
    }
}

fn checksum(storage: &dyn Storage, version: u64) -> Result<Option<u32>> {
    Ok(storage
        .read(&names::commit(version))?
        .map(|bytes| crc32fast::hash(&bytes)))
}

fn has_log(storage: &dyn Storage) -> Result<bool> {
    // The first two spare a long log from being listed.
    Ok(storage.exists(&names::commit(0))?
        || storage.exists(names::LAST_LOG_CHECKPOINT)?
        || storage
            .list(names::LOG)?
            .iter()
            .any(|file| file.name.starts_with(|c: char| c.is_ascii_digit())))
}
