//! A data file's statistics in the Delta log, by which readers skip it. A bound is left out unless it is sure.

use std::ops::RangeInclusive;

use delta_kernel::parquet::file::metadata::RowGroupMetaData;
use delta_kernel::parquet::file::statistics::Statistics as ChunkStatistics;
use hydrant_engine::{StoredType, TIME_COLUMN};
use hydrant_values::time::{self, Millis};
use hydrant_values::value::Cell;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Add, Column};

/// Delta's own default, which keeps the log of a wide table small.
pub(super) const INDEXED_COLUMNS: usize = 32;

#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Statistics {
    pub num_records: u64,
    min_values: Map<String, Value>,
    max_values: Map<String, Value>,
    null_count: Map<String, Value>,
}

#[derive(PartialEq, PartialOrd)]
enum Bound<'a> {
    Long(i64),
    Double(f64),
    Text(&'a str),
}

impl Statistics {
    /// Empty, if another engine wrote the file without any.
    pub fn of(file: &Add) -> Self {
        file.stats
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    /// False only if the file surely has no row with this value.
    pub(super) fn may_hold(&self, column: &Column, value: Cell<'_>) -> bool {
        let (Some(min), Some(max)) = (
            self.min_values.get(&column.stored_name),
            self.max_values.get(&column.stored_name),
        ) else {
            return true;
        };
        let is_outside = match value {
            Cell::Long(number) => min
                .as_i64()
                .zip(max.as_i64())
                .map(|(min, max)| number < min || number > max),
            // Another engine may have cut the maximum short.
            Cell::Text(text) => min
                .as_str()
                .zip(max.as_str())
                .map(|(min, max)| text < min || (text > max && !text.starts_with(max))),
            _ => None,
        };
        is_outside != Some(true)
    }

    pub fn times(&self) -> Option<RangeInclusive<Millis>> {
        let time =
            |bounds: &Map<String, Value>| time::parse_iso(bounds.get(TIME_COLUMN)?.as_str()?);
        Some(time(&self.min_values)?..=time(&self.max_values)?)
    }
}

impl Add {
    /// The times that its rows lie in. The tags say so too, where the table keeps no statistics of the time.
    pub fn times(&self) -> Option<RangeInclusive<Millis>> {
        Statistics::of(self).times().or_else(|| {
            let spans = self.spans()?;
            Some(
                spans.values().map(|span| span[0]).min()?
                    ..=spans.values().map(|span| span[1]).max()?,
            )
        })
    }

    /// Without the deleted ones, and 0 if there are no statistics.
    pub fn rows(&self) -> u64 {
        let deleted = self
            .deletion_vector
            .as_ref()
            .map_or(0, |vector| vector.cardinality);
        Statistics::of(self).num_records.saturating_sub(deleted)
    }
}

impl Statistics {
    /// For some of the columns of a Parquet file.
    pub(super) fn of_row_groups<'f>(
        fields: impl Iterator<Item = (&'f str, StoredType)>,
        groups: &[RowGroupMetaData],
    ) -> Self {
        let num_records = groups
            .iter()
            .map(|group| group.num_rows().cast_unsigned())
            .sum();
        let mut statistics = Self {
            num_records,
            ..Self::default()
        };
        for (name, stored_type) in fields {
            let chunks = groups.iter().map(|group| {
                let chunk = group
                    .columns()
                    .iter()
                    .find(|chunk| chunk.column_path().parts() == [name])?
                    .statistics()?;
                Some((
                    chunk,
                    chunk.null_count_opt()?,
                    group.num_rows().cast_unsigned(),
                ))
            });
            let Some(chunks) = chunks.collect::<Option<Vec<_>>>() else {
                continue;
            };
            statistics.null_count.insert(
                name.into(),
                chunks.iter().map(|(_, nulls, _)| nulls).sum::<u64>().into(),
            );
            let with_values = chunks.iter().filter(|(_, nulls, rows)| nulls < rows);
            let widest = with_values.map(|(chunk, ..)| bounds(chunk)).reduce(|a, b| {
                let (a, b) = a.zip(b)?;
                Some((
                    if b.0 < a.0 { b.0 } else { a.0 },
                    if b.1 > a.1 { b.1 } else { a.1 },
                ))
            });
            if let Some((min, max)) = widest.flatten()
                && stored_type != StoredType::Bytes
            {
                statistics
                    .min_values
                    .insert(name.into(), min.to_json(stored_type));
                statistics
                    .max_values
                    .insert(name.into(), max.to_json(stored_type));
            }
        }
        statistics
    }
}

/// Parquet shortens a long text, and rounds it up if it is a maximum.
fn bounds(chunk: &ChunkStatistics) -> Option<(Bound<'_>, Bound<'_>)> {
    match chunk {
        // Old writers compared texts as signed bytes.
        _ if chunk.is_min_max_deprecated() => None,
        ChunkStatistics::Int64(longs) => Some((
            Bound::Long(*longs.min_opt()?),
            Bound::Long(*longs.max_opt()?),
        )),
        ChunkStatistics::ByteArray(texts) => Some((
            Bound::Text(texts.min_opt()?.as_utf8().ok()?),
            Bound::Text(texts.max_opt()?.as_utf8().ok()?),
        )),
        ChunkStatistics::Float(floats) => finite(
            (*floats.min_opt()?).into(),
            (*floats.max_opt()?).into(),
            floats.nan_count_opt(),
        ),
        ChunkStatistics::Double(doubles) => finite(
            *doubles.min_opt()?,
            *doubles.max_opt()?,
            doubles.nan_count_opt(),
        ),
        _ => None,
    }
}

/// Parquet's bounds pass over NaN, which Delta sorts above everything. JSON has no infinity.
fn finite(min: f64, max: f64, nans: Option<u64>) -> Option<(Bound<'static>, Bound<'static>)> {
    // Some readers sort -0.0 below 0.0 when they skip files, and take the two for equal when they test rows.
    let (min, max) = (
        if min == 0.0 { -0.0 } else { min },
        if max == 0.0 { 0.0 } else { max },
    );
    (nans == Some(0) && min.is_finite() && max.is_finite())
        .then_some((Bound::Double(min), Bound::Double(max)))
}

impl Bound<'_> {
    fn to_json(&self, stored_type: StoredType) -> Value {
        match *self {
            Self::Long(micros) if stored_type == StoredType::Time => {
                time::to_iso(micros.div_euclid(1000)).into()
            }
            Self::Long(number) => number.into(),
            Self::Double(number) => number.into(),
            Self::Text(text) => text.into(),
        }
    }
}
