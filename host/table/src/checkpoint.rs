//! A source's checkpoint as it is stored. Every commit repeats it, so a large one is changes over a base file.

use std::collections::BTreeMap;

use hydrant_abi::message::{Checkpoint, Connect, Sibling};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::actions::Unknown;
use super::exclusive::Inheritance;
use super::snapshot::{FORMAT_VERSION, versioned};
use super::{Snapshot, SourceState, Table, names};
use hydrant_base::error::{FailedAt, Result};
use hydrant_storage::spool::Spool;

const MAX_INLINE_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredCheckpoint {
    /// A file in the source's folder, which never changes.
    pub base: Option<String>,
    /// The base before that, which a reader of the last version may be about to open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_base: Option<String>,
    /// Null removes a key of the base.
    pub changes: Checkpoint,
    #[serde(flatten)]
    rest: Unknown,
}

/// A whole checkpoint, as a base file holds it. Each position stays JSON text, which takes a tenth of a tree's memory.
#[derive(Serialize, Deserialize, Clone, Default)]
pub struct Positions {
    version: u32,
    positions: BTreeMap<String, Box<RawValue>>,
    #[serde(flatten)]
    rest: Unknown,
}

impl Positions {
    /// A key that is absent is at null.
    pub fn is_at(&self, key: &str, position: &Value) -> bool {
        let text = self.positions.get(key).map_or("null", |text| text.get());
        serde_json::from_str::<Value>(text).is_ok_and(|stored| stored == *position)
    }

    pub fn apply(&mut self, changes: &Checkpoint) -> Result<()> {
        for (key, position) in changes {
            match position {
                Value::Null => self.positions.remove(key),
                _ => self
                    .positions
                    .insert(key.clone(), to_raw_value(position).failed_at(key)?),
            };
        }
        Ok(())
    }
}

impl StoredCheckpoint {
    pub fn is_empty(&self) -> bool {
        self.base.is_none() && self.changes.is_empty()
    }
}

pub fn apply(checkpoint: &mut Checkpoint, changes: &Checkpoint) {
    for (key, position) in changes {
        if position.is_null() {
            checkpoint.remove(key);
        } else {
            checkpoint.insert(key.clone(), position.clone());
        }
    }
}

impl Table {
    /// A source's whole checkpoint.
    pub fn checkpoint(&self, id: &str, state: &SourceState) -> Result<Checkpoint> {
        let parse = |(key, text): (String, Box<RawValue>)| {
            let position = serde_json::from_str(text.get()).failed_at(&key)?;
            Ok((key, position))
        };
        let mut state = state.clone();
        let whole = loop {
            match self.stored_positions(id, &state) {
                Ok(whole) => break whole,
                // Its owner may have moved on by two bases meanwhile, and deleted this one.
                Err(error) => {
                    let newest = self.snapshot()?.source(id)?;
                    state = newest
                        .filter(|newest| newest.checkpoint.base != state.checkpoint.base)
                        .ok_or(error)?;
                }
            }
        };
        whole.positions.into_iter().map(parse).collect()
    }

    pub(crate) fn stored_positions(&self, id: &str, state: &SourceState) -> Result<Positions> {
        let mut positions = Positions::default();
        if let Some(base) = &state.checkpoint.base {
            let name = names::of_source(id, base);
            let base = versioned(&self.storage.read_required(&name)?);
            positions = base.map_err(|error| error.at(self.storage.path_of(&name)))?;
        }
        positions
            .apply(&state.checkpoint.changes)
            .map(|()| positions)
    }

    /// All that the table knows of where a source stands, as the start of a request to its plugin.
    pub(crate) fn positions(
        &self,
        snapshot: &Snapshot,
        id: &str,
        state: &SourceState,
    ) -> Result<(Connect, Inheritance)> {
        let (mut siblings, mut inheritance) = (Vec::new(), Inheritance::default());
        for (source, sibling) in snapshot.siblings(id, state)? {
            let checkpoint = self.checkpoint(&source, &sibling)?;
            inheritance.consider(state, &sibling, &checkpoint);
            siblings.push(Sibling {
                source,
                checkpoint,
                holds: sibling.holds(),
            });
        }
        let mut checkpoint = self.checkpoint(id, state)?;
        apply(&mut checkpoint, &inheritance.positions);
        let (epoch, spool_floor) = (state.epoch, state.spool_floor.unwrap_or(0));
        Ok((
            Connect {
                source: id.into(),
                epoch,
                checkpoint,
                spool_floor,
                siblings,
                ..Connect::default()
            },
            inheritance,
        ))
    }

    /// The same for one who only looks, with a spool that can be read.
    pub fn inspect(
        &self,
        snapshot: &Snapshot,
        id: &str,
        state: &SourceState,
    ) -> Result<(Connect, Spool)> {
        Ok((
            self.positions(snapshot, id, state)?.0,
            Spool::read_only(self.storage.clone(), names::spool(id))?,
        ))
    }

    pub fn spool_bytes(&self, id: &str) -> Result<u64> {
        Ok(self
            .storage
            .list(&names::spool(id))?
            .iter()
            .map(|object| object.size)
            .sum())
    }

    /// Adds changes to the stored form of `whole`. Returns the name of a new base, if it had to write one.
    pub(crate) fn advance_checkpoint(
        &self,
        id: &str,
        stored: &mut StoredCheckpoint,
        whole: &Positions,
        changes: &Checkpoint,
    ) -> Result<Option<String>> {
        if whole
            .positions
            .keys()
            .chain(changes.keys())
            .all(|key| changes.get(key).is_some_and(|position| position.is_null()))
        {
            (stored.base, stored.changes) = Default::default();
            return Ok(None);
        }
        match stored.base {
            Some(_) => stored.changes.extend(changes.clone()),
            None => apply(&mut stored.changes, changes),
        }
        if json!(stored.changes).to_string().len() <= MAX_INLINE_BYTES {
            return Ok(None);
        }
        let mut base = Positions {
            version: FORMAT_VERSION,
            ..whole.clone()
        };
        base.apply(changes)?;
        let name = names::unique("checkpoint", "json");
        self.storage.create_unique(
            &names::of_source(id, &name),
            serde_json::to_vec(&base).failed_at(&name)?.into(),
        )?;
        stored.changes.clear();
        stored.previous_base = stored.base.replace(name.clone());
        Ok(Some(name))
    }
}
