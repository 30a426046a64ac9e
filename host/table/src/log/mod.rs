//! Delta's log. The kernel replays it once, and from then on it is followed one commit at a time.
//!
//! Other engines may write to it too. `features`, `properties`, `domains` and `overwrites` deal with what they do.

pub mod actions;
pub mod domains;
pub mod features;
mod follower;
pub mod format;
pub mod kernel;
#[cfg(feature = "simulation")]
pub mod model;
pub mod overwrites;
pub mod properties;
mod snapshot;
mod stored_commit;

pub use follower::Log;
pub use snapshot::Snapshot;
pub use stored_commit::StoredCommit;
