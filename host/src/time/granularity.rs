//! Druid's named granularities, which cut time into buckets.

use std::ops::Range;

use chrono::{DateTime, Datelike, NaiveDate};

use super::{DAY, Millis, STORABLE};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Granularity {
    name: &'static str,
    step: Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Fixed { length: Millis, origin: Millis },
    Months(i32),
    All,
}

const fn every(name: &'static str, length: Millis) -> Granularity {
    Granularity { name, step: Step::Fixed { length, origin: 0 } }
}

const NAMED: [Granularity; 16] = [
    Granularity::NONE,
    every("second", 1000),
    every("minute", MINUTE),
    every("five_minute", 5 * MINUTE),
    every("ten_minute", 10 * MINUTE),
    every("fifteen_minute", 15 * MINUTE),
    every("thirty_minute", 30 * MINUTE),
    every("hour", HOUR),
    every("six_hour", 6 * HOUR),
    every("eight_hour", 8 * HOUR),
    Granularity::DAY,
    // 1970 began on a Thursday, and weeks begin on Monday.
    Granularity { name: "week", step: Step::Fixed { length: 7 * DAY, origin: 4 * DAY } },
    Granularity { name: "month", step: Step::Months(1) },
    Granularity { name: "quarter", step: Step::Months(3) },
    Granularity { name: "year", step: Step::Months(12) },
    Granularity { name: "all", step: Step::All },
];

impl Granularity {
    pub const NONE: Self = every("none", 1);
    pub const DAY: Self = every("day", DAY);

    pub fn named(name: &str) -> Option<Self> {
        NAMED.into_iter().find(|known| known.name.eq_ignore_ascii_case(name))
    }

    pub fn names() -> [&'static str; NAMED.len()] {
        NAMED.map(Self::name)
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// The bucket that holds a storable time.
    pub fn bucket(self, time: Millis) -> Range<Millis> {
        match self.step {
            Step::Fixed { length, origin } => {
                let start = time - (time - origin).rem_euclid(length);
                start..start + length
            }
            Step::Months(months) => month_bucket(time, months).unwrap_or(STORABLE),
            Step::All => STORABLE,
        }
    }
}

fn month_bucket(time: Millis, months: i32) -> Option<Range<Millis>> {
    let date = DateTime::from_timestamp_millis(time)?;
    let first = (date.year() * 12 + date.month0() as i32).div_euclid(months) * months;
    let start_of = |month: i32| {
        let date = NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1)?;
        Some(Millis::from(date.to_epoch_days()) * DAY)
    };
    Some(start_of(first)?..start_of(first + months)?)
}

impl serde::Serialize for Granularity {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> serde::Deserialize<'de> for Granularity {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| serde::de::Error::custom(format!("unknown granularity \"{name}\"")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{TimeFormat, to_iso};

    #[test]
    fn buckets_follow_the_calendar_before_1970_too() {
        let time = TimeFormat::Iso.parse("1968-02-29T13:47:10Z").unwrap();
        for (name, start, end) in [
            ("FIFTEEN_MINUTE", "1968-02-29T13:45", "1968-02-29T14:00"),
            ("week", "1968-02-26T00:00", "1968-03-04T00:00"),
            ("month", "1968-02-01T00:00", "1968-03-01T00:00"),
            ("quarter", "1968-01-01T00:00", "1968-04-01T00:00"),
        ] {
            let bucket = Granularity::named(name).unwrap().bucket(time);
            assert_eq!((&to_iso(bucket.start)[..16], &to_iso(bucket.end)[..16]), (start, end));
        }
    }

    #[test]
    fn every_storable_time_lies_in_its_bucket() {
        let mut random = fastrand::Rng::with_seed(2);
        for time in (0..2000).map(|_| random.i64(STORABLE)).chain([STORABLE.start, STORABLE.end - 1]) {
            for granularity in NAMED {
                let bucket = granularity.bucket(time);
                assert!(bucket.contains(&time) && STORABLE.contains(&bucket.start), "{granularity:?} at {time}");
                assert_eq!(granularity.bucket(bucket.start), bucket);
            }
        }
    }
}
