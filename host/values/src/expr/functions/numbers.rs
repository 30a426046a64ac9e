//! Mathematics. As in Druid, text is a number only beside one: `abs('9')` is null, and `max('9', 1)` is 9.

use super::Kind::{OfDouble, Strict};
use super::{Arguments, Definition, define};
use crate::expr::Outcome;
use crate::expr::operators::{BY_ZERO, double_order, power};
use crate::expr::scalar::{or_null, to_double, to_long};
use crate::value::Value;

pub const ALL: &[Definition] = &[
    define("acos", 1..=1, "1", OfDouble(f64::acos)),
    define("asin", 1..=1, "1", OfDouble(f64::asin)),
    define("atan", 1..=1, "1", OfDouble(f64::atan)),
    define("cbrt", 1..=1, "27", OfDouble(f64::cbrt)),
    define("ceil", 1..=1, "1.2", OfDouble(f64::ceil)),
    define("cos", 1..=1, "0", OfDouble(f64::cos)),
    define("cosh", 1..=1, "0", OfDouble(f64::cosh)),
    define("cot", 1..=1, "pi() / 6", OfDouble(|x| x.cos() / x.sin())),
    define("exp", 1..=1, "0", OfDouble(f64::exp)),
    define("expm1", 1..=1, "0", OfDouble(f64::exp_m1)),
    define("floor", 1..=1, "1.8", OfDouble(f64::floor)),
    define("log", 1..=1, "1", OfDouble(f64::ln)),
    define("log10", 1..=1, "1000", OfDouble(f64::log10)),
    define("log1p", 1..=1, "0", OfDouble(f64::ln_1p)),
    define("rint", 1..=1, "2.5", OfDouble(f64::round_ties_even)),
    define(
        "signum",
        1..=1,
        "-7",
        OfDouble(|x| if x == 0.0 { x } else { x.signum() }),
    ),
    define("sin", 1..=1, "0", OfDouble(f64::sin)),
    define("sinh", 1..=1, "0", OfDouble(f64::sinh)),
    define("sqrt", 1..=1, "16", OfDouble(f64::sqrt)),
    define("tan", 1..=1, "0", OfDouble(f64::tan)),
    define("tanh", 1..=1, "0", OfDouble(f64::tanh)),
    define("todegrees", 1..=1, "pi()", OfDouble(f64::to_degrees)),
    define("toradians", 1..=1, "180", OfDouble(f64::to_radians)),
    define(
        "pi",
        0..=0,
        "",
        Strict(|_| Ok(Value::Double(std::f64::consts::PI))),
    ),
    define(
        "abs",
        1..=1,
        "-7",
        Strict(|it| {
            Ok(match it.0[0] {
                Value::Long(number) => Value::Long(number.wrapping_abs()),
                ref other => of_double(other, f64::abs),
            })
        }),
    ),
    define("round", 1..=2, "2.675, 2", Strict(round)),
    define(
        "atan2",
        2..=2,
        "0, 1",
        Strict(|it| of_doubles(it, f64::atan2)),
    ),
    define(
        "copysign",
        2..=2,
        "3, -1",
        Strict(|it| of_doubles(it, f64::copysign)),
    ),
    define(
        "hypot",
        2..=2,
        "3, 4",
        Strict(|it| of_doubles(it, f64::hypot)),
    ),
    define("pow", 2..=2, "2, 10", Strict(|it| of_doubles(it, power))),
    define(
        "remainder",
        2..=2,
        "7, 4",
        Strict(|it| of_doubles(it, |a, b| a - b * (a / b).round_ties_even())),
    ),
    define(
        "max",
        2..=2,
        "3, 7",
        Strict(|it| {
            of_either(
                it,
                |a, b| Ok(Value::Long(a.max(b))),
                |a, b| Value::Double(std::cmp::max_by(a, b, |a, b| double_order(*a, *b))),
            )
        }),
    ),
    define(
        "min",
        2..=2,
        "3, 7",
        Strict(|it| {
            of_either(
                it,
                |a, b| Ok(Value::Long(a.min(b))),
                |a, b| Value::Double(-std::cmp::max_by(-a, -b, |a, b| double_order(*a, *b))),
            )
        }),
    ),
    define(
        "div",
        2..=2,
        "7, 2",
        Strict(|it| {
            of_either(
                it,
                |a, b| {
                    if b == 0 {
                        Err(BY_ZERO.into())
                    } else {
                        Ok(Value::Long(a.wrapping_div(b)))
                    }
                },
                |a, b| Value::Long((a / b) as i64),
            )
        }),
    ),
    define(
        "safe_divide",
        2..=2,
        "7.0, 2",
        Strict(|it| {
            of_either(
                it,
                |a, b| Ok(or_null(a.checked_div(b), Value::Long)),
                |a, b| or_null((b != 0.0 && !b.is_nan()).then(|| a / b), Value::Double),
            )
        }),
    ),
    define(
        "bitwiseAnd",
        2..=2,
        "6, 3",
        Strict(|it| of_bits(it, |a, b| a & b)),
    ),
    define(
        "bitwiseOr",
        2..=2,
        "6, 3",
        Strict(|it| of_bits(it, |a, b| a | b)),
    ),
    define(
        "bitwiseXor",
        2..=2,
        "6, 3",
        Strict(|it| of_bits(it, |a, b| a ^ b)),
    ),
    define(
        "bitwiseShiftLeft",
        2..=2,
        "1, 4",
        Strict(|it| of_bits(it, |a, b| a.wrapping_shl(b as u32))),
    ),
    define(
        "bitwiseShiftRight",
        2..=2,
        "16, 2",
        Strict(|it| of_bits(it, |a, b| a.wrapping_shr(b as u32))),
    ),
    define(
        "bitwiseComplement",
        1..=1,
        "0",
        Strict(|it| {
            let bits = match &it.0[0] {
                Value::Text(_) => None,
                number => to_long(number),
            };
            Ok(or_null(bits, |bits| Value::Long(!bits)))
        }),
    ),
];

pub fn of_double(argument: &Value<'_>, function: fn(f64) -> f64) -> Value<'static> {
    match argument {
        Value::Text(_) => Value::Null,
        other => or_null(to_double(other).map(function), Value::Double),
    }
}

fn of_doubles(arguments: &Arguments<'_, '_>, function: fn(f64, f64) -> f64) -> Outcome<'static> {
    of_either(
        arguments,
        |a, b| Ok(Value::Double(function(a as f64, b as f64))),
        |a, b| Value::Double(function(a, b)),
    )
}

fn of_bits(arguments: &Arguments<'_, '_>, function: fn(i64, i64) -> i64) -> Outcome<'static> {
    of_either(
        arguments,
        |a, b| Ok(Value::Long(function(a, b))),
        |a, b| Value::Long(function(a as i64, b as i64)),
    )
}

fn of_either(
    Arguments(pair): &Arguments<'_, '_>,
    of_longs: impl Fn(i64, i64) -> Outcome<'static>,
    of_doubles: impl Fn(f64, f64) -> Value<'static>,
) -> Outcome<'static> {
    let number = |value| to_double(value).or(matches!(value, Value::Text(_)).then_some(0.0));
    match (&pair[0], &pair[1]) {
        (Value::Long(a), Value::Long(b)) => of_longs(*a, *b),
        (Value::Text(_), Value::Text(_)) => Ok(Value::Null),
        (a, b) => Ok(or_null(number(a).zip(number(b)), |(a, b)| of_doubles(a, b))),
    }
}

/// Half away from zero, on the digits that the number prints with: 2.675 becomes 2.68.
fn round<'a>(arguments: &mut Arguments<'_, 'a>) -> Outcome<'a> {
    let decimals = if arguments.0.len() > 1 {
        arguments.long(1)?.clamp(-400, 400)
    } else {
        0
    };
    // The number is these digits times ten to this power.
    let rounded =
        |digits: i128, power: i64| match 10_i128.checked_pow((-decimals - power).max(0) as u32) {
            Some(unit) => (
                (digits + digits.signum() * (unit / 2)) / unit,
                power.max(-decimals),
            ),
            None => (0, 0),
        };
    match arguments.0[0] {
        Value::Long(number) => {
            let (digits, power) = rounded(number.into(), 0);
            Ok(Value::Long(
                (digits * 10_i128.saturating_pow(power as u32)) as i64,
            ))
        }
        Value::Double(number) if number.is_nan() => Ok(Value::Double(0.0)),
        Value::Double(number) => {
            let text = format!("{:e}", number.clamp(f64::MIN, f64::MAX));
            let (mantissa, power) = text.split_once('e').unwrap_or((&text, "0"));
            let decimals = mantissa
                .split_once('.')
                .map_or(0, |(_, decimals)| decimals.len() as i64);
            let (digits, power) = rounded(
                mantissa.replace('.', "").parse().unwrap_or(0),
                power.parse::<i64>().unwrap_or(0) - decimals,
            );
            Ok(or_null(
                format!("{digits}e{power}").parse().ok(),
                Value::Double,
            ))
        }
        ref text @ Value::Text(_) if to_double(text).is_none() => Ok(Value::Null),
        _ => Err("it takes a number; cast text first".into()),
    }
}
