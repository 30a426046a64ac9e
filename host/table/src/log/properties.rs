//! The table's Delta properties, which other engines set, read as Spark reads them.

use std::collections::BTreeMap;

use hydrant_base::error::{Error, Result};
use hydrant_base::text::excerpt;
use hydrant_values::time::{DAY, HOUR, Millis};

pub const FILE_RETENTION: &str = "delta.deletedFileRetentionDuration";
pub const LOG_RETENTION: &str = "delta.logRetentionDuration";
/// Longer than any table lives, and short enough for sums with a time.
pub const FOR_EVER: Millis = 10_000 * 366 * DAY;

const UNITS: [(&str, f64); 8] = [
    ("nanosecond", 1e-6),
    ("microsecond", 1e-3),
    ("millisecond", 1.0),
    ("second", 1e3),
    ("minute", 6e4),
    ("hour", HOUR as f64),
    ("day", DAY as f64),
    ("week", 7.0 * DAY as f64),
];

#[derive(Clone, Copy)]
pub struct Properties<'a>(&'a BTreeMap<String, String>);

impl<'a> Properties<'a> {
    pub(crate) fn new(configuration: &'a BTreeMap<String, String>) -> Self {
        Self(configuration)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a str> {
        self.0
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// How long the table promises readers the files of its old versions.
    pub fn file_retention(&self) -> Result<Millis> {
        self.duration(FILE_RETENTION, 7 * DAY)
    }

    /// `None` if the log is to be kept whole.
    pub(crate) fn log_retention(&self) -> Result<Option<Millis>> {
        const CLEANUP: &str = "delta.enableExpiredLogCleanup";
        if self.get(CLEANUP).is_some() && !self.is_on(CLEANUP) {
            return Ok(None);
        }
        self.duration(LOG_RETENTION, 30 * DAY).map(Some)
    }

    fn duration(&self, name: &str, default: Millis) -> Result<Millis> {
        let Some(text) = self.get(name) else {
            return Ok(default);
        };
        parse_interval(text).ok_or_else(|| {
            Error::failed(format!(
                "the table's property {name} is \"{}\", which is no length of time, so nothing is deleted; \
                 set it to one in weeks, days or hours, such as \"interval 30 days\"",
                excerpt(text)
            ))
        })
    }
}

/// `interval 1 week 23 days`, in any case, and with or without the first word. Delta allows no months or years.
fn parse_interval(text: &str) -> Option<Millis> {
    let text = text.to_ascii_lowercase();
    let words: Vec<_> = text.split_whitespace().collect();
    let (terms, rest) = words
        .strip_prefix(&["interval"])
        .unwrap_or(&words)
        .as_chunks::<2>();
    if terms.is_empty() || !rest.is_empty() {
        return None;
    }
    let mut millis = 0.0;
    for [count, unit] in terms {
        let count: f64 = count.trim_matches('\'').parse().ok()?;
        let (_, length) = UNITS
            .iter()
            .find(|(name, _)| *name == unit.strip_suffix('s').unwrap_or(unit))?;
        millis += count * length;
    }
    (millis >= 0.0).then(|| (millis.ceil() as Millis).min(FOR_EVER))
}

#[cfg(test)]
#[test]
fn an_interval_is_read_whole_or_not_at_all() {
    for text in [
        "30 days",
        "INTERVAL 30 DAYS",
        " interval 1 week  23 days",
        "interval '720' hour",
        "31 day -24 hours",
    ] {
        assert_eq!(parse_interval(text), Some(30 * DAY), "{text}");
    }
    assert_eq!(parse_interval("1.5 seconds"), Some(1500));
    assert_eq!(parse_interval("99999999999999999999 weeks"), Some(FOR_EVER));
    for text in [
        "",
        "interval",
        "30",
        "1 month",
        "interval 1 week 2",
        "-1 days",
        "nan days",
        "1 day or so",
        "P30D",
    ] {
        assert_eq!(parse_interval(text), None, "{text}");
    }
}
