//! Time zones, by IANA name or as a fixed offset.

use std::fmt;

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

use super::{DAY, Millis, iso};
use crate::text::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Fixed(Millis),
    Named(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    pub fn parse(name: &str) -> Result<Self, String> {
        if matches!(name, "UTC" | "GMT" | "Etc/UTC") {
            return Ok(Self::UTC);
        }
        let zone = iso::whole_offset(name).map(Self::Fixed).or_else(|| name.parse().ok().map(Self::Named));
        zone.ok_or_else(|| {
            format!("\"{name}\" is not a time zone{}", suggestion(name, TZ_VARIANTS.iter().map(|zone| zone.name())))
        })
    }

    pub fn offset_at(self, time: Millis) -> Millis {
        match (self, DateTime::from_timestamp_millis(time)) {
            (Self::Fixed(offset), _) => offset,
            (Self::Named(zone), Some(time)) => {
                Millis::from(zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc()) * 1000
            }
            (Self::Named(_), None) => 0,
        }
    }

    /// What the zone's clocks show, counted as if it were UTC.
    pub fn to_local(self, time: Millis) -> Millis {
        time.saturating_add(self.offset_at(time))
    }

    /// Of a local time that comes twice, the first. One that the clocks skip moves forward by the gap.
    pub fn to_utc(self, local: Millis) -> Millis {
        let [by_earlier, by_later] =
            [-DAY, DAY].map(|shift| local.saturating_sub(self.offset_at(local.saturating_add(shift))));
        if self.to_local(by_earlier) != local && self.to_local(by_later) == local { by_later } else { by_earlier }
    }

    /// Such as `CET`.
    pub fn abbreviation(self, time: Millis) -> String {
        match (self, DateTime::from_timestamp_millis(time)) {
            (Self::Named(zone), Some(time)) => zone.offset_from_utc_datetime(&time.naive_utc()).to_string(),
            _ => self.to_string(),
        }
    }
}

/// `+05:30`.
pub fn offset_text(offset: Millis) -> String {
    let minutes = offset.abs() / 60_000;
    format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UTC => out.write_str("UTC"),
            Self::Fixed(offset) => out.write_str(&offset_text(offset)),
            Self::Named(zone) => out.write_str(zone.name()),
        }
    }
}
