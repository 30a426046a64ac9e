//! ISO 8601 periods of fixed length, such as `PT10S` and `P1DT12H`.

use std::time::Duration;

/// A century. Nothing that we wait for is longer, and adding it to the clock cannot overflow.
const MAX_SECONDS: f64 = 100.0 * 366.0 * 86_400.0;

/// Months and years have no fixed length, so they are not read.
pub fn parse_period(text: &str) -> Option<Duration> {
    let text = text.to_ascii_uppercase();
    let parts = text.strip_prefix('P')?;
    let (date, time) = parts.split_once('T').unwrap_or((parts, ""));
    let seconds =
        sum(date, &[('W', 604_800.0), ('D', 86_400.0)])? + sum(time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)])?;
    (date.len() + time.len() > 0 && seconds <= MAX_SECONDS)
        .then(|| Duration::from_millis((seconds * 1000.0).round() as u64))
}

fn sum(mut text: &str, units: &[(char, f64)]) -> Option<f64> {
    let mut seconds = 0.0;
    for &(letter, length) in units {
        if let Some((count, rest)) = text.split_once(letter) {
            let is_plain = count.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
            seconds += length * count.parse::<f64>().ok().filter(|_| is_plain)?;
            text = rest;
        }
    }
    text.is_empty().then_some(seconds)
}

#[cfg(test)]
#[test]
fn periods_of_fixed_length_are_read_and_others_are_not() {
    let millis = |text| parse_period(text).map(|period| period.as_millis());
    assert_eq!(["PT0.1S", "pt10m", "P1DT1H"].map(millis), [Some(100), Some(600_000), Some(90_000_000)]);
    assert_eq!(["P", "PT", "10S", "P1M", "PT-1S", "PT1e9S", "PT1S1M", "P99999999D"].map(millis), [None; 8]);
}
