//! Applies a job's `dataSchema` to decoded records, and gives rows in the table's shape.
//!
//! Every record ends in exactly one counter, and one that is not stored whole is a reject. The order is Druid's:
//!
//! | Step | File | Gives |
//! |---|---|---|
//! | Decode | `pipeline` | A column for each field that the spec reads |
//! | Flatten | `flatten` | A column for each field of the `flattenSpec` |
//! | Read the time | `timing` | Each row's time |
//! | Transform, filter | `steps` | A column for each transform, and fewer rows |
//! | Dimensions | `dimensions`, `discovery` | Columns of texts, longs or doubles |
//! | Metrics | `metrics` | Each aggregator's input |
//!
//! A [`Plan`] is made once for a job, and binds each name in the spec to a column. Each worker runs its chunks through
//! a [`Pipeline`] of its own, which hands every batch on as an [`Output`].

mod binder;
mod bound;
mod cells;
mod dimensions;
mod discovery;
mod flatten;
mod inputs;
mod keys;
mod metrics;
mod notices;
mod numbers;
mod pairs;
mod pipeline;
mod plan;
mod selection;
mod steps;
#[cfg(test)]
mod tests;
mod timing;

pub use numbers::double_metric;
pub use pipeline::{Output, Pipeline, Work};
pub use plan::Plan;
