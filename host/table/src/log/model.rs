//! Answers in the Delta kernel's place in the fault simulation, where the kernel takes four fifths of the time.
//!
//! It replays each commit once, and knows nothing of checkpoints, expiry or other engines.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use hydrant_base::error::{Error, Result};
use hydrant_base::sync::locked;
use hydrant_storage::Storage;
use hydrant_values::time::Millis;
use serde_json::json;
use url::Url;

use super::{Snapshot, StoredCommit, kernel};
use crate::Add;

/// Those in use, by their stores' URLs.
static MODELS: Mutex<BTreeMap<Url, Arc<Replayed>>> = Mutex::new(BTreeMap::new());

/// Stands in for the kernel on one store, until it is dropped.
pub struct LogModel(Url);

struct Replayed {
    /// Without faults, since the kernel's reads have none.
    storage: Arc<dyn Storage>,
    versions: Mutex<Vec<Arc<Version>>>,
}

#[derive(Default)]
pub(super) struct Version {
    pub snapshot: Snapshot,
    /// In the kernel's order, which is the newest commit first.
    files: Vec<Arc<Add>>,
    pub tombstones: HashMap<String, Millis>,
}

impl LogModel {
    pub fn start(storage: Arc<dyn Storage>) -> Self {
        let (url, versions) = (storage.for_kernel().1, Mutex::default());
        locked(&MODELS).insert(url.clone(), Arc::new(Replayed { storage, versions }));
        Self(url)
    }

    /// Fails unless the model and the kernel say the same of a store's newest version. No model may be in use on it.
    pub fn compare_with_kernel(storage: &Arc<dyn Storage>) -> Result<()> {
        let answers = || -> Result<_> {
            let Snapshot {
                version,
                protocol,
                metadata,
                domains,
                ..
            } = kernel::load(&**storage, None)?;
            let files = kernel::live_files(&**storage, version)?;
            let tombstones = kernel::tombstones(&**storage, version)?;
            Ok(json!([
                version, protocol, metadata, domains, files, tombstones
            ]))
        };
        let expected = answers()?;
        let _model = Self::start(storage.clone());
        match answers()? {
            found if found == expected => Ok(()),
            found => Err(Error::failed(format!(
                "the kernel has {expected}, and its model {found}"
            ))),
        }
    }
}

impl Drop for LogModel {
    fn drop(&mut self) {
        locked(&MODELS).remove(&self.0);
    }
}

/// A version, or else the newest. `None` leaves it to the kernel.
pub(super) fn version(storage: &dyn Storage, number: Option<u64>) -> Result<Option<Arc<Version>>> {
    let Some(model) = locked(&MODELS).get(&storage.for_kernel().1).cloned() else {
        return Ok(None);
    };
    let mut versions = locked(&model.versions);
    while let Some(commit) = StoredCommit::read(&*model.storage, versions.len() as u64)? {
        let next = versions.last().cloned().unwrap_or_default().after(commit);
        versions.push(next.into());
    }
    Ok(number
        .map_or(versions.last(), |it| versions.get(it as usize))
        .cloned())
}

impl Version {
    pub fn files(&self) -> Vec<Add> {
        self.files.iter().map(|file| Add::clone(file)).collect()
    }

    fn after(&self, commit: StoredCommit) -> Self {
        let listed = |file: &Add| {
            Arc::new(Add {
                data_change: false,
                ..file.clone()
            })
        };
        let is_untouched = |file: &&Arc<Add>| {
            commit.removed().all(|it| it.path != file.path)
                && commit.added().all(|it| it.path != file.path)
        };
        let kept = self.files.iter().filter(is_untouched).cloned();
        let mut tombstones = self.tombstones.clone();
        for removal in commit.removed() {
            let last = tombstones.entry(removal.path.clone()).or_default();
            *last = removal.deletion_timestamp.unwrap_or_default().max(*last);
        }
        Self {
            files: commit.added().map(listed).chain(kept).collect(),
            tombstones,
            snapshot: Snapshot::after(Some(&self.snapshot), commit),
        }
    }
}
