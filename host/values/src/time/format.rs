//! How a record spells its time: `timestampSpec.format`.

use std::fmt;

use super::{Millis, Pattern, Zone, iso, spellings};
use crate::value::Cell;

#[derive(Clone, Debug, PartialEq)]
pub enum TimeFormat {
    Auto,
    Iso,
    Posix,
    Ruby,
    Millis,
    Micro,
    Nano,
    Pattern(Pattern),
}

impl TimeFormat {
    pub const NAMED: [(&str, Self); 7] = [
        ("auto", Self::Auto),
        ("iso", Self::Iso),
        ("posix", Self::Posix),
        ("ruby", Self::Ruby),
        ("millis", Self::Millis),
        ("micro", Self::Micro),
        ("nano", Self::Nano),
    ];

    pub fn new(text: &str) -> Result<Self, String> {
        let named = Self::NAMED
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text));
        named.map_or_else(
            || Pattern::for_reading(text).map(Self::Pattern),
            |(_, format)| Ok(format),
        )
    }

    pub fn read(&self, cell: Cell<'_>) -> Option<Millis> {
        self.read_in(cell, Zone::UTC, &super::now)
    }

    /// A time without an offset is in the zone, and one without a year lies before `received`.
    /// The result may lie outside the storable range.
    #[inline]
    pub fn read_in(
        &self,
        cell: Cell<'_>,
        zone: Zone,
        received: &dyn Fn() -> Millis,
    ) -> Option<Millis> {
        if let (Self::Auto | Self::Iso, Cell::Text(text)) = (self, cell)
            && let Some(time) = iso::parse_usual(text.as_bytes())
        {
            return Some(time);
        }
        match (self, cell) {
            (_, Cell::Null | Cell::Bool(_) | Cell::Nested(_) | Cell::List(_)) => None,
            (Self::Pattern(pattern), _) => pattern.parse(cell.text()?.trim(), zone, received),
            (_, Cell::Long(count)) => Some(self.of_count(count.into())),
            (_, Cell::Huge(digits)) => Some(
                digits
                    .parse()
                    .map_or(Millis::MAX, |count| self.of_count(count)),
            ),
            (Self::Ruby, Cell::Double(seconds)) => Some((seconds * 1000.0) as Millis),
            (Self::Posix, Cell::Double(seconds)) => self.read_text(&format!("{seconds}"), zone),
            (_, Cell::Double(count)) => Some(self.of_count(count as i128)),
            (_, Cell::Text(text)) => self.read_text(text.trim().trim_matches('"').trim(), zone),
        }
    }

    fn read_text(&self, text: &str, zone: Zone) -> Option<Millis> {
        match self {
            Self::Iso => iso::parse_in(text, zone, b"T"),
            Self::Auto if !text.bytes().all(|byte| byte.is_ascii_digit()) => {
                iso::parse_loosely(text, zone).or_else(|| spellings::parse(text, zone))
            }
            Self::Ruby => self.read(Cell::Double(
                text.parse()
                    .ok()
                    .filter(|seconds: &f64| seconds.is_finite())?,
            )),
            Self::Posix if let Some((seconds, fraction)) = text.split_once('.') => {
                if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
                    return None;
                }
                let millis = &format!("{fraction:0<3}")[..3];
                Some(Self::Millis.of_count(format!("{seconds}{millis}").parse().ok()?))
            }
            _ => Some(self.of_count(text.parse().ok()?)),
        }
    }

    fn of_count(&self, count: i128) -> Millis {
        let millis = match self {
            Self::Posix | Self::Ruby => count.saturating_mul(1000),
            Self::Micro => count / 1000,
            Self::Nano => count / 1_000_000,
            _ => count,
        };
        millis.try_into().unwrap_or(Millis::MAX)
    }
}

/// What a number that was taken for milliseconds must be instead, if no event has that time.
pub fn other_meaning(number: i64) -> Option<&'static str> {
    /// From 1980 on. As milliseconds, these are the first months of 1970.
    const SECONDS: std::ops::Range<i64> = 315_532_800..10_000_000_000;
    let is_date = |date: i64| {
        let (year, month, day) = (date / 10_000, date / 100 % 100, date % 100);
        (1900..2100).contains(&year)
            && chrono::NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32).is_some()
    };
    let has_minutes =
        |digits: i64| is_date(digits / 10_000) && digits / 100 % 100 < 24 && digits % 100 < 60;
    match number {
        1_000_000_000_000..10_000_000_000_000 => None,
        _ if is_date(number) => Some("yyyyMMdd"),
        _ if is_date(number / 100) && number % 100 < 24 => Some("posix or yyyyMMddHH"),
        _ if SECONDS.contains(&number) => Some("posix"),
        _ if has_minutes(number) => Some("yyyyMMddHHmm"),
        _ if has_minutes(number / 100) && number % 100 < 60 => Some("yyyyMMddHHmmss"),
        _ => None,
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => out.write_str(&pattern.text),
            _ => out.write_str(
                Self::NAMED
                    .iter()
                    .find(|(_, format)| format == self)
                    .map_or("", |(name, _)| name),
            ),
        }
    }
}

#[cfg(test)]
#[test]
fn every_format_reads_its_own_spellings() {
    let text = Cell::Text;
    for (format, cell, expected) in [
        (
            "posix",
            Cell::Double(1714979289.123),
            Some("2024-05-06T07:08:09.123Z"),
        ),
        ("posix", text("-0.5"), Some("1969-12-31T23:59:59.500Z")),
        (
            "ruby",
            text("1714979289.5"),
            Some("2024-05-06T07:08:09.500Z"),
        ),
        (
            "NANO",
            Cell::Huge("11714979289000000000"),
            Some("2341-03-27T00:54:49.000Z"),
        ),
        (
            "auto",
            text("2024/5/6 7:08"),
            Some("2024-05-06T07:08:00.000Z"),
        ),
        (
            "auto",
            text("Mon, 6 May 2024 07:08:09 +0200"),
            Some("2024-05-06T05:08:09.000Z"),
        ),
        (
            "auto",
            text("May 6th, 2024 at 12:08 AM"),
            Some("2024-05-06T00:08:00.000Z"),
        ),
        (
            "auto",
            text("06/May/2024:07:08:09 -0100"),
            Some("2024-05-06T08:08:09.000Z"),
        ),
        (
            "auto",
            text("Mon May  6 07:08:09 UTC 2024"),
            Some("2024-05-06T07:08:09.000Z"),
        ),
        (
            "auto",
            text("2024-05-06 07:08:09 GMT +0800"),
            Some("2024-05-05T23:08:09.000Z"),
        ),
        (
            "auto",
            text("2024-05-06 07:08:09 UTC+02:00"),
            Some("2024-05-06T05:08:09.000Z"),
        ),
        ("auto", text("2024-05-06 07:08:09 +0100 +0200"), None),
        ("auto", text("05/06/2024"), None),
        ("auto", text("6-May-24"), None),
        ("auto", text("6 May 2024 07:08 CST"), None),
        (
            "yyyyMMddHH",
            Cell::Long(2024050607),
            Some("2024-05-06T07:00:00.000Z"),
        ),
        (
            "EEE d MMMM yy, h:mm:ss.S a ZZZ",
            text("mon 6 may 24, 12:08:09.5 PM Europe/Paris"),
            Some("2024-05-06T10:08:09.500Z"),
        ),
        (
            "xxxx-'W'ww-e",
            text("2025-W01-1"),
            Some("2024-12-30T00:00:00.000Z"),
        ),
        ("dd.MM.yyyy", text("30.02.2024"), None),
        ("EEE dd.MM.yyyy", text("Tue 06.05.2024"), None),
    ] {
        assert_eq!(
            TimeFormat::new(format)
                .unwrap()
                .read(cell)
                .map(super::to_iso)
                .as_deref(),
            expected,
            "{format} {cell:?}"
        );
    }
    for (format, problem) in [
        ("YYYY-MM-DD", "dd"),
        ("yyyy-MM-dd HH:mm a", "hh"),
        ("yyyy-MM-dd hh:mm", "HH"),
        ("yyyy-MM-dd HH:MM", "twice"),
        ("yyyy-MM-dd HH:mm:SS", "ss"),
        ("xxxx-MM-dd", "yyyy"),
        ("yyyy-mm", "MM"),
        ("yyyy-mm-dd", "MM"),
        ("%Y-%m-%d", "strftime"),
        ("yyyy-MM-ddTHH", "'T'"),
        ("epoch", "posix"),
    ] {
        assert!(
            TimeFormat::new(format).unwrap_err().contains(problem),
            "{format}"
        );
    }
}

#[cfg(test)]
#[test]
fn a_missing_year_is_the_nearest_before_the_record_came_and_a_missing_offset_is_the_zones() {
    let (received, berlin) = (
        iso::parse("2026-01-01T00:10Z").unwrap(),
        Zone::parse("Europe/Berlin").unwrap(),
    );
    for (format, text, zone, expected) in [
        ("MMM d HH:mm", "Dec 31 23:59", Zone::UTC, "2025-12-31T23:59"),
        ("MMM d HH:mm", "Jan  1 00:05", Zone::UTC, "2026-01-01T00:05"),
        // The writer's clock, or its zone, is ahead.
        ("MMM d HH:mm", "Jan  1 09:00", Zone::UTC, "2026-01-01T09:00"),
        ("MMM d HH:mm", "Jan  2 09:00", Zone::UTC, "2025-01-02T09:00"),
        ("MMM d HH:mm", "Feb 29 09:00", berlin, "2024-02-29T08:00"),
        ("EEE MMM d", "Wed Jul 3", Zone::UTC, "2024-07-03T00:00"),
        ("iso", "2026-07-01T12:00", berlin, "2026-07-01T10:00"),
        ("auto", "1 July 2026 12:00", berlin, "2026-07-01T10:00"),
        ("auto", "2026-07-01 12:00+01:00", berlin, "2026-07-01T11:00"),
    ] {
        let time = TimeFormat::new(format)
            .unwrap()
            .read_in(Cell::Text(text), zone, &|| received);
        assert_eq!(&super::to_iso(time.unwrap())[..16], expected, "{text}");
    }
}
