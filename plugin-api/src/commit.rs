//! What a firehose returns from `commit`.

use hydrant_abi::message::Advance;
use serde_json::Value;

use crate::Result;

pub(crate) type Committer<F> = Box<dyn FnOnce(&mut F) -> Result<()> + Send>;

/// The positions that changed, and what to do once they are stored.
#[must_use]
pub struct Commit<F> {
    pub(crate) advance: Advance,
    pub(crate) committer: Option<Committer<F>>,
}

impl<F> Commit<F> {
    /// Nothing changed.
    pub fn new() -> Self {
        Self {
            advance: Advance::default(),
            committer: None,
        }
    }

    /// Sets one key of the checkpoint. Keys that are left out keep their positions.
    pub fn position(mut self, key: impl Into<String>, position: impl Into<Value>) -> Self {
        self.advance.changes.insert(key.into(), position.into());
        self
    }

    /// Removes one key from the checkpoint.
    pub fn forget(self, key: impl Into<String>) -> Self {
        self.position(key, Value::Null)
    }

    /// Lets the host delete the spool's entries before this position.
    pub fn spool_floor(mut self, position: u64) -> Self {
        self.advance.spool_floor = Some(position);
        self
    }

    /// Names all the exclusive keys that this source holds from now on.
    ///
    /// The commit fails if a sibling holds one of them. A key that is given up keeps its position,
    /// which [`Context::position`](crate::Context::position) then gives to the sibling that takes it.
    pub fn holding(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.advance.holds = Some(keys.into_iter().map(Into::into).collect());
        self
    }

    /// Sets the committer, which runs on the firehose's thread once this commit is in the table.
    ///
    /// This is the place to acknowledge records. It is only advice: after a crash it never runs,
    /// and more records may have been handed over before it does. An error is logged as a warning.
    pub fn then(mut self, committer: impl FnOnce(&mut F) -> Result<()> + Send + 'static) -> Self {
        self.committer = Some(Box::new(committer));
        self
    }
}

impl<F> Default for Commit<F> {
    fn default() -> Self {
        Self::new()
    }
}
