//! Times, which are longs of milliseconds.

use chrono::{DateTime, Datelike, Timelike, Utc};

use super::Kind::Prepared;
use super::{Arguments, Body, Constants, Definition, define};
use crate::expr::Outcome;
use crate::expr::scalar::{or_null, text, to_long};
use crate::time::{self, Granularity, Millis, Pattern, Period, STORABLE, Zone};
use crate::value::Value;

const ISO: &str = "yyyy-MM-dd'T'HH:mm:ss.SSS";

type Unit = fn(&DateTime<Utc>) -> i64;

const UNITS: [(&str, Unit); 16] = [
    ("MILLISECOND", |local| {
        local.timestamp_subsec_millis().into()
    }),
    ("SECOND", |local| local.second().into()),
    ("MINUTE", |local| local.minute().into()),
    ("HOUR", |local| local.hour().into()),
    ("DAY", |local| local.day().into()),
    ("DOW", |local| local.weekday().number_from_monday().into()),
    ("ISODOW", |local| {
        local.weekday().number_from_monday().into()
    }),
    ("DOY", |local| local.ordinal().into()),
    ("WEEK", |local| local.iso_week().week().into()),
    ("MONTH", |local| local.month().into()),
    ("QUARTER", |local| local.quarter().into()),
    ("YEAR", |local| local.year().into()),
    ("ISOYEAR", |local| local.iso_week().year().into()),
    ("DECADE", |local| (local.year() / 10).into()),
    ("CENTURY", |local| ((local.year() + 99) / 100).into()),
    ("MILLENNIUM", |local| ((local.year() + 999) / 1000).into()),
];

pub const ALL: &[Definition] = &[
    define(
        "timestamp_floor",
        2..=4,
        "1714979289000, 'PT1H'",
        Prepared(|constants| rounding(constants, |bucket, _| bucket.start)),
    ),
    define(
        "timestamp_ceil",
        2..=4,
        "1714979289000, 'PT1H'",
        Prepared(|constants| {
            rounding(constants, |bucket, time| {
                if bucket.start == time {
                    time
                } else {
                    bucket.end
                }
            })
        }),
    ),
    define(
        "timestamp_shift",
        3..=4,
        "1714979289000, 'P1D', -1",
        Prepared(|constants| {
            let (period, zone) = (period(constants)?, zone(constants, 3)?);
            Ok(Box::new(move |it| {
                of_time(it, |time| {
                    Some(Value::Long(period.add_to(
                        time,
                        to_long(&it.0[2])?,
                        zone,
                    )?))
                })
            }))
        }),
    ),
    define(
        "timestamp_extract",
        2..=3,
        "1714979289000, 'HOUR', 'Asia/Tokyo'",
        Prepared(|constants| {
            let (name, zone) = (constants.required(1)?.to_uppercase(), zone(constants, 2)?);
            if name == "EPOCH" {
                return Ok(Box::new(|it| {
                    of_time(it, |time| Some(Value::Long(time / 1000)))
                }));
            }
            let unknown = || {
                format!(
                    "{name} is not EPOCH, {}",
                    UNITS.map(|(name, _)| name).join(", ")
                )
            };
            let (_, unit) = UNITS
                .into_iter()
                .find(|(known, _)| *known == name)
                .ok_or_else(unknown)?;
            Ok(Box::new(move |it| {
                of_time(it, |time| {
                    Some(Value::Long(unit(&DateTime::from_timestamp_millis(
                        zone.to_local(time),
                    )?)))
                })
            }))
        }),
    ),
    define(
        "timestamp_format",
        1..=3,
        "1714979289000, 'yyyy-MM-dd HH:mm'",
        Prepared(|constants| {
            let (given, zone) = (constants.text(1)?, zone(constants, 2)?);
            let (pattern, is_iso) = (
                Pattern::new(given.as_deref().unwrap_or(ISO))?,
                given.is_none(),
            );
            let offset = move |time| match zone.offset_at(time) {
                _ if !is_iso => String::new(),
                0 => "Z".into(),
                offset => time::offset_text(offset),
            };
            Ok(Box::new(move |it| {
                of_time(it, |time| {
                    Some(text(pattern.format(time, zone)? + &offset(time)))
                })
            }))
        }),
    ),
    define(
        "timestamp_parse",
        1..=3,
        "'06/05/2024', 'dd/MM/yyyy'",
        Prepared(|constants| {
            let read = reader(constants, zone(constants, 2)?)?;
            Ok(Box::new(move |it| {
                Ok(or_null(read(&it.text(0)), Value::Long))
            }))
        }),
    ),
    define(
        "timestamp",
        1..=2,
        "'2024-05-06T07:08:09Z'",
        Prepared(|constants| strict_reader(constants, 1)),
    ),
    define(
        "unix_timestamp",
        1..=2,
        "'2024-05-06T07:08:09Z'",
        Prepared(|constants| strict_reader(constants, 1000)),
    ),
];

fn of_time<'a>(
    arguments: &Arguments<'_, '_>,
    function: impl FnOnce(Millis) -> Option<Value<'a>>,
) -> Outcome<'a> {
    match to_long(&arguments.0[0]) {
        Some(time) if !STORABLE.contains(&time) => {
            Err(format!("{time} is outside the years 1 to 9999"))
        }
        time => Ok(time.and_then(function).unwrap_or_default()),
    }
}

fn period(constants: &Constants<'_>) -> Result<Period, String> {
    let text = constants.required(1)?;
    Period::parse(&text).ok_or_else(|| format!("{text} is not an ISO period such as PT1H"))
}

fn zone(constants: &Constants<'_>, index: usize) -> Result<Zone, String> {
    constants
        .text(index)?
        .map_or(Ok(Zone::UTC), |name| Zone::parse(&name))
}

fn rounding(
    constants: &Constants<'_>,
    pick: fn(std::ops::Range<Millis>, Millis) -> Millis,
) -> Result<Body, String> {
    let zone = zone(constants, 3)?;
    let read = |text: &str| {
        text.parse()
            .ok()
            .or(time::parse_iso_in(text, zone, b"T"))
            .filter(|time| STORABLE.contains(time))
    };
    let origin = constants
        .text(2)?
        .filter(|text| !text.is_empty())
        .map(|text| read(&text).ok_or(format!("the origin {text} is not a time")))
        .transpose()?;
    let granularity =
        Granularity::period(period(constants)?, zone, origin).ok_or("the period is empty")?;
    Ok(Box::new(move |it| {
        of_time(it, |time| {
            Some(Value::Long(pick(granularity.bucket(time), time)))
        })
    }))
}

fn reader(
    constants: &Constants<'_>,
    zone: Zone,
) -> Result<impl Fn(&str) -> Option<Millis> + use<>, String> {
    let pattern = constants
        .text(1)?
        .map(|pattern| Pattern::for_reading(&pattern))
        .transpose()?;
    Ok(move |text: &str| {
        pattern.as_ref().map_or_else(
            || time::parse_iso_in(text, zone, b"T "),
            |pattern| pattern.parse(text, zone, &time::now),
        )
    })
}

fn strict_reader(constants: &Constants<'_>, unit: Millis) -> Result<Body, String> {
    let read = reader(constants, Zone::UTC)?;
    Ok(Box::new(move |it| {
        let text = it.text(0);
        read(&text)
            .map(|time| Value::Long(time / unit))
            .ok_or_else(|| format!("\"{}\" is not a time", hydrant_base::text::excerpt(&*text)))
    }))
}
