//! ISO 8601 periods, such as `PT10S` and `P1M`.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Months};
use hydrant_base::text::counted;

use super::{DAY, HOUR, Millis, Zone};

/// The whole range of storable times, so that no sum of a period and a time overflows.
const MAX_MILLIS: f64 = 10_000.0 * 366.0 * DAY as f64;

/// Months and days follow a zone's calendar, and only milliseconds have a fixed length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub months: i64,
    pub weeks: i64,
    pub days: i64,
    pub millis: Millis,
}

impl Period {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_uppercase();
        let parts = text.strip_prefix('P')?;
        let (date, time) = parts.split_once('T').unwrap_or((parts, ""));
        let [years, months, weeks, days] = counts(date, ['Y', 'M', 'W', 'D'])
            .filter(|counts| counts.iter().all(|count| count.fract() == 0.0))?;
        let [hours, minutes, seconds] = counts(time, ['H', 'M', 'S'])?;
        let millis = ((hours * 60.0 + minutes) * 60.0 + seconds) * 1000.0;
        let longest = ((years * 12.0 + months) * 31.0 + weeks * 7.0 + days) * DAY as f64 + millis;
        let period = || Self {
            months: (years * 12.0 + months) as i64,
            weeks: weeks as i64,
            days: days as i64,
            millis: millis.round() as Millis,
        };
        (date.len() + time.len() > 0 && longest <= MAX_MILLIS).then(period)
    }

    /// With a month at its average length.
    pub fn about(self) -> Millis {
        self.months * 2_629_746_000 + (self.weeks * 7 + self.days) * DAY + self.millis
    }

    pub fn to_duration(self) -> Duration {
        Duration::from_millis(self.about().unsigned_abs())
    }

    /// `day`, `2 hours`, `1 hour 30 minutes`.
    pub fn in_words(self) -> String {
        let Self {
            months,
            weeks,
            days,
            millis,
        } = self;
        let parts = [
            (months / 12, "year"),
            (months % 12, "month"),
            (weeks, "week"),
            (days, "day"),
            (millis / HOUR, "hour"),
            (millis / 60_000 % 60, "minute"),
            (millis / 1000 % 60, "second"),
            (millis % 1000, "millisecond"),
        ];
        match &Vec::from_iter(parts.into_iter().filter(|(count, _)| *count > 0))[..] {
            [(1, unit)] => unit.to_string(),
            parts => Vec::from_iter(
                parts
                    .iter()
                    .map(|(count, unit)| counted(count.unsigned_abs(), unit)),
            )
            .join(" "),
        }
    }

    /// `None` past the calendar's range.
    pub fn add_to(self, time: Millis, times: i64, zone: Zone) -> Option<Millis> {
        let mut moved = time;
        if (self.months, self.weeks, self.days) != (0, 0, 0) && times != 0 {
            let (local, months) = (
                DateTime::from_timestamp_millis(zone.to_local(time))?,
                self.months.checked_mul(times)?,
            );
            let count = Months::new(months.unsigned_abs().try_into().ok()?);
            let local = if months < 0 {
                local.checked_sub_months(count)
            } else {
                local.checked_add_months(count)
            }?;
            moved = zone.to_utc(
                local
                    .timestamp_millis()
                    .checked_add(((self.weeks * 7 + self.days) * DAY).checked_mul(times)?)?,
            );
        }
        moved.checked_add(self.millis.checked_mul(times)?)
    }
}

fn counts<const N: usize>(mut text: &str, units: [char; N]) -> Option<[f64; N]> {
    let mut counts = [0.0; N];
    for (count, unit) in counts.iter_mut().zip(units) {
        if let Some((digits, rest)) = text.split_once(unit) {
            let is_plain = digits
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.');
            if !is_plain {
                return None;
            }
            *count = digits.parse().ok()?;
            text = rest;
        }
    }
    text.is_empty().then_some(counts)
}

impl fmt::Display for Period {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let date = [(self.months, 'M'), (self.weeks, 'W'), (self.days, 'D')]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        write!(
            out,
            "P{}",
            date.map(|(count, unit)| format!("{count}{unit}"))
                .collect::<String>()
        )?;
        if self.millis > 0 {
            write!(out, "T{}S", self.millis as f64 / 1000.0)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
#[test]
fn periods_are_read_whole_or_not_at_all() {
    assert_eq!(
        Period::parse("p1y2m3dt1m0.5s"),
        Some(Period {
            months: 14,
            weeks: 0,
            days: 3,
            millis: 60_500
        })
    );
    assert_eq!(
        Period::parse("P1W2DT36H").map(|period| period.to_string()),
        Some("P1W2DT129600S".into())
    );
    assert_eq!(
        [
            "P", "PT", "10S", "PT-1S", "P1.5D", "PT1S1M", "P99999Y", "PT1E3S"
        ]
        .map(Period::parse),
        [None; 8]
    );
}
