//! The kinds of column.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    String,
    Long,
    /// A double in memory, and 32 bits in the table.
    Float,
    Double,
    /// JSON text.
    Json,
}

impl ColumnType {
    pub const ALL: [Self; 5] = [
        Self::String,
        Self::Long,
        Self::Float,
        Self::Double,
        Self::Json,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Json => "json",
        }
    }
}

/// How two values of a metric become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    Sum,
    Min,
    Max,
    First,
    Last,
}

/// A count is a sum of longs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aggregate {
    pub column_type: ColumnType,
    pub merge: Merge,
}

impl Aggregate {
    pub const COUNT: Self = Self {
        column_type: ColumnType::Long,
        merge: Merge::Sum,
    };

    pub fn all() -> impl Iterator<Item = Self> {
        let merges = [
            Merge::Sum,
            Merge::Min,
            Merge::Max,
            Merge::First,
            Merge::Last,
        ];
        let types = [
            ColumnType::Long,
            ColumnType::Float,
            ColumnType::Double,
            ColumnType::String,
        ];
        let all = types
            .into_iter()
            .flat_map(move |column_type| merges.map(|merge| Self { column_type, merge }));
        all.filter(|aggregate| aggregate.picks() || aggregate.column_type != ColumnType::String)
    }

    /// Whether it keeps one record's value, with that record's time and place.
    pub fn picks(self) -> bool {
        matches!(self.merge, Merge::First | Merge::Last)
    }

    /// How many measures of a row it takes.
    pub fn width(self) -> usize {
        if self.picks() { 3 } else { 1 }
    }
}

/// Druid's name, such as `longSum`.
impl fmt::Display for Aggregate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{:?}", self.column_type.name(), self.merge)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Time,
    Dimension(ColumnType),
    Metric(Aggregate),
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => out.write_str("time"),
            Self::Dimension(column_type) => write!(out, "{} dimension", column_type.name()),
            Self::Metric(aggregate) => write!(out, "{aggregate} metric"),
        }
    }
}

/// A column that a job needs in its table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnRequest {
    pub name: String,
    pub role: Role,
    /// Some row has several values in it.
    pub has_lists: bool,
    /// Its type came from the data, so it may stand beside a column of the same name and another type.
    pub is_discovered: bool,
}

impl ColumnRequest {
    pub fn declared(name: &str, role: Role) -> Self {
        Self {
            name: name.into(),
            role,
            has_lists: false,
            is_discovered: false,
        }
    }
}
