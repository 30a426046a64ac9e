//! Rows into Arrow's columns.

use std::hash::Hash;
use std::sync::Arc;

use delta_kernel::arrow::array::{
    ArrayRef, AsArray, BinaryArray, Float32Array, Float64Array, Int64Array, ListBuilder,
    RecordBatch, StringArray, StringBuilder, TimestampMicrosecondArray,
};
use delta_kernel::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use delta_kernel::arrow::datatypes::{
    DataType, Field, FieldRef, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use delta_kernel::parquet::errors::{ParquetError, Result};

use super::columns::{Column, Physical};
use hydrant_base::vector::{WIDTH, block_at};
use hydrant_engine::Segment;
use hydrant_spec::Role;
use hydrant_transform::key::{self, Value};
use hydrant_transform::text_of;

const ZONE: &str = "UTC";

pub fn data_type(physical: Physical) -> DataType {
    match physical {
        Physical::Time => DataType::Timestamp(TimeUnit::Microsecond, Some(ZONE.into())),
        Physical::Text => DataType::Utf8,
        Physical::Long => DataType::Int64,
        Physical::Float => DataType::Float32,
        Physical::Double => DataType::Float64,
        Physical::Texts => DataType::List(list_item()),
    }
}

fn list_item() -> FieldRef {
    Arc::new(Field::new("element", DataType::Utf8, true))
}

/// `columns` are the time, the key's dimensions and the metrics, in that order.
pub fn of_rows(
    schema: &SchemaRef,
    columns: &[Column],
    segment: &Segment,
    rows: &[u32],
) -> Result<RecordBatch> {
    let keys = || rows.iter().map(|&row| segment.key(row as usize));
    let mut arrays = vec![numbers(
        Physical::Time,
        keys().map(|key| Some(key::time(key).cast_unsigned())),
    )?];
    // One column is made at a time, in a loop that knows its type. These hold each row's place in its key.
    let mut cursors: Vec<_> = keys().map(key::values).collect();
    for column in columns
        .iter()
        .filter(|column| matches!(column.role, Role::Dimension(_)))
    {
        let mut fields = column.fields().peekable();
        while let Some((_, physical)) = fields.next() {
            let cursors = if fields.peek().is_some() {
                &mut cursors.clone()
            } else {
                &mut cursors
            };
            arrays.push(dimension(physical, cursors, segment.keys())?);
        }
    }
    let metrics = columns
        .iter()
        .filter(|column| matches!(column.role, Role::Metric(_)));
    for (measure, (_, physical)) in metrics.flat_map(Column::fields).enumerate() {
        let bits = rows
            .iter()
            .map(|&row| segment.measure(row as usize, measure));
        arrays.push(match physical {
            Physical::Text => {
                let values = bits.map(|bits| {
                    bits.map_or(Value::Null, |it| Value::Text(text_of(&segment.texts, it)))
                });
                texts(values, &segment.texts)?
            }
            _ => numbers(physical, bits)?,
        });
    }
    Ok(RecordBatch::try_new(schema.clone(), arrays)?)
}

/// Takes one value from each cursor.
fn dimension(physical: Physical, cursors: &mut [key::Values<'_>], keys: &[u8]) -> Result<ArrayRef> {
    let values = cursors.iter_mut().map(key::Values::take_one);
    let bits = |value| match value {
        Value::Long(number) => Some(number.cast_unsigned()),
        Value::Double(number) => Some(number.to_bits()),
        _ => None,
    };
    match physical {
        Physical::Text => texts(values, keys),
        Physical::Texts => lists(values),
        _ => numbers(physical, values.map(bits)),
    }
}

/// From the bits of times, longs or doubles.
fn numbers(physical: Physical, values: impl Iterator<Item = Option<u64>>) -> Result<ArrayRef> {
    let (bits, present): (Vec<_>, Vec<_>) = values
        .map(|bits| (bits.unwrap_or(0), bits.is_some()))
        .unzip();
    let (bits, nulls) = (bits.into_iter(), nulls(&present));
    Ok(match physical {
        Physical::Time => {
            let micros = bits.map(|millis| millis.cast_signed() * 1000).collect();
            Arc::new(TimestampMicrosecondArray::try_new(micros, nulls)?.with_timezone(ZONE))
        }
        Physical::Float => Arc::new(Float32Array::try_new(
            bits.map(|it| f64::from_bits(it) as f32).collect(),
            nulls,
        )?),
        Physical::Double => Arc::new(Float64Array::try_new(
            bits.map(f64::from_bits).collect(),
            nulls,
        )?),
        _ => Arc::new(Int64Array::try_new(
            bits.map(u64::cast_signed).collect(),
            nulls,
        )?),
    })
}

/// `around` is the buffer that the values lie in.
#[inline(never)]
fn texts<'a>(values: impl ExactSizeIterator<Item = Value<'a>>, around: &[u8]) -> Result<ArrayRef> {
    let (mut offsets, mut present) = (vec![0; values.len() + 1], vec![false; values.len()]);
    let mut bytes = Vec::with_capacity(16 * values.len());
    for ((value, end), is_present) in values.zip(&mut offsets[1..]).zip(&mut present) {
        match value {
            Value::Text(text) => append_text(&mut bytes, text, around),
            Value::List(items) => bytes.extend_from_slice(key::list_text(items).as_bytes()),
            _ => {}
        }
        *is_present = matches!(value, Value::Text(_) | Value::List(_));
        *end = i32::try_from(bytes.len())
            .map_err(|_| ParquetError::General("a column has over 2 GiB".into()))?;
    }
    let binary = BinaryArray::try_new(
        OffsetBuffer::new(offsets.into()),
        bytes.into(),
        nulls(&present),
    )?;
    Ok(Arc::new(as_texts(binary)?))
}

/// A short text is copied as a whole block of the buffer around it, and cut back, which needs no branch on its length.
#[inline(always)]
fn append_text(bytes: &mut Vec<u8>, text: &[u8], around: &[u8]) {
    let end = bytes.len() + text.len();
    match text
        .first()
        .filter(|_| text.len() <= WIDTH)
        .and_then(|first| around.element_offset(first))
    {
        Some(start) => bytes.extend_from_slice(&block_at(around, start)),
        None => bytes.extend_from_slice(text),
    }
    bytes.truncate(end);
}

fn lists<'a>(values: impl Iterator<Item = Value<'a>>) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringBuilder::new()).with_field(list_item());
    for value in values {
        if let Value::List(items) = value {
            for item in key::items(items) {
                let text = if let Value::Text(text) = item {
                    Some(str::from_utf8(text)?)
                } else {
                    None
                };
                lists.values().append_option(text);
            }
        }
        lists.append(matches!(value, Value::List(_)));
    }
    Ok(Arc::new(lists.finish()))
}

fn nulls(present: &[bool]) -> Option<NullBuffer> {
    present
        .contains(&false)
        .then(|| BooleanBuffer::collect_bool(present.len(), |row| present[row]).into())
}

/// Arrow's own check is several times slower on text that is not ASCII.
#[expect(unsafe_code)]
fn as_texts(values: BinaryArray) -> Result<StringArray> {
    let (offsets, bytes, nulls) = values.into_parts();
    let text = simdutf8::basic::from_utf8(&bytes).ok();
    if !text.is_some_and(|text| {
        offsets
            .iter()
            .all(|&offset| text.is_char_boundary(offset as usize))
    }) {
        return Ok(StringArray::try_new(offsets, bytes, nulls)?);
    }
    // SAFETY: the parts are those of a valid binary array, and each value is UTF-8, as was just checked.
    Ok(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
}

/// Whether nearly all of a column's first values differ, so that a dictionary would only cost time.
pub fn is_diverse(array: &ArrayRef) -> bool {
    const SAMPLE: usize = 512;
    fn distinct<T: Eq + Hash>(values: impl Iterator<Item = Option<T>>) -> usize {
        values.take(SAMPLE).collect::<foldhash::HashSet<_>>().len()
    }
    let texts = array
        .as_string_opt::<i32>()
        .map(|texts| distinct(texts.iter()));
    let times = || {
        array
            .as_primitive_opt::<TimestampMicrosecondType>()
            .map(|times| distinct(times.iter()))
    };
    texts
        .or_else(times)
        .is_some_and(|count| count > SAMPLE * 5 / 8)
}
