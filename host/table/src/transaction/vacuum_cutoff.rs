//! How a vacuum and the writers keep out of each other's way.
//!
//! A file that no commit names may be on its way into one, so a vacuum first commits a cutoff. No later commit may
//! name a new file that was begun before it.

use hydrant_base::error::{Error, Kind, Result};
use hydrant_values::time::{self, Millis};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::precondition::Precondition;
use super::{Commit, Operation};
use crate::log::Snapshot;
use crate::log::actions::{Action, Unknown};
use crate::log::format::FORMAT_VERSION;

const DOMAIN: &str = "hydrant.upkeep";

#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct UpkeepDomain {
    version: u32,
    /// Files begun before this, and in no commit, may have been deleted.
    vacuum_cutoff: Millis,
    #[serde(flatten)]
    rest: Unknown,
}

/// The commit that raises the cutoff, unless it is that high already.
pub fn raise(snapshot: &Snapshot, cutoff: Millis) -> Result<Option<Commit>> {
    let stored: UpkeepDomain = snapshot.domain(DOMAIN)?.unwrap_or_default();
    if stored.vacuum_cutoff >= cutoff {
        return Ok(None);
    }
    let raised = UpkeepDomain {
        version: FORMAT_VERSION,
        vacuum_cutoff: cutoff,
        ..stored
    };
    let mut commit = Commit::new(
        Operation::StartVacuum,
        vec![Action::set_domain(DOMAIN, &raised)?],
    );
    commit.info = json!({"version": FORMAT_VERSION});
    Ok(Some(commit))
}

pub(super) fn check(snapshot: &Snapshot, oldest_new_file: Option<Millis>) -> Result<()> {
    let stored: UpkeepDomain = snapshot.domain(DOMAIN)?.unwrap_or_default();
    let cutoff = stored.vacuum_cutoff;
    if oldest_new_file.is_some_and(|begun| begun < cutoff) && Precondition::NotVacuumed.applies() {
        let problem = format!(
            "a vacuum may have deleted this commit's files, which were begun before {}",
            time::to_iso(cutoff)
        );
        return Err(Error::new(Kind::Retry, problem));
    }
    Ok(())
}
