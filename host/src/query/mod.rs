//! Answers a [`Query`]: stored rows go through the filters, expressions and aggregators that ingest uses.
//!
//! ```text
//! Source --> fields --> filter --> keys, metrics --> Rollup --> formulas --> having --> order, limit --> rows
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `model` | The query. The command line's `question` and Druid's `native` queries both become one |
//! | `source` | What it reads: a version of a table, or another query's rows |
//! | `fields`, `keys`, `metrics` | Bind its names, and make each batch's columns |
//! | `answer`, `windows` | Divide the work by time and among threads |
//! | `pruning`, `tiers` | Which files need no reading, and which lack the detail that is asked for |
//! | `formulas`, `results`, `order` | Turn groups into sorted rows |
//! | `context` | Its time, its memory, and its remarks |

mod answer;
mod context;
mod fields;
mod formulas;
mod keys;
mod metrics;
mod model;
mod order;
mod pruning;
mod results;
pub mod shown;
mod source;
mod tiers;
mod windows;

pub use context::{Context, Interruption, Reservation};
pub use formulas::{Formula, Operator};
pub use model::*;
pub use order::{Order, SortKey};
pub use source::{Source, TableVersion};
