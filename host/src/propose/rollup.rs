//! Chooses the query granularity, and says how far the sampled records roll up.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use hydrant_base::text::{counted, printable};
use hydrant_values::time::{HOUR, Millis, Zone};
use indicatif::HumanCount;

use super::Sampled;
use super::times::TimeField;

const MINUTE: Millis = 60_000;
/// Fewer records say nothing of how the rest will roll up.
const MIN_RECORDS: usize = 100;

/// Minutes, unless it takes hours to halve the rows.
pub fn choose_granularity(time: &TimeField, dimensions: &[&Sampled]) -> &'static str {
    let times = Vec::from_iter(time.times_in(Zone::UTC));
    let rows_by = |length: Millis, dimensions: &[&Sampled]| {
        let keys = keys(dimensions);
        HashSet::<_>::from_iter(
            times
                .iter()
                .map(|(row, time)| (time.div_euclid(length), keys.get(row))),
        )
        .len()
    };
    let is_worthwhile = |rows: usize| 2 * rows <= times.len();
    let [by_minute, by_hour] = [MINUTE, HOUR].map(|length| rows_by(length, dimensions));
    let takes_hours =
        times.len() >= MIN_RECORDS && !is_worthwhile(by_minute) && is_worthwhile(by_hour);
    let (name, rows, other, other_rows) = if takes_hours {
        ("hour", by_hour, "minute", by_minute)
    } else {
        ("minute", by_minute, "hour", by_hour)
    };
    tracing::info!(
        "the {} looked at roll up into {} by {name}, which the spec uses, or {} by {other}",
        counted(times.len() as u64, "record"),
        counted(rows as u64, "row"),
        HumanCount(other_rows as u64)
    );
    let most_varied = dimensions
        .iter()
        .enumerate()
        .max_by_key(|(_, it)| it.distinct_count());
    if let Some((index, field)) = most_varied
        && times.len() >= MIN_RECORDS
        && !is_worthwhile(rows)
    {
        let others = [&dimensions[..index], &dimensions[index + 1..]].concat();
        let fewer = rows_by(HOUR, &others);
        if is_worthwhile(fewer) {
            let (name, values) = (
                printable(&field.name),
                counted(field.distinct_count() as u64, "value"),
            );
            tracing::warn!(
                "that is little roll-up; without \"{name}\", which has {values}, it would be {} by hour",
                counted(fewer as u64, "row")
            );
        } else {
            tracing::warn!(
                "that is little roll-up; more takes several dimensions fewer, or days as the queryGranularity"
            );
        }
    }
    name
}

/// A hash of each record's dimensions, by its number.
fn keys(dimensions: &[&Sampled]) -> HashMap<usize, u64> {
    let mut keys = HashMap::new();
    for (index, field) in dimensions.iter().enumerate() {
        for (row, value) in field.rows.iter().zip(&field.values) {
            let (key, mut hasher) = (keys.entry(*row).or_default(), DefaultHasher::new());
            (*key, index, value.cell().text()).hash(&mut hasher);
            *key = hasher.finish();
        }
    }
    keys
}
