//! Time zones, by IANA name or as a fixed offset.

use std::fmt;

use hydrant_base::text::suggestion;
use jiff::Timestamp;

use super::zone_rules::{self, NamedZone};
use super::{DAY, Millis, iso};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Fixed(Millis),
    Named(&'static NamedZone),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    pub fn parse(name: &str) -> Result<Self, String> {
        if matches!(name, "UTC" | "GMT" | "Etc/UTC") {
            return Ok(Self::UTC);
        }
        let zone = iso::whole_offset(name)
            .map(Self::Fixed)
            .or_else(|| Self::named(name));
        zone.ok_or_else(|| {
            format!(
                "\"{name}\" is not a time zone{}",
                suggestion(name, zone_rules::names())
            )
        })
    }

    pub fn named(name: &str) -> Option<Self> {
        zone_rules::find(name).map(Self::Named)
    }

    pub fn offset_at(self, time: Millis) -> Millis {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                Millis::from(zone.rules.to_offset(timestamp(time)).seconds()) * 1000
            }
        }
    }

    /// ISO 8601, on the zone's clocks and with their offset.
    pub fn to_iso(self, time: Millis) -> String {
        // An offset from before standard time has seconds, which the text would lose.
        match self.offset_at(time) / 60_000 * 60_000 {
            0 => super::to_iso(time),
            offset => super::to_iso(time + offset).replace('Z', &offset_text(offset)),
        }
    }

    /// What the zone's clocks show, counted as if it were UTC.
    pub fn to_local(self, time: Millis) -> Millis {
        time.saturating_add(self.offset_at(time))
    }

    /// Of a local time that comes twice, the first. One that the clocks skip moves forward by the gap.
    pub fn to_utc(self, local: Millis) -> Millis {
        let [by_earlier, by_later] = [-DAY, DAY]
            .map(|shift| local.saturating_sub(self.offset_at(local.saturating_add(shift))));
        if self.to_local(by_earlier) != local && self.to_local(by_later) == local {
            by_later
        } else {
            by_earlier
        }
    }

    /// Such as `CET`.
    pub fn abbreviation(self, time: Millis) -> String {
        match self {
            Self::Named(zone) => zone
                .rules
                .to_offset_info(timestamp(time))
                .abbreviation()
                .into(),
            Self::Fixed(_) => self.to_string(),
        }
    }
}

/// In whole seconds, as transitions are.
fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_second(time.div_euclid(1000)).unwrap_or(if time < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

/// `+05:30`.
pub fn offset_text(offset: Millis) -> String {
    let minutes = offset.abs() / 60_000;
    format!(
        "{}{:02}:{:02}",
        if offset < 0 { '-' } else { '+' },
        minutes / 60,
        minutes % 60
    )
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UTC => out.write_str("UTC"),
            Self::Fixed(offset) => out.write_str(&offset_text(offset)),
            Self::Named(zone) => out.write_str(&zone.name),
        }
    }
}
