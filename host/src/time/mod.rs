//! Timestamps, granularities and periods. Every time is UTC, in milliseconds since 1970.

mod granularity;
mod iso;
mod period;

use std::ops::Range;

pub use granularity::Granularity;
pub use period::parse_period;

pub type Millis = i64;

pub const DAY: Millis = 86_400_000;

/// The years 1 to 9999, which every Delta reader can show.
pub const STORABLE: Range<Millis> = -62_135_596_800_000..253_402_300_800_000;

pub fn now() -> Millis {
    chrono::Utc::now().timestamp_millis()
}

/// `2024-05-06T07:08:09.000Z`.
pub fn to_iso(time: Millis) -> String {
    match chrono::DateTime::from_timestamp_millis(time) {
        Some(time) => time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
        None => time.to_string(),
    }
}

/// An ISO 8601 interval: `START/END`, with a period in place of either.
pub fn parse_interval(text: &str) -> Option<Range<Millis>> {
    let (start, end) = text.trim().split_once('/')?;
    let length = |period| parse_period(period).map(|period| period.as_millis() as Millis);
    let interval = match (iso::parse(start), iso::parse(end)) {
        (Some(start), Some(end)) => start..end,
        (Some(start), None) => start..start + length(end)?,
        (None, end) => end? - length(start)?..end?,
    };
    (interval.start <= interval.end).then_some(interval)
}

/// How a time is spelt as text. In each of these a number is milliseconds, as in Druid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Auto,
    Iso,
    Millis,
}

impl TimeFormat {
    pub const ALL: [Self; 3] = [Self::Auto, Self::Iso, Self::Millis];

    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Iso => "iso",
            Self::Millis => "millis",
        }
    }

    #[inline]
    pub fn parse(self, text: &str) -> Option<Millis> {
        if self != Self::Millis
            && let Some(time) = iso::parse_usual(text.as_bytes())
        {
            return Some(time);
        }
        let text = text.trim();
        match self {
            Self::Iso => iso::parse(text),
            Self::Auto if !text.bytes().all(|byte| byte.is_ascii_digit()) => iso::parse_loosely(text),
            Self::Auto | Self::Millis => text.parse().ok(),
        }
    }
}
