//! Rows into Arrow's columns.

use std::sync::Arc;

use delta_kernel::arrow::array::{
    ArrayRef, Float32Builder, Float64Builder, Int64Builder, ListBuilder, RecordBatch, StringBuilder,
    TimestampMicrosecondBuilder,
};
use delta_kernel::arrow::datatypes::{DataType, Field, FieldRef, SchemaRef, TimeUnit};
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
    Ok(RecordBatch::try_new(schema.clone(), arrays.collect())?)
}

enum Builder {
    Time(TimestampMicrosecondBuilder),
    Text(StringBuilder),
    Long(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    Texts(ListBuilder<StringBuilder>),
}

impl Builder {
    fn new(physical: Physical, rows: usize) -> Self {
        match physical {
            Physical::Time => Self::Time(TimestampMicrosecondBuilder::with_capacity(rows).with_timezone(ZONE)),
            Physical::Text => Self::Text(StringBuilder::with_capacity(rows, 0)),
            Physical::Long => Self::Long(Int64Builder::with_capacity(rows)),
            Physical::Float => Self::Float(Float32Builder::with_capacity(rows)),
            Physical::Double => Self::Double(Float64Builder::with_capacity(rows)),
            Physical::Texts => Self::Texts(ListBuilder::new(StringBuilder::new()).with_field(list_item())),
        }
    }

    #[inline]
    fn push(&mut self, value: Value<'_>) -> Result<()> {
        match (self, value) {
            (Self::Text(texts), Value::Text(text)) => texts.append_value(std::str::from_utf8(text)?),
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

    #[inline]
    fn push_bits(&mut self, bits: Option<u64>, texts: &[u8]) -> Result<()> {
        match self {
            Self::Time(times) => times.append_option(bits.map(|millis| millis.cast_signed() * 1000)),
            Self::Text(builder) => {
                builder.append_option(bits.map(|text| std::str::from_utf8(text_of(texts, text))).transpose()?)
            }
            Self::Long(longs) => longs.append_option(bits.map(u64::cast_signed)),
            Self::Float(floats) => floats.append_option(bits.map(|bits| f64::from_bits(bits) as f32)),
            Self::Double(doubles) => doubles.append_option(bits.map(f64::from_bits)),
            Self::Texts(lists) => lists.append_null(),
        }
        Ok(())
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Time(mut builder) => Arc::new(builder.finish()),
            Self::Text(mut builder) => Arc::new(builder.finish()),
            Self::Long(mut builder) => Arc::new(builder.finish()),
            Self::Float(mut builder) => Arc::new(builder.finish()),
            Self::Double(mut builder) => Arc::new(builder.finish()),
            Self::Texts(mut builder) => Arc::new(builder.finish()),
        }
    }
}
