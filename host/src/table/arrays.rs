//! Rows into Arrow's columns.

use std::hash::Hash;
use std::sync::Arc;

use delta_kernel::arrow::array::{
    ArrayRef, AsArray, BinaryArray, BinaryBuilder, Float32Builder, Float64Builder, Int64Builder, ListBuilder,
    RecordBatch, StringArray, StringBuilder, TimestampMicrosecondBuilder,
};
use delta_kernel::arrow::datatypes::{DataType, Field, FieldRef, SchemaRef, TimeUnit, TimestampMicrosecondType};
use delta_kernel::parquet::errors::Result;

use super::columns::{Column, Physical};
use crate::rollup::Segment;
use crate::row::key::{self, Value};
use crate::row::text_of;
use crate::spec::Role;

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
pub fn of_rows(schema: &SchemaRef, columns: &[Column], segment: &Segment, rows: &[u32]) -> Result<RecordBatch> {
    let builders =
        |column: &Column| column.fields().map(|(_, physical)| Builder::new(physical, rows.len())).collect::<Vec<_>>();
    let mut times = Builder::new(Physical::Time, rows.len());
    let mut dimensions: Vec<_> =
        columns.iter().filter(|column| matches!(column.role, Role::Dimension(_))).map(builders).collect();
    let mut measures: Vec<_> =
        columns.iter().filter(|column| matches!(column.role, Role::Metric(_))).flat_map(builders).collect();
    for &row in rows {
        let key = segment.key(row as usize);
        times.push_bits(Some(key::time(key).cast_unsigned()), &[])?;
        for (builders, value) in dimensions.iter_mut().zip(key::values(key)) {
            builders.iter_mut().try_for_each(|builder| builder.push(value))?;
        }
        for (measure, builder) in measures.iter_mut().enumerate() {
            builder.push_bits(segment.measure(row as usize, measure), &segment.texts)?;
        }
    }
    let arrays = [times].into_iter().chain(dimensions.into_iter().flatten()).chain(measures).map(Builder::finish);
    Ok(RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)?)
}

enum Builder {
    Time(TimestampMicrosecondBuilder),
    /// Checked as UTF-8 once, at the end.
    Text(BinaryBuilder),
    Long(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Texts(ListBuilder<StringBuilder>),
}

impl Builder {
    fn new(physical: Physical, rows: usize) -> Self {
        match physical {
            Physical::Time => Self::Time(TimestampMicrosecondBuilder::with_capacity(rows).with_timezone(ZONE)),
            Physical::Text => Self::Text(BinaryBuilder::with_capacity(rows, 16 * rows)),
            Physical::Long => Self::Long(Int64Builder::with_capacity(rows)),
            Physical::Float => Self::Float(Float32Builder::with_capacity(rows)),
            Physical::Double => Self::Double(Float64Builder::with_capacity(rows)),
            Physical::Texts => Self::Texts(ListBuilder::new(StringBuilder::new()).with_field(list_item())),
        }
    }

    #[inline(always)]
    fn push(&mut self, value: Value<'_>) -> Result<()> {
        match (self, value) {
            (Self::Text(texts), Value::Text(text)) => texts.append_value(text),
            (Self::Text(texts), Value::List(items)) => texts.append_value(key::list_text(items)),
            (Self::Texts(lists), Value::List(items)) => {
                for item in key::items(items) {
                    lists.values().append_option(if let Value::Text(text) = item {
                        Some(std::str::from_utf8(text)?)
                    } else {
                        None
                    });
                }
                lists.append(true);
            }
            (builder, Value::Long(number)) => builder.push_bits(Some(number.cast_unsigned()), &[])?,
            (builder, Value::Double(number)) => builder.push_bits(Some(number.to_bits()), &[])?,
            (builder, _) => builder.push_bits(None, &[])?,
        }
        Ok(())
    }

    #[inline(always)]
    fn push_bits(&mut self, bits: Option<u64>, texts: &[u8]) -> Result<()> {
        match self {
            Self::Time(times) => times.append_option(bits.map(|millis| millis.cast_signed() * 1000)),
            Self::Text(builder) => builder.append_option(bits.map(|text| text_of(texts, text))),
            Self::Long(longs) => longs.append_option(bits.map(u64::cast_signed)),
            Self::Float(floats) => floats.append_option(bits.map(|bits| f64::from_bits(bits) as f32)),
            Self::Double(doubles) => doubles.append_option(bits.map(f64::from_bits)),
            Self::Texts(lists) => lists.append_null(),
        }
        Ok(())
    }

    fn finish(self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Time(mut builder) => Arc::new(builder.finish()),
            Self::Text(mut builder) => Arc::new(as_texts(builder.finish())?),
            Self::Long(mut builder) => Arc::new(builder.finish()),
            Self::Float(mut builder) => Arc::new(builder.finish()),
            Self::Double(mut builder) => Arc::new(builder.finish()),
            Self::Texts(mut builder) => Arc::new(builder.finish()),
        })
    }
}

/// Arrow's own check is several times slower on text that is not ASCII.
#[expect(unsafe_code)]
fn as_texts(values: BinaryArray) -> Result<StringArray> {
    let (offsets, bytes, nulls) = values.into_parts();
    let text = simdutf8::basic::from_utf8(&bytes).ok();
    if !text.is_some_and(|text| offsets.iter().all(|&offset| text.is_char_boundary(offset as usize))) {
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
    let texts = array.as_string_opt::<i32>().map(|texts| distinct(texts.iter()));
    let times = || array.as_primitive_opt::<TimestampMicrosecondType>().map(|times| distinct(times.iter()));
    texts.or_else(times).is_some_and(|count| count > SAMPLE * 5 / 8)
}
