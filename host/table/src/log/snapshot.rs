//! One version of the table, without its list of files.

use std::collections::BTreeMap;
use std::sync::Arc;

use hydrant_base::error::Result;
use serde::de::DeserializeOwned;

use super::actions::{Action, Metadata, Protocol};
use super::format::parse_versioned;
use super::properties::Properties;
use super::{StoredCommit, domains};
use crate::{Column, Definition, Schema, SourceState};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub version: u64,
    pub(crate) protocol: Protocol,
    pub(crate) metadata: Arc<Metadata>,
    /// The JSON text of each metadata domain.
    pub(crate) domains: BTreeMap<String, Arc<str>>,
    /// The checksum of this version's commit.
    pub(crate) checksum: Option<u32>,
    /// The newest log checkpoint left the domains out, so they had to be found in older commits.
    pub(crate) has_bare_checkpoint: bool,
}

impl Snapshot {
    pub fn columns(&self) -> Result<Vec<Column>> {
        Schema::of(self)?.columns()
    }

    /// The version that a commit makes of the one before.
    pub(crate) fn after(before: Option<&Self>, commit: StoredCommit) -> Self {
        let mut snapshot = Self {
            version: commit.version,
            checksum: Some(commit.checksum),
            ..before.cloned().unwrap_or_default()
        };
        for action in commit.actions {
            match action {
                Action::Protocol(protocol) => snapshot.protocol = protocol,
                Action::MetaData(metadata) => snapshot.metadata = Arc::new(metadata),
                Action::DomainMetadata(change) if change.removed => {
                    snapshot.domains.remove(&change.domain);
                }
                Action::DomainMetadata(change) => {
                    snapshot
                        .domains
                        .insert(change.domain, change.configuration.into());
                }
                Action::CommitInfo(_) | Action::Add(_) | Action::Remove(_) | Action::Other(_) => {}
            }
        }
        snapshot
    }

    /// Fails unless Hydrant can read the table's rows.
    pub fn definition(&self) -> Result<Definition> {
        Definition::of_readable(self)
    }

    pub fn properties(&self) -> Properties<'_> {
        Properties::new(&self.metadata.configuration)
    }

    pub fn source(&self, id: &str) -> Result<Option<SourceState>> {
        SourceState::read(self, id)
    }

    /// By their ids.
    pub fn sources(&self) -> Result<BTreeMap<String, SourceState>> {
        SourceState::read_all(self)
    }

    /// Whether another engine's log checkpoint has dropped sources' positions for good.
    pub fn has_lost_positions(&self) -> bool {
        self.domains.contains_key(domains::LOST_POSITIONS)
    }

    pub(crate) fn domain<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.domains
            .get(name)
            .map(|json| parse_versioned(json.as_bytes()).map_err(|error| error.at(name)))
            .transpose()
    }
}
