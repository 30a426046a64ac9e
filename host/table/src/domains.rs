//! Keeps the sources' positions through log checkpoints that leave out domain metadata, as some engines' do.
//!
//! The positions are then read from the commits before that checkpoint, and written again with the next commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::actions::{self, Action, Domain};
use super::commit::Commit;
use super::snapshot::FORMAT_VERSION;
use super::{Snapshot, SourceState, Table, kernel, names};
use hydrant_base::error::{Error, Result};
use hydrant_storage::Storage;

pub const PREFIX: &str = "hydrant.";
/// Present once positions were lost for good, so that no source is taken for a new one unasked.
const LOSS: &str = "hydrant.lostPositions";

/// What a version's newest checkpoint and the commits after it say.
#[derive(Default)]
pub struct Found {
    /// `None` where a domain was removed.
    pub domains: BTreeMap<String, Option<Arc<str>>>,
    /// The checkpoint's version, if it holds none of Hydrant's domains.
    pub bare_checkpoint: Option<u64>,
}

/// All domains, by way of as many earlier checkpoints as it takes.
pub fn complete(storage: &dyn Storage, found: Found) -> Result<BTreeMap<String, Arc<str>>> {
    let Found {
        mut domains,
        mut bare_checkpoint,
    } = found;
    while let Some(version) = bare_checkpoint.take() {
        let earlier = match storage.read(&names::commit(version))? {
            Some(bytes) => {
                for action in actions::decode(storage, version, &bytes)? {
                    if let Action::DomainMetadata(Domain {
                        domain,
                        configuration,
                        removed,
                    }) = action
                    {
                        domains
                            .entry(domain)
                            .or_insert((!removed).then(|| configuration.into()));
                    }
                }
                found_before(storage, version)?
            }
            None => None,
        };
        let Some(earlier) = earlier else {
            domains.insert(
                LOSS.into(),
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
fn found_before(storage: &dyn Storage, version: u64) -> Result<Option<Found>> {
    let Some(before) = version.checked_sub(1) else {
        return Ok(Some(Found::default()));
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

impl Snapshot {
    pub fn has_lost_positions(&self) -> bool {
        self.domains.contains_key(LOSS)
    }

    /// Fails if the source may only seem to be new.
    pub(crate) fn check_not_lost(&self, id: &str) -> Result<()> {
        if self.has_lost_positions() && self.source(id)?.is_none() {
            return Err(Error::failed(format!(
                "another program wrote a log checkpoint without the sources' positions, and the commits that held \
                 them have expired; restore _delta_log from a backup, or let \"{id}\" start as a first run with \
                 `hydrant reset TABLE --source {id} --yes`, after which records that it reads again count twice"
            )));
        }
        Ok(())
    }

    /// Adds each of Hydrant's domains that a commit does not set itself.
    pub(crate) fn restate_domains(&self, actions: &mut Vec<Action>) {
        let mut unstated: BTreeMap<_, _> = self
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
}

impl Table {
    /// Lets a source whose positions were lost start as a new one.
    pub fn start_afresh(&self, id: &str) -> Result<()> {
        let outcome = self.commit(|snapshot| {
            if snapshot
                .ok_or_else(|| self.missing())?
                .source(id)?
                .is_some()
            {
                return Ok(None);
            }
            let actions = vec![
                SourceState {
                    version: FORMAT_VERSION,
                    ..SourceState::default()
                }
                .to_action(id)?,
            ];
            Ok(Some(Commit {
                operation: "CLAIM SOURCE",
                actions,
                ..Commit::default()
            }))
        });
        outcome.map(drop)
    }

    /// Whether the newest checkpoint holds the domains. If it does not, a better one is begun.
    pub(crate) fn secure_domains(&self) -> Result<bool> {
        let loaded = kernel::load(&*self.storage)?;
        if !loaded.has_bare_checkpoint || loaded.domains.is_empty() {
            return Ok(true);
        }
        let mut is_asked = false;
        self.commit(|_| {
            let is_first = !std::mem::replace(&mut is_asked, true);
            Ok(is_first.then(|| Commit {
                operation: "CHECKPOINT",
                wants_checkpoint: true,
                ..Commit::default()
            }))
        })?;
        Ok(false)
    }
}
