//! Rolls a table's rows up again, with the merge that made them. It is for a look at the data; engines do the rest.

mod answer;
mod conditions;
mod plan;
pub mod shown;
mod sql;
mod tiers;
mod windows;

pub use answer::Row;
pub use conditions::predicate;
use hydrant_values::time::{Granularity, Zone};
pub use plan::{Query, find};

/// A query as the user put it.
pub struct Question {
    /// `None` for every dimension.
    pub group_by: Option<Vec<String>>,
    pub granularity: Option<Granularity>,
    /// `START/END`.
    pub interval: Option<String>,
    /// `None` for the table's own.
    pub zone: Option<Zone>,
    /// `COLUMN=VALUE`.
    pub conditions: Vec<String>,
    /// `NAME=METRIC/METRIC`.
    pub ratios: Vec<String>,
    /// `NAME=METRIC:RANK`.
    pub quantiles: Vec<String>,
    /// `COLUMN`, or `COLUMN:desc`.
    pub order_by: Vec<String>,
    pub limit: Option<usize>,
}
