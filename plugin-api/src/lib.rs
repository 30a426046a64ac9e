//! Write a Hydrant connector (a *firehose*) with two plain traits and one macro.
//!
//! A firehose hands over records as bytes and says where it is. The host parses the records and
//! stores their rows and that position in one atomic commit. After any crash, `connect` gets the
//! stored position back, so each record lands exactly once.
//!
//! # A whole plugin
//!
//! ```
//! use std::time::Duration;
//! use hydrant_plugin::{Commit, Context, Firehose, FirehoseFactory, Poll, Record, Result};
//!
//! /// Counts upwards.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Config {
//!     /// How many records there are.
//!     count: u64,
//! }
//!
//! struct Counter { next: u64, count: u64 }
//!
//! impl FirehoseFactory for Counter {
//!     const TYPE: &str = "counter";
//!     type Config = Config;
//!
//!     fn connect(config: Config, context: Context) -> Result<Self> {
//!         Ok(Counter { next: context.position("next")?.unwrap_or(0), count: config.count })
//!     }
//! }
//!
//! impl Firehose for Counter {
//!     fn has_more(&mut self, _timeout: Duration) -> Result<Poll> {
//!         Ok(if self.next < self.count { Poll::Ready } else { Poll::Ended })
//!     }
//!
//!     fn next_row(&mut self) -> Result<Record<'_>> {
//!         self.next += 1;
//!         Ok(Record::new(format!(r#"{{"id":{}}}"#, self.next).into_bytes()))
//!     }
//!
//!     fn commit(&mut self) -> Result<Commit<Self>> {
//!         Ok(Commit::new().position("next", self.next))
//!     }
//! }
//!
//! hydrant_plugin::export!(Counter);
//!
//! // The same code in a unit test, with no host process.
//! fn main() -> Result<()> {
//!     let mut host = hydrant_plugin::testing::MemoryHost::<Counter>::new(serde_json::json!({"count": 2}));
//!     assert_eq!(host.run()?, [br#"{"id":1}"#, br#"{"id":2}"#]);
//!     assert!(host.run()?.is_empty());
//!     Ok(())
//! }
//! ```
//!
//! # Where to look next
//!
//! | To | See |
//! |---|---|
//! | Acknowledge records to the source | [`Commit::then`] |
//! | Keep an upstream transaction whole | [`Firehose::progress`] |
//! | Take input that is pushed to you | [`Spool`] |
//! | Take a password | [`Secret`] |
//! | Survive an outage | [`Error::retry`] |
//! | Log | The `tracing` macros, which reach the host's log from any thread |
//! | Report lag | [`Metrics`] |
//! | Provide an `inputFormat` | The module `format`, behind the feature of that name |
//! | Pass the conformance kit | [`FirehoseFactory::self_test`], [`testing::conformance`] |

#![warn(missing_docs)]

mod adapter;
mod batch;
mod commit;
mod context;
mod error;
#[doc(hidden)]
pub mod export;
mod filler;
mod firehose;
#[cfg(feature = "format")]
pub mod format;
mod guard;
mod logging;
mod record;
mod reset;
mod secret;
mod services;
pub mod testing;

pub use batch::Batch;
pub use commit::Commit;
pub use context::{Context, Mode, Sibling};
pub use error::{Error, ErrorKind, Result};
pub use firehose::{Capability, Drain, Firehose, FirehoseFactory, Poll, Progress};
pub use record::Record;
pub use reset::{Reset, ResetPlan};
pub use secret::Secret;
pub use services::{Metrics, Spool, SpoolEntry};
