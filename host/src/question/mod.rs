//! A query as the options of `hydrant query` put it. The console asks in the same words.
//!
//! A [`Question`] is checked against a table and becomes a [`Plan`]. That gives a [`Query`](crate::query::Query) to
//! answer, or the same in DuckDB's SQL or as one of Druid's native queries.

mod computed;
mod conditions;
mod csv;
mod native;
mod plan;
mod sql;
mod times;

use clap::Parser;
pub use conditions::predicate;
pub use csv::write_csv;
use hydrant_values::time::{Granularity, Period, Zone};
pub use plan::Plan;
pub use times::{auto_granularity, bucket_length, interval_text};

#[derive(Clone, Parser)]
#[command(about = None, long_about = None)]
pub struct Question {
    /// The dimensions to keep, or '' for none [default: all]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub group_by: Option<Vec<String>>,
    /// Count a row that has several values under each of them, as Druid does
    #[arg(long, requires = "group_by")]
    each_value: bool,
    /// The metrics to show, or '' for none [default: all]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    metrics: Option<Vec<String>>,
    /// Add the number of rows, for a table that does not roll up
    #[arg(long)]
    pub count_rows: bool,
    /// The size of the time buckets, such as hour, or auto [default: as stored, or all with --group-by]
    #[arg(long, value_name = "NAME", value_parser = BucketSize::parse)]
    pub granularity: Option<BucketSize>,
    /// Only rows from START and before END, such as 2026-03-02/P2D, or of one day or month, such as 2026-03-02
    #[arg(long, value_name = "START/END", value_parser = interval_text)]
    interval: Option<String>,
    /// Only rows of this period before now, such as P7D or PT1H
    #[arg(long, value_name = "PERIOD", conflicts_with = "interval", value_parser = |text: &str| Period::parse(text).ok_or("it is not an ISO 8601 period, such as P7D or PT1H"))]
    last: Option<Period>,
    /// The zone in which times are bucketed, read and shown, such as Europe/Berlin [default: the table's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, value_parser = Zone::parse)]
    time_zone: Option<Zone>,
    /// Only rows that pass, such as side=buy, 'size>=100' or 'city is null'; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// Add a quotient of two metrics, such as avg_price=totalPrice/orders; may be repeated
    #[arg(long, value_name = "NAME=A/B")]
    ratio: Vec<String>,
    /// Add a quantile of a sketch, such as p95=latency:0.95; may be repeated
    #[arg(long, value_name = "NAME=COLUMN:RANK")]
    quantile: Vec<String>,
    /// Sort by these columns, each with :desc if wanted [default: time, then dimensions]
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub order_by: Vec<String>,
    /// At most this many rows
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum BucketSize {
    /// The finest that suits a chart.
    Auto,
    Named(Granularity),
}

impl BucketSize {
    fn parse(name: &str) -> Result<Self, String> {
        match Granularity::named(name) {
            None if name == "auto" => Ok(Self::Auto),
            named => named.map(Self::Named).ok_or(format!(
                "use auto, or one of: {}",
                Granularity::names().join(", ")
            )),
        }
    }
}
