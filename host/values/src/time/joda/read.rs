//! Reads a time by a pattern.

use chrono::{DateTime, Datelike, NaiveDate, Weekday};

use super::{MONTHS, Part, Pattern, WEEKDAYS};
use crate::time::{HOUR, Millis, Zone, iso};

/// The only abbreviations that Joda reads.
const ZONE_NAMES: [(&str, &str); 11] = [
    ("UTC", "UTC"),
    ("UT", "UTC"),
    ("GMT", "UTC"),
    ("EST", "America/New_York"),
    ("EDT", "America/New_York"),
    ("CST", "America/Chicago"),
    ("CDT", "America/Chicago"),
    ("MST", "America/Denver"),
    ("MDT", "America/Denver"),
    ("PST", "America/Los_Angeles"),
    ("PDT", "America/Los_Angeles"),
];

/// How far a writer's clock may be ahead, as in a zone that the spec does not name.
const LEEWAY: Millis = 15 * HOUR;

/// The value of each letter that was read.
struct Read([Option<i64>; 128]);

impl Pattern {
    /// A time that names no zone or offset is in the given zone. A date without a year is the last before `received`.
    pub fn parse(&self, text: &str, zone: Zone, received: &dyn Fn() -> Millis) -> Option<Millis> {
        let (time, _) = self.parse_with_clock(text, zone, received, &mut Vec::new())?;
        Some(time)
    }

    /// Whether other digits for its clock change nothing else. They can change a year that is left out, and where an
    /// offset before them ends.
    pub(super) fn has_plain_clock(&self) -> bool {
        let letters = || {
            self.parts.iter().filter_map(|part| match part {
                Part::Field(letter, _) => Some(*letter),
                Part::Literal(_) => None,
            })
        };
        let is_zone = |letter: &char| matches!(letter, 'z' | 'Z');
        letters().any(|letter| matches!(letter, 'y' | 'Y' | 'x'))
            && letters().skip_while(|letter| !is_zone(letter)).count() <= 1
            && letters().filter(|letter| *letter == 'S').count() <= 1
    }

    /// With the zone that it is in. It notes the digits of its clock.
    pub(super) fn parse_with_clock(
        &self,
        text: &str,
        mut zone: Zone,
        received: &dyn Fn() -> Millis,
        clock: &mut Vec<ClockDigits>,
    ) -> Option<(Millis, Zone)> {
        let mut rest = text;
        let mut read = Read([None; 128]);
        for (index, part) in self.parts.iter().enumerate() {
            let &Part::Field(letter, count) = part else {
                rest = rest.strip_prefix(|c: char| {
                    *part == Part::Literal(c.to_ascii_uppercase())
                        || *part == Part::Literal(c.to_ascii_lowercase())
                })?;
                // Syslog pads its days with a blank.
                if *part == Part::Literal(' ')
                    && self.parts.get(index + 1).is_some_and(Part::is_number)
                {
                    rest = rest.trim_start_matches(' ');
                }
                continue;
            };
            let start = text.len() - rest.len();
            let is_followed = self.parts.get(index + 1).is_some_and(Part::is_number);
            let value = match letter {
                'M' if count > 2 => one_of(&mut rest, &MONTHS)? + 1,
                'E' => one_of(&mut rest, &WEEKDAYS)? + 1,
                'a' => one_of(&mut rest, &["AM", "PM"])?,
                'G' => one_of(&mut rest, &["AD"])?,
                'z' | 'Z' => {
                    zone = read_zone(&mut rest, letter, count)?;
                    continue;
                }
                'S' => format!("{:0<3}", digits(&mut rest, count)?)[..3]
                    .parse()
                    .ok()?,
                'y' | 'Y' | 'x' => year(
                    digits(&mut rest, if is_followed { count } else { 9 })?,
                    count,
                )?,
                _ => digits(
                    &mut rest,
                    if letter == 'D' {
                        3
                    } else if letter == 'e' {
                        1
                    } else {
                        2
                    },
                )?
                .parse()
                .ok()?,
            };
            clock.extend(ClockDigits::new(
                letter,
                start,
                text.len() - rest.len() - start,
            ));
            read.0[match letter {
                'Y' => 'y',
                'E' => 'e',
                other => other,
            } as usize] = Some(value);
        }
        if !rest.is_empty() {
            return None;
        }
        let time_of_day = read.time_of_day()?;
        let in_year = |year| {
            let local = iso::midnight(read.date(year)?) + time_of_day;
            existing(zone, local)
        };
        let time = match read.get('y').or(read.get('x')) {
            Some(year) => in_year(year as i32),
            None if "MDw".chars().all(|letter| read.get(letter).is_none()) => in_year(1970),
            None => {
                let latest = received().saturating_add(LEEWAY);
                let year = DateTime::from_timestamp_millis(zone.to_local(latest))?.year();
                // A 29 February, or a date with its weekday, may lie years back.
                (0..12)
                    .filter_map(|back| in_year(year - back))
                    .find(|&time| time <= latest)
            }
        };
        Some((time?, zone))
    }
}

/// A time that the zone's clocks skip is no time.
#[inline(always)]
pub(super) fn existing(zone: Zone, local: Millis) -> Option<Millis> {
    match zone {
        Zone::Fixed(offset) => Some(local - offset),
        Zone::Named(_) => Some(zone.to_utc(local)).filter(|&time| zone.to_local(time) == local),
    }
}

/// Where a text has its hours of the day, its minutes, its seconds or their fraction.
pub(super) struct ClockDigits {
    pub start: usize,
    pub length: usize,
    pub limit: Millis,
    /// One of them is this many milliseconds, over the divisor.
    pub unit: Millis,
    pub divisor: Millis,
}

impl ClockDigits {
    fn new(letter: char, start: usize, length: usize) -> Option<Self> {
        let (limit, unit, divisor) = match letter {
            'H' => (24, HOUR, 1),
            'm' => (60, 60_000, 1),
            's' => (60, 1000, 1),
            'S' if length <= 9 => (Millis::MAX, 1000, 10_i64.pow(length as u32)),
            _ => return None,
        };
        Some(Self {
            start,
            length,
            limit,
            unit,
            divisor,
        })
    }
}

impl Read {
    fn get(&self, letter: char) -> Option<u32> {
        self.0[letter as usize].map(|value| value as u32)
    }

    fn date(&self, year: i32) -> Option<NaiveDate> {
        let weekday = self
            .get('e')
            .map(|day| Weekday::try_from(day.checked_sub(1)? as u8).ok());
        let date = match (self.get('w'), self.get('D')) {
            (Some(week), _) => NaiveDate::from_isoywd_opt(year, week, Weekday::Mon)?,
            (None, Some(day)) => NaiveDate::from_yo_opt(year, day)?,
            (None, None) => NaiveDate::from_ymd_opt(
                year,
                self.get('M').unwrap_or(1),
                self.get('d').unwrap_or(1),
            )?,
        };
        let Some(weekday) = weekday else {
            return Some(date);
        };
        let in_week =
            NaiveDate::from_isoywd_opt(date.iso_week().year(), date.iso_week().week(), weekday?)?;
        // Joda would move a day to the weekday that contradicts it.
        (in_week == date || self.get('d').or(self.get('D')).is_none()).then_some(in_week)
    }

    fn time_of_day(&self) -> Option<Millis> {
        let within = |letter, range: std::ops::Range<u32>| {
            self.get(letter).map_or(Some(None), |value| {
                range.contains(&value).then_some(Some(value))
            })
        };
        let of_half_day = within('h', 1..13)?
            .map(|hour| hour % 12)
            .or(within('K', 0..12)?)
            .unwrap_or(0);
        let hour = within('H', 0..24)?
            .or(within('k', 1..25)?.map(|hour| hour % 24))
            .unwrap_or(of_half_day + 12 * self.get('a').unwrap_or(0));
        let (minute, second) = (
            within('m', 0..60)?.unwrap_or(0),
            within('s', 0..60)?.unwrap_or(0),
        );
        Some(Millis::from(
            ((hour * 60 + minute) * 60 + second) * 1000 + self.get('S').unwrap_or(0),
        ))
    }
}

fn digits<'a>(rest: &mut &'a str, most: usize) -> Option<&'a str> {
    let digits;
    (digits, *rest) = rest.split_at(
        rest.bytes()
            .take(most)
            .take_while(u8::is_ascii_digit)
            .count(),
    );
    (!digits.is_empty()).then_some(digits)
}

/// Two digits under `yy` are one of the 80 years before this one or the 20 from it on.
fn year(digits: &str, count: usize) -> Option<i64> {
    let year: i64 = digits.parse().ok()?;
    Some(if count == 2 && digits.len() == 2 {
        let earliest = i64::from(chrono::Utc::now().year()) - 80;
        earliest + (year - earliest).rem_euclid(100)
    } else {
        year
    })
}

/// The index of the name, or of its first three letters.
fn one_of(rest: &mut &str, names: &[&str]) -> Option<i64> {
    let spellings = (0..)
        .zip(names)
        .flat_map(|(index, name)| [(index, *name), (index, &name[..name.len().min(3)])]);
    let (index, name) = spellings.into_iter().find(|(_, name)| {
        rest.get(..name.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(name))
    })?;
    *rest = &rest[name.len()..];
    Some(index)
}

fn read_zone(rest: &mut &str, letter: char, count: usize) -> Option<Zone> {
    let zone_named = |name: &str| match (letter, count) {
        ('z', _) => Zone::parse(ZONE_NAMES.iter().find(|(known, _)| *known == name)?.1).ok(),
        (_, ..=2) => iso::whole_offset(name).map(Zone::Fixed),
        _ => (name == "UTC").then_some(Zone::UTC).or(Zone::named(name)),
    };
    // The longest start of the text that names one.
    let (length, zone) = (1..=rest.len().min(32))
        .rev()
        .find_map(|length| Some((length, zone_named(rest.get(..length)?)?)))?;
    *rest = &rest[length..];
    Some(zone)
}
