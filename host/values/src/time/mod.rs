//! Timestamps, granularities and periods. Every time is UTC, in milliseconds since 1970.

mod format;
mod granularity;
mod iso;
mod joda;
mod period;
mod spellings;
mod zone;
mod zone_rules;

use std::ops::Range;

pub use format::{TimeFormat, other_meaning};
pub use granularity::Granularity;
pub use hydrant_base::clock::{Millis, now};
pub use iso::{UsualTimes, parse as parse_iso, parse_in as parse_iso_in};
pub use joda::{Pattern, PatternReader};
pub use period::Period;
pub use zone::{Zone, offset_text};
pub use zone_rules::description as zone_rules;

pub const HOUR: Millis = 3_600_000;
pub const DAY: Millis = 24 * HOUR;

/// The years 1 to 9999, which every Delta reader can show.
pub const STORABLE: Range<Millis> = -62_135_596_800_000..253_402_300_800_000;

/// `2024-05-06T07:08:09.000Z`.
pub fn to_iso(time: Millis) -> String {
    match chrono::DateTime::from_timestamp_millis(time) {
        Some(time) => time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true),
        None => time.to_string(),
    }
}

/// An ISO 8601 interval: `START/END`, with a period in place of either.
pub fn parse_interval(text: &str) -> Option<Range<Millis>> {
    parse_interval_in(text, Zone::UTC)
}

/// The same, in which times without an offset are in a zone.
pub fn parse_interval_in(text: &str, zone: Zone) -> Option<Range<Millis>> {
    let (start, end) = text.trim().split_once('/')?;
    let interval = match (
        iso::parse_in(start, zone, b"T"),
        iso::parse_in(end, zone, b"T"),
    ) {
        (Some(start), Some(end)) => start..end,
        (Some(start), None) => start..Period::parse(end)?.add_to(start, 1, zone)?,
        (None, end) => Period::parse(start)?.add_to(end?, -1, zone)?..end?,
    };
    (interval.start <= interval.end).then_some(interval)
}
