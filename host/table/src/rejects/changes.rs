//! What repairs have done to the rejects. It has a domain of its own, since a source's is its owner's to write.

use std::collections::{BTreeMap, BTreeSet};

use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_values::time::{self, Millis};
use serde::{Deserialize, Serialize};

use super::Rejects;
use crate::Snapshot;
use crate::log::actions::{Action, Unknown};
use crate::log::format::FORMAT_VERSION;
use crate::transaction::Commit;

const DOMAIN: &str = "hydrant.rejects";

#[derive(Serialize, Deserialize, Clone, Default)]
#[serde(default)]
pub struct RejectDomain {
    version: u32,
    /// Counts the changes. One is committed only if no other has been since it read the rejects.
    pub generation: u64,
    /// The files that are no rejects any more, each with the time since when. Vacuum deletes them.
    pub removed: BTreeMap<String, Millis>,
    /// Added by changes, and perhaps without their final copy yet.
    pub pending: BTreeSet<String>,
    /// By source.
    pub recounts: BTreeMap<String, Recount>,
    #[serde(flatten)]
    rest: Unknown,
}

/// The counters in which replayed records had ended, and those in which they have ended now.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, Default)]
pub struct Recount {
    pub before: Counters,
    pub after: Counters,
}

/// Takes some reject files out, and puts others in.
#[derive(Default)]
pub struct RejectChange {
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

impl RejectDomain {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        Ok(snapshot.domain(DOMAIN)?.unwrap_or_default())
    }

    /// Makes the change a part of a commit.
    pub fn commit_with(mut self, change: &RejectChange, commit: &mut Commit) -> Result<()> {
        self.generation += 1;
        self.removed.extend(
            change
                .removed
                .iter()
                .map(|name| (name.clone(), time::now())),
        );
        self.pending.extend(change.added.iter().cloned());
        change
            .added
            .iter()
            .for_each(|name| commit.needs_new_file(name));
        commit.actions.push(self.into_action()?);
        Ok(())
    }

    pub fn into_action(self) -> Result<Action> {
        Action::set_domain(
            DOMAIN,
            &Self {
                version: FORMAT_VERSION,
                ..self
            },
        )
    }
}

impl RejectChange {
    /// After its commit. If this fails, the files count all the same, and vacuum tries again.
    pub(crate) fn finalize(&self, rejects: Rejects<'_>) {
        if let Err(error) = self
            .added
            .iter()
            .try_for_each(|name| rejects.finalize(name))
        {
            tracing::debug!("{error}");
        }
    }
}

impl Snapshot {
    /// A source's counters, with what replays have made of its rejects.
    pub fn counters(&self, id: &str) -> Result<Counters> {
        let mut counters = self.source(id)?.unwrap_or_default().counters.records;
        let recount = RejectDomain::of(self)?
            .recounts
            .remove(id)
            .unwrap_or_default();
        counters += recount.after;
        Ok(counters - recount.before)
    }
}
