//! What a value becomes in a column of each type. These are Druid's rules, which differ between dimensions and metrics.

use std::borrow::Cow;
use std::fmt::Write;

use crate::parse::Cell;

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
        Self { value, was_cut: false }
    }

    fn of(number: f64) -> Result<Self, &'static str> {
        if !(i64::MIN as f64..-(i64::MIN as f64)).contains(&number) {
            return Err(if number.is_nan() { NOT_A_NUMBER } else { TOO_LARGE });
        }
        Ok(Self { value: number as i64, was_cut: number.fract() != 0.0 })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        // The digits before a point are read as they stand, since a double holds only 53 bits of them.
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        match whole.parse() {
            Ok(value) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(Self { value, was_cut: fraction.bytes().any(|digit| digit != b'0') })
            }
            // Just below the smallest long, a double rounds up to it.
            _ => Self::of(parse_double(text)?)
                .and_then(|whole| if whole.value == i64::MIN { Err(TOO_LARGE) } else { Ok(whole) }),
        }
    }
}

/// `scratch` holds the text of a value that came without any.
#[inline]
pub fn string_dimension<'a>(cell: Cell<'a>, scratch: &'a mut String) -> Coerced<&'a str> {
    match cell {
        Cell::Text(text) | Cell::Huge(text) => return Ok(Some(text)),
        Cell::Null => return Ok(None),
        Cell::Bool(flag) => return Ok(Some(if flag { "true" } else { "false" })),
        Cell::Nested(json) if json.starts_with('[') => return Err("is a list, and a dimension takes one value"),
        Cell::Nested(json) => compact_json(json, scratch),
        Cell::Long(number) => {
            scratch.clear();
            let _ = write!(scratch, "{number}");
        }
        Cell::Double(number) => java_text(number, scratch),
    }
    Ok(Some(scratch))
}

#[inline]
pub fn long_dimension(cell: Cell<'_>) -> Coerced<Whole> {
    match cell {
        Cell::Bool(flag) => Ok(Some(Whole::exactly(flag.into()))),
        Cell::Text(text) => match Whole::parse(text)? {
            Whole { was_cut: true, .. } => Err("is not a whole number"),
            whole => Ok(Some(whole)),
        },
        _ => long_metric(cell),
    }
}

#[inline]
pub fn double_dimension(cell: Cell<'_>) -> Coerced<f64> {
    match cell {
        Cell::Text(text) => parse_double(text).map(Some),
        _ => double_metric(cell),
    }
}

#[inline]
pub fn long_metric(cell: Cell<'_>) -> Coerced<Whole> {
    match cell {
        Cell::Long(number) => Ok(Some(Whole::exactly(number))),
        Cell::Null => Ok(None),
        Cell::Double(number) => Whole::of(number).map(Some),
        Cell::Text(text) => Whole::parse(&without_grouping(text)?).map(Some),
        Cell::Huge(_) => Err(TOO_LARGE),
        Cell::Bool(_) | Cell::Nested(_) => Err(NOT_A_NUMBER),
    }
}

#[inline]
pub fn double_metric(cell: Cell<'_>) -> Coerced<f64> {
    match cell {
        Cell::Double(number) => Ok(Some(number)),
        Cell::Long(number) => Ok(Some(number as f64)),
        Cell::Null => Ok(None),
        Cell::Text(text) | Cell::Huge(text) => parse_double(&without_grouping(text)?).map(Some),
        Cell::Bool(_) | Cell::Nested(_) => Err(NOT_A_NUMBER),
    }
}

/// Rust also reads `inf` and `nan` in any case, which are words here.
fn parse_double(text: &str) -> Result<f64, &'static str> {
    let unsigned = text.trim_start_matches(['+', '-']);
    let is_numeral =
        unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') || matches!(unsigned, "NaN" | "Infinity");
    text.parse().ok().filter(|_| is_numeral).ok_or(NOT_A_NUMBER)
}

/// `1,234.5` loses its comma. `1,5` is refused, since it may mean one and a half.
fn without_grouping(text: &str) -> Result<Cow<'_, str>, &'static str> {
    let text = text.trim();
    if !text.contains(',') {
        return Ok(text.into());
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(',');
    let starts_well = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    let is_grouped =
        starts_well && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    if is_grouped && !fraction.contains(',') {
        Ok(text.replace(',', "").into())
    } else {
        Err("is not a number: a comma may only separate thousands")
    }
}

/// As Java's `Double.toString`: plain from 0.001 up to 10,000,000, and `1.0E10` beyond.
fn java_text(number: f64, text: &mut String) {
    text.clear();
    if number.is_infinite() {
        text.push_str(if number < 0.0 { "-Infinity" } else { "Infinity" });
    } else if number == 0.0 || number.is_nan() || (1e-3..1e7).contains(&number.abs()) {
        let _ = write!(text, "{number:?}");
    } else {
        let _ = write!(text, "{number:E}");
        if let Some(exponent) = text.find('E').filter(|_| !text.contains('.')) {
            text.insert_str(exponent, ".0");
        }
    }
}

/// Drops the blanks between the tokens of valid JSON, and keeps every digit of its numbers.
fn compact_json(json: &str, text: &mut String) {
    text.clear();
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.extend(json.chars().filter(|&character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_quoted || !character.is_ascii_whitespace()
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_as_druid_reads_it() {
        let whole = |coerced: Coerced<Whole>| coerced.ok().flatten().map(|whole| whole.value);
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
                Some(9007199254740993),
                Some(9007199254740992.0),
                Some(9007199254740993),
                Some(9007199254740992.0),
            ),
            ("-9223372036854775809", None, Some(i64::MIN as f64), None, Some(i64::MIN as f64)),
        ] {
            let cell = Cell::Text(text);
            assert_eq!((whole(long_dimension(cell)), double_dimension(cell).ok().flatten()), (long, double), "{text}");
            assert_eq!(
                (whole(long_metric(cell)), double_metric(cell).ok().flatten()),
                (long_sum, double_sum),
                "{text}"
            );
        }
        for text in ["", "1,5", "0,500", "1.000,5", "0x10", "1_000", "inf", "nan", "true"] {
            assert!(long_metric(Cell::Text(text)).is_err() && double_metric(Cell::Text(text)).is_err(), "{text}");
        }
    }

    #[test]
    fn other_values_become_the_text_that_druid_gives_them() {
        for (cell, text) in [
            (Cell::Double(1.0), "1.0"),
            (Cell::Double(-0.0), "-0.0"),
            (Cell::Double(0.001), "0.001"),
            (Cell::Double(0.0001), "1.0E-4"),
            (Cell::Double(1e10), "1.0E10"),
            (Cell::Double(12345678.9), "1.23456789E7"),
            (Cell::Long(-3), "-3"),
            (Cell::Nested(r#"{ "a \" b\\" : [1, 2] }"#), r#"{"a \" b\\":[1,2]}"#),
        ] {
            assert_eq!(string_dimension(cell, &mut String::from("stale")), Ok(Some(text)));
        }
    }
}
