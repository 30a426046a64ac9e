//! ISO 8601 as Druid reads it: any trailing part may be left out, and no offset means UTC.

use chrono::{NaiveDate, Weekday};

use super::{DAY, Millis, Zone};

/// Reads the shapes that nearly all data has, `2024-05-06T07:08:09Z` and the same with milliseconds.
#[derive(Default)]
pub struct UsualTimes {
    /// The last date's text and its midnight, since the next time is mostly of the same day.
    last_day: Option<([u8; 10], Millis)>,
}

impl UsualTimes {
    #[inline(always)]
    pub fn parse(&mut self, text: &[u8]) -> Option<Millis> {
        let (head, tail) = text.split_first_chunk::<16>()?;
        let tail = match *tail {
            [colon, tens, ones, b'Z'] => {
                u64::from_le_bytes([colon, tens, ones, b'.', b'0', b'0', b'0', b'Z'])
            }
            _ => u64::from_le_bytes(tail.try_into().ok()?),
        };
        let clock = pairs(u64::from_le_bytes(*head.last_chunk()?), *b"00T00:00")?;
        let seconds = pairs(tail, *b":00.000Z")?;
        let date = head.first_chunk()?;
        let midnight = match &self.last_day {
            Some((last, midnight)) if last == date => *midnight,
            _ => {
                let parts = pairs(u64::from_le_bytes(*date.first_chunk()?), *b"0000-00-")?;
                let year = u32::from(parts[0]) * 100 + u32::from(parts[2]);
                let midnight = epoch_days(year, parts[5].into(), clock[0])? * DAY;
                self.last_day = Some((*date, midnight));
                midnight
            }
        };
        let [hour, minute, second, hundredths, last] = [
            clock[3],
            clock[6],
            seconds[1],
            seconds[4],
            (tail >> 48) as u8 - b'0',
        ];
        let of_day = (u32::from(hour) * 60 + u32::from(minute)) * 60 + u32::from(second);
        let of_day = of_day * 1000 + u32::from(hundredths) * 10 + u32::from(last);
        ((hour < 24) & (minute < 60) & (second < 60)).then_some(midnight + Millis::from(of_day))
    }
}

#[inline]
pub fn parse_usual(text: &[u8]) -> Option<Millis> {
    UsualTimes::default().parse(text)
}

/// If the text is the pattern with any digits for its zeros: at each index, the number of two digits that starts there.
#[inline(always)]
fn pairs(text: u64, pattern: [u8; 8]) -> Option<[u8; 8]> {
    let values = text ^ u64::from_le_bytes(pattern);
    // The sum reaches a byte's top bit if its value is past 9, or past 0 where no digit belongs.
    let headroom = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0x76 } else { 0x7f }));
    let fits = (values.wrapping_add(headroom) | values) & 0x8080_8080_8080_8080 == 0;
    fits.then(|| (values * 10 + (values >> 8)).to_le_bytes())
}

/// `None` for a day that the month lacks.
#[inline(always)]
fn epoch_days(year: u32, month: usize, day: u8) -> Option<Millis> {
    // Each month's shortest length, and its start in a year that starts in March and so ends with the leap day.
    const MONTHS: [(u8, u32); 12] = [
        (31, 306),
        (28, 337),
        (31, 0),
        (30, 31),
        (31, 61),
        (30, 92),
        (31, 122),
        (31, 153),
        (30, 184),
        (31, 214),
        (30, 245),
        (31, 275),
    ];
    let (length, start) = *MONTHS.get(month.wrapping_sub(1))?;
    if !(1..=length).contains(&day) {
        NaiveDate::from_ymd_opt(year as i32, month as u32, day.into())?;
    }
    // Counted from the year -400, so that nothing is negative.
    let years = year + 400 - u32::from(month <= 2);
    Some(
        Millis::from(years * 365 + years / 4 - years / 100 + years / 400 + start + u32::from(day))
            - 865_566,
    )
}

pub fn parse(text: &str) -> Option<Millis> {
    parse_in(text, Zone::UTC, b"T")
}

/// A time with no offset of its own is in the zone. One of the separators stands between its date and its time.
pub fn parse_in(text: &str, zone: Zone, separators: &[u8]) -> Option<Millis> {
    let (local, offset) = local_and_offset(text, separators)?;
    Some(offset.map_or(zone, Zone::Fixed).to_utc(local))
}

/// Also takes a blank in place of the `T`, and a blank before an offset or a zone's name.
pub fn parse_loosely(text: &str, zone: Zone) -> Option<Millis> {
    parse_in(text, zone, b"T ").or_else(|| {
        let (before, zone) = text.rsplit_once(' ')?;
        let (local, None) = local_and_offset(before, b"T ")? else {
            return None;
        };
        Some(unambiguous_zone(zone)?.to_utc(local))
    })
}

/// An abbreviation such as CST stands for several zones.
pub fn unambiguous_zone(name: &str) -> Option<Zone> {
    let is_known = matches!(name, "UTC" | "GMT")
        || whole_offset(name).is_some()
        || (name.contains('/') && Zone::named(name).is_some());
    is_known.then(|| Zone::parse(name).ok())?
}

/// `Z`, `+05`, `+0530` or `+05:30`.
pub fn whole_offset(text: &str) -> Option<Millis> {
    let mut rest = Cursor(text.as_bytes());
    let offset = rest.offset()?;
    rest.0.is_empty().then_some(offset)
}

fn local_and_offset(text: &str, separators: &[u8]) -> Option<(Millis, Option<Millis>)> {
    let mut rest = Cursor(text.as_bytes());
    let mut local = midnight(rest.date()?);
    let mut offset = None;
    if rest.take(separators) {
        if rest.0.first().is_some_and(u8::is_ascii_digit) {
            local += rest.time_of_day()?;
        }
        if !rest.0.is_empty() {
            offset = Some(rest.offset()?);
        }
    }
    rest.0.is_empty().then_some((local, offset))
}

pub fn midnight(date: NaiveDate) -> Millis {
    Millis::from(date.to_epoch_days()) * DAY
}

#[inline]
fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| {
        digit
            .is_ascii_digit()
            .then(|| sum * 10 + u32::from(digit - b'0'))
    })
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|next| {
            any_of
                .iter()
                .any(|wanted| wanted.eq_ignore_ascii_case(next))
        });
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn digits(&mut self, most: usize) -> Option<&'a [u8]> {
        let count = self
            .0
            .iter()
            .take(most)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        self.0
            .split_off(..count)
            .filter(|digits| !digits.is_empty())
    }

    fn number(&mut self, most_digits: usize) -> Option<u32> {
        number(self.digits(most_digits)?)
    }

    /// A part after a hyphen, which is 1 if it is left out.
    fn date_part(&mut self) -> Option<u32> {
        if self.take(b"-") {
            self.number(2)
        } else {
            Some(1)
        }
    }

    fn date(&mut self) -> Option<NaiveDate> {
        // A shorter year is more likely the day of `06-05-24` than the year 6.
        let year = number(self.digits(4).filter(|digits| digits.len() == 4)?)? as i32;
        if !self.take(b"-") {
            return NaiveDate::from_ymd_opt(year, 1, 1);
        }
        if self.take(b"W") {
            let week = self.number(2)?;
            let weekday = Weekday::try_from(self.date_part()?.checked_sub(1)? as u8).ok()?;
            return NaiveDate::from_isoywd_opt(year, week, weekday);
        }
        match self.digits(3)? {
            day_of_year @ [_, _, _] => NaiveDate::from_yo_opt(year, number(day_of_year)?),
            month => NaiveDate::from_ymd_opt(year, number(month)?, self.date_part()?),
        }
    }

    /// Hours, minutes and seconds, of which the last that is given may have a fraction.
    fn time_of_day(&mut self) -> Option<Millis> {
        let mut total = 0;
        for (unit, limit) in [(3_600_000, 24), (60_000, 60), (1000, 60)] {
            total += unit * Millis::from(self.number(2).filter(|&count| count < limit)?);
            if self.take(b".,") {
                let digits = self.digits(18)?;
                let kept = &digits[..digits.len().min(9)];
                return Some(
                    total + unit * Millis::from(number(kept)?) / 10_i64.pow(kept.len() as u32),
                );
            }
            if unit == 1000 || !self.take(b":") {
                break;
            }
        }
        Some(total)
    }

    fn offset(&mut self) -> Option<Millis> {
        if self.take(b"Z") {
            return Some(0);
        }
        let sign = if self.take(b"+") {
            1
        } else {
            self.take(b"-").then_some(-1)?
        };
        let hours = number(self.digits(2).filter(|digits| digits.len() == 2)?)?;
        let minutes = if self.take(b":") || !self.0.is_empty() {
            self.number(2)?
        } else {
            0
        };
        (hours < 24 && minutes < 60).then_some(sign * Millis::from(hours * 60 + minutes) * 60_000)
    }
}

#[cfg(test)]
mod tests {
    use crate::time::{STORABLE, TimeFormat, to_iso};

    #[test]
    fn every_spelling_gives_the_instant_that_it_names() {
        for (text, expected) in [
            ("2024", None),
            ("2024-05", Some("2024-05-01T00:00:00.000Z")),
            ("2024-5-6", Some("2024-05-06T00:00:00.000Z")),
            ("2024-127", Some("2024-05-06T00:00:00.000Z")),
            ("2024-W19-1T07", Some("2024-05-06T07:00:00.000Z")),
            (
                "2024-05-06T07:08:09,1239999999z",
                Some("2024-05-06T07:08:09.123Z"),
            ),
            ("2024-05-06 07:08+0530", Some("2024-05-06T01:38:00.000Z")),
            (
                "2024-05-06 07:08:09 -01:00",
                Some("2024-05-06T08:08:09.000Z"),
            ),
            (
                " 2024-05-06 07:08:09 Europe/Paris ",
                Some("2024-05-06T05:08:09.000Z"),
            ),
        ] {
            let expected = expected.unwrap_or("1970-01-01T00:00:02.024Z");
            assert_eq!(
                TimeFormat::Auto
                    .read(crate::value::Cell::Text(text))
                    .map(to_iso)
                    .as_deref(),
                Some(expected),
                "{text}"
            );
        }
    }

    #[test]
    fn impossible_and_ambiguous_times_are_not_read() {
        let texts = [
            "",
            "2023-02-29T00:00:00Z",
            "2024-05-06T24:00:00Z",
            "2024-05-06T07:08:60Z",
            "2024-05-06T07:08:",
        ];
        for text in texts.into_iter().chain([
            "05/03/2024",
            "06-05-24",
            "2024-05-06 07:08 CST",
            "2024-05-06T07:0é:09Z",
        ]) {
            assert_eq!(
                TimeFormat::Auto.read(crate::value::Cell::Text(text)),
                None,
                "{text}"
            );
        }
    }

    #[test]
    fn both_parsers_read_back_what_chrono_prints() {
        let mut random = fastrand::Rng::with_seed(1);
        for time in (0..20_000).map(|_| random.i64(STORABLE)) {
            let text = to_iso(time);
            assert_eq!(
                (super::parse_usual(text.as_bytes()), super::parse(&text)),
                (Some(time), Some(time)),
                "{text}"
            );
        }
    }
}
