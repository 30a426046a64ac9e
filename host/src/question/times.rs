//! A question's zone, interval and buckets.

use std::ops::Range;

use hydrant_base::error::{Error, Result};
use hydrant_values::time::{self, DAY, Granularity, Millis, Period, STORABLE, Zone};

/// A chart of this many fits a terminal, and its bars can be told apart.
const MAX_AUTO_BUCKETS: Millis = 96;
const AUTO_SIZES: [&str; 11] = [
    "second",
    "minute",
    "five_minute",
    "fifteen_minute",
    "hour",
    "six_hour",
    "day",
    "week",
    "month",
    "quarter",
    "year",
];

/// Checks an option's text. It is read once the zone is known.
pub fn interval_text(text: &str) -> std::result::Result<String, &'static str> {
    let is_date = text.bytes().all(|it| it.is_ascii_digit() || it == b'-');
    let whole = match text.len() {
        10 if is_date => format!("{text}/P1D"),
        7 if is_date => format!("{text}/P1M"),
        _ => text.into(),
    };
    let parsed = time::parse_interval(&whole).map(|_| whole);
    parsed.ok_or(
        "it is not a day or an ISO 8601 interval, such as 2026-03-02 or 2026-03-02/2026-03-09",
    )
}

pub fn read_interval(text: &str, zone: Zone) -> Result<Range<Millis>> {
    time::parse_interval_in(text, zone)
        .ok_or_else(|| Error::usage(format!("--interval: {text} is no interval in {zone}")))
}

/// Widened to whole stored buckets, so that no record of the period is left out.
pub fn last(period: Period, zone: Zone, stored: Granularity) -> Range<Millis> {
    let now = time::now();
    let start = period.add_to(now, -1, zone).unwrap_or(STORABLE.start);
    stored.bucket(start.max(STORABLE.start)).start..stored.bucket(now).end
}

/// The finest size that is no finer than the stored one, and gives few enough for these times.
pub fn auto_granularity(times: &Range<Millis>, stored: Granularity) -> Granularity {
    let mut sizes = AUTO_SIZES.into_iter().filter_map(Granularity::named);
    let suits = |size: &Granularity| {
        bucket_length(*size) >= bucket_length(stored)
            && times.end - times.start <= MAX_AUTO_BUCKETS * bucket_length(*size)
    };
    sizes
        .clone()
        .find(suits)
        .or(sizes.next_back())
        .unwrap_or(stored)
}

/// Of the bucket that holds the time 0. Months and years differ a little.
pub fn bucket_length(granularity: Granularity) -> Millis {
    granularity.bucket(0).end - granularity.bucket(0).start
}

/// A stored row cannot be divided, and goes whole to where its bucket starts. In another time zone that is the day before.
pub fn split_buckets(
    asked: Option<Granularity>,
    interval: Option<&Range<Millis>>,
    zone: Zone,
    stored: Granularity,
) -> Option<String> {
    let splits = |time: Millis| STORABLE.contains(&time) && stored.bucket(time).start != time;
    // A year's worth of tries meets both summer and winter time.
    let tries = |asked: Granularity| {
        (0..12).map(move |month| asked.start_in(time::now() - month * 31 * DAY, zone))
    };
    let option = if asked.is_some_and(|asked| {
        bucket_length(asked) >= bucket_length(stored) && tries(asked).any(splits)
    }) {
        format!("--granularity, in {zone},")
    } else if interval.is_some_and(|interval| splits(interval.start) || splits(interval.end)) {
        "--interval".into()
    } else {
        return None;
    };
    Some(format!(
        "{option} cuts through the table's buckets of {stored}, and each of those counts where it starts"
    ))
}
