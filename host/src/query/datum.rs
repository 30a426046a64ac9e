//! The cells of a result.

use std::cmp::Ordering;

use hydrant_spec::{ColumnType, Role};
use hydrant_transform::key::{self, Value};
use hydrant_transform::text_of;
use hydrant_values::time::Millis;

/// One cell of a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Time(Millis),
    /// A sum may pass 64 bits.
    Long(i128),
    Float(f32),
    Double(f64),
    Text(String),
}

impl Datum {
    /// A row's dimensions and metrics, whose roles are given in that order.
    pub fn of_row(
        roles: impl Iterator<Item = Role>,
        key: &[u8],
        measure: impl Fn(usize) -> Option<u64>,
        texts: &[u8],
    ) -> Vec<Self> {
        let (mut values, mut next_measure) = (key::values(key), 0);
        let datum = |role| match role {
            Role::Time => Self::Time(key::time(key)),
            Role::Dimension(column_type) => {
                Self::of(values.next().unwrap_or(Value::Null), column_type)
            }
            Role::Metric(aggregate) => {
                let bits = measure(next_measure);
                next_measure += aggregate.width();
                let value = bits.map_or(Value::Null, |bits| match aggregate.column_type {
                    ColumnType::Long => Value::Long(bits.cast_signed()),
                    ColumnType::Float | ColumnType::Double => Value::Double(f64::from_bits(bits)),
                    ColumnType::String | ColumnType::Json => Value::Text(text_of(texts, bits)),
                });
                Self::of(value, aggregate.column_type)
            }
        };
        roles.map(datum).collect()
    }

    fn of(value: Value<'_>, column_type: ColumnType) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Long(number) => Self::Long(number.into()),
            Value::Double(number) if column_type == ColumnType::Float => Self::Float(number as f32),
            Value::Double(number) => Self::Double(number),
            Value::Text(text) => Self::Text(String::from_utf8_lossy(text).into()),
            Value::List(items) => Self::Text(key::list_text(items)),
        }
    }

    pub(super) fn as_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Time(number) => Value::Long(*number),
            Self::Long(number) => Value::Long(*number as i64),
            Self::Float(number) => Value::Double((*number).into()),
            Self::Double(number) => Value::Double(*number),
            Self::Text(text) => Value::Text(text.as_bytes()),
        }
    }

    pub(super) fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Long(number) => Some(number as f64),
            Self::Float(number) => Some(number.into()),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    /// Nulls come last in either direction, as in DuckDB.
    pub(super) fn compare(&self, other: &Self, is_descending: bool) -> Ordering {
        let order = match (self.as_value(), other.as_value()) {
            _ if let (Self::Long(a), Self::Long(b)) = (self, other) => a.cmp(b),
            (Value::Long(a), Value::Long(b)) => a.cmp(&b),
            (Value::Double(a), Value::Double(b)) => a.total_cmp(&b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (a, b) => return (a == Value::Null).cmp(&(b == Value::Null)),
        };
        if is_descending {
            order.reverse()
        } else {
            order
        }
    }
}
