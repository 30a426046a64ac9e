//! The Delta table, and the only home of Parquet and the Delta kernel.
//!
//! A source's position is in the same commit as its rows, so either both are there or neither is.
//! The crate knows nothing of specs or plugins: callers say what they want in its own request types.
//!
//! | Type or module | Job |
//! |---|---|
//! | [`Table`] | A handle: the storage, and the newest version that was seen |
//! | [`Snapshot`] | One version: its columns, its [`Definition`] and each source's [`SourceState`] |
//! | `transaction` | The one loop through which every change is committed |
//! | `log` | Delta's log: reading it, following it, and living with other engines |
//! | [`TableRequest`] | Creates the table, or checks it and adds columns |
//! | [`StoredSource`] | Reads a source's positions and spool, and locks it |
//! | [`Owner`] | The one host that commits for a source |
//! | [`Replace`] | Asks an owner to put its rows in the place of stored ones |
//! | [`Scan`] | Reads stored rows, for queries, compaction and every rewrite |
//! | [`Rejects`] | The records that were not stored whole |
//! | [`Inventory`] | The live data files, by segment |
//! | [`upkeep`] | Compaction, tiers, retention, vacuum and log cleanup |
//! | [`history`], [`repair`] | What each commit did; deleting, rewriting, migrating, replaying and rolling back |
//!
//! A job goes this way through it:
//!
//! 1. [`StoredSource::lock`] keeps other hosts away, and [`TableRequest::apply`] makes the table.
//! 2. [`Owner::claim`] fences every earlier host, and [`Owner::resume`] says where to read on.
//! 3. [`write_segment`] makes [`DataFile`]s, which are durable and in no commit yet.
//! 4. [`Owner::publish`] commits them with the source's new position, as one [`Delivery`].
//! 5. Beside that, [`upkeep::Maintenance`] merges small files and deletes unused ones.

mod columns;
mod data;
mod definition;
mod history;
mod inventory;
mod log;
mod names;
mod provenance;
mod records;
mod rejects;
pub mod repair;
mod replace;
mod segments;
mod sources;
mod specs;
mod table;
mod table_request;
#[cfg(test)]
mod tests;
mod tier;
mod transaction;
pub mod upkeep;

pub use columns::{Column, Schema};
pub use data::rewrite::{MergeLimits, Shape};
pub use data::{DataFile, FilePart, Predicate, Scan, Statistics, write_segment};
pub use definition::Definition;
pub use history::{HistoryEntry, history, version_at};
pub use inventory::{Inventory, LiveFile};
pub use log::Snapshot;
pub use log::actions::Add;
#[cfg(feature = "simulation")]
pub use log::model::LogModel;
pub use records::{Amount, RecordCounter};
pub use rejects::{Recount, RejectChange, RejectWriter, Rejects};
pub use replace::{Replace, SegmentChange};
pub use segments::{SegmentSize, StoredTimes, segment_sizes, time_column};
pub use sources::{
    Checkpoint, Claimant, Delivery, Owner, PluginVersions, PositionUpdate, Published, ResumePoint,
    RunSettings, SiblingPositions, SourceInfo, SourceLock, SourceState, StoredSource,
};
pub use specs::StoredSpec;
pub use table::Table;
pub use table_request::TableRequest;
pub use tier::{Detail, Tier};
#[cfg(feature = "simulation")]
pub use transaction::precondition::{Precondition, WAIVED};

/// Asked between the steps of long work, and fails once that should be given up.
pub type Stop<'a> = &'a (dyn Fn() -> hydrant_base::error::Result<()> + Sync);
