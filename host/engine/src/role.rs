//! The kinds of column that a table has.

use std::fmt;

use crate::Aggregate;

/// The column that holds each row's time.
pub const TIME_COLUMN: &str = "__time";

/// A dimension's type in a spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    String,
    Long,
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

    /// In specs and in stored roles.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Json => "json",
        }
    }

    pub fn stored_type(self) -> StoredType {
        match self {
            Self::String | Self::Json => StoredType::Text,
            Self::Long => StoredType::Long,
            Self::Float => StoredType::Float,
            Self::Double => StoredType::Double,
        }
    }
}

/// A column's type in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredType {
    Time,
    Text,
    Long,
    /// A double in memory, and 32 bits in the table.
    Float,
    Double,
    TextList,
    Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Time,
    Dimension(ColumnType),
    Metric(Aggregate),
}

impl Role {
    /// Reads what [`fmt::Display`] wrote. `None` if this release does not know it.
    pub fn of_stored(text: &str) -> Option<Self> {
        match text.strip_suffix(" metric") {
            Some(aggregate) => Aggregate::of_stored(aggregate).map(Self::Metric),
            None => {
                let mut others = [Self::Time]
                    .into_iter()
                    .chain(ColumnType::ALL.map(Self::Dimension));
                others.find(|role| role.to_string() == text)
            }
        }
    }

    pub fn aggregate(&self) -> Option<&Aggregate> {
        match self {
            Self::Metric(aggregate) => Some(aggregate),
            _ => None,
        }
    }

    pub fn stored_type(&self) -> StoredType {
        match self {
            Self::Time => StoredType::Time,
            Self::Dimension(column_type) => column_type.stored_type(),
            Self::Metric(aggregate) => aggregate.stored_type(),
        }
    }

    /// The suffix and the type of each helper column that it can have.
    pub fn helpers(&self) -> &'static [(&'static str, StoredType)] {
        match self {
            Self::Dimension(ColumnType::String) => &[("values", StoredType::TextList)],
            Self::Metric(aggregate) => aggregate.helpers(),
            _ => &[],
        }
    }
}

/// Tables store this text, so it never changes.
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
