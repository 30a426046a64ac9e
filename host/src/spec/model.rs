//! What a spec says, once it is checked.

use std::time::Duration;

use crate::time::{Granularity, TimeFormat};

/// The column that holds each row's time.
pub const TIME_COLUMN: &str = "__time";

#[derive(Clone, Debug)]
pub struct Job {
    pub schema: DataSchema,
    pub source: SourceSpec,
    pub mode: WriteMode,
    pub tuning: Tuning,
    /// Of the spec before substitution, so that it tells nothing of a secret that was kept out of it.
    pub hash: String,
}

#[derive(Clone, Debug)]
pub struct DataSchema {
    /// Safe as one component of a path.
    pub data_source: String,
    pub time_field: String,
    pub time_format: TimeFormat,
    pub dimensions: Vec<Dimension>,
    pub metrics: Vec<Metric>,
    pub query_granularity: Granularity,
    pub segment_granularity: Granularity,
    pub rollup: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    String,
    Long,
    Double,
}

impl ColumnType {
    pub const ALL: [Self; 3] = [Self::String, Self::Long, Self::Double];

    /// Druid's name, which is also Delta's.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Long => "long",
            Self::Double => "double",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    pub column_type: ColumnType,
}

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    /// `None` counts rows.
    pub field: Option<String>,
    pub aggregate: Aggregate,
}

/// How two values of a metric become one. A count is a sum of longs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    LongSum,
    LongMin,
    LongMax,
    DoubleSum,
    DoubleMin,
    DoubleMax,
}

impl Aggregate {
    pub const ALL: [Self; 6] =
        [Self::LongSum, Self::LongMin, Self::LongMax, Self::DoubleSum, Self::DoubleMin, Self::DoubleMax];

    pub fn name(self) -> &'static str {
        match self {
            Self::LongSum => "longSum",
            Self::LongMin => "longMin",
            Self::LongMax => "longMax",
            Self::DoubleSum => "doubleSum",
            Self::DoubleMin => "doubleMin",
            Self::DoubleMax => "doubleMax",
        }
    }

    pub fn column_type(self) -> ColumnType {
        match self {
            Self::LongSum | Self::LongMin | Self::LongMax => ColumnType::Long,
            Self::DoubleSum | Self::DoubleMin | Self::DoubleMax => ColumnType::Double,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SourceSpec {
    /// Matches `[a-z0-9_-]{1,64}`.
    pub id: String,
    pub type_name: String,
    /// The object around the type's name, without `type` and before substitution.
    pub config: serde_json::Value,
    /// The spec's file, and the JSON path of that object in it.
    pub file: String,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Add rows, and keep a checkpoint.
    Append,
    /// Read the source from its start, and replace the segments that it has rows for, in one commit.
    Replace,
}

#[derive(Clone, Debug)]
pub struct Tuning {
    pub commit_period: Duration,
    pub max_bytes_in_memory: usize,
}
