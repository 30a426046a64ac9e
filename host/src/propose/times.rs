//! Finds the field that holds the time, and how it is spelt.

use hydrant_base::error::{Error, Result};
use hydrant_values::time::{self, DAY, HOUR, Millis, TimeFormat, Zone};

use super::{Sample, Sampled};

/// From 1990 to 2100. A number is taken for a time only in the unit that puts it here.
const PLAUSIBLE: std::ops::Range<Millis> = 631_152_000_000..4_102_444_800_000;
const NUMERIC_FORMATS: [&str; 8] = [
    "yyyyMMdd",
    "yyyyMMddHH",
    "posix",
    "yyyyMMddHHmm",
    "yyyyMMddHHmmss",
    "millis",
    "micro",
    "nano",
];
const CLOCKS: [&str; 6] = [
    "",
    " H:mm",
    " H:mm:ss",
    " H:mm:ss.SSS",
    " h:mm a",
    " h:mm:ss a",
];

pub struct TimeField {
    pub field: Sampled,
    /// As a timestampSpec gives it.
    pub format: String,
}

impl TimeField {
    /// Each with the number of its record.
    pub fn times_in(&self, zone: Zone) -> impl Iterator<Item = (usize, Millis)> {
        let format = TimeFormat::new(&self.format).ok();
        let values = self.field.rows.iter().zip(&self.field.values);
        values.filter_map(move |(row, value)| {
            Some((
                *row,
                format.as_ref()?.read_in(value.cell(), zone, &time::now)?,
            ))
        })
    }

    /// Whether its times would be others in another zone. Bare dates are left as they are.
    pub fn lacks_zone(&self) -> bool {
        let mut both = self
            .times_in(Zone::UTC)
            .zip(self.times_in(Zone::Fixed(HOUR)));
        both.any(|((_, time), (_, other))| time != other && time % DAY != 0)
    }
}

/// Takes the field out of the sample.
pub fn take_time_field(sample: &mut Sample, given: Option<&str>) -> Result<Option<TimeField>> {
    given
        .map(TimeFormat::new)
        .transpose()
        .map_err(|problem| Error::usage(problem).at("--time-format"))?;
    let common = sample
        .fields
        .iter()
        .enumerate()
        .filter(|(_, field)| 2 * field.values.len() > sample.records);
    let candidates = common
        .map(|(index, field)| (index, formats_of(field, given)))
        .filter(|(_, formats)| !formats.is_empty());
    let Some((index, formats)) = candidates
        .min_by_key(|(index, _)| (!is_named_like_a_time(&sample.fields[*index].name), *index))
    else {
        if let Some(given) = given {
            return Err(Error::usage(format!(
                "--time-format: no field has nearly all its values like {given}"
            )));
        }
        return Ok(None);
    };
    let field = sample.fields.remove(index);
    match &formats[..] {
        [first, second, ..]
            if first.contains('H') == second.contains('H')
                && first.starts_with('d')
                && second.starts_with('M') =>
        {
            Err(Error::usage(format!(
                "the times in \"{}\" could have the day or the month first; say which with --time-format '{first}' or '{second}'",
                field.name
            )))
        }
        _ => Ok(Some(TimeField {
            field,
            format: formats[0].clone(),
        })),
    }
}

fn is_named_like_a_time(name: &str) -> bool {
    let name = name.to_lowercase();
    ["time", "date", "created"]
        .iter()
        .any(|word| name.contains(word))
        || ["ts", "at", "when", "epoch"]
            .iter()
            .any(|word| name.rsplit('_').next() == Some(word))
}

/// The formats that read nearly all its values, and of those only the ones that read the most.
fn formats_of(field: &Sampled, given: Option<&str>) -> Vec<String> {
    let is_numeric = field.values.iter().take(100).all(|value| {
        value
            .cell()
            .text()
            .is_some_and(|text| text.parse::<f64>().is_ok())
    });
    let dates = ["/", ".", "-"].into_iter().flat_map(|mark| {
        ["yyyy", "yy"].map(|year| {
            [
                format!("d{mark}M{mark}{year}"),
                format!("M{mark}d{mark}{year}"),
            ]
        })
    });
    let patterns = dates.flat_map(|orders| {
        CLOCKS
            .into_iter()
            .flat_map(move |clock| orders.clone().map(|date| date + clock))
    });
    let formats: Vec<String> = match given {
        Some(given) => vec![given.into()],
        None if is_numeric && !is_named_like_a_time(&field.name) => Vec::new(),
        None if is_numeric => NUMERIC_FORMATS.map(String::from).into(),
        None => ["auto".into()].into_iter().chain(patterns).collect(),
    };
    let misses = |text: &String| {
        let format = TimeFormat::new(text).ok()?;
        let is_sane = |time| {
            if is_numeric {
                PLAUSIBLE.contains(&time)
            } else {
                time > -5_000_000_000_000
            }
        };
        // In a small sample, one stray value is more than a tenth.
        let allowed = (field.values.len() / 10).max(usize::from(field.values.len() >= 4));
        Some(
            field
                .values
                .iter()
                .filter(|value| !format.read(value.cell()).is_some_and(is_sane))
                .take(allowed + 1)
                .count(),
        )
        .filter(|misses| *misses <= allowed)
    };
    let scored: Vec<_> = formats
        .into_iter()
        .filter_map(|format| Some((misses(&format)?, format)))
        .collect();
    let fewest = scored.iter().map(|(misses, _)| *misses).min();
    scored
        .into_iter()
        .filter(|(misses, _)| Some(*misses) == fewest)
        .map(|(_, format)| format)
        .collect()
}
