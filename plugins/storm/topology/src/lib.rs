//! Storm-style transactional spouts and bolts on threads, as a Hydrant firehose.
//!
//! A spout's partitions each emit their share of a numbered batch, and say in metadata what that
//! share was. Bolts work on the batch's tuples. What the last components emit becomes the batch's
//! records, which reach the table together with the metadata, whole and in txid order. A failed
//! batch is replayed from its metadata, so no record is lost or repeated.
//!
//! ```
//! use hydrant_plugin::{Result, testing::MemoryHost};
//! use hydrant_topology::{Attempt, BatchBolt, Embedded, Emitter, Grouping, Output, Partitions, Topology, TopologyFactory, Tuple};
//!
//! struct Numbers;
//!
//! impl Emitter for Numbers {
//!     /// The one number of a batch.
//!     type Meta = i64;
//!
//!     fn emit_partition_batch_new(&mut self, attempt: Attempt, partition: usize, last: Option<&i64>, out: &mut Output) -> Result<i64> {
//!         let number = (last.unwrap_or(&0) + 1).min(4);
//!         self.emit_partition_batch(attempt, partition, &number, out).map(|()| number)
//!     }
//!
//!     fn emit_partition_batch(&mut self, _: Attempt, _: usize, number: &i64, out: &mut Output) -> Result<()> {
//!         if *number < 4 { out.emit(&[(*number).into()]) } else { Ok(()) }
//!     }
//! }
//!
//! struct Square;
//!
//! impl BatchBolt for Square {
//!     fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output) -> Result<()> {
//!         out.emit(&[tuple.long("number")?.pow(2).into()])
//!     }
//! }
//!
//! /// Squares three numbers.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Squares {}
//!
//! impl TopologyFactory for Squares {
//!     const TYPE: &str = "squares";
//!
//!     fn build(&self) -> Result<Topology> {
//!         let mut topology = Topology::finite();
//!         topology.spout("numbers", ["number"], |_| Ok(Partitions(1)), |_| Ok(Numbers));
//!         topology.bolt("square", ["square"], |_| Ok(Square)).parallelism(2).input("numbers", Grouping::Shuffle);
//!         Ok(topology)
//!     }
//! }
//!
//! hydrant_plugin::export!(Embedded<Squares>);
//!
//! fn main() -> Result<()> {
//!     let records = MemoryHost::<Embedded<Squares>>::new(serde_json::json!({})).run()?;
//!     assert_eq!(records, [br#"{"square":1}"#, br#"{"square":4}"#, br#"{"square":9}"#]);
//!     Ok(())
//! }
//! ```

#![warn(missing_docs)]

mod bolt_task;
mod builder;
mod component;
mod firehose;
mod launch;
mod master;
mod message;
mod output;
mod spout_task;
#[cfg(test)]
mod tests;
mod tuple;

pub use builder::{Component, Grouping, Topology};
pub use component::{Attempt, BatchBolt, Coordinator, Emitter, Observer, Partitions, Status, Task};
pub use firehose::{Embedded, TopologyFactory};
pub use master::MAX_IN_FLIGHT;
pub use output::Output;
pub use tuple::{RECORD, Tuple, Value};
