//! Makes the engine's columns of the Arrow arrays that a file is read as. Most are the same array.

use std::sync::Arc;

use delta_kernel::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use delta_kernel::arrow::compute::{CastOptions, cast_with_options};
use delta_kernel::arrow::datatypes::{
    DataType, Field, FieldRef, Float32Type, Float64Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, UInt32Type,
};
use delta_kernel::arrow::error::ArrowError;
use foldhash::HashMap;
use hydrant_engine::{Role, Rows, StoredType};
use hydrant_values::columns::{self, IndexedTexts, Mixed};
use hydrant_values::value::Value;

use crate::Column;

type Result<T> = std::result::Result<T, ArrowError>;

const ZONE: &str = "UTC";

pub fn data_type(stored_type: StoredType) -> DataType {
    match stored_type {
        StoredType::Time => DataType::Timestamp(TimeUnit::Microsecond, Some(ZONE.into())),
        StoredType::Text => DataType::Utf8,
        StoredType::Long => DataType::Int64,
        StoredType::Float => DataType::Float32,
        StoredType::Double => DataType::Float64,
        StoredType::TextList => DataType::List(list_item()),
        StoredType::Bytes => DataType::Binary,
    }
}

/// What texts are read as where their dictionary is kept.
pub fn indexed_texts() -> DataType {
    DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8.into())
}

fn list_item() -> FieldRef {
    Arc::new(Field::new("element", DataType::Utf8, true))
}

/// `columns` are the time, some dimensions and some metrics, in that order. One that the file lacks is absent.
pub fn to_rows(batch: &RecordBatch, columns: &[Column]) -> Result<Rows<'static>> {
    let names = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| field.name().as_str());
    let stored: HashMap<_, _> = names.zip(batch.columns()).collect();
    let mut rows = Rows {
        times: vec![0; batch.num_rows()],
        ..Rows::default()
    };
    for column in columns {
        let field = |(name, stored_type)| {
            stored
                .get(name)
                .map(|array| as_stored(array, stored_type))
                .transpose()
        };
        let arrays = column.fields().map(field).collect::<Result<Vec<_>>>()?;
        match (&column.role, &arrays[..]) {
            (Role::Time, [Some(times)]) => {
                let micros = times.as_primitive::<TimestampMicrosecondType>();
                for (time, micros) in rows.times.iter_mut().zip(micros.values()) {
                    *time = micros.div_euclid(1000);
                }
                for (time, is_valid) in rows.times.iter_mut().zip(validity(micros)) {
                    *time *= i64::from(is_valid);
                }
            }
            (Role::Time, _) => {}
            (Role::Dimension(_), [texts, Some(lists)]) if lists.null_count() < lists.len() => {
                rows.dimensions.push(with_lists(&to_column(texts), lists));
            }
            (Role::Dimension(_), _) => rows.dimensions.push(to_column(&arrays[0])),
            (Role::Metric(_), _) => rows.metrics.push(arrays.iter().map(to_column).collect()),
        }
    }
    Ok(rows)
}

/// Another engine may have rewritten the file with other types. A value that cannot be converted is an error.
fn as_stored(array: &ArrayRef, stored_type: StoredType) -> Result<ArrayRef> {
    let is_indexed = stored_type == StoredType::Text && *array.data_type() == indexed_texts();
    if is_indexed
        || (stored_type != StoredType::Float && *array.data_type() == data_type(stored_type))
    {
        return Ok(array.clone());
    }
    let wanted = match (array.as_primitive_opt::<Float32Type>(), stored_type) {
        (Some(floats), StoredType::Float) => {
            return Ok(Arc::new(floats.unary::<_, Float64Type>(f64::from)));
        }
        (None, StoredType::Float) => DataType::Float64,
        _ => data_type(stored_type),
    };
    cast_with_options(
        array,
        &wanted,
        &CastOptions {
            safe: false,
            ..CastOptions::default()
        },
    )
}

fn to_column(array: &Option<ArrayRef>) -> columns::Column<'static> {
    let Some(array) = array else {
        return columns::Column::Absent;
    };
    match array.data_type() {
        DataType::Int64 => columns::Column::Longs(array.as_primitive::<Int64Type>().clone()),
        DataType::Float64 => columns::Column::Doubles(array.as_primitive::<Float64Type>().clone()),
        DataType::Utf8 => columns::Column::Texts(array.as_string().clone()),
        DataType::Dictionary(..) => {
            let texts = array.as_dictionary::<UInt32Type>();
            let (dictionary, mut indices) = (
                texts.values().as_string().clone(),
                texts.keys().values().to_vec(),
            );
            for (index, is_valid) in indices.iter_mut().zip(validity(texts)) {
                *index = if is_valid {
                    *index
                } else {
                    texts.values().len() as u32
                };
            }
            columns::Column::Indexed(IndexedTexts {
                dictionary,
                indices,
            })
        }
        DataType::Binary => columns::Column::Bytes(array.as_binary().clone()),
        DataType::List(_) => with_lists(&columns::Column::Absent, array),
        // Only the time is of another type, and `to_rows` takes that apart.
        _ => columns::Column::Absent,
    }
}

/// A row's list where it has one, and otherwise its text.
fn with_lists(texts: &columns::Column<'_>, lists: &ArrayRef) -> columns::Column<'static> {
    let value = |(row, items): (usize, Option<ArrayRef>)| match items {
        Some(items) => Value::Nested(
            serde_json::json!(Vec::from_iter(items.as_string::<i32>()))
                .to_string()
                .into(),
        ),
        None => Value::from(texts.cell(row)).into_owned(),
    };
    let values = lists.as_list::<i32>().iter().enumerate().map(value);
    columns::Column::Mixed(Mixed::of_values(0, values.collect()))
}

/// Empty if there is no null.
fn validity(array: &dyn Array) -> impl Iterator<Item = bool> {
    array
        .nulls()
        .filter(|it| it.null_count() > 0)
        .into_iter()
        .flatten()
}
