//! What a source's host and the table tell each other.

use std::collections::{BTreeMap, BTreeSet};

use hydrant_base::reject::Counters;
use hydrant_values::time::Millis;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{DataFile, SegmentChange, StoredSpec, Tier};

/// A source's positions, by key. Only the source knows what they mean.
pub type Checkpoint = BTreeMap<String, Value>;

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
    /// The name and the version of the plugin that provides it.
    pub plugin: Option<(String, String)>,
}

/// Who claims a source.
pub struct Claimant {
    pub id: String,
    pub info: SourceInfo,
    /// It reads its source from the start, and replaces stored rows.
    pub is_replace: bool,
    /// `None` for a reset.
    pub spec: Option<StoredSpec>,
    pub settings: RunSettings,
}

/// What a job's spec says that commands without one must know. The table has those of each source's last run.
#[derive(Serialize, Deserialize, Clone, Debug, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct RunSettings {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub plugins: PluginVersions,
    /// The metric that counts all records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count_column: Option<String>,
    /// How long pushed input stays in the spool after it is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spool_retention: Option<Millis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
}

/// Of the plugins that a job runs, by their names.
pub type PluginVersions = BTreeMap<String, String>;

impl Claimant {
    /// A replace has no use for a stream's positions.
    pub(super) fn keeps_positions(&self) -> bool {
        !self.is_replace || self.info.has_ledger
    }
}

/// Where a source stands in the table.
#[derive(Debug)]
pub struct ResumePoint {
    pub source: String,
    pub epoch: u64,
    pub checkpoint: Checkpoint,
    /// The first spool position that is still needed.
    pub spool_floor: u64,
    pub siblings: Vec<SiblingPositions>,
}

/// Of another source with the same type and identity.
#[derive(Debug)]
pub struct SiblingPositions {
    pub source: String,
    pub checkpoint: Checkpoint,
    /// The exclusive keys that it holds.
    pub holds: BTreeSet<String>,
}

/// How far a source has moved since its last commit.
#[derive(Default)]
pub struct PositionUpdate {
    /// The keys that changed. Null removes a key.
    pub changes: Checkpoint,
    pub spool_floor: Option<u64>,
    /// All the exclusive keys that the source holds from now on.
    pub holds: Option<BTreeSet<String>>,
}

/// Everything for one commit of a source, with its files already durable.
#[derive(Default)]
pub struct Delivery {
    pub files: Vec<DataFile>,
    pub reject_files: Vec<String>,
    pub counters: Counters,
    pub bytes_read: u64,
    pub position: PositionUpdate,
}

pub struct Published {
    /// Empty for an append.
    pub replaced: Vec<SegmentChange>,
}
