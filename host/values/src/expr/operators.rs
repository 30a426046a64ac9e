//! Arithmetic and comparison. Two longs give a long, two texts are texts, and any other pair are doubles.

use std::cmp::Ordering;

use hydrant_base::text::excerpt;

use super::Outcome;
use super::scalar::{flag, text, to_double};
use crate::value::{Value, java_order, parse_double};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

use Operator::*;

const SYMBOLS: [(&str, Operator); 12] = [
    ("+", Add),
    ("-", Subtract),
    ("*", Multiply),
    ("/", Divide),
    ("%", Remainder),
    ("^", Power),
    ("==", Equal),
    ("!=", Unequal),
    ("<", Less),
    ("<=", AtMost),
    (">", Greater),
    (">=", AtLeast),
];

pub const BY_ZERO: &str = "it divides by zero";

impl Operator {
    pub fn named(symbol: &str) -> Option<Self> {
        SYMBOLS
            .into_iter()
            .find(|(known, _)| *known == symbol)
            .map(|(_, operator)| operator)
    }

    #[inline]
    pub fn apply(self, left: &Value<'_>, right: &Value<'_>) -> Outcome<'static> {
        Ok(match (left, right) {
            (Value::Null, _) | (_, Value::Null) => Value::Null,
            (Value::Long(a), Value::Long(b)) => self.of_longs(*a, *b)?,
            (Value::Text(a), Value::Text(b)) if self == Add => text([a.as_ref(), b].concat()),
            (Value::Text(a), Value::Text(b)) => self
                .of_order(java_order(a, b))
                .ok_or("text can only be added and compared; cast it to a number")?,
            (Value::List(a), Value::List(b))
                if let Some(verdict) = self.of_order(list_order(a, b)) =>
            {
                verdict
            }
            _ => to_double(left)
                .zip(to_double(right))
                .map_or(Value::Null, |(a, b)| self.of_doubles(a, b)),
        })
    }

    pub fn is_arithmetic(self) -> bool {
        self.of_order(Ordering::Equal).is_none()
    }

    /// Two texts are doubles here, as a text beside a number always is. Only longs that a double would round stay longs.
    pub fn apply_to_numbers(self, left: &Value<'_>, right: &Value<'_>) -> Outcome<'static> {
        let (Value::Text(a), Value::Text(b)) = (left, right) else {
            return self.apply(left, right);
        };
        let (a, b) = (a.trim(), b.trim());
        match (
            a.parse::<i64>(),
            b.parse::<i64>(),
            parse_double(a),
            parse_double(b),
        ) {
            (Ok(a), Ok(b), ..) if a.unsigned_abs().max(b.unsigned_abs()) >= 1 << 52 => {
                self.of_longs(a, b)
            }
            (.., Some(a), Some(b)) => Ok(self.of_doubles(a, b)),
            _ if [a, b]
                .iter()
                .all(|text| !text.contains(|c: char| c.is_ascii_digit())) =>
            {
                self.apply(left, right)
            }
            (.., number, _) => Err(format!(
                "\"{}\" is not a number",
                excerpt(if number.is_none() { a } else { b })
            )),
        }
    }

    #[inline(always)]
    pub(super) fn of_longs(self, a: i64, b: i64) -> Outcome<'static> {
        Ok(Value::Long(match self {
            Add => a.wrapping_add(b),
            Subtract => a.wrapping_sub(b),
            Multiply => a.wrapping_mul(b),
            Divide | Remainder if b == 0 => return Err(BY_ZERO.into()),
            Divide => a.wrapping_div(b),
            Remainder => a.wrapping_rem(b),
            Power => a.wrapping_pow(
                b.try_into()
                    .map_err(|_| format!("a long has no power {b}"))?,
            ),
            _ => return Ok(self.of_order(a.cmp(&b)).unwrap_or_default()),
        }))
    }

    #[inline(always)]
    pub(super) fn of_doubles(self, a: f64, b: f64) -> Value<'static> {
        Value::Double(match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Remainder => a % b,
            Power => power(a, b),
            Equal => return flag(a == b),
            Unequal => return flag(a != b),
            _ => return self.of_order(double_order(a, b)).unwrap_or_default(),
        })
    }

    /// `None` unless this is a comparison.
    #[inline(always)]
    fn of_order(self, order: Ordering) -> Option<Value<'static>> {
        Some(flag(match self {
            Equal => order.is_eq(),
            Unequal => order.is_ne(),
            Less => order.is_lt(),
            AtMost => order.is_le(),
            Greater => order.is_gt(),
            AtLeast => order.is_ge(),
            _ => return None,
        }))
    }
}

/// Java's differs from C's only in that 1 to an endless or unknown power is unknown.
pub fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() {
        f64::NAN
    } else {
        base.powf(exponent)
    }
}

/// Java's, in which every NaN is the largest value.
pub fn double_order(a: f64, b: f64) -> Ordering {
    if a.is_nan() || b.is_nan() {
        a.is_nan().cmp(&b.is_nan())
    } else {
        a.total_cmp(&b)
    }
}

/// Nulls come first. If either is text, both are compared as text.
pub fn order(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) => b.is_null().cmp(&a.is_null()),
        (Value::Long(a), Value::Long(b)) => a.cmp(b),
        (Value::Long(_) | Value::Double(_), Value::Long(_) | Value::Double(_)) => {
            double_order(to_double(a).unwrap_or(0.0), to_double(b).unwrap_or(0.0))
        }
        _ => java_order(
            &a.cell().text().unwrap_or_default(),
            &b.cell().text().unwrap_or_default(),
        ),
    }
}

fn list_order(a: &[Value<'_>], b: &[Value<'_>]) -> Ordering {
    a.iter()
        .zip(b)
        .map(|(a, b)| order(a, b))
        .find(|order| order.is_ne())
        .unwrap_or(a.len().cmp(&b.len()))
}
