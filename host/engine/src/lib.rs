//! Rolls rows up: those with the same time and dimensions become one, whose metrics are aggregated.
//!
//! Ingest, compaction and queries all do that here. This crate knows nothing of formats or of storage.
//!
//! ```text
//!         time, dimensions --> GroupTable --> group numbers
//! Rows --<                                        |
//!         each metric's columns ------------> Aggregator --> state (to store), or finish (to show)
//! ```
//!
//! | Type | Is |
//! |---|---|
//! | [`Rows`] | A batch in the table's shape. It goes in, and comes out again |
//! | [`Rollup`] | All that one thread has rolled up, as a [`Segment`] for each span of time |
//! | [`Segment`] | One [`Groups`] or, once it is large, one for each range of hashes, so that threads share the merging |
//! | [`Groups`] | A `GroupTable`, which numbers the keys, and an [`Aggregator`] for each metric |
//! | [`Aggregate`] | A kind of metric, such as `longSum`: its spec, its stored columns and its SQL |
//! | [`Role`] | What a column of the table is for |
//!
//! [`aggregators`] says how to add a kind of metric.

pub mod aggregators;
mod group_table;
mod groups;
mod key;
mod repeats;
mod role;
mod rollup;
mod segment;
#[cfg(test)]
mod tests;

pub use aggregators::{Aggregate, Aggregator};
pub use groups::Groups;
use hydrant_values::columns::Column;
use hydrant_values::time::Millis;
pub use key::{KeyReader, MAX_DIMENSIONS, StoredValues};
pub use role::{ColumnRequest, ColumnType, Role, StoredType, TIME_COLUMN};
pub use rollup::{Grouping, Layout, Rollup};
pub use segment::Segment;

/// A batch of rows in the table's shape.
#[derive(Debug, Default)]
pub struct Rows<'a> {
    pub times: Vec<Millis>,
    /// Each holds texts, longs or doubles. Several values in a row are a nested value: their JSON array.
    pub dimensions: Vec<Column<'a>>,
    /// For each metric, the input or the state of its aggregator.
    pub metrics: Vec<Vec<Column<'a>>>,
}
