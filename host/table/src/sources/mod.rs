//! What the table keeps of each source, and the one host that may change it.
//!
//! A source's [`SourceState`] is in every commit of its rows. Anybody may read it through a [`StoredSource`].
//! Only its [`Owner`] commits, and each commit first checks that no other host has claimed the source since.

pub(crate) mod checkpoint;
mod exclusive;
mod messages;
mod old_bases;
mod owner;
mod state;
mod stored_source;

#[cfg(test)]
pub(crate) use checkpoint::apply;
pub use messages::{
    Checkpoint, Claimant, Delivery, PluginVersions, PositionUpdate, Published, ResumePoint,
    RunSettings, SiblingPositions, SourceInfo,
};
pub use owner::Owner;
pub use state::SourceState;
pub(crate) use stored_source::this_process;
pub use stored_source::{SourceLock, StoredSource};
