//! What the table stores of one source, in a Delta metadata domain of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Snapshot;
use super::actions::{Action, Unknown};
use super::checkpoint::StoredCheckpoint;
use super::exclusive::Tenure;
use super::snapshot::domain_action;
use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::secrets;
use hydrant_values::time::Millis;

const DOMAIN_PREFIX: &str = "hydrant.source.";

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceState {
    pub(crate) version: u32,
    #[serde(rename = "type")]
    pub type_name: String,
    pub identity: Option<String>,
    /// Counts the hosts that have claimed the source.
    pub epoch: u64,
    /// Names the last of them. Two that start at once write the same epoch.
    pub(crate) run_id: String,
    /// Counts the source's commits.
    pub sequence: u64,
    pub committed_at: Option<Millis>,
    pub(crate) checkpoint: StoredCheckpoint,
    /// `None` if the source has never had a spool.
    pub spool_floor: Option<u64>,
    /// How many bytes of records it has given, which numbers its records for firsts and lasts.
    pub bytes_read: u64,
    pub counters: StoredCounters,
    /// Reject files that are committed, and may not have their final copy yet.
    pub(crate) pending_rejects: Vec<String>,
    pub(crate) exclusive: BTreeMap<String, Tenure>,
    #[serde(flatten)]
    pub(crate) rest: Unknown,
}

#[derive(Serialize, Deserialize, Clone, Debug, Default)]
pub struct StoredCounters {
    #[serde(flatten)]
    pub records: Counters,
    #[serde(flatten)]
    rest: Unknown,
}

impl SourceState {
    pub(crate) fn of_kind(info: &SourceInfo) -> Self {
        Self {
            type_name: info.type_name.clone(),
            identity: info.identity.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn has_positions(&self) -> bool {
        !self.checkpoint.is_empty() || self.spool_floor.is_some()
    }

    pub(crate) fn to_action(&self, id: &str) -> Result<Action> {
        domain_action(format!("{DOMAIN_PREFIX}{id}"), self)
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.type_name == other.type_name && self.identity == other.identity
    }

    /// `kafka (orders)`.
    pub fn kind(&self) -> String {
        self.identity
            .as_ref()
            .map_or(self.type_name.clone(), |identity| {
                format!("{} ({identity})", self.type_name)
            })
    }
}

impl Snapshot {
    pub fn source(&self, id: &str) -> Result<Option<SourceState>> {
        let state: Option<SourceState> = self.domain(&format!("{DOMAIN_PREFIX}{id}"))?;
        // A stored identity may hold a password that is masked in the plugin's.
        Ok(state.map(|state| SourceState {
            identity: state.identity.as_deref().map(secrets::mask_urls),
            ..state
        }))
    }

    /// By their ids.
    pub fn sources(&self) -> Result<BTreeMap<String, SourceState>> {
        let ids = self
            .domains
            .keys()
            .filter_map(|domain| domain.strip_prefix(DOMAIN_PREFIX));
        ids.map(|id| Ok((id.into(), self.source(id)?.unwrap_or_default())))
            .collect()
    }

    /// The other sources of the same type and identity.
    pub(crate) fn siblings(
        &self,
        id: &str,
        own: &SourceState,
    ) -> Result<BTreeMap<String, SourceState>> {
        let mut sources = self.sources()?;
        sources.retain(|other, state| other != id && state.is_like(own));
        Ok(sources)
    }
}

/// What the table must know of a source.
#[derive(Clone, Debug, Default)]
pub struct SourceInfo {
    /// The plugin's own name for the type, whatever the registry calls it.
    pub type_name: String,
    pub identity: Option<String>,
    pub is_finite: bool,
    pub needs_spool: bool,
    /// Its positions say what was read and not where to go on, so a replace is given them too, and adds to them.
    pub has_ledger: bool,
}
