//! Keeps the sources' positions through log checkpoints that leave out domain metadata, as some engines' do.
//!
//! The positions are then read from the commits before that checkpoint, and written again with the next commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_storage::Storage;
use serde_json::json;

use super::actions::{Action, Domain};
use super::format::FORMAT_VERSION;
use super::{Snapshot, StoredCommit, kernel};
use crate::names;

pub const PREFIX: &str = "hydrant.";
/// Present once positions were lost for good, so that no source is taken for a new one unasked.
pub const LOST_POSITIONS: &str = "hydrant.lostPositions";

/// What a version's newest checkpoint and the commits after it say.
#[derive(Default)]
pub struct LoggedDomains {
    /// `None` where a domain was removed.
    pub domains: BTreeMap<String, Option<Arc<str>>>,
    /// The checkpoint's version, if it holds none of Hydrant's domains.
    pub bare_checkpoint: Option<u64>,
}

/// All domains, by way of as many earlier checkpoints as it takes.
pub fn complete(storage: &dyn Storage, found: LoggedDomains) -> Result<BTreeMap<String, Arc<str>>> {
    let LoggedDomains {
        mut domains,
        mut bare_checkpoint,
    } = found;
    while let Some(version) = bare_checkpoint.take() {
        let mut earlier = None;
        if let Some(commit) = StoredCommit::read(storage, version)? {
            for action in commit.actions {
                if let Action::DomainMetadata(change) = action {
                    let content = (!change.removed).then(|| change.configuration.into());
                    domains.entry(change.domain).or_insert(content);
                }
            }
            earlier = logged_before(storage, version)?;
        }
        let Some(earlier) = earlier else {
            domains.insert(
                LOST_POSITIONS.into(),
                Some(json!({"version": FORMAT_VERSION}).to_string().into()),
            );
            break;
        };
        for (domain, content) in earlier.domains {
            domains.entry(domain).or_insert(content);
        }
        bare_checkpoint = earlier.bare_checkpoint;
    }
    Ok(domains
        .into_iter()
        .filter_map(|(domain, content)| Some((domain, content?)))
        .collect())
}

/// `None` if that part of the log has expired.
fn logged_before(storage: &dyn Storage, version: u64) -> Result<Option<LoggedDomains>> {
    let Some(before) = version.checked_sub(1) else {
        return Ok(Some(LoggedDomains::default()));
    };
    // The log expires from its start, so it is whole from its first commit or from any checkpoint.
    let is_a_start = |name: &str| {
        names::version_of(name)
            .is_some_and(|it| it == 0 || (it <= before && name.contains(".checkpoint.")))
    };
    if !storage
        .list(names::LOG)?
        .iter()
        .any(|file| is_a_start(&file.name))
    {
        return Ok(None);
    }
    kernel::domains(storage, before).map(Some)
}

/// Adds each of Hydrant's domains that a commit does not set itself.
pub fn restate(snapshot: &Snapshot, actions: &mut Vec<Action>) {
    let mut unstated: BTreeMap<_, _> = snapshot
        .domains
        .iter()
        .filter(|(name, _)| name.starts_with(PREFIX))
        .collect();
    for action in &*actions {
        if let Action::DomainMetadata(Domain { domain, .. }) = action {
            unstated.remove(domain);
        }
    }
    actions.extend(unstated.into_iter().map(|(name, content)| {
        Action::DomainMetadata(Domain {
            domain: name.clone(),
            configuration: content.to_string(),
            removed: false,
        })
    }));
}
