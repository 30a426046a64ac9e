//! Checkpoint keys that only one of several sibling sources may hold, such as a topic's partitions.
//!
//! A key's turn grows each time that any sibling takes it or gives it up. The source with the
//! highest turn has the key's true position, and whoever takes the key next goes on from there.

use std::collections::{BTreeMap, BTreeSet};

use hydrant_base::error::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Checkpoint, SourceState};
use crate::log::actions::Unknown;

/// What a source stores of one exclusive key.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(default)]
pub struct ExclusiveKey {
    pub turn: u64,
    pub held: bool,
    #[serde(flatten)]
    rest: Unknown,
}

/// The keys that a sibling had last, as they stood when this source connected.
#[derive(Default)]
pub struct SiblingKeys {
    turns: BTreeMap<String, u64>,
    /// Null where the sibling had no position.
    pub positions: Checkpoint,
    still_held: BTreeSet<String>,
}

impl SiblingKeys {
    /// Notes the keys that this sibling had later than any source so far.
    pub fn add_sibling(
        &mut self,
        own: &SourceState,
        sibling: &SourceState,
        positions: &Checkpoint,
    ) {
        for (key, stored) in &sibling.exclusive {
            self.still_held.extend(stored.held.then(|| key.clone()));
            if stored.turn > self.last_turn(own, key) {
                self.turns.insert(key.clone(), stored.turn);
                self.positions.insert(
                    key.clone(),
                    positions.get(key).cloned().unwrap_or(Value::Null),
                );
            }
        }
    }

    /// Whether a sibling had the key last, and has given it up.
    pub fn is_given_up(&self, key: &str) -> bool {
        self.positions.contains_key(key) && !self.still_held.contains(key)
    }

    fn last_turn(&self, own: &SourceState, key: &str) -> u64 {
        own.turn(key).max(self.turns.get(key).copied().unwrap_or(0))
    }

    /// Makes `own` hold exactly these keys. A key that is taken from a sibling brings its position along.
    pub fn hold(&self, own: &mut SourceState, keys: &BTreeSet<String>, changes: &mut Checkpoint) {
        for key in own.holds().symmetric_difference(keys) {
            let last_turn = self.last_turn(own, key);
            if last_turn > own.turn(key)
                && let Some(position) = self.positions.get(key)
            {
                changes
                    .entry(key.clone())
                    .or_insert_with(|| position.clone());
            }
            let stored = own.exclusive.entry(key.clone()).or_default();
            (stored.turn, stored.held) = (last_turn + 1, keys.contains(key));
        }
    }
}

/// Whether the keys that `own` is about to store as held are its to hold.
pub fn check(own: &SourceState, siblings: &BTreeMap<String, SourceState>) -> Result<()> {
    for key in own.holds() {
        for (id, stored) in siblings
            .iter()
            .filter_map(|(id, sibling)| Some((id, sibling.exclusive.get(&key)?)))
        {
            if stored.held {
                return Err(Error::failed(format!(
                    "the source \"{id}\" already reads {key}, so rows would count twice; give it to only one of them"
                )));
            }
            if stored.turn >= own.turn(&key) {
                return Err(Error::new(
                    Kind::Retry,
                    format!("the source \"{id}\" has read {key} since this one connected"),
                ));
            }
        }
    }
    Ok(())
}
