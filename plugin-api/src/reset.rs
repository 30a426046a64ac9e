//! Moving a source's position by hand.

use serde_json::Value;

/// What the user asked of `hydrant reset`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reset {
    /// The text of `--to`, whose meaning is the plugin's.
    pub to: Option<String>,
    /// Whether to keep acknowledged input that is not final. If there is some and this is `None`, return
    /// [`Error::config`](crate::Error::config), and ask for `--unstored keep` or `--unstored drop`.
    pub keep_unstored: Option<bool>,
}

/// What a reset will do. The host shows it, and carries it out once the user agrees.
#[derive(Debug, Default)]
#[must_use]
pub struct ResetPlan(pub(crate) hydrant_abi::message::ResetPlan);

impl ResetPlan {
    /// Adds a sentence for the user.
    pub fn step(mut self, sentence: impl Into<String>) -> Self {
        self.0.steps.push(sentence.into());
        self
    }

    /// Sets one key of the checkpoint. Null removes it.
    pub fn position(mut self, key: impl Into<String>, position: impl Into<Value>) -> Self {
        self.0.changes.insert(key.into(), position.into());
        self
    }

    /// Appends an entry to the spool, which the next `connect` replays.
    pub fn append(mut self, entry: Vec<u8>) -> Self {
        self.0.spool_entries.push(entry);
        self
    }
}
