//! What a value becomes in a column of numbers. These are Druid's rules, which differ between dimensions and metrics.

use std::borrow::Cow;

use hydrant_base::text::BLANKS;
use hydrant_formats::Numerals;
use hydrant_values::time::{Millis, STORABLE};
use hydrant_values::value::{Cell, parse_double};

/// The value, null, or what is wrong with it, as the end of a sentence.
pub type Coerced<T> = Result<Option<T>, &'static str>;

const NOT_A_NUMBER: &str = "is not a number";
const TOO_LARGE: &str = "does not fit a long; use a double column";

/// A long, and whether a fraction was cut off to make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Whole {
    pub value: i64,
    pub was_cut: bool,
}

impl Whole {
    fn exactly(value: i64) -> Self {
        Self {
            value,
            was_cut: false,
        }
    }

    fn of(number: f64) -> Result<Self, &'static str> {
        if !(i64::MIN as f64..-(i64::MIN as f64)).contains(&number) {
            return Err(if number.is_nan() {
                NOT_A_NUMBER
            } else {
                TOO_LARGE
            });
        }
        Ok(Self {
            value: number as i64,
            was_cut: number.fract() != 0.0,
        })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        // The digits before a point are read as they stand, since a double holds only 53 bits of them.
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        match whole.parse() {
            Ok(value) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => Ok(Self {
                value,
                was_cut: fraction.bytes().any(|digit| digit != b'0'),
            }),
            // Just below the smallest long, a double rounds up to it.
            _ => Self::of(parse_double(text).ok_or(NOT_A_NUMBER)?).and_then(|whole| {
                if whole.value == i64::MIN {
                    Err(TOO_LARGE)
                } else {
                    Ok(whole)
                }
            }),
        }
    }
}

#[inline]
pub fn long_dimension(cell: Cell<'_>, numerals: Numerals) -> Coerced<Whole> {
    match cell {
        Cell::Bool(flag) => Ok(Some(Whole::exactly(flag.into()))),
        // Druid reads this with another parser than doubles, which knows no `5f`.
        Cell::Text(text) if text.ends_with(char::is_alphabetic) => Err(NOT_A_NUMBER),
        Cell::Text(text) => match Whole::parse(&with_point(text, numerals)?)? {
            Whole { was_cut: true, .. } => Err("is not a whole number"),
            whole => Ok(Some(whole)),
        },
        _ => long_metric(cell, numerals),
    }
}

#[inline]
pub fn double_dimension(cell: Cell<'_>, numerals: Numerals) -> Coerced<f64> {
    match cell {
        Cell::Text(text) => parse_double(&with_point(text, numerals)?)
            .ok_or(NOT_A_NUMBER)
            .map(Some),
        _ => double_metric(cell, numerals),
    }
}

#[inline(always)]
pub fn long_metric(cell: Cell<'_>, numerals: Numerals) -> Coerced<Whole> {
    match cell {
        Cell::Long(number) => Ok(Some(Whole::exactly(number))),
        Cell::Null => Ok(None),
        Cell::Double(number) => Whole::of(number).map(Some),
        Cell::Text(text) if let Ok(number) = text.parse() => Ok(Some(Whole::exactly(number))),
        Cell::Text(text) => Whole::parse(&plain(text, numerals)?).map(Some),
        Cell::Huge(_) => Err(TOO_LARGE),
        Cell::Bool(_) | Cell::Nested(_) | Cell::List(_) => Err(NOT_A_NUMBER),
    }
}

#[inline]
pub fn double_metric(cell: Cell<'_>, numerals: Numerals) -> Coerced<f64> {
    match cell {
        Cell::Double(number) => Ok(Some(number)),
        Cell::Long(number) => Ok(Some(number as f64)),
        Cell::Null => Ok(None),
        Cell::Text(text) | Cell::Huge(text) => parse_double(&plain(text, numerals)?)
            .ok_or(NOT_A_NUMBER)
            .map(Some),
        Cell::Bool(_) | Cell::Nested(_) | Cell::List(_) => Err(NOT_A_NUMBER),
    }
}

/// Milliseconds in the years that a table can hold.
pub fn storable_time(cell: Cell<'_>, numerals: Numerals) -> Option<Millis> {
    let time = long_metric(cell, numerals).ok()??.value;
    STORABLE.contains(&time).then_some(time)
}

/// A metric may also have blanks around it, and commas between its thousands.
fn plain(text: &str, numerals: Numerals) -> Result<Cow<'_, str>, &'static str> {
    match numerals {
        Numerals::DecimalPoint => without_grouping(text.trim(), ',', '.').ok_or(
            "is not a number: a comma may only separate thousands, unless inputFormat.decimalSeparator says otherwise",
        ),
        _ => with_point(text.trim(), numerals),
    }
}

pub fn with_point(text: &str, numerals: Numerals) -> Result<Cow<'_, str>, &'static str> {
    match numerals {
        Numerals::Undeclared if text.contains(',') => {
            Err("could have a decimal comma; set inputFormat.decimalSeparator to \",\" or \".\"")
        }
        Numerals::Undeclared if numerals.may_group_with_point(text.as_bytes()) => Err(
            "could have a point between thousands; set inputFormat.decimalSeparator to \",\" or \".\"",
        ),
        Numerals::DecimalComma => {
            // Many of these countries put a blank between thousands.
            let blank = text.chars().find(|it| BLANKS.contains(it));
            without_grouping(text, blank.unwrap_or('.'), ',')
                .map(|text| text.replace(',', ".").into())
                .ok_or("is not a number with the inputFormat.decimalSeparator \",\"")
        }
        _ => Ok(text.into()),
    }
}

/// `1,234.5` loses its comma. `1,5` is refused, since it may mean one and a half.
fn without_grouping(text: &str, grouper: char, point: char) -> Option<Cow<'_, str>> {
    if !text.contains(grouper) {
        return Some(text.into());
    }
    let (whole, fraction) = text.split_once(point).unwrap_or((text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(grouper);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let starts_well = groups.next().is_some_and(|first| {
        (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0')
    });
    let is_grouped = starts_well && groups.all(|group| group.len() == 3 && is_digits(group));
    (is_grouped && !fraction.contains(grouper)).then(|| text.replace(grouper, "").into())
}

#[cfg(test)]
mod tests {
    use Numerals::*;

    use super::*;

    #[test]
    fn text_is_read_as_druid_reads_it() {
        let whole = |coerced: Coerced<Whole>| coerced.ok().flatten().map(|whole| whole.value);
        let (odd, even) = (9007199254740993, 9007199254740992.0);
        for (text, long, double, long_sum, double_sum) in [
            ("1.0", Some(1), Some(1.0), Some(1), Some(1.0)),
            ("1e3", Some(1000), Some(1000.0), Some(1000), Some(1000.0)),
            ("-1.9", None, Some(-1.9), Some(-1), Some(-1.9)),
            ("1,000", None, None, Some(1000), Some(1000.0)),
            (" 5 ", None, None, Some(5), Some(5.0)),
            ("+5", Some(5), Some(5.0), Some(5), Some(5.0)),
            (".5", None, Some(0.5), Some(0), Some(0.5)),
            ("5.", Some(5), Some(5.0), Some(5), Some(5.0)),
            (
                "9007199254740993.0",
                Some(odd),
                Some(even),
                Some(odd),
                Some(even),
            ),
            (
                "-9223372036854775809",
                None,
                Some(i64::MIN as f64),
                None,
                Some(i64::MIN as f64),
            ),
        ] {
            let cell = Cell::Text(text);
            assert_eq!(
                (
                    whole(long_dimension(cell, DecimalPoint)),
                    double_dimension(cell, DecimalPoint).ok().flatten()
                ),
                (long, double),
                "{text}"
            );
            assert_eq!(
                (
                    whole(long_metric(cell, DecimalPoint)),
                    double_metric(cell, DecimalPoint).ok().flatten()
                ),
                (long_sum, double_sum),
                "{text}"
            );
        }
        for text in [
            "", "1,5", "0,500", "1.000,5", "0x10", "1_000", "inf", "nan", "true",
        ] {
            assert!(
                long_metric(Cell::Text(text), DecimalPoint).is_err()
                    && double_metric(Cell::Text(text), DecimalPoint).is_err(),
                "{text}"
            );
        }
    }

    #[test]
    fn a_decimal_comma_is_read_only_where_it_is_declared() {
        let read = |text, numerals| double_metric(Cell::Text(text), numerals).ok().flatten();
        assert_eq!(
            ["1.234,5", "2,500", "1.234", "1.5"].map(|text| read(text, DecimalComma)),
            [Some(1234.5), Some(2.5), Some(1234.0), None]
        );
        assert_eq!(
            ["1 234,5", "1\u{a0}234", "12 34,5", "1.2 345"].map(|text| read(text, DecimalComma)),
            [Some(1234.5), Some(1234.0), None, None]
        );
        assert_eq!(
            ["2,500", "2.500", "-250.000"].map(|text| read(text, Undeclared)),
            [None; 3]
        );
        assert_eq!(
            ["1.5", "0.125", "1000.125", "1.1250"].map(|text| read(text, Undeclared)),
            [1.5, 0.125, 1000.125, 1.125].map(Some)
        );
    }
}
